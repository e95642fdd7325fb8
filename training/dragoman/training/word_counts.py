"""Counts of linked words: the pack's word table, and each token's factor in lexical weights."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from dragoman.phrase import word_table
from dragoman.phrase.arrays import Doubles, Longs, Ragged
from dragoman.training.corpus import Corpus, row_ranges, rows_between
from dragoman.training.storage import append

_CHUNK_TOKENS = 2_000_000


class _Chunk(NamedTuple):
    words: tuple[Longs, Longs]  # of the source, and of the target
    places: tuple[Longs, Longs]  # each link's two tokens

    @property
    def keys(self) -> Longs:
        return self.words[0][self.places[0]] << 32 | self.words[1][self.places[1]]


def count_words(corpus: Corpus, links: Ragged, folder: Path) -> None:
    """Writes the word table, and for every token of each side its `lexical` factor.

    That is the log of its mean probability given the words linked to it, or given no word.
    """
    size, ranges = len(corpus.words), row_ranges(corpus.source, _CHUNK_TOKENS)
    keys, unlinked = np.empty(0, np.int64), np.zeros((2, size))
    counts: Doubles = np.empty(0)
    for rows in ranges:
        chunk = _chunk(corpus, links, *rows)
        new_keys, new_counts = np.unique(chunk.keys, return_counts=True)
        keys, merged = np.unique(np.concatenate([keys, new_keys]), return_inverse=True)
        counts = np.bincount(merged, np.concatenate([counts, new_counts])).astype(float)
        for side in 0, 1:
            unlinked[side] += np.bincount(
                np.delete(chunk.words[side], chunk.places[side]), minlength=size
            )
    ends = keys >> 32, keys & 0xFFFFFFFF
    totals = [np.bincount(ends[side], counts, size) + unlinked[side] for side in (0, 1)]
    for rows in ranges:
        chunk = _chunk(corpus, links, *rows)
        entries = keys.searchsorted(chunk.keys)
        for side, name in enumerate(("source", "target")):
            words, places = chunk.words[side], chunk.places[side]
            given = counts[entries] / totals[1 - side][ends[1 - side][entries]]
            linked = np.bincount(places, minlength=len(words))
            mean = np.bincount(places, given, len(words)) / np.maximum(linked, 1)
            alone = unlinked[side, words] / max(unlinked[side].sum(), 1)
            append(
                folder / f"{name}.lexical", np.log(np.where(linked, mean, alone), dtype=np.float32)
            )
    for name, array in word_table.arrays_of(*ends, counts.astype(np.int64), size).items():
        np.save(folder / f"{name}.npy", array)


def _chunk(corpus: Corpus, links: Ragged, first: int, end: int) -> _Chunk:
    source, target, own = (
        rows_between(rows, first, end) for rows in (corpus.source, corpus.target, links)
    )
    return _Chunk(
        (source.values.astype(np.int64), target.values.astype(np.int64)),
        (
            np.repeat(source.offsets[:-1], own.lengths // 2) + own.values[::2],
            np.repeat(target.offsets[:-1], own.lengths // 2) + own.values[1::2],
        ),
    )
