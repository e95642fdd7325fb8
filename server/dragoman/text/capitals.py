"""Models translate capitals badly, so they get ordinary case, and the capitals are put back.

Every change here keeps each character in its place.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

import regex

from dragoman.sentence.placeholders import CODE
from dragoman.sentence.words import WORD

_TWO_CAPITALS = re.compile(r"[A-ZÀ-ÞΑ-ΩА-Я]{2}")
_NOT_A_LETTER = re.compile(r"[\d_]")
_FEWEST_LETTERS = 5  # in a run of capital words; anything shorter is likely an abbreviation


class Recased(NamedTuple):
    """A sentence in ordinary case, and which of its words were in capitals."""

    text: str
    words: frozenset[str] = frozenset()  # in lower case: those that were in capitals
    whole: bool = False

    def restore(self, translation: str) -> str:
        """If the whole was in capitals, so is the result; otherwise only the words copied over."""
        if self.whole:
            return _each(translation, str.upper)
        if not self.words:
            return translation
        return WORD.sub(
            lambda word: _each(word[0], str.upper) if word[0].lower() in self.words else word[0],
            translation,
        )


def to_ordinary_case(sentence: str) -> Recased:
    if not _TWO_CAPITALS.search(sentence):
        return Recased(sentence)
    runs: list[list[regex.Match[str]]] = [[]]
    for word in WORD.finditer(sentence):
        if _NOT_A_LETTER.search(word[0]):  # a number or a code, whose case means nothing
            continue
        if word[0].isupper():
            runs[-1].append(word)
        else:
            runs.append([])
    shouted = [
        w for run in runs if sum(len(each[0]) for each in run) >= _FEWEST_LETTERS for w in run
    ]
    if not shouted:
        return Recased(sentence)
    characters = list(sentence)
    for word in shouted:
        if word[0] != "I":
            opens = not any(map(str.isalpha, CODE.sub("", sentence[: word.start()][:20])))
            characters[word.start() + opens : word.end()] = _each(word[0][opens:], str.lower)
    words = frozenset(word[0].lower() for word in shouted if len(word[0]) > 2)
    return Recased("".join(characters), words, whole=len(runs) == 1)


def _each(text: str, change: Callable[[str], str]) -> str:
    return "".join(new if len(new := change(old)) == 1 else old for old in text)
