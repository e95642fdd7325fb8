"""Linear layers in int8: the matrix product with its scales, bias, activation and residual.

All three kernels make the same integer sums and finish them with the same code.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from dragoman.native.compiling import inline
from dragoman.neural.backends.cpu.activations import activate
from dragoman.neural.backends.cpu.compiler import (
    Kernel,
    advance,
    cpu_features,
    present,
    scratch,
    share,
)
from dragoman.neural.backends.cpu.quantize import (
    BLOCK,
    OFFSET,
    PANEL,
    STRIP,
    TILE_ROWS,
    block_index,
    list_stride,
    weight_index,
)
from dragoman.neural.backends.cpu.simd import (
    LANES,
    lane,
    load,
    multiply_add,
    prefetch,
    splat,
    store,
)
from dragoman.neural.backends.cpu.tiles import (
    PREFETCH_BYTES,
    avx2_sparse_row,
    avx2_tile,
    vnni_sparse_row,
    vnni_tile,
)
from dragoman.neural.model.layers import Floats

# Over this many inputs a sum of levels stays under 2**24, so float32 holds it exactly.
_EXACT_INPUTS = 512
_LINE, _MANY_ROWS = 64, 16

_ints = scratch(numba.int32)
_floats = scratch(numba.float32)


class LinearArguments(NamedTuple):
    """The arguments of the kernels for a linear layer."""

    rows: NDArray[np.int64]
    levels: NDArray[np.int8]
    row_scales: Floats
    row_sums: NDArray[np.int32]
    quads: NDArray[np.int32]  # or null
    weights: NDArray[np.uint8]
    blocks: int
    scales: Floats
    bias: Floats
    activation: int
    times: Floats  # null where there is none, as with `plus`
    plus: Floats
    y: Floats
    stride: int  # outputs, padded to whole strips


@inline
def _finish(a: LinearArguments, sums: NDArray[np.int32], row: int, strip: int) -> None:
    """Turns one row's sums for one strip into floats."""
    row_scale = splat(a.row_scales[row])
    column = strip * STRIP
    start = row * a.stride + column
    for i in range(0, STRIP, LANES):
        scale = row_scale * load(a.scales, column + i)
        y = activate(multiply_add(load(sums, i), scale, load(a.bias, column + i)), a.activation)
        if present(a.times):
            y = y * load(a.times, start + i)
        if present(a.plus):
            y = y + load(a.plus, start + i)
        store(a.y, start + i, y)


@inline
def _operands(a: LinearArguments, strip: int, first_row: int) -> tuple[Any, Any, Any]:
    """A tile's activations, its weights, and its share of the next strip to prefetch."""
    strip_bytes = STRIP * BLOCK * a.blocks
    weights = advance(a.weights, strip * strip_bytes)
    fetched = first_row // TILE_ROWS * PREFETCH_BYTES * a.blocks % strip_bytes
    levels = advance(a.levels, block_index(first_row, 0, a.blocks))
    return levels, weights, advance(weights, strip_bytes + fetched)


@inline
def _fetch_outputs(a: LinearArguments, row: int, strip: int) -> None:
    """A strip's outputs lie far apart, where the processor's own prefetching does not look."""
    start = row * a.stride + strip * STRIP
    for i in range(start, start + STRIP, 2 * LANES):
        prefetch(a.y, i)
        if present(a.plus):
            prefetch(a.plus, i)


@inline
def _is_sparse(a: LinearArguments, density: float) -> bool:
    if not present(a.quads):
        return False
    count = 0
    for row in range(a.rows[0]):
        count += a.quads[row * list_stride(a.blocks)]
    return bool(count < density * a.rows[0] * a.blocks * (BLOCK // 4))


@inline
def _sparse_sums(
    a: LinearArguments, row: int, weights: Any, sums: NDArray[np.int32], sparse_row: Any
) -> None:
    """Many rows read most of a strip between them, so each fetches an even share of the next."""
    size, rows = STRIP * BLOCK * a.blocks, a.rows[0]
    for line in share(size // _LINE if rows >= _MANY_ROWS else 0, row, rows):
        prefetch(weights, size + line * _LINE)
    ahead = advance(weights, 0 if rows >= _MANY_ROWS else size)
    sparse_row(advance(a.quads, row * list_stride(a.blocks)), weights, a.blocks, sums, ahead)


@inline
def _by_tiles(
    a: LinearArguments,
    part: int,
    parts: int,
    tile: Any,
    tile_offset: int,
    sparse_row: Any,
    density: float,
) -> None:
    """The tile's sums include `tile_offset` times each row's sum. It is the slower way where the
    share of quads that are not zero is under `density`; the sums are the same either way."""
    sums, is_sparse = _ints(TILE_ROWS * STRIP), _is_sparse(a, density)
    offset = OFFSET if is_sparse else tile_offset
    for strip in share(a.stride // STRIP, part, parts):
        for first in range(0, a.rows[0], TILE_ROWS):
            count = min(TILE_ROWS, a.rows[0] - first)
            levels, weights, ahead = _operands(a, strip, first)
            for row in range(first, first + count):
                _fetch_outputs(a, row, strip)
            if not is_sparse:
                tile(count, levels, weights, a.blocks, sums, ahead)
            for row in range(count):
                own = advance(sums, row * STRIP)
                if is_sparse:
                    _sparse_sums(a, first + row, weights, own, sparse_row)
                if offset:
                    excess = offset * a.row_sums[first + row]
                    for i in range(STRIP):
                        own[i] -= excess
                _finish(a, own, first + row, strip)


def avx2_kernel(arguments: Any, part: int, parts: int) -> None:
    _by_tiles(arguments[0], part, parts, avx2_tile, 0, avx2_sparse_row, 0.45)


def vnni_kernel(arguments: Any, part: int, parts: int) -> None:
    _by_tiles(arguments[0], part, parts, vnni_tile, OFFSET, vnni_sparse_row, 0.35)


@inline
def _add_products(levels: Floats, weights: Floats, count: int, sums: NDArray[np.int32]) -> None:
    """Adds to half a strip's sums the products of `count` inputs, which floats hold exactly."""
    p = q = r = s = splat(0.0)
    for i in range(count):
        level = splat(levels[i])
        p = multiply_add(level, load(weights, i * STRIP), p)
        q = multiply_add(level, load(weights, i * STRIP + LANES), q)
        r = multiply_add(level, load(weights, i * STRIP + 2 * LANES), r)
        s = multiply_add(level, load(weights, i * STRIP + 3 * LANES), s)
    for j in range(LANES):
        sums[j] += np.int32(lane(p, j))
        sums[LANES + j] += np.int32(lane(q, j))
        sums[2 * LANES + j] += np.int32(lane(r, j))
        sums[3 * LANES + j] += np.int32(lane(s, j))


def portable_kernel(arguments: Any, part: int, parts: int) -> None:
    """For any other processor: whole numbers in floats, and LLVM's choice of instructions."""
    a: LinearArguments = arguments[0]
    width = a.blocks * BLOCK
    levels, weights = _floats(_EXACT_INPUTS), _floats(_EXACT_INPUTS * STRIP)
    sums = _ints(a.rows[0] * STRIP)
    for strip in share(a.stride // STRIP, part, parts):
        for j in range(a.rows[0] * STRIP):
            sums[j] = 0
        for first in range(0, width, _EXACT_INPUTS):
            count = min(_EXACT_INPUTS, width - first)
            for i in range(count):
                for panel in range(0, STRIP, PANEL):
                    given = advance(
                        a.weights, weight_index(strip * STRIP + panel, first + i, width)
                    )
                    for j in range(PANEL):
                        weights[i * STRIP + panel + j] = np.int32(given[4 * j]) - OFFSET
            for row in range(a.rows[0]):
                for block in range(count // BLOCK):
                    start = block_index(row, first // BLOCK + block, a.blocks)
                    for i in range(0, BLOCK, LANES):
                        store(levels, block * BLOCK + i, load(a.levels, start + i))
                for half in range(0, STRIP, 4 * LANES):
                    own = advance(sums, row * STRIP + half)
                    _add_products(levels, advance(weights, half), count, own)
        for row in range(a.rows[0]):
            _finish(a, advance(sums, row * STRIP), row, strip)


KERNELS: dict[str, tuple[Kernel, frozenset[str]]] = {
    "avx512-vnni": (vnni_kernel, frozenset({"avx512vnni", "avx512bw"})),
    "avx2": (avx2_kernel, frozenset({"avx2"})),
    "library": (portable_kernel, frozenset()),
}


def supported_kernels() -> list[str]:
    """Those that this processor runs, fastest first."""
    return [name for name, (_, needs) in KERNELS.items() if needs <= cpu_features()]
