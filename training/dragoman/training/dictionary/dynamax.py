"""Each phrase's best match: the top k by cosine, re-ranked by DynaMax-Jaccard.

Both measures need only the dot products of single words. One matrix product gives those for a block
of phrases against every word of the other side. A cosine's numerator is then a sum of look-ups and
a membership a maximum of them, so no phrase vector or list of candidates is ever kept.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dragoman.native.compiling import compiled, inline
from dragoman.native.cores import run_in_order
from dragoman.phrase.arrays import Doubles, Floats, Longs, Ragged, offsets_of
from dragoman.training.dictionary.blas import blas_threads

Unsigned = NDArray[np.uint32]  # as an index, it needs no check for a negative value

NO_MATCH = -1
_PRODUCTS_AT_ONCE = 1 << 24  # on each thread
_COSINES_AT_ONCE = 1 << 18
_BLOCK_PHRASES = 1024


class Phrases(NamedTuple):
    """One language's phrases, the longest first. None has a mean of zero."""

    vectors: Floats  # [words, dimension]
    words: Unsigned  # phrase p has words[offsets[p] : offsets[p + 1]]
    offsets: Unsigned
    own: Floats  # for each of `words`, its phrase's membership in that word's row
    scales: Floats  # by phrase: 1 over the length of the sum of its vectors
    places: Longs  # by phrase: where it stands in the user's list, which settles ties
    columns: Ragged  # row i has the i-th word of every phrase that is long enough

    @classmethod
    def of(cls, vectors: Floats, listed: Ragged) -> Self:
        """Leaves out a phrase whose vectors sum to zero, since it has no cosine."""
        own, norms = np.empty(len(listed.values), np.float32), np.empty(len(listed.lengths))
        _measure(vectors, listed, own, norms)
        places = np.argsort(-listed.lengths, kind="stable")
        places = places[norms[places] > 1e-15]
        words, offsets = kept = listed.take(places)
        positions = np.arange(len(words)) - np.repeat(offsets[:-1], kept.lengths)
        words = words.astype(np.uint32)
        return cls(
            vectors,
            words,
            offsets.astype(np.uint32),
            Ragged(own, listed.offsets).take(places).values,
            (1 / norms[places]).astype(np.float32),
            places,
            Ragged(words[np.argsort(positions, kind="stable")], offsets_of(np.bincount(positions))),
        )


class Matches(NamedTuple):
    """By query."""

    best: Longs  # or NO_MATCH
    scores: Doubles


class _Block(NamedTuple):
    products: Floats  # [the block's words, the candidates' words]
    rows: Longs  # for each word of the queries' language that the block has, its row of products


def best_matches(
    queries: Phrases,
    chosen: Longs,
    candidates: Phrases,
    k: int,
    threads: int,
    advance: Callable[[int], object],
) -> Matches:
    """For the `chosen` queries. A candidate that scores 0 is no match."""
    matches = Matches(np.full(len(queries.places), NO_MATCH), np.zeros(len(queries.places)))
    count, width = len(candidates.places), len(candidates.vectors)
    k, step = min(k, count), max(_COSINES_AT_ONCE // count, 1)

    def match(work: tuple[Longs, Longs]) -> int:
        phrases, words = work
        rows = np.empty(len(queries.vectors), np.int64)
        rows[words] = np.arange(len(words))
        block = _Block(queries.vectors[words] @ candidates.vectors.T, rows)
        cosines, ranked = np.empty((2, step, count), np.float32)
        by_word, top = np.empty(width, np.float32), np.empty(count + 1, np.uint32)
        for first in range(0, len(phrases), step):
            some = phrases[first : first + step]
            _fill_cosines(queries, some, candidates, block, by_word, cosines)
            np.copyto(ranked, cosines)
            ranked[: len(some)].partition(count - k)
            floors = ranked[:, count - k].copy()
            _rerank(queries, some, candidates, block, cosines, floors, k, by_word, top, matches)
        return len(phrases)

    with blas_threads(1):
        run_in_order(match, _blocks(queries, chosen, _PRODUCTS_AT_ONCE // width), advance, threads)
    return matches


def _blocks(queries: Phrases, chosen: Longs, most_words: int) -> Iterator[tuple[Longs, Longs]]:
    """Phrases, and the words that they use. Those with one rare word share a block, and its row."""
    rarity = np.argsort(np.argsort(-np.bincount(queries.words), kind="stable"))
    rarest = np.maximum.reduceat(rarity[queries.words], queries.offsets[:-1].astype(np.int64))
    words, offsets = queries.words.tolist(), queries.offsets.tolist()
    phrases: list[int] = []
    used: set[int] = set()
    for phrase in chosen[np.argsort(rarest[chosen], kind="stable")].tolist():
        phrases.append(phrase)
        used.update(words[offsets[phrase] : offsets[phrase + 1]])
        if len(used) >= most_words or len(phrases) == _BLOCK_PHRASES:
            yield np.array(phrases), np.array(sorted(used))
            phrases, used = [], set()
    if phrases:
        yield np.array(phrases), np.array(sorted(used))


@compiled
def _measure(vectors: Floats, phrases: Ragged, own: Floats, norms: Doubles) -> None:
    for phrase in range(len(norms)):
        first, end, square = phrases.offsets[phrase], phrases.offsets[phrase + 1], 0.0
        for i in range(first, end):
            largest = 0.0
            for j in range(first, end):
                x, y, product = vectors[phrases.values[i]], vectors[phrases.values[j]], 0.0
                for axis in range(len(x)):
                    product += np.float64(x[axis]) * y[axis]
                largest, square = max(largest, product), square + product
            own[i] = largest
        norms[phrase] = np.sqrt(max(square, 0.0))


@compiled
def _fill_cosines(
    queries: Phrases, some: Longs, candidates: Phrases, block: _Block, sums: Floats, cosines: Floats
) -> None:
    """Each row is too large by the length of its query's sum, which changes no rank."""
    for index in range(len(some)):
        row, query, columns = cosines[index], some[index], candidates.columns
        sums[:] = 0
        for token in range(queries.offsets[query], queries.offsets[query + 1]):
            products = block.products[block.rows[queries.words[token]]]
            for word in range(len(sums)):
                sums[word] += products[word]
        row[:] = 0
        for position in range(len(columns.offsets) - 1):
            column = columns.values[columns.offsets[position] : columns.offsets[position + 1]]
            for phrase in range(len(column)):
                row[phrase] += sums[column[phrase]]
        for phrase in range(len(row)):
            row[phrase] *= candidates.scales[phrase]


@inline
def _select(cosines: Floats, floor: float, k: int, top: Unsigned) -> None:
    """Puts first in `top` the k largest, of which `floor` is the least."""
    end = 0
    for phrase in range(len(cosines)):
        top[np.uint32(end)] = phrase
        end += cosines[phrase] >= floor
    for index in range(end - 1, -1, -1):  # the last of those that tie for k-th place go
        if end <= k:
            break
        if cosines[top[index]] == floor:
            end -= 1
            top[index] = top[end]


@compiled
def _rerank(
    queries: Phrases,
    some: Longs,
    candidates: Phrases,
    block: _Block,
    cosines: Floats,
    floors: Floats,
    k: int,
    memberships: Floats,
    top: Unsigned,
    matches: Matches,
) -> None:
    for index in range(len(some)):
        query, total, best, best_score = some[index], 0.0, NO_MATCH, 0.0
        memberships[:] = 0  # the query's, in the row of each of the candidates' words
        for token in range(queries.offsets[query], queries.offsets[query + 1]):
            products = block.products[block.rows[queries.words[token]]]
            for word in range(len(memberships)):
                memberships[word] = max(memberships[word], products[word])
            total += queries.own[token]
        _select(cosines[index], floors[index], k, top)
        for candidate in top[:k]:
            minima, maxima = _candidate_rows(candidates, candidate, memberships)
            # At best, the query's own rows add `total` to both sums.
            if minima + total < best_score * (maxima + total) * (1 - 1e-9):
                continue
            lesser, greater = _query_rows(queries, query, candidates, candidate, block)
            score = (minima + lesser) / (maxima + greater)
            if score > best_score or (
                score == best_score > 0 and candidates.places[candidate] < candidates.places[best]
            ):
                best, best_score = candidate, score
        matches.best[query], matches.scores[query] = best, best_score


@inline
def _candidate_rows(candidates: Phrases, candidate: int, query: Floats) -> tuple[float, float]:
    """The sums of the lesser and of the greater membership, over the candidate's words."""
    minima, maxima = 0.0, 0.0
    for token in range(candidates.offsets[candidate], candidates.offsets[candidate + 1]):
        own, other = candidates.own[token], query[candidates.words[token]]
        minima, maxima = minima + min(own, other), maxima + max(own, other)
    return minima, maxima


@inline
def _query_rows(
    queries: Phrases, query: int, candidates: Phrases, candidate: int, block: _Block
) -> tuple[float, float]:
    """The same, over the query's words."""
    minima, maxima = 0.0, 0.0
    for token in range(queries.offsets[query], queries.offsets[query + 1]):
        row, own, other = block.rows[queries.words[token]], queries.own[token], 0.0
        for place in range(candidates.offsets[candidate], candidates.offsets[candidate + 1]):
            other = max(other, block.products[row, candidates.words[place]])
        minima, maxima = minima + min(own, other), maxima + max(own, other)
    return minima, maxima
