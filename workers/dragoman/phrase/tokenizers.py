"""Text to tokens and back, in the ways that a pack can name. Case is left as it is."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import regex

from dragoman.base.languages import base_language

JOINER = "\uffed"  # on the side of a target token where there is no space

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_LETTER = rf"[[\w--_]--[{_UNSPACED}]]"
_TITLES = "Mrs?|Ms|Dr|St|Prof|[Hh]on|Rt|No|MM?|Mme|Nr|vs"
_ELIDING = frozenset({"ca", "fr", "it", "oc"})  # l'eau is l' and eau; elsewhere it's is it and 's


class Tokenizer(NamedTuple):
    """A way to split text into tokens, and to join them again."""

    split: Callable[[str], list[str]]
    join: Callable[[Sequence[str]], str]


def open_tokenizer(name: str, language: str) -> Tokenizer:
    language = base_language(language)
    if name == "whitespace":
        return Tokenizer(str.split, " ".join)
    if name == "words":
        return Tokenizer(word_pattern(language).findall, join_marked)
    from sacremoses import MosesDetokenizer, MosesTokenizer

    splitter, joiner = MosesTokenizer(language), MosesDetokenizer(language)
    return Tokenizer(
        lambda text: splitter.tokenize(text, escape=False),
        lambda tokens: joiner.detokenize(list(tokens), unescape=False),
    )


def word_pattern(language: str) -> "regex.Pattern[str]":
    """Words, numbers and single marks. Scripts with no spaces go by the character."""
    eliding = base_language(language) in _ELIDING
    clitics = rf"{_LETTER}+['’](?=\p{{L}})" if eliding else rf"(?<=\w)['’]{_LETTER}+"
    kinds = [
        r"(?:https?://|www\.)\S*[\w/]",
        r"\d+(?:[.,:]\d+)+",
        r"(?:\p{L}\.){2,}",
        rf"(?:{_TITLES})\.",
        clitics,
        rf"{_LETTER}+(?:(?:[-_@]|\.(?=\p{{Ll}})){_LETTER}+)*",  # with e-mail, a_b and a.com
        r"\.{3,}|-{2,}",
        r"(?!\s)\X",
    ]
    return regex.compile("|".join(kinds), regex.V1)


def mark_joins(tokens: Sequence[str]) -> list[str]:
    """For tokens that touch. The mark goes on the punctuation, so that words keep one spelling."""
    marked = list(tokens)
    for index in range(1, len(tokens)):
        if not tokens[index][0].isalnum() or tokens[index - 1][-1].isalnum():
            marked[index] = JOINER + marked[index]
        else:
            marked[index - 1] += JOINER
    return marked


def join_marked(tokens: Sequence[str]) -> str:
    return re.sub(f" ?{JOINER}(?: ?{JOINER})* ?", "", " ".join(tokens))
