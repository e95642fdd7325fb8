"""Replaces stretches of a text, and keeps track of where everything went."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Edit(NamedTuple):
    """A stretch of a text, and what takes its place."""

    start: int
    end: int
    text: str


class Moves(NamedTuple):
    """Maps offsets between a text and its edited form, by the edited stretches in each."""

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
