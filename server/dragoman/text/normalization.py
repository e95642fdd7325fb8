"""Spells a sentence as models have seen it in training, and keeps track of the offsets."""

import unicodedata

from dragoman.sentence.edits import Edit, Moves, apply_edits
from dragoman.sentence.words import compile_pattern

_INVISIBLE = r"[\u00ad\u200b\u2060\ufeff]+"  # soft hyphens and spaces of no width
_APOSTROPHE = r"(?<=\p{L})[ʼ´`′‘‛＇](?=\p{L})"
# Ligatures, and the wide, bold and script letters that only look different.
_STYLED = r"[\ufb00-\ufb06Ĳĳ\uff21-\uff3a\uff41-\uff5a\U0001d400-\U0001d7ff]"
_DECOMPOSED = r"\p{L}\p{M}{1,8}|[\u1100-\u1112][\u1161-\u1175][\u11a8-\u11c2]?"
_UNUSUAL = compile_pattern(
    f"(?P<invisible>{_INVISIBLE})|(?P<apostrophe>{_APOSTROPHE})|(?P<styled>{_STYLED})|{_DECOMPOSED}"
)


def normalized(sentence: str) -> tuple[str, Moves]:
    if sentence.isascii() and "`" not in sentence:
        return sentence, Moves()
    edits = []
    for match in _UNUSUAL.finditer(sentence):
        if match["invisible"]:
            usual = ""
        elif match["apostrophe"]:
            usual = "'"
        else:
            usual = unicodedata.normalize("NFKC" if match["styled"] else "NFC", match[0])
        if usual != match[0]:
            edits.append(Edit(*match.span(), usual))
    return apply_edits(sentence, edits)
