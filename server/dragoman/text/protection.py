"""Finds what must come through a translation exactly: addresses, placeholders, code and emoji."""

import re

from dragoman.sentence.edits import Edit
from dragoman.text.interruption import windows

_PICTURE = "\u2300-\u23ff\u2600-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff"
EMOJI = f"(?:[0-9#*]\ufe0f?\u20e3|[{_PICTURE}][\ufe0f\U000e0020-\U000e007f]*\u200d?)+"
_VALUE = r"""(?:"[^"<\n]*+"|'[^'<\n]*+'|[^\s"'<>]++)"""
# With attributes, one of them must have a value, so that "a <b and c> d" is not a tag.
TAG = rf"</?[a-zA-Z][\w:-]{{0,50}}(?:(?=[^<>=]*+=)(?: ++[\w:-]++(?:={_VALUE})?+)++)? ?/?>"
_FRACTION = "¼-¾⅐-⅞"  # models read ¾ as a 3, a slash and a 4
_ENDINGS = "com|org|net|edu|gov|io|de|fr|uk|eu|ca|pdf|docx?|xlsx?|csv|txt|html?|png|jpe?g|zip|py|js"
# Each kind is bounded or starts only where a run of characters does, so a search takes linear time.
_KINDS = [
    r"(?<![\w.+-])(?:[a-zA-Z][\w+.-]{0,15}://|www\.|mailto:)(?:\([^\s()]*\)|[^\s<>\"()])*"
    r"(?<![.,;:!?'’”\]])",
    r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+",
    rf"(?<![\w.-])[\w-]+(?:\.[\w-]+)*\.(?:{_ENDINGS})\b(?:/[^\s<>\"]*[\w/])?",
    r"(?<![\w+])\+\d(?:[ .()-]{0,2}\d){6,15}",  # a telephone number
    r"\{\{[^{}\n]{0,200}\}\}|\{%[^%\n]{0,200}%\}|[$#%]?\{[^{}\s]{0,100}\}",
    r"(?<!\d)%(?:\d\$|\(\w{1,50}\))?[-+#0]?\d{0,2}(?:\.\d)?[sdif@](?![^\W\d])|%[A-Z_]{2,50}%",
    TAG,
    rf"(?:(?<!\d)\d{{1,4}} ?)?[{_FRACTION}]",
    r"<\|\w{1,50}\|>|`[^`\n]{1,200}`",
    r"(?<![\w/])(?:~|\.{1,2})?/[\w.-]+(?:/[\w.-]+)+/?(?<!\.)|\b[A-Z]:\\[^\s<>\"]*\w",  # a path
    r"(?<![\w&])[@#][^\W\d]\w+|\$[A-Z_]{3,}\b",
    r"(?<!\w)(?=\w*_)(?=_*[^\W_])\w+(?:\(\))?|(?<![\w.])[a-zA-Z]\w*(?:\.\w+)*\(\)",  # a_b, a.b()
    r"(?<![\w:])[a-z]+:[^\W_][\w-]*",  # owner:admin
    EMOJI,
]
_WINDOW = 8192  # characters, which bounds what any pattern can cost
_PROTECTED = re.compile("|".join(_KINDS))
# No kind can do without one of these, and most sentences have none.
_SIGN = re.compile(rf"[@#$%_{{<`/\\+\u20e3{_PICTURE}{_FRACTION}]|\w[.:]\w|\(\)")


def protected_spans(text: str) -> list[Edit]:
    return [
        Edit(*match.span(), match[0])
        for start, end in windows(text, _WINDOW)
        if _SIGN.search(text, start, end)
        for match in _PROTECTED.finditer(text, start, end)
    ]
