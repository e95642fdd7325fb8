"""Finds every phrase pair that agrees with the word links, and spells out the ones to keep.

An occurrence is two hashes and a place in the corpus, so counting never handles words. A place is,
from its high bits down: a coarse lexical weight, the sentence, the two starts, the two lengths.
The largest place of a pair is thus its best-aligned occurrence, which stands for it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dragoman.native.compiling import compiled, inline
from dragoman.phrase.arrays import Floats, Ints, Longs, Ragged, mix, offsets_of
from dragoman.phrase.search.scoring import DISCONTINUOUS, MONOTONE, SWAP

MAX_TOKENS, MAX_PHRASE_LENGTH = 255, 15
PLACE_BITS = 52
_OCCURRENCES_PER_TOKEN = 8  # a first guess at the room needed


class Aligned(NamedTuple):
    """A corpus with its word links and lexical weights."""

    source: Ragged
    target: Ragged
    links: Ragged
    source_lexical: Floats  # by token
    target_lexical: Floats


class Occurrences(NamedTuple):
    """The phrase pairs found in some sentences, one for each place."""

    source: Longs
    target: Longs
    place: Longs
    turns: NDArray[np.int8]  # 3 times the orientation to the phrase before, plus that to the next


class Spelled(NamedTuple):
    """Phrase pairs with their words written out."""

    sources: Ragged
    targets: Ragged
    links: Ragged
    figures: Floats  # [pairs, 4]: two log lexical weights, then two counts of unlinked words


def extract(aligned: Aligned, first: int, end: int, max_length: int) -> Occurrences:
    room = int(aligned.source.offsets[end] - aligned.source.offsets[first]) * _OCCURRENCES_PER_TOKEN
    grid, reach = (
        np.zeros((MAX_TOKENS + 2, MAX_TOKENS + 2), bool),
        np.empty((4, MAX_TOKENS), np.int32),
    )
    while True:
        sources, targets, places = np.empty((3, room), np.int64)
        found = Occurrences(sources, targets, places, np.empty(room, np.int8))
        needed = _extract(aligned, first, end, max_length, grid, reach, found)
        if needed <= room:
            return Occurrences._make(column[:needed] for column in found)
        room = needed


def spell(aligned: Aligned, places: Longs) -> Spelled:
    lengths = places >> 4 & 15, places & 15
    sides = [Ragged(np.empty(each.sum(), np.int32), offsets_of(each)) for each in lengths]
    links = Ragged(
        np.empty(2 * (lengths[0] * lengths[1]).sum(), np.uint8), np.zeros(len(places) + 1, np.int64)
    )
    figures = np.zeros((len(places), 4), np.float32)
    _spell(aligned, places, Spelled(sides[0], sides[1], links, figures))
    return Spelled(
        sides[0], sides[1], links._replace(values=links.values[: links.offsets[-1]].copy()), figures
    )


@inline
def _survey(
    aligned: Aligned, sentence: int, grid: NDArray[np.bool_], reach: Ints
) -> tuple[int, int]:
    """Marks the links in a grid with a border, and each word's lowest and highest partner."""
    sources = aligned.source.offsets[sentence + 1] - aligned.source.offsets[sentence]
    targets = aligned.target.offsets[sentence + 1] - aligned.target.offsets[sentence]
    grid[: sources + 2, : targets + 2] = False
    grid[0, 0] = grid[sources + 1, targets + 1] = True
    for side in range(2):
        reach[2 * side, : max(sources, targets)] = MAX_TOKENS
        reach[2 * side + 1, : max(sources, targets)] = -1
    for index in range(aligned.links.offsets[sentence], aligned.links.offsets[sentence + 1], 2):
        i, j = aligned.links.values[index], aligned.links.values[index + 1]
        grid[i + 1, j + 1] = True
        reach[0, i], reach[1, i] = min(reach[0, i], j), max(reach[1, i], j)
        reach[2, j], reach[3, j] = min(reach[2, j], i), max(reach[3, j], i)
    return sources, targets


@inline
def _turn(in_order: bool, crossed: bool) -> int:
    return DISCONTINUOUS if in_order == crossed else MONOTONE if in_order else SWAP


@inline
def _hash_and_weigh(
    words: Ragged, lexical: Floats, sentence: int, start: int, end: int
) -> tuple[int, float]:
    hashed, weight = 1, 0.0
    for index in range(words.offsets[sentence] + start, words.offsets[sentence] + end):
        hashed, weight = mix(hashed, words.values[index]), weight + lexical[index]
    return hashed, weight


@inline
def _record(
    aligned: Aligned,
    sentence: int,
    box: tuple[int, int, int, int],
    grid: NDArray[np.bool_],
    found: Occurrences,
    row: int,
) -> None:
    start, end, left, right = box
    found.source[row], one = _hash_and_weigh(
        aligned.source, aligned.source_lexical, sentence, start, end
    )
    found.target[row], other = _hash_and_weigh(
        aligned.target, aligned.target_lexical, sentence, left, right
    )
    quality = max(2047 + int((one + other) * 16), 0)
    shape = start << 16 | left << 8 | (end - start) << 4 | (right - left)
    found.place[row] = quality << PLACE_BITS | sentence << 24 | shape
    before = _turn(grid[start, left], grid[end + 1, left])
    found.turns[row] = 3 * before + _turn(grid[end + 1, right + 1], grid[start, right + 1])


@compiled
def _extract(
    aligned: Aligned,
    first: int,
    stop: int,
    longest: int,
    grid: NDArray[np.bool_],
    reach: Ints,
    found: Occurrences,
) -> int:
    """Gives how many there are, even past the room for them."""
    count = 0
    for sentence in range(first, stop):
        sources, targets = _survey(aligned, sentence, grid, reach)
        for start in range(sources):
            low, high = MAX_TOKENS, -1
            for end in range(start + 1, min(start + longest, sources) + 1):
                low, high = min(low, reach[0, end - 1]), max(high, reach[1, end - 1])
                closed = 0 <= high < low + longest
                for j in range(low, high + 1 if closed else low):
                    closed = closed and reach[2, j] >= start and reach[3, j] < end
                for left in range(low, max(high - longest, -1) if closed else low, -1):
                    if left < low and reach[3, left] >= 0:  # only unlinked words may be added
                        break
                    for right in range(high + 1, min(left + longest, targets) + 1):
                        if right > high + 1 and reach[3, right - 1] >= 0:
                            break
                        if count < len(found.place):
                            _record(
                                aligned, sentence, (start, end, left, right), grid, found, count
                            )
                        count += 1
    return count


@inline
def _copy(words: Ragged, lexical: Floats, first: int, into: Ragged, row: int) -> float:
    weight = 0.0
    for index in range(into.offsets[row + 1] - into.offsets[row]):
        into.values[into.offsets[row] + index] = words.values[first + index]
        weight += lexical[first + index]
    return weight


@compiled
def _spell(aligned: Aligned, places: Longs, out: Spelled) -> None:
    used = 0
    for row in range(len(places)):
        place, figures = places[row] & ((1 << PLACE_BITS) - 1), out.figures[row]
        sentence, start, left = place >> 24, place >> 16 & 255, place >> 8 & 255
        figures[0] = _copy(
            aligned.source,
            aligned.source_lexical,
            aligned.source.offsets[sentence] + start,
            out.sources,
            row,
        )
        figures[1] = _copy(
            aligned.target,
            aligned.target_lexical,
            aligned.target.offsets[sentence] + left,
            out.targets,
            row,
        )
        figures[2], figures[3], sources, targets = place >> 4 & 15, place & 15, 0, 0
        for index in range(aligned.links.offsets[sentence], aligned.links.offsets[sentence + 1], 2):
            i, j = aligned.links.values[index] - start, aligned.links.values[index + 1] - left
            if 0 <= i < (place >> 4 & 15):
                out.links.values[used], out.links.values[used + 1], used = i, j, used + 2
                figures[2] -= not sources >> i & 1
                figures[3] -= not targets >> j & 1
                sources, targets = sources | 1 << i, targets | 1 << j
        out.links.offsets[row + 1] = used
