"""Estimates every logit from one bit of each output weight.

A token's sketch is the signs of its standardised and rotated weights, and one scale. The rotation
spreads out outliers on either side, so an estimate's error is near normal. Four signs choose one of
sixteen sums of a row's activations, and one shuffle instruction makes 32 or 64 such choices. That
is an eighth of the memory and, with AVX2, about a third of the time of the int8 product.
"""

import hashlib
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import NDArray

from dragoman.native.compiling import inline
from dragoman.neural.backends.cpu.compiler import advance, cpu_features, instruction, scratch, share
from dragoman.neural.backends.cpu.quantize import padded
from dragoman.neural.backends.cpu.simd import (
    I8,
    I16,
    I32,
    I64,
    LANES,
    at,
    call,
    lane,
    load,
    maximum,
    multiply_add,
    prefetch,
    shuffle,
    splat,
    store,
    total,
)
from dragoman.neural.backends.cpu.tiles import pin, tile_for_each_count
from dragoman.neural.model.layers import Floats

TOKENS = 64  # in a block
INPUTS = 64  # whose choices are summed in bytes: 16 of at most 2 * _MIDDLE
TABLE_BYTES = 16  # for each four inputs
_MIDDLE = 7  # a table's entry for zero
_ROWS = 4  # in a tile
_BLOCKS_AT_ONCE = 16  # they stay in the second-level cache while all rows pass
# Hadamard's matrix, with signs that follow no pattern of a model's.
_PARITIES = np.bitwise_count(np.arange(INPUTS) & np.arange(INPUTS)[:, None])
_FLIPS = np.unpackbits(np.frombuffer(hashlib.sha256().digest(), np.uint8))[:INPUTS, None]
ROTATION = (np.where((_PARITIES + _FLIPS) % 2, -1, 1) / INPUTS**0.5).astype(np.float32)

_SHUFFLES = {32: "llvm.x86.avx2.pshuf.b", 64: "llvm.x86.avx512.pshuf.b.512"}
_ints = scratch(numba.int32)
_floats = scratch(numba.float32)


class Sketch(NamedTuple):
    """The output matrix at one bit a weight."""

    # [blocks, inputs / 8, TOKENS]. The low four bits are for the first four inputs. In each 32
    # bytes the even ones are the first 16 tokens, which is how 16-bit sums part them.
    signs: NDArray[np.uint8]
    scales: Floats  # [tokens, padded]
    errors: Floats  # the same: the spread of what the signs leave out
    means: Floats  # [inputs, padded], as are the spreads
    spreads: Floats


def make_sketch(matrix: Floats) -> Sketch:
    tokens, inputs = padded(len(matrix), TOKENS), padded(matrix.shape[1], INPUTS)
    means = matrix.mean(0, np.float64).astype(np.float32)
    squares = np.einsum("ij,ij->j", matrix, matrix, dtype=np.float64) / len(matrix)
    spreads = np.sqrt(np.maximum(squares - np.square(means), 1e-20)).astype(np.float32)
    rest = 0, inputs - len(means)
    signs = np.zeros((tokens, inputs // 8), np.uint8)
    scales, errors = np.zeros((2, tokens), np.float32)
    for first in range(0, len(matrix), 1024):
        standard = (matrix[first : first + 1024] - means) / spreads
        part, whole = slice(first, first + len(standard)), np.pad(standard, [(0, 0), rest])
        standard = (whole.reshape(-1, INPUTS) @ ROTATION).reshape(-1, inputs)
        signs[part] = np.packbits(standard > 0, axis=1, bitorder="little")
        scales[part], errors[part] = np.abs(standard).mean(1), np.abs(standard).std(1)
    signs = signs.reshape(-1, 2, 2, 16, inputs // 8).transpose(0, 4, 1, 3, 2)
    blocks = signs.reshape(-1, inputs // 8, TOKENS)
    return Sketch(blocks, scales, errors, np.pad(means, rest), np.pad(spreads, rest))


class TableArguments(NamedTuple):
    """The arguments of the kernel that tabulates sums of each row's activations."""

    rows: NDArray[np.int64]
    x: Floats
    x_stride: int
    width: int
    inputs: int  # the width, padded
    scale: float
    means: Floats
    spreads: Floats
    rotation: Floats
    patterns: Floats  # [4, 16]: each input's sign in each entry
    tables: NDArray[np.int8]  # [rows, inputs / 4, TABLE_BYTES]
    facts: Floats  # [rows, FACTS]


# Of a row: what a table's unit is worth, what the means add, and what multiplies a token's error.
STEP, SHIFT, NOISE, FACTS = 0, 1, 2, 3
PATTERNS = np.where(np.arange(16) >> np.arange(4)[:, None] & 1, 1, -1).astype(np.float32)


@inline
def _rotate(rotation: Floats, given: Floats, turned: Floats) -> None:
    for i in range(0, INPUTS, LANES):
        store(turned, i, splat(0.0))
    for j in range(INPUTS):
        weight = splat(given[j])
        for i in range(0, INPUTS, LANES):
            store(turned, i, multiply_add(weight, load(rotation, j * INPUTS + i), load(turned, i)))


def table_kernel(arguments: Any, part: int, parts: int) -> None:
    a: TableArguments = arguments[0]
    given, scaled = _floats(a.inputs), _floats(a.inputs)
    for i in range(a.width, a.inputs):
        given[i] = 0
    for row in share(a.rows[0], part, parts):
        shift = energy = splat(0.0)
        for i in range(0, a.width, LANES):
            value = load(a.x, row * a.x_stride + i) * splat(a.scale)
            shift = multiply_add(value, load(a.means, i), shift)
            value = value * load(a.spreads, i)
            energy = multiply_add(value, value, energy)
            store(given, i, value)
        for first in range(0, a.inputs, INPUTS):
            _rotate(a.rotation, advance(given, first), advance(scaled, first))
        reach = np.float32(1e-30)
        for i in range(0, a.inputs, 4):
            sizes = abs(scaled[i]) + abs(scaled[i + 1]) + abs(scaled[i + 2]) + abs(scaled[i + 3])
            reach = max(reach, sizes)
        step = reach / _MIDDLE
        for i in range(0, a.inputs, 4):
            for half in range(0, TABLE_BYTES, LANES):
                sums = splat(0.0)
                for j in range(4):
                    sums = multiply_add(splat(scaled[i + j]), load(a.patterns, 16 * j + half), sums)
                entries = multiply_add(sums, splat(1 / step), splat(_MIDDLE))
                store(a.tables, (row * a.inputs + i) * 4 + half, entries)
        rounding = step * step * a.inputs / 24  # a token's scale is about 1.4 times its error
        facts = advance(a.facts, row * FACTS)
        facts[STEP], facts[SHIFT] = step, lane(total(shift), 0)
        facts[NOISE] = np.sqrt(lane(total(energy), 0) + rounding)


class EstimateArguments(NamedTuple):
    """The arguments of the kernel that estimates every logit from those tables."""

    rows: NDArray[np.int64]
    tables: NDArray[np.int8]
    facts: Floats
    inputs: int
    signs: NDArray[np.uint8]
    scales: Floats
    bias: Floats  # minus infinity for the padding
    estimates: NDArray[np.uint16]  # [rows, tokens] of 16-bit floats, less each row's SHIFT
    peaks: NDArray[np.uint16]  # [rows, blocks, LANES]: the largest in each lane of each block
    tokens: int


def _emit_choices(builder: Any, table: Any, indices: Any) -> Any:
    """For each index, which is below 16, that byte of the table in memory."""
    kind = indices.type
    if "avx2" in cpu_features():
        entries = builder.load(at(builder, table, 0, ir.VectorType(I8, TABLE_BYTES)))
        repeated = shuffle(builder, entries, entries, [i % TABLE_BYTES for i in range(kind.count)])
        return call(builder, _SHUFFLES[kind.count], kind, repeated, indices)
    given, chosen = cgutils.alloca_once_value(builder, indices), cgutils.alloca_once(builder, kind)
    with cgutils.for_range(builder, I64(kind.count)) as loop:
        index = builder.zext(
            builder.load(at(builder, at(builder, given, 0, I8), loop.index, I8)), I64
        )
        entry = builder.load(at(builder, table, index, I8))
        builder.store(entry, at(builder, at(builder, chosen, 0, I8), loop.index, I8))
    return builder.load(chosen)


def _emit_tile(builder: Any, rows: int, tables: Any, signs: Any, inputs: Any, sums: Any) -> None:
    """Writes [rows, TOKENS] sums of choices for one block."""
    size = 64 if "avx512bw" in cpu_features() else 32
    octets, shorts = ir.VectorType(I8, size), ir.VectorType(I16, size // 2)
    columns = range(0, TOKENS, size)
    cells = [(row, column) for row in range(rows) for column in columns]
    wide = {
        (*c, odd): cgutils.alloca_once_value(builder, shorts(0)) for c in cells for odd in (0, 1)
    }
    row_tables = [builder.gep(tables, [builder.mul(inputs, I64(4 * row))]) for row in range(rows)]
    with cgutils.for_range_slice(builder, I64(0), inputs, I64(INPUTS)) as (first, _):
        narrow = dict.fromkeys(cells, octets(0))
        block = builder.gep(signs, [builder.mul(first, I64(TOKENS // 8))])
        starts = [builder.gep(each, [builder.mul(first, I64(4))]) for each in row_tables]
        for group in range(INPUTS // 4):
            indices = {}
            for column in columns:
                both = builder.load(
                    at(builder, block, group // 2 * TOKENS + column, shorts), align=1
                )
                both = builder.bitcast(builder.lshr(both, shorts(4 * (group % 2))), octets)
                indices[column] = builder.and_(both, octets(15))
            for row, column in cells:
                table = builder.gep(starts[row], [I64(group * TABLE_BYTES)])
                chosen = _emit_choices(builder, table, indices[column])
                added = builder.add(narrow[row, column], chosen)
                narrow[row, column] = pin(builder, added) if "avx2" in cpu_features() else added
        for (row, column, odd), cell in wide.items():
            pairs = builder.bitcast(narrow[row, column], shorts)
            own = builder.lshr(pairs, shorts(8)) if odd else builder.and_(pairs, shorts(255))
            builder.store(builder.add(builder.load(cell), own), cell)
    for (row, column, odd), cell in wide.items():
        whole = builder.load(cell)
        for start in range(0, shorts.count, 16):
            some = shuffle(builder, whole, whole, list(range(start, start + 16)))
            ints = builder.zext(some, ir.VectorType(I32, 16))
            place = row * TOKENS + column + 2 * start + 16 * odd
            builder.store(ints, at(builder, sums, place, ints.type))


_tile = instruction(numba.void, numba.int64, None, None, numba.int64, None)(
    tile_for_each_count(_emit_tile, _ROWS)
)


@inline
def _finish(a: EstimateArguments, sums: NDArray[np.int32], row: int, token: int) -> None:
    step, zero = splat(a.facts[row * FACTS + STEP]), splat(_MIDDLE * a.inputs // 4)
    peak, estimates = splat(-np.inf), advance(a.estimates, row * a.tokens + token)
    for i in range(2 * TOKENS, 3 * TOKENS, TOKENS // 2):
        prefetch(estimates, i)
    for i in range(0, TOKENS, LANES):
        value = (load(sums, i) - zero) * step
        value = multiply_add(value, load(a.scales, token + i), load(a.bias, token + i))
        store(estimates, i, value)
        peak = maximum(peak, value)
    store(a.peaks, (row * a.tokens + token) // TOKENS * LANES, peak)


def estimate_kernel(arguments: Any, part: int, parts: int) -> None:
    a: EstimateArguments = arguments[0]
    sums, blocks = _ints(_ROWS * TOKENS), share(a.tokens // TOKENS, part, parts)
    for start in range(blocks.start, blocks.stop, _BLOCKS_AT_ONCE):
        for first in range(0, a.rows[0], _ROWS):
            count, tables = min(_ROWS, a.rows[0] - first), advance(a.tables, first * a.inputs * 4)
            for block in range(start, min(start + _BLOCKS_AT_ONCE, blocks.stop)):
                _tile(
                    count, tables, advance(a.signs, block * TOKENS * a.inputs // 8), a.inputs, sums
                )
                for row in range(count):
                    _finish(a, advance(sums, row * TOKENS), first + row, block * TOKENS)
