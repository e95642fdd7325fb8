"""Trains both directions together, by agreement (Liang, Taskar and Klein, 2006).

A link's expected count is the product of its two posteriors. At the end a link is kept if their
mean is high enough, which is the symmetrisation.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.core import types
from numba.extending import intrinsic
from numpy.typing import NDArray
from tqdm import tqdm

from dragoman.base.parallel import run_in_order
from dragoman.native.compiling import compiled, inline
from dragoman.phrase.arrays import Doubles, Longs, Ragged, frozen
from dragoman.training.alignment.lexicon import Lexicon, first_lexicon, next_lexicon, slot_of
from dragoman.training.alignment.posteriors import Trellis, hmm, model_one
from dragoman.training.corpus import row_ranges, rows_between

MAX_TOKENS = 1000
MODEL_ONE_PASSES, HMM_PASSES = 2, 4
_THRESHOLD = 0.4
_UNSEEN = 1e-7  # the probability of a pair that was pruned
_UNIT = float(1 << 24)  # counts are whole multiples of 1 / this, so their order cannot matter
_NEAR = 10  # longer jumps share one probability
_CHUNK_TOKENS = 200_000


class _Model(NamedTuple):
    lexicon: Lexicon
    jumps: Doubles  # [2, distances], as are the counts
    is_hmm: bool


class _Counts(NamedTuple):
    pairs: Longs  # by the lexicon's slot
    unlinked: Longs  # [2, words]
    jumps: Doubles


class _Room(NamedTuple):
    tables: Doubles  # [2, longest, longest]: target word by source position, and the reverse
    null: Doubles
    slots: Longs
    trellis: Trellis


def align(
    source: Ragged, target: Ragged, consume: Callable[[Ragged], object], threads: int | None = None
) -> None:
    """Gives `consume` the links of run after run of pairs: source and target positions by turns.

    The result does not depend on the number of threads.
    """
    source, target = frozen(source), frozen(target)
    size = int(max(source.values.max(initial=0), target.values.max(initial=0))) + 1
    longest = int(max(source.lengths.max(initial=1), target.lengths.max(initial=1)))
    distances = np.abs(np.arange(-longest - 1, longest + 2) - 1)
    jumps = np.tile(1 / (1 + np.minimum(distances, _NEAR)) ** 2, (2, 1))
    ranges, passes = row_ranges(source, _CHUNK_TOKENS), MODEL_ONE_PASSES + HMM_PASSES + 1
    with tqdm(desc="Aligning", total=passes * len(ranges), disable=None, leave=False) as progress:
        lexicon = first_lexicon(source, target, size)
        for number in range(passes):
            model = _Model(lexicon, jumps, number >= MODEL_ONE_PASSES)
            counts = _Counts(
                np.zeros(len(lexicon.entries), np.int64), np.zeros((2, size), np.int64), 0 * jumps
            )
            last = number == passes - 1

            def work(rows: tuple[int, int], model: _Model = model, counts: _Counts = counts) -> Any:
                sides = rows_between(source, *rows), rows_between(target, *rows)
                return _run_chunk(model, counts, *sides, longest)

            def gather(result: Any, counts: _Counts = counts, last: bool = last) -> None:
                counts.jumps[:] += result[0]
                progress.update()
                if last:
                    consume(result[1])

            run_in_order(work, ranges, gather, threads)
            if not last:
                lexicon = next_lexicon(lexicon, counts.pairs, counts.unlinked / _UNIT)
                jumps = _next_jumps(counts.jumps) if model.is_hmm else jumps


def _run_chunk(
    model: _Model, counts: _Counts, source: Ragged, target: Ragged, longest: int
) -> tuple[Doubles, Ragged]:
    square = longest + 1, longest + 1
    trellis = Trellis(np.empty(square), np.empty(square), np.empty((4, longest + 1)))
    room = _Room(
        np.empty((2, *square)), np.empty((2, longest)), np.empty(square, np.int64), trellis
    )
    # Each word's posteriors sum to at most 1, which bounds the links above the threshold.
    most = int((len(source.values) + len(target.values)) / _THRESHOLD) + 2
    links = Ragged(np.empty(most, np.int16), np.zeros(len(source.offsets), np.int64))
    own = counts._replace(jumps=np.zeros_like(counts.jumps))
    _expect(model, own, source, target, room, links)
    return own.jumps, Ragged(links.values[: links.offsets[-1]], links.offsets)


def _next_jumps(counts: Doubles) -> Doubles:
    far = np.abs(np.arange(counts.shape[1]) - counts.shape[1] // 2) > _NEAR
    jumps = counts + 1
    jumps[:, far] = jumps[:, far].sum(axis=1, keepdims=True) / (2 * _NEAR)
    shares: Doubles = jumps / jumps[:, ~far].sum(axis=1, keepdims=True)
    return shares


def _atomic_add(_context: Any, array: Any, index: Any, amount: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.atomic_rmw("add", builder.gep(data, [values[1]]), values[2], "monotonic")

    return types.int64(array, types.int64, types.int64), emit


_add: Callable[[Longs, int, int], int] = intrinsic(_atomic_add)


@inline
def _look_up(lexicon: Lexicon, source: NDArray[Any], target: NDArray[Any], room: _Room) -> None:
    for i in range(len(source)):
        room.null[1, i] = lexicon.null[1, source[i]]
        for j in range(len(target)):
            slot = room.slots[i, j] = slot_of(lexicon.entries, source[i], target[j])
            room.tables[0, j, i] = lexicon.entries[slot]["forward"] + _UNSEEN
            room.tables[1, i, j] = lexicon.entries[slot]["backward"] + _UNSEEN
    for j in range(len(target)):
        room.null[0, j] = lexicon.null[0, target[j]]


@inline
def _count(counts: _Counts, source: NDArray[Any], target: NDArray[Any], room: _Room) -> None:
    room.null[:] = 1
    for i in range(len(source)):
        for j in range(len(target)):
            agreed = room.tables[0, j, i] * room.tables[1, i, j]
            room.null[0, j] -= room.tables[0, j, i]
            room.null[1, i] -= room.tables[1, i, j]
            if agreed > 1e-5:
                _add(counts.pairs, room.slots[i, j], int(agreed * _UNIT))
    for side, words in enumerate((target, source)):
        for index in range(len(words)):
            if room.null[side, index] > 1e-3:
                _add(counts.unlinked[side], words[index], int(room.null[side, index] * _UNIT))


@compiled
def _expect(
    model: _Model, counts: _Counts, sources: Ragged, targets: Ragged, room: _Room, links: Ragged
) -> None:
    used = 0
    for row in range(len(sources.offsets) - 1):
        source = sources.values[sources.offsets[row] : sources.offsets[row + 1]]
        target = targets.values[targets.offsets[row] : targets.offsets[row + 1]]
        if len(source) and len(target):
            _look_up(model.lexicon, source, target, room)
            for side, (words, positions) in enumerate(
                ((len(target), len(source)), (len(source), len(target)))
            ):
                table, null = room.tables[side], room.null[side]
                if model.is_hmm:
                    hmm(
                        table,
                        null,
                        words,
                        positions,
                        model.jumps[side],
                        counts.jumps[side],
                        room.trellis,
                    )
                else:
                    model_one(table, null, words, positions)
            _count(counts, source, target, room)
        for i in range(len(source)):
            for j in range(len(target)):
                if room.tables[0, j, i] + room.tables[1, i, j] > 2 * _THRESHOLD:
                    links.values[used], links.values[used + 1], used = i, j, used + 2
        links.offsets[row + 1] = used
