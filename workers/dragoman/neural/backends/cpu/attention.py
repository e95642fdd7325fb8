"""Attention over a cache of 16-bit floats, laid out as [slot, key or value, head, size]."""

from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from dragoman.native.compiling import inline
from dragoman.neural.backends.cpu.compiler import advance, present, scratch, share
from dragoman.neural.backends.cpu.simd import (
    LANES,
    exp,
    largest,
    load,
    maximum,
    minimum,
    multiply_add,
    prefetch,
    splat,
    store,
    sum_each,
    total,
)
from dragoman.neural.model.layers import Floats
from dragoman.neural.model.ops import Row

FIELDS = len(Row._fields)
_LARGEST_HALF = 65504.0
_LINE = 32  # 16-bit floats

_floats = scratch(numba.float32)
_longs = scratch(numba.int64)


class WriteKvArguments(NamedTuple):
    """The arguments of the kernel that writes keys and values to the KV cache."""

    rows: NDArray[np.int64]
    slots: NDArray[np.int32]  # a column of the [rows, FIELDS] table
    x: Floats  # starts at the key
    stride: int
    cache: NDArray[np.uint16]
    width: int  # of a key and a value


def write_kv_kernel(arguments: Any, part: int, parts: int) -> None:
    a: WriteKvArguments = arguments[0]
    for row in share(a.rows[0], part, parts):
        start = a.slots[row * FIELDS] * a.width
        for i in range(0, a.width, LANES):
            value = maximum(load(a.x, row * a.stride + i), splat(-_LARGEST_HALF))
            store(a.cache, start + i, minimum(value, splat(_LARGEST_HALF)))


class AttendArguments(NamedTuple):
    """The arguments of the attention kernel."""

    rows: NDArray[np.int64]
    positions: NDArray[np.int32]  # these three are columns of the [rows, FIELDS] table
    starts: NDArray[np.int32]
    counts: NDArray[np.int32]
    keys: NDArray[np.int32]
    x: Floats
    x_stride: int
    cache: NDArray[np.uint16]
    heads: int
    size: int
    scale: float
    bias: Floats  # starts at distance 0 of head 0, with LANES to spare after each head; or null
    bias_stride: int
    y: Floats
    y_stride: int
    fetch: int  # unless the keys were only just written
    # If this range of heads is not empty, `y` gets the sum of their weights and `plus`.
    first_shown: int
    end_shown: int
    plus: Floats  # or null
    focus: Floats  # or null; it gets each row's weight on the places that these columns bound
    words_starts: NDArray[np.int32]
    words_ends: NDArray[np.int32]


@inline
def _locate(a: AttendArguments, row: int, first: int, offsets: NDArray[np.int64]) -> None:
    """Finds LANES keys in the cache. Past the end, the last key stands in."""
    start, last = a.starts[row * FIELDS], a.counts[row * FIELDS] - 1
    for j in range(LANES):
        offsets[j] = a.keys[start + min(first + j, last)] * 2 * a.heads * a.size


@inline
def _score(
    a: AttendArguments, row: int, first: int, offsets: Any, sums: Floats, scores: Floats
) -> None:
    """Scores LANES keys for each head. Meanwhile it fetches their values, and the LANES keys whose
    offsets follow theirs: a busy decoder's cache is too large for the processor's."""
    for head in range(a.heads):
        for j in range(LANES):
            store(sums, j * LANES, splat(0.0))
        for i in range(head * a.size, (head + 1) * a.size if a.fetch else 0, _LINE):
            for j in range(LANES):
                prefetch(a.cache, offsets[j] + a.heads * a.size + i)
                prefetch(a.cache, offsets[LANES + j] + i)
        for chunk in range(a.size // LANES):
            i = head * a.size + chunk * LANES
            query = load(a.x, row * a.x_stride + i)
            for j in range(LANES):
                key = load(a.cache, offsets[j] + i)
                store(sums, j * LANES, multiply_add(query, key, load(sums, j * LANES)))
        score = sum_each(sums) * splat(a.scale)
        if present(a.bias):
            score = score + load(a.bias, head * a.bias_stride + first - a.positions[row * FIELDS])
        store(scores, head * LANES, score)


@inline
def _softmax(scores: Floats, count: int, stride: int) -> None:
    """In place, over `count` vectors that lie `stride` apart."""
    peak = splat(-np.inf)
    for block in range(count):
        peak = maximum(peak, load(scores, block * stride))
    peak = largest(peak)
    mass = splat(0.0)
    for block in range(count):
        weight = exp(load(scores, block * stride) - peak)
        store(scores, block * stride, weight)
        mass = mass + weight
    inverse = splat(1.0) / total(mass)
    for block in range(count):
        store(scores, block * stride, load(scores, block * stride) * inverse)


@inline
def _mix(a: AttendArguments, offsets: Any, weights: Floats, y: Floats) -> None:
    """Adds LANES weighted values to `y`."""
    values = advance(a.cache, a.heads * a.size)
    for head in range(a.heads):
        for chunk in range(a.size // LANES):
            i = head * a.size + chunk * LANES
            mixed = load(y, i)
            for j in range(LANES):
                weight = splat(weights[head * LANES + j])
                mixed = multiply_add(weight, load(values, offsets[j] + i), mixed)
            store(y, i, mixed)


@inline
def _sum_weights(a: AttendArguments, row: int, blocks: int, weights: Floats, y: Floats) -> None:
    for block in range(blocks):
        summed = load(a.plus, row * a.y_stride + block * LANES) if present(a.plus) else splat(0.0)
        for head in range(a.first_shown, a.end_shown):
            summed = summed + load(weights, (block * a.heads + head) * LANES)
        store(y, block * LANES, summed)


@inline
def _note_focus(a: AttendArguments, row: int, weights: Floats) -> None:
    focus = np.float32(0)
    for place in range(a.words_starts[row * FIELDS], a.words_ends[row * FIELDS]):
        for head in range(a.heads):
            focus += weights[(place // LANES * a.heads + head) * LANES + place % LANES]
    a.focus[row] = focus / a.heads


def attend_kernel(arguments: Any, part: int, parts: int) -> None:
    a: AttendArguments = arguments[0]
    sums = _floats(LANES * LANES)
    offsets = _longs(2 * LANES)
    longest = 0
    for row in share(a.rows[0], part, parts):
        longest = max(longest, a.counts[row * FIELDS])
    scores = _floats((longest + LANES) * a.heads)  # [keys / LANES, heads, LANES]
    for row in share(a.rows[0], part, parts):
        count = a.counts[row * FIELDS]
        blocks = (count + LANES - 1) // LANES
        for block in range(blocks):
            _locate(a, row, block * LANES, offsets)
            is_last = block + 1 == blocks
            following = min(row + is_last, a.rows[0] - 1)
            _locate(a, following, 0 if is_last else (block + 1) * LANES, advance(offsets, LANES))
            _score(a, row, block * LANES, offsets, sums, advance(scores, block * LANES * a.heads))
        for head in range(a.heads):
            for j in range(count - (blocks - 1) * LANES, LANES):
                scores[((blocks - 1) * a.heads + head) * LANES + j] = -np.inf
            _softmax(advance(scores, head * LANES), blocks, a.heads * LANES)
        if present(a.focus):
            _note_focus(a, row, scores)
        y = advance(a.y, row * a.y_stride)
        if a.end_shown:
            _sum_weights(a, row, blocks, scores, y)
            continue
        for i in range(0, a.heads * a.size, LANES):
            store(y, i, splat(0.0))
        for block in range(blocks):
            _locate(a, row, block * LANES, offsets)
            _mix(a, offsets, advance(scores, block * LANES * a.heads), y)
