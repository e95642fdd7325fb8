"""Maps two languages' vectors into one space: orthogonal Procrustes, then self-learning.

Neighbours are found by CSLS (Conneau et al., 2018): twice the cosine, less each word's mean cosine
with its ten nearest words of the other language, which keeps hubs from matching everything.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from pydantic import Field
from tqdm import tqdm

from dragoman.base.errors import SetupError
from dragoman.phrase.arrays import Floats, Longs
from dragoman.phrase.description import Frozen
from dragoman.training.dictionary.blas import blas_threads
from dragoman.training.dictionary.pairs import Pair
from dragoman.training.dictionary.vectors import Vectors, require_same_dimension, unit_rows

_NEIGHBOURS = 10
_COSINES_AT_ONCE = 1 << 23

_log = logging.getLogger(__name__)


class MappingSettings(Frozen):
    """How two sets of word vectors are mapped into one space."""

    rounds: int = Field(default=5, ge=0)  # of self-learning
    vocabulary: int = Field(default=15_000, ge=1)  # how many of the first words it learns from
    threads: int | None = Field(default=None, ge=1)


class Precision(NamedTuple):
    """How many test words a mapping translates rightly."""

    right: int
    covered: int  # source words that have a vector, as has one of their translations
    words: int


def map_vectors(
    source: Vectors,
    target: Vectors,
    seeds: Sequence[Pair] | None = None,
    settings: MappingSettings | None = None,
) -> tuple[Vectors, Vectors]:
    """Both come back centred and of unit length. With no seeds, equal spellings are the seeds."""
    settings = settings or MappingSettings()
    require_same_dimension(source, target)
    known = _seed_rows(source, target, seeds)
    x, y = _normalized(source.matrix), _normalized(target.matrix)
    common = slice(settings.vocabulary)
    with blas_threads(settings.threads):
        pairs, rotation = known, _procrustes(x, y, known)
        for _ in tqdm(range(settings.rounds), "Self-learning", disable=None, leave=False):
            learned = _mutual_neighbours(x[common] @ rotation, y[common])
            # Equal spellings include false friends, so they only start the search.
            learned = learned if seeds is None else np.concatenate([known, learned])
            if np.array_equal(learned, pairs):
                break
            pairs, rotation = learned, _procrustes(x, y, learned)
        return replace(source, matrix=x @ rotation), replace(target, matrix=y)


def precision_at_1(
    source: Vectors, target: Vectors, test: Sequence[Pair], settings: MappingSettings | None = None
) -> Precision:
    """Of the nearest word in the whole target vocabulary. Any listed translation is right."""
    settings = settings or MappingSettings()
    require_same_dimension(source, target)
    answers: dict[int, set[int]] = defaultdict(set)
    for word, translation in covered_rows(source, target, test, "test dictionary").tolist():
        answers[word].add(translation)
    x, y = unit_rows(source.matrix), unit_rows(target.matrix)
    with blas_threads(settings.threads):
        found = _nearest(x[list(answers)], y, _hubness(y, x[: settings.vocabulary]))
    right = sum(row in rows for row, rows in zip(found.tolist(), answers.values(), strict=True))
    absent = {pair.source for pair in test if _row(source, pair.source) not in answers}
    return Precision(right, len(answers), len(answers) + len(absent))


def covered_rows(source: Vectors, target: Vectors, pairs: Iterable[Pair], name: str) -> Longs:
    """[pairs, 2], of the pairs whose two words have vectors."""
    rows = ((_row(source, pair.source), _row(target, pair.target)) for pair in pairs)
    if not (covered := [each for each in rows if None not in each]):
        raise SetupError(
            f"No pair of the {name} has vectors for both words; "
            "check that its columns are the source and then the target."
        )
    return np.array(covered, np.int64)


def _row(vectors: Vectors, word: str) -> int | None:
    return vectors.rows.get(word, vectors.rows.get(word.lower().replace("’", "'")))


def _seed_rows(source: Vectors, target: Vectors, seeds: Sequence[Pair] | None) -> Longs:
    alike = [Pair(word, word) for word in source.words if word in target.rows]
    if seeds is None and not alike:
        raise SetupError("No word is spelled alike in the two languages; give a seed dictionary.")
    rows = covered_rows(source, target, alike if seeds is None else seeds, "seed dictionary")
    _log.info("Mapping from %s seed pairs", f"{len(rows):,}")
    if len(rows) < source.matrix.shape[1]:
        _log.warning("There are fewer seed pairs than dimensions, so the map may be poor.")
    return rows


def _normalized(matrix: Floats) -> Floats:
    """A zero vector stays zero: it says nothing of its word."""
    units = unit_rows(matrix)
    present = np.any(units, axis=1, keepdims=True)
    mean = units.sum(0, np.float64) / max(np.count_nonzero(present), 1)
    np.subtract(units, mean, out=units, where=present)
    return unit_rows(units)


def _procrustes(x: Floats, y: Floats, pairs: Longs) -> Floats:
    left, _, right = np.linalg.svd(x[pairs[:, 0]].T.astype(np.float64) @ y[pairs[:, 1]])
    rotation: Floats = (left @ right).astype(np.float32)
    return rotation


def _mutual_neighbours(x: Floats, y: Floats) -> Longs:
    forward, backward = _nearest(x, y, _hubness(y, x)), _nearest(y, x, _hubness(x, y))
    rows = np.flatnonzero(backward[forward] == np.arange(len(x)))
    return np.stack([rows, forward[rows]], 1)


def _cosines(x: Floats, y: Floats) -> Iterator[Floats]:
    step = max(_COSINES_AT_ONCE // len(y), 1)
    return (x[first : first + step] @ y.T for first in range(0, len(x), step))


def _hubness(words: Floats, others: Floats) -> Floats:
    """Infinite for a zero vector, which is then nobody's neighbour."""
    count, means = min(_NEIGHBOURS, len(others)), []
    for block in _cosines(words, others):
        block.partition(-count)
        means.append(block[:, -count:].mean(1))
    return np.where(words.any(1), np.concatenate(means), np.float32(np.inf))


def _nearest(x: Floats, y: Floats, hubness: Floats) -> Longs:
    halves = hubness / 2
    return np.concatenate([np.subtract(b, halves, out=b).argmax(1) for b in _cosines(x, y)])
