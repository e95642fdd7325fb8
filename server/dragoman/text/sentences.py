"""Finds the sentences in a text."""

import re
from collections.abc import Callable, Iterator

import sentencex

from dragoman.base.languages import base_language
from dragoman.text.interruption import checkpoint

# Line breaks and tabs always end a sentence: in forms, lists and tables they are the structure.
_LINE = re.compile(r"\S(?:[^\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]*\S)?")
# With no punctuation but these before its last character, a line is surely one sentence.
_PLAIN = re.compile(r"[\w ,'\"()/&+-]*.")
_WINDOW = 4000  # characters


def sentence_spans(
    text: str, language: str, shorten: Callable[[str], list[str]] = lambda whole: [whole]
) -> Iterator[tuple[int, int]]:
    """`shorten` may cut a sentence further, leaving out nothing but white space."""
    language = base_language(language)
    for line in _LINE.finditer(text):
        position = line.start()
        for sentence in _sentences(line[0], language):
            for part in filter(None, shorten(sentence.strip())):
                start = text.index(part, position)
                position = start + len(part)
                yield start, position


def _sentences(line: str, language: str) -> Iterator[str]:
    """The library's time grows with the square of its input, so it gets a window at a time.

    Each window starts with the last sentence of the one before, which may have been cut short.
    """
    start = 0
    while start < len(line):
        checkpoint()
        window = line[start : start + _WINDOW]
        found = [window] if _PLAIN.fullmatch(window) else sentencex.segment(language, window)
        if start + _WINDOW >= len(line):
            yield from found
            return
        last = window.rfind(found[-1].strip()) if len(found) > 1 else 0
        if last < _WINDOW // 4:  # the last sentence is too long to wait for its end
            cut = window.rfind(" ", _WINDOW // 2) + 1 or _WINDOW
            yield from [*found[:-1], window[last:cut]] if last else [window[:cut]]
            start += cut
        else:
            yield from found[:-1]
            start += last
