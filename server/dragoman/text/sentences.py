"""Finds the sentences in a text."""

import re
from collections.abc import Callable, Iterator

import sentencex

from dragoman.base.languages import base_language

# Line breaks and tabs always end a sentence: in forms, lists and tables they are the structure.
_LINE = re.compile(r"\S(?:[^\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]*\S)?")
# With no punctuation but these before its last character, a line is surely one sentence.
_PLAIN = re.compile(r"[\w ,'\"()/&+-]*.")


def sentence_spans(
    text: str, language: str, shorten: Callable[[str], list[str]] = lambda whole: [whole]
) -> Iterator[tuple[int, int]]:
    """`shorten` may cut a sentence further, leaving out nothing but white space."""
    language = base_language(language)
    for line in _LINE.finditer(text):
        found = [line[0]] if _PLAIN.fullmatch(line[0]) else sentencex.segment(language, line[0])
        position = line.start()
        for sentence in found:
            for part in filter(None, shorten(sentence.strip())):
                start = text.index(part, position)
                position = start + len(part)
                yield start, position
