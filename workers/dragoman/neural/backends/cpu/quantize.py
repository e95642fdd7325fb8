"""Floats to int8, for weights and for activations, and the layouts that the tiles read.

A weight row and an activation row each have one scale of their own, and products are summed in
integers, so a sentence's result is the same whatever shares its batch.

The scales also make it safe for the AVX2 tile to sum in 16 bits, which nearly doubles its speed.
Inputs come in blocks of 32, and each block in two groups of 16: those whose index is 0 or 1
modulo 4, and the rest. No group's Euclidean norm exceeds GROUP_NORM (plus 2 for rounding), so by
Cauchy-Schwarz no group's dot product exceeds 181 * 181 < 2**15. And no two neighbouring
activations sum to more than 128 in size, so two products with bytes up to 255 never saturate.
Against plain int8 this costs about a quarter of a bit on each side.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from dragoman.native.compiling import inline
from dragoman.neural.backends.cpu.compiler import advance, instruction, present, scratch, share
from dragoman.neural.backends.cpu.simd import (
    I16,
    I32,
    LANES,
    absolute,
    at,
    lane,
    largest,
    load,
    maximum,
    multiply_add,
    nearest,
    splat,
    store,
    swap_halves,
    swap_neighbours,
    total,
)
from dragoman.neural.model.layers import Floats

GROUP_NORM = 179.0
BLOCK = 32  # inputs
PANEL = 16  # outputs whose weights are interleaved
STRIP = 64  # outputs that one tile computes
TILE_ROWS = 6
OFFSET = 128  # weights are stored unsigned, as the processors' instructions want
# An activation block is its 32 bytes, then -OFFSET times each group's sum as two wrapped int16.
BLOCK_BYTES = BLOCK + 4

_floats = scratch(numba.float32)


class PackedMatrix(NamedTuple):
    """A weight matrix in int8, laid out as the tiles read it."""

    weights: NDArray[np.uint8]  # [outputs / PANEL, inputs / 4, PANEL, 4], both padded
    scales: Floats  # [outputs], not padded
    inputs: int  # not padded


def padded(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def lossless_scales(rows: Floats, finest: Floats) -> Floats:
    """The finest scale of each row, unless the row was quantised before and so has an exact one."""
    steps = np.abs(rows).min(1, where=rows != 0, initial=np.float32(1e30))
    if (steps < finest).all():
        return finest
    levels = rows / steps[:, None]
    is_exact = np.abs(levels - np.rint(levels)).max(1) < 1e-3
    return np.where(is_exact & (finest <= steps) & (steps < 1e30), steps, finest)


def pack(matrix: Floats) -> PackedMatrix:
    outputs, inputs = matrix.shape
    width = padded(inputs, BLOCK)
    weights = np.empty((padded(outputs, STRIP) // PANEL, width // 4, PANEL, 4), np.uint8)
    scales = np.empty(outputs, np.float32)
    for first in range(0, outputs, STRIP):
        rows = matrix[first : first + STRIP]
        strip = np.pad(rows, ((0, STRIP - len(rows)), (0, width - inputs)))
        norms = np.sqrt(np.square(strip).reshape(STRIP, -1, 8, 2, 2).sum(axis=(2, 4)))
        scale = np.maximum(np.abs(strip).max(axis=1) / 127, norms.max(axis=(1, 2)) / GROUP_NORM)
        scale = lossless_scales(strip, scale)
        levels = np.rint(strip / np.maximum(scale, 1e-30)[:, None]) + OFFSET
        panels = levels.reshape(-1, PANEL, width // 4, 4).transpose(0, 2, 1, 3)
        weights[first // PANEL : (first + STRIP) // PANEL] = panels
        scales[first : first + STRIP] = scale[: len(rows)]
    return PackedMatrix(weights, scales, inputs)


@inline
def weight_index(output: int, index: int, width: int) -> int:
    """Where a weight lies in a packed matrix whose padded rows are `width` long."""
    return output // PANEL * PANEL * width + index // 4 * PANEL * 4 + output % PANEL * 4 + index % 4


@inline
def block_index(row: int, block: int, blocks: int) -> int:
    """Where an activation block lies: the layout is [row / TILE_ROWS, block, row % TILE_ROWS]."""
    return ((row // TILE_ROWS * blocks + block) * TILE_ROWS + row % TILE_ROWS) * BLOCK_BYTES


def list_size(blocks: int) -> int:
    """A quad is four inputs. A sparse row lists those that are not all zero: first their count,
    and then each one's place and its four levels."""
    return 2 + blocks * BLOCK // 2


list_stride = inline(list_size)


class NormArguments(NamedTuple):
    """The arguments of the kernel that normalises and quantises rows."""

    rows: NDArray[np.int64]
    x: Floats
    stride: int
    width: int
    gain: Floats  # as with the bias and the outputs, null where there is none
    bias: Floats
    epsilon: float
    y: Floats
    levels: NDArray[np.int8]
    scales: Floats  # [rows]
    sums: NDArray[np.int32]  # [rows]: of each row's levels
    quads: NDArray[np.int32]  # see `list_size`


@instruction(numba.void, None, numba.int64, numba.int16)
def _store_short(builder: Any, pointer: Any, index: Any, value: Any) -> None:
    builder.store(value, at(builder, pointer, index, I16))


@inline
def _normalize(a: NormArguments, row: int, y: Floats) -> None:
    start = row * a.stride
    mean = squares = splat(0.0)
    if present(a.bias):
        for i in range(0, a.width, LANES):
            mean = mean + load(a.x, start + i)
        mean = total(mean) / splat(a.width)
    for i in range(0, a.width, LANES):
        centred = load(a.x, start + i) - mean
        squares = multiply_add(centred, centred, squares)
    factor = splat(1 / np.sqrt(lane(total(squares), 0) / a.width + a.epsilon))
    for i in range(0, a.width, LANES):
        value = (load(a.x, start + i) - mean) * factor * load(a.gain, i)
        store(y, i, value + load(a.bias, i) if present(a.bias) else value)


@inline
def _group_sums(x: Any) -> Any:
    """Lane 0 holds the first group's sum and lane 2 the second's."""
    x = x + swap_neighbours(x)
    return x + swap_halves(x)


@inline
def _scale(y: Floats, blocks: int) -> Any:
    peak = energy = splat(1e-30)
    for block in range(blocks):
        squares = sizes = splat(0.0)
        for i in range(BLOCK // LANES):
            value = load(y, block * BLOCK + i * LANES)
            squares = multiply_add(value, value, squares)
            pair = absolute(value + swap_neighbours(value))
            sizes = maximum(sizes, maximum(absolute(value), pair))
        peak = maximum(peak, sizes)
        energy = maximum(energy, _group_sums(squares))
    return max(lane(largest(peak), 0) / 127, np.sqrt(lane(largest(energy), 0)) / GROUP_NORM)


@inline
def _quantize(a: NormArguments, row: int, y: Floats, blocks: int) -> None:
    scale = _scale(y, blocks)
    inverse = splat(1 / scale)
    row_sum = splat(0.0)
    for block in range(blocks):
        start = block_index(row, block, blocks)
        sums = splat(0.0)
        for i in range(BLOCK // LANES):
            levels = nearest(load(y, block * BLOCK + i * LANES) * inverse)
            store(a.levels, start + i * LANES, levels)
            sums = sums + levels
        row_sum = row_sum + sums
        sums = _group_sums(sums)
        _store_short(a.levels, start + BLOCK, -OFFSET * int(lane(sums, 0)))
        _store_short(a.levels, start + BLOCK + 2, -OFFSET * int(lane(sums, 2)))
    a.scales[row] = scale
    a.sums[row] = int(lane(total(row_sum), 0))


@instruction(numba.int32, None, numba.int64)
def _load_quad(builder: Any, pointer: Any, index: Any) -> Any:
    return builder.load(at(builder, pointer, index, I32))


@inline
def _list_quads(a: NormArguments, row: int, blocks: int) -> None:
    listed, count = advance(a.quads, row * list_stride(blocks)), 0
    for block in range(blocks):
        for i in range(BLOCK // 4):
            levels = _load_quad(a.levels, block_index(row, block, blocks) + 4 * i)
            listed[1 + 2 * count], listed[2 + 2 * count] = block * (BLOCK // 4) + i, levels
            count += levels != 0
    listed[0] = count


def norm_kernel(arguments: Any, part: int, parts: int) -> None:
    """Normalises rows if there is a gain, then writes them as floats or as levels."""
    a: NormArguments = arguments[0]
    blocks = (a.width + BLOCK - 1) // BLOCK
    own = _floats(blocks * BLOCK)
    for i in range(a.width, blocks * BLOCK):
        own[i] = 0
    for row in share(a.rows[0], part, parts):
        y = own
        if present(a.gain):
            _normalize(a, row, y)
        elif a.width % BLOCK == 0:
            y = advance(a.x, row * a.stride)
        else:
            for i in range(0, a.width, LANES):
                store(y, i, load(a.x, row * a.stride + i))
        if present(a.y):
            for i in range(0, a.width, LANES):
                store(a.y, row * a.stride + i, load(y, i))
        else:
            _quantize(a, row, y, blocks)
            if present(a.quads):
                _list_quads(a, row, blocks)
