"""Splits text into the sentences to translate and the gaps to keep exactly as they are."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import sentencex

# Line breaks and tabs always end a sentence: in forms, lists and tables they are the structure.
_LINE = re.compile(r"\S(?:[^\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]*\S)?")
# With no punctuation but these before its last character, a line is surely one sentence.
_PLAIN = re.compile(r"[\w ,'\"()/&+-]*.")
_UNSPACED_LANGUAGES = frozenset({"bo", "dz", "ja", "km", "lo", "my", "yue", "zh"})


class Layout(NamedTuple):
    sentences: list[str]
    gaps: list[str]  # before, between and after them: white space, and whatever has no letters


def split_sentences(text: str, language: str, shorten: Callable[[str], list[str]]) -> Layout:
    """`shorten` may cut a sentence further, leaving out nothing but white space."""
    sentences, gaps, end = [], [], 0
    for start, sentence in _sentences(text, language.partition("-")[0], shorten):
        if any(map(str.isalpha, sentence)):
            gaps.append(text[end:start])
            sentences.append(sentence)
            end = start + len(sentence)
    gaps.append(text[end:])
    return Layout(sentences, gaps)


def gaps_in(language: str, gaps: list[str]) -> list[str]:
    """Sentences that touch in the source, as in Chinese, need a space in most other languages."""
    if len(gaps) <= 2 or language.partition("-")[0] in _UNSPACED_LANGUAGES:
        return gaps
    return [gaps[0], *(gap or " " for gap in gaps[1:-1]), gaps[-1]]


def _sentences(
    text: str, language: str, shorten: Callable[[str], list[str]]
) -> Iterator[tuple[int, str]]:
    for line in _LINE.finditer(text):
        found = [line[0]] if _PLAIN.fullmatch(line[0]) else sentencex.segment(language, line[0])
        position = line.start()
        for sentence in found:
            for part in shorten(sentence.strip()):
                position = text.index(part, position)
                yield position, part
                position += len(part)
