"""Cuts a pass over the examples into steps of about equal token counts, with little padding."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dragoman.phrase.arrays import Longs
from dragoman.training.corpus import chunks
from dragoman.training.neural.examples import Examples

_SECTION_PARTS = 2  # a step's sections hold every length, so they are cut this much finer


class Group(NamedTuple):
    """The examples that go through one forward and backward pass together."""

    parts: Sequence[Longs]  # rows of like length, each padded into one rectangle
    sections: Longs | None = None  # whose rows these are, in order, if the network reads sections


Step = Sequence[Group]


class Batcher:
    """Groups examples into batches by length. A pass follows from its seed alone."""

    def __init__(self, examples: Examples, tokens: int, part_tokens: int, whole: bool) -> None:
        """With `whole`, sections stay together."""
        self._examples, self._tokens, self._whole = examples, tokens, whole
        self._parts = max(round(tokens / part_tokens), 1)
        self._sides = examples.source.lengths, examples.target.lengths
        self._lengths = np.maximum(*self._sides)

    def steps(self, *seed: int) -> list[Step]:
        random = np.random.default_rng(seed)
        if self._whole:
            order = random.permutation(len(self._examples.topics))
            sizes = np.add.reduceat(self._lengths, self._examples.starts[:-1])
            return [[self._of_sections(np.sort(each))] for each in _cut(order, sizes, self._tokens)]
        rows = random.permutation(np.flatnonzero(self._sides[1]))
        parts = _cut(self._by_length(rows), self._lengths, self._tokens // self._parts)
        # A step mixes parts of several lengths, so that it stands for the whole corpus.
        groups = [Group([parts[index]]) for index in random.permutation(len(parts))]
        return list(chunks(groups, self._parts))

    def _of_sections(self, sections: Longs) -> Group:
        starts = self._examples.starts
        rows = np.concatenate([np.arange(starts[each], starts[each + 1]) for each in sections])
        tokens = self._tokens // (self._parts * _SECTION_PARTS)
        return Group(_cut(self._by_length(rows), self._lengths, max(tokens, 256)), sections)

    def _by_length(self, rows: Longs) -> Longs:
        source, target = (side[rows] for side in self._sides)
        # The source's length goes up and down in turn, so that neighbours are alike in both.
        return rows[np.lexsort((np.where(target // 2 % 2, -source, source), target // 2))]


def _cut(items: Longs, sizes: NDArray[np.integer], tokens: int) -> list[Longs]:
    before = np.cumsum(sizes[items]) - sizes[items]
    return np.split(items, np.flatnonzero(np.diff(before // tokens)) + 1)
