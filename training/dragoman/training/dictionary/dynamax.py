"""Each phrase's best match: the top k by cosine, re-ranked by DynaMax-Jaccard.

Both measures need only the dot products of single words. One matrix product gives those for a block
of phrases against every word of the other side. A cosine's numerator is then a sum of look-ups and
a membership a maximum of them, so no phrase vector is kept, and candidates only for a few phrases.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from dragoman.base.parallel import run_in_order
from dragoman.native.compiling import compiled, inline
from dragoman.phrase.arrays import Doubles, Floats, Longs, Ragged
from dragoman.training.dictionary.blas import blas_threads

Unsigned = NDArray[np.uint32]  # as an index, it needs no check for a negative value

NO_MATCH = -1
_PRODUCTS_AT_ONCE = 1 << 24  # on each thread
_COSINES_AT_ONCE = 1 << 20
_BLOCK_PHRASES, _MASK_BITS = 1024, 62
_SAMPLE_STRIDE, _DEVIATIONS = 32, 3  # the guess at the k-th cosine is this far on the low side


class Phrases(NamedTuple):
    """One language's phrases, the longest first. None has a mean of zero."""

    vectors: Floats  # [words, dimension]
    words: Unsigned  # phrase p has words[offsets[p] : offsets[p + 1]]
    offsets: Unsigned
    own: Floats  # for each of `words`, its phrase's membership in that word's row
    scales: Floats  # by phrase: 1 over the length of the sum of its vectors
    places: Longs  # by phrase: where it stands in the user's list, which settles ties
    longer: Longs  # item n is how many phrases have more than n words

    @classmethod
    def of(cls, vectors: Floats, listed: Ragged) -> Self:
        """Leaves out a phrase whose vectors sum to zero, since it has no cosine."""
        own, norms = np.empty(len(listed.values), np.float32), np.empty(len(listed.lengths))
        _measure(vectors, listed, own, norms)
        places = np.argsort(-listed.lengths, kind="stable")
        places = places[norms[places] > 1e-15]
        words, offsets = kept = listed.take(places)
        return cls(
            vectors,
            words.astype(np.uint32),
            offsets.astype(np.uint32),
            Ragged(own, listed.offsets).take(places).values,
            (1 / norms[places]).astype(np.float32),
            places,
            len(places) - np.cumsum(np.bincount(kept.lengths)),
        )


class Matches(NamedTuple):
    """The best match that was found for each query phrase."""

    best: Longs  # or NO_MATCH
    scores: Doubles


class _Block(NamedTuple):
    products: Floats  # [the block's words, the candidates' words]
    rows: Longs  # for each word of the queries' language that the block has, its row of products


class _Shortlists(NamedTuple):
    """A row for each of a few queries: the candidates whose cosines reach its floor, in order."""

    floors: Floats
    sizes: Longs
    phrases: Unsigned
    cosines: Floats  # too large by the length of the query's sum, which changes no rank

    def kth_largest(self, k: int) -> Floats:
        ranked = self.cosines[:, : self.sizes.max()].copy()
        for row, size in zip(ranked, self.sizes.tolist(), strict=True):
            row[size:] = -np.inf
        ranked.partition(-k)
        return ranked[:, -k]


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

    share = k / _SAMPLE_STRIDE
    sampled = max(math.ceil(share + _DEVIATIONS * math.sqrt(share)), 1)  # of the sample, to keep

    def match(work: tuple[Longs, Longs]) -> int:
        phrases, words = work
        rows = np.empty(len(queries.vectors), np.int64)
        rows[words] = np.arange(len(words))
        block = _Block(queries.vectors[words] @ candidates.vectors.T, rows)
        sums, memberships = np.empty((step, width), np.float32), np.empty(width, np.float32)
        room = np.empty((step, count + 1), np.uint32), np.empty((step, count + 1), np.float32)
        for first in range(0, len(phrases), step):
            n = len(some := phrases[first : first + step])
            floors, sizes = np.full(n, -np.inf, np.float32), np.empty(n, np.int64)
            lists = _Shortlists(floors, sizes, room[0][:n], room[1][:n])
            _sum_products(queries, some, block, sums)
            if 2 * sampled * _SAMPLE_STRIDE < count:
                _shortlist(candidates, sums, lists, _SAMPLE_STRIDE, 0)
                floors[:] = lists.kth_largest(sampled)
            _shortlist(candidates, sums, lists, 1, k)
            floors[:] = lists.kth_largest(k)
            _rerank(queries, some, candidates, block, lists, k, memberships, matches)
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
def _sum_products(queries: Phrases, some: Longs, block: _Block, sums: Floats) -> None:
    """Each query's sum of vectors, times each of the candidates' words."""
    for index in range(len(some)):
        row, query = sums[index], some[index]
        row[:] = 0
        for token in range(queries.offsets[query], queries.offsets[query + 1]):
            products = block.products[block.rows[queries.words[token]]]
            for word in range(len(row)):
                row[word] += products[word]


@compiled
def _shortlist(candidates: Phrases, sums: Floats, lists: _Shortlists, stride: int, k: int) -> None:
    """Looks at every `stride`-th candidate. A floor that fewer than k reach is dropped."""
    for index in range(len(lists.sizes)):
        while True:
            lists.sizes[index] = 0
            for length in range(len(candidates.longer) - 1, 0, -1):
                # With its length known, the loop over a phrase's words is unrolled.
                if length == 1:
                    _add_of_length(candidates, 1, stride, sums[index], lists, index)
                elif length == 2:
                    _add_of_length(candidates, 2, stride, sums[index], lists, index)
                elif length == 3:
                    _add_of_length(candidates, 3, stride, sums[index], lists, index)
                else:
                    _add_of_length(candidates, length, stride, sums[index], lists, index)
            if lists.sizes[index] >= k or lists.floors[index] == -np.inf:
                break
            lists.floors[index] = -np.inf


@inline
def _add_of_length(
    candidates: Phrases, length: int, stride: int, sums: Floats, lists: _Shortlists, index: int
) -> None:
    """A mask of those that pass spares each candidate a branch, and a store that waits for it."""
    phrases, cosines = lists.phrases[index], lists.cosines[index]
    floor, size, end = lists.floors[index], lists.sizes[index], candidates.longer[length - 1]
    for first in range(candidates.longer[length], end, _MASK_BITS * stride):
        start, token, passed = size, np.int64(candidates.offsets[first]), 0
        for bit in range(min(_MASK_BITS, (end - first + stride - 1) // stride)):
            total = sums[candidates.words[np.uint64(token)]]
            for place in range(1, length):
                total += sums[candidates.words[np.uint64(token + place)]]
            cosine = total * candidates.scales[np.uint64(first + bit * stride)]
            cosines[np.uint64(start + bit)] = cosine
            passed, token = passed | (cosine >= floor) << bit, token + length * stride
        while passed:
            bit = trailing_zeros(passed)
            phrases[size], cosines[size] = first + bit * stride, cosines[start + bit]
            passed, size = passed & (passed - 1), size + 1
    lists.sizes[index] = size


@compiled
def _rerank(
    queries: Phrases,
    some: Longs,
    candidates: Phrases,
    block: _Block,
    lists: _Shortlists,
    k: int,
    memberships: Floats,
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
        tokens = np.int64(queries.offsets[query + 1] - queries.offsets[query])
        cosines, floor, ties = lists.cosines[index][: lists.sizes[index]], lists.floors[index], k
        for cosine in cosines:
            ties -= cosine > floor
        for place in range(len(cosines)):
            if cosines[place] <= floor:  # of those that tie for k-th place, the first are taken
                if cosines[place] < floor or not ties:
                    continue
                ties -= 1
            candidate = lists.phrases[index, place]
            minima, maxima, largest = _candidate_rows(candidates, candidate, memberships)
            # Each of the query's rows adds at most `largest` above, and at least its own below.
            if minima + min(total, tokens * largest) < best_score * (maxima + total) * (1 - 1e-9):
                continue
            lesser, greater = _query_rows(queries, query, candidates, candidate, block)
            score = (minima + lesser) / (maxima + greater)
            if score > best_score or (
                score == best_score > 0 and candidates.places[candidate] < candidates.places[best]
            ):
                best, best_score = candidate, score
        matches.best[query], matches.scores[query] = best, best_score


@inline
def _candidate_rows(
    candidates: Phrases, candidate: int, query: Floats
) -> tuple[float, float, float]:
    """Over the candidate's words: the lesser and greater memberships' sums, and the query's top."""
    minima, maxima, largest = 0.0, 0.0, 0.0
    for token in range(candidates.offsets[candidate], candidates.offsets[candidate + 1]):
        own, other = candidates.own[token], query[candidates.words[token]]
        minima, maxima = minima + min(own, other), maxima + max(own, other)
        largest = max(largest, other)
    return minima, maxima, largest


@inline
def _query_rows(
    queries: Phrases, query: int, candidates: Phrases, candidate: int, block: _Block
) -> tuple[float, float]:
    """The two sums over the query's words."""
    minima, maxima = 0.0, 0.0
    for token in range(queries.offsets[query], queries.offsets[query + 1]):
        row, own, other = block.rows[queries.words[token]], queries.own[token], 0.0
        for place in range(candidates.offsets[candidate], candidates.offsets[candidate + 1]):
            other = max(other, block.products[row, candidates.words[place]])
        minima, maxima = minima + min(own, other), maxima + max(own, other)
    return minima, maxima
