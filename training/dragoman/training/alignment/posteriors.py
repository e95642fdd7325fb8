"""For one sentence pair and one direction: how likely each word is to come from each position.

`table` is [words, positions]. It arrives holding emission probabilities and leaves holding
posteriors; what a row lacks of 1 is the word's chance of having no link.
"""

from typing import NamedTuple

from dragoman.native.compiling import called, inline
from dragoman.phrase.arrays import Doubles

_NULL = 0.2  # the prior of no link
_NEGLIGIBLE = 1e-6  # most positions are this unlikely, and skipping them saves most of the work


class Trellis(NamedTuple):
    """Room for the HMM. Position 0 is before the sentence; a word with no link stays in place."""

    forward: Doubles  # [words + 1, positions + 1]
    linked: Doubles  # the part of that which has a link
    vectors: Doubles  # [4, longest + 1]


@called
def model_one(table: Doubles, null: Doubles, words: int, positions: int) -> None:
    for word in range(words):
        total = null[word]
        for position in range(positions):
            total += table[word, position]
        for position in range(positions):
            table[word, position] /= total


@called
def hmm(
    table: Doubles,
    null: Doubles,
    words: int,
    positions: int,
    jumps: Doubles,
    jump_counts: Doubles,
    trellis: Trellis,
) -> None:
    """Both arrays of jumps have distance 0 in their middle."""
    middle, norms = len(jumps) // 2, trellis.vectors[0]
    norms[0] = jumps[middle + 1 : middle + 1 + positions].sum()
    for origin in range(1, positions + 1):
        slid = jumps[middle + 1 - origin] - jumps[middle + 1 + positions - origin]
        norms[origin] = norms[origin - 1] + slid
    _forward(table, null, words, positions, jumps, trellis)
    _backward(table, null, words, positions, jumps, jump_counts, trellis)


@inline
def _forward(
    table: Doubles, null: Doubles, words: int, positions: int, jumps: Doubles, trellis: Trellis
) -> None:
    norms, scales = trellis.vectors[0], trellis.vectors[1]
    trellis.forward[0, : positions + 1] = 0
    trellis.forward[0, 0] = 1
    for word in range(words):
        before, after = trellis.forward[word], trellis.forward[word + 1]
        linked = trellis.linked[word, :positions]
        linked[:] = 0
        for origin in range(positions + 1):
            if before[origin] < _NEGLIGIBLE:
                before[origin] = 0
                continue
            weight, reach = before[origin] / norms[origin], jumps[len(jumps) // 2 + 1 - origin :]
            for position in range(positions):
                linked[position] += weight * reach[position]
        stay = _NULL * null[word]
        total = after[0] = before[0] * stay
        for position in range(positions):
            linked[position] *= (1 - _NULL) * table[word, position]
            after[position + 1] = linked[position] + before[position + 1] * stay
            total += after[position + 1]
        scales[word] = scale = 1 / total
        for position in range(positions + 1):
            after[position] *= scale


@inline
def _backward(
    table: Doubles,
    null: Doubles,
    words: int,
    positions: int,
    jumps: Doubles,
    jump_counts: Doubles,
    trellis: Trellis,
) -> None:
    norms, scales = trellis.vectors[0], trellis.vectors[1]
    later, arriving, middle = trellis.vectors[2], trellis.vectors[3], len(jumps) // 2
    total = 0.0
    for origin in range(positions + 1):  # the last jump leads just past the sentence
        later[origin] = jumps[middle + positions + 1 - origin]
        total += later[origin] * trellis.forward[words, origin]
    for origin in range(positions + 1):
        later[origin] /= total
    for word in range(words - 1, -1, -1):
        before, scale = trellis.forward[word], scales[word]
        for position in range(positions):
            onward = later[position + 1] * scale
            arriving[position] = onward * (1 - _NULL) * table[word, position]
            table[word, position] = onward * trellis.linked[word, position]
        for origin in range(positions + 1):
            if before[origin] == 0:
                later[origin] = 0
                continue
            reach, counts = jumps[middle + 1 - origin :], jump_counts[middle + 1 - origin :]
            weight, total = before[origin] / norms[origin], 0.0
            for position in range(positions):
                way = reach[position] * arriving[position]
                counts[position] += weight * way
                total += way
            later[origin] = total / norms[origin] + later[origin] * scale * _NULL * null[word]
