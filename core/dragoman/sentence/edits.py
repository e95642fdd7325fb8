"""Replaces stretches of a text, and keeps track of where everything went."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

UNSPACED_LANGUAGES = frozenset({"bo", "dz", "ja", "km", "lo", "my", "th", "yue", "zh"})
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0dff"  # which \w leaves out
# A word, or else one character: the unit of alignments and glossaries.
WORD = re.compile(rf"(?:[^\W{_UNSPACED}]|[{_MARKS}])+|\S")


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Moves(NamedTuple):
    """The edited stretches, as [start, end) before and after."""

    old: Sequence[tuple[int, int]] = ()
    new: Sequence[tuple[int, int]] = ()

    def forward(self, start: int, end: int) -> tuple[int, int]:
        """A span that cuts into an edit grows to hold it, but not one that it only touches."""
        before = bisect_right(self.old, (start, 1 << 62)) - 1
        last = bisect_left(self.old, (end, -1)) - 1
        if before >= 0:
            beyond = start - self.old[before][1]
            start = self.new[before][0] if beyond < 0 else self.new[before][1] + beyond
        if last >= 0:
            end = self.new[last][1] + max(end - self.old[last][1], 0)
        return start, end

    def backward(self, start: int, end: int) -> tuple[int, int]:
        return Moves(self.new, self.old).forward(start, end)


def apply_edits(text: str, edits: Iterable[Edit]) -> tuple[str, Moves]:
    """The edits are in order and do not overlap."""
    parts: list[str] = []
    old, new, position, length = [], [], 0, 0
    for start, end, replacement in edits:
        parts += text[position:start], replacement
        length += start - position
        old.append((start, end))
        new.append((length, length + len(replacement)))
        position, length = end, length + len(replacement)
    return "".join([*parts, text[position:]]), Moves(old, new)


def without_overlaps(edits: Iterable[Edit]) -> list[Edit]:
    """In order. Of two that overlap, the one that starts first stays, then the longer."""
    kept: list[Edit] = []
    for edit in sorted(edits, key=lambda edit: (edit.start, -edit.end)):
        if not kept or edit.start >= kept[-1].end:
            kept.append(edit)
    return kept


def is_unspaced(language: str) -> bool:
    return language.partition("-")[0] in UNSPACED_LANGUAGES
