"""Translation probabilities in both directions, for the word pairs that could matter.

One count serves both directions, since they are trained to agree. Unlikely pairs are pruned from
the start, so the table grows with the vocabulary and not with the corpus.
"""

from typing import NamedTuple

import numpy as np

from dragoman.native.compiling import compiled, inline
from dragoman.phrase.arrays import (
    Doubles,
    Ints,
    Longs,
    Ragged,
    Records,
    offsets_of,
    slot_of_key,
    table_size,
)

_ENTRY = np.dtype([("key", "i8"), ("forward", "f4"), ("backward", "f4")])
_FIRST_FLOOR, _FLOOR = 3e-4, 1e-5  # a pair stays if either of its probabilities is above this
_PAIRS_AT_ONCE = 1 << 21


class Lexicon(NamedTuple):
    """The word translation probabilities of an alignment model."""

    entries: Records  # a hash table; key 0 is free
    null: Doubles  # [2, words]: the probability of a target, or source, word that has no link


@inline
def slot_of(entries: Records, source: int, target: int) -> int:
    """Where the pair is, or else a free slot, whose probabilities are 0."""
    return slot_of_key(entries, source << 32 | target)


def first_lexicon(source: Ragged, target: Ragged, size: int) -> Lexicon:
    """From co-occurrence, which is what Model 1's first pass finds, one source word at a time."""
    counts = np.stack([np.bincount(side.values, minlength=size) for side in (target, source)])
    places = Ragged(np.empty(len(source.values), np.int32), offsets_of(counts[1]))
    _invert(source, places.offsets[:-1].copy(), places.values)
    found, word = [], 0
    while word < size:
        keys, sums = np.empty(_PAIRS_AT_ONCE + size, np.int64), np.empty(_PAIRS_AT_ONCE + size)
        scratch = np.zeros(size), np.empty(size, np.int32)
        word, used = _cooccur(source.offsets, target, places, counts, word, *scratch, keys, sums)
        found.append((keys[:used], sums[:used]))
    keys, sums = map(np.concatenate, zip(*found, strict=True))
    return _normalized(keys, sums, counts.astype(float), counts.astype(float))


def next_lexicon(last: Lexicon, counts: Longs, unlinked: Doubles) -> Lexicon:
    """`counts` is by slot."""
    slots = np.flatnonzero((counts > 0) & (last.entries["key"] != 0))
    keys, sums, size = last.entries["key"][slots], counts[slots].astype(float), unlinked.shape[1]
    totals = np.stack([np.bincount(words, sums, size) for words in (keys & 0xFFFFFFFF, keys >> 32)])
    return _normalized(keys, sums, totals.astype(float), unlinked)


def _normalized(keys: Longs, sums: Doubles, totals: Doubles, unlinked: Doubles) -> Lexicon:
    forward, backward = sums / totals[1, keys >> 32], sums / totals[0, keys & 0xFFFFFFFF]
    kept = np.maximum(forward, backward) > _FLOOR
    entries = np.zeros(table_size(int(kept.sum())), _ENTRY)
    _fill(entries, keys[kept], forward[kept], backward[kept])
    return Lexicon(entries, (unlinked + 1e-3) / (unlinked + 1e-3).sum(axis=1, keepdims=True))


@compiled
def _invert(source: Ragged, cursors: Longs, sentences: Ints) -> None:
    for sentence in range(len(source.offsets) - 1):
        for word in source.values[source.offsets[sentence] : source.offsets[sentence + 1]]:
            sentences[cursors[word]] = sentence
            cursors[word] += 1


@compiled
def _cooccur(
    source_offsets: Longs,
    target: Ragged,
    places: Ragged,
    counts: Longs,
    word: int,
    row: Doubles,
    touched: Ints,
    keys: Longs,
    sums: Doubles,
) -> tuple[int, int]:
    """From a word on, until the output is full. Gives the next word and the number of pairs."""
    used = 0
    while word < len(row) and used < _PAIRS_AT_ONCE:
        distinct = 0
        for sentence in places.values[places.offsets[word] : places.offsets[word + 1]]:
            others = target.values[target.offsets[sentence] : target.offsets[sentence + 1]]
            share = 2 / (len(others) + source_offsets[sentence + 1] - source_offsets[sentence])
            for other in others:
                if row[other] == 0:
                    touched[distinct], distinct = other, distinct + 1
                row[other] += share
        for other in touched[:distinct]:
            if row[other] > _FIRST_FLOOR * min(counts[1, word], counts[0, other]):
                keys[used], sums[used], used = word << 32 | other, row[other], used + 1
            row[other] = 0
        word += 1
    return word, used


@compiled
def _fill(entries: Records, keys: Longs, forward: Doubles, backward: Doubles) -> None:
    for index in range(len(keys)):
        entry = entries[slot_of(entries, keys[index] >> 32, keys[index] & 0xFFFFFFFF)]
        entry["key"], entry["forward"], entry["backward"] = (
            keys[index],
            forward[index],
            backward[index],
        )
