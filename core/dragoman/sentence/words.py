"""The one rule for what a word is, in any script.

A word starts with a letter, a digit or an underscore. It goes on through more of those, and through
combining marks and joiners, so a vowel sign in Hindi or Tamil stays inside its word.
"""

import re
from functools import lru_cache

import regex

from dragoman.base.languages import base_language

_UNSPACED_LANGUAGES = frozenset({"bo", "dz", "ja", "km", "lo", "my", "th", "yue", "zh"})
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_START, _MARK = r"[\p{L}\p{N}_]", r"[\p{M}\u200c\u200d]"

WORD_CHARACTER = rf"[{_START}{_MARK}]"  # for a pattern that `compile_pattern` compiles


def compile_pattern(pattern: str) -> regex.Pattern[str]:
    return regex.compile(pattern, regex.VERSION1)


# A word. In a script that has no spaces, it runs on to the next punctuation.
WORD = compile_pattern(rf"{_START}{WORD_CHARACTER}*")

# The unit of alignments and glossaries: a word, or else one character with its marks. In a script
# that has no spaces, each character is a token.
TOKEN = compile_pattern(rf"[{_START}--{_UNSPACED}][[{_START}--{_UNSPACED}]{_MARK}]*|\S\p{{M}}*")


@lru_cache(1024)
def is_unspaced(language: str) -> bool:
    """Whether the language is written with no spaces between its words."""
    return base_language(language) in _UNSPACED_LANGUAGES


# About how many letters of an alphabet one character is worth, by the lengths in FLORES.
_SCRIPT_WEIGHTS = [
    (compile_pattern(r"\p{Han}"), 3.3),
    (compile_pattern(r"\p{Hangul}"), 2.4),
    (compile_pattern(r"[\p{Hiragana}\p{Katakana}\p{Ethiopic}]"), 1.7),
    (compile_pattern(r"[\p{Hebrew}\p{Arabic}]"), 1.2),
    (compile_pattern(r"[\p{Myanmar}\p{Tamil}]"), 0.82),
]
_WEIGHTED = re.compile("[\u0590-\u1fff\u2e80-\U0003ffff]")


def reading_length(text: str) -> float:
    """A length that a text and its translation have in common, whatever their scripts."""
    if text.isascii() or not _WEIGHTED.search(text):
        return len(text)
    return len(text) + sum((worth - 1) * len(each.findall(text)) for each, worth in _SCRIPT_WEIGHTS)
