"""The inner loops of the int8 matrix product, one for each instruction set.

A tile multiplies up to TILE_ROWS rows of activations by one strip of weights, and writes exact
int32 sums as [TILE_ROWS, STRIP]. `quantize` describes both layouts. Meanwhile it prefetches from
`ahead`, PREFETCH_BYTES for each block, so that memory works on the next strip during this one.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils

from dragoman.neural.backends.cpu.compiler import instruction
from dragoman.neural.backends.cpu.quantize import BLOCK, BLOCK_BYTES, PANEL, STRIP, TILE_ROWS
from dragoman.neural.backends.cpu.simd import I8, I16, I32, I64, at, broadcast, call, emit_prefetch

PREFETCH_BYTES = 256
_LINE = 64
_PANELS = STRIP // PANEL
_BYTES_256 = ir.VectorType(I8, 32)
_SHORTS_256 = ir.VectorType(I16, 16)
_INTS_256 = ir.VectorType(I32, 8)
_INTS_512 = ir.VectorType(I32, 16)


def tile_for_each_count(emit: Callable[..., None], most: int) -> Callable[..., None]:
    """Emits a loop of its own for each count of rows, which is the first argument."""

    def tile(builder: Any, rows: Any, *arguments: Any) -> None:
        done = builder.append_basic_block("tile.done")
        switch = builder.switch(rows, done)
        for count in range(1, most + 1):
            case = builder.append_basic_block(f"tile.{count}")
            switch.add_case(I64(count), case)
            builder.position_at_end(case)
            emit(builder, count, *arguments)
            builder.branch(done)
        builder.position_at_end(done)

    return tile


def _tile(emit: Callable[..., None]) -> Callable[..., Any]:
    """`tile(rows, levels, weights, blocks, sums, ahead)`."""
    takes = numba.int64, None, None, numba.int64, None, None
    return instruction(numba.void, *takes)(tile_for_each_count(emit, TILE_ROWS))


def _advance(builder: Any, pointer: Any, index: Any, step: int) -> Any:
    return builder.gep(pointer, [builder.mul(index, I64(step))])


def _four_bytes(builder: Any, levels: Any, offset: int, kind: Any) -> Any:
    """Four bytes of activations, repeated across a register."""
    word = builder.load(at(builder, levels, offset, I32))
    return builder.bitcast(broadcast(builder, word, kind.count * kind.element.width // 32), kind)


def pin(builder: Any, value: Any) -> Any:
    """Keeps instructions in the order written; left alone, LLVM reorders until registers spill."""
    signature = ir.FunctionType(value.type, [value.type])
    return builder.asm(signature, "", "=v,0", [value], side_effect=True)


def _emit_avx2_block(builder: Any, rows: int, levels: Any, weights: Any) -> list[Any]:
    """One block by one panel, as [row, half of the panel]. Sums wrap, but end within int16."""
    offsets = [
        _four_bytes(builder, levels, r * BLOCK_BYTES + BLOCK, _SHORTS_256) for r in range(rows)
    ]
    sums = [offsets[row] for row in range(rows) for _ in range(2)]
    for step in range(0, BLOCK, 4):
        halves = [
            builder.load(at(builder, weights, step * PANEL + half * 32, _BYTES_256), align=1)
            for half in range(2)
        ]
        for row in range(rows):
            inputs = _four_bytes(builder, levels, row * BLOCK_BYTES + step, _BYTES_256)
            for half in range(2):
                pairs = call(
                    builder, "llvm.x86.avx2.pmadd.ub.sw", _SHORTS_256, halves[half], inputs
                )
                sums[row * 2 + half] = pin(builder, builder.add(sums[row * 2 + half], pairs))
    return sums


def _emit_avx2(
    builder: Any, rows: int, levels: Any, weights: Any, blocks: Any, sums: Any, ahead: Any
) -> None:
    with cgutils.for_range(builder, I64(_PANELS)) as panel:
        columns = _advance(builder, sums, panel.index, PANEL)
        totals = [
            at(builder, columns, row * STRIP + half * 8, _INTS_256)
            for row, half in product(range(rows), range(2))
        ]
        for total in totals:
            builder.store(_INTS_256(0), total)
        with cgutils.for_range(builder, blocks) as block:
            index = builder.add(builder.mul(panel.index, blocks), block.index)
            emit_prefetch(builder, _advance(builder, ahead, index, PREFETCH_BYTES // _PANELS), 0)
            shorts = _emit_avx2_block(
                builder,
                rows,
                _advance(builder, levels, block.index, TILE_ROWS * BLOCK_BYTES),
                _advance(builder, weights, index, BLOCK * PANEL),
            )
            for total, short in zip(totals, shorts, strict=True):
                wide = call(builder, "llvm.x86.avx2.pmadd.wd", _INTS_256, short, _SHORTS_256(1))
                builder.store(builder.add(builder.load(total), wide), total)


def _sparse_row(kind: Any, add_products: Callable[..., Any]) -> Callable[..., Any]:
    """One row's listed quads by one strip, with OFFSET times the row's sum still included.

    It prefetches the same quads of the strip at `ahead`.
    """

    def emit(builder: Any, listed: Any, weights: Any, blocks: Any, sums: Any, ahead: Any) -> None:
        columns = range(0, STRIP, kind.count)
        totals = {column: cgutils.alloca_once_value(builder, kind(0)) for column in columns}
        panels = [
            _advance(builder, strip, blocks, p * BLOCK * PANEL)
            for strip, p in product((weights, ahead), range(_PANELS))
        ]
        with cgutils.for_range(builder, builder.sext(builder.load(listed), I64)) as loop:
            entry = _advance(builder, listed, loop.index, 2)
            place = builder.sext(builder.load(at(builder, entry, 1, I32)), I64)
            inputs = _four_bytes(builder, entry, 2, kind)
            for panel in panels[_PANELS:]:
                emit_prefetch(builder, _advance(builder, panel, place, 4 * PANEL), 0)
            for column, total in totals.items():
                quad = _advance(builder, panels[column // PANEL], place, 4 * PANEL)
                own = builder.load(at(builder, quad, column % PANEL * 4, kind), align=1)
                builder.store(add_products(builder, builder.load(total), own, inputs), total)
        for column, total in totals.items():
            builder.store(builder.load(total), at(builder, sums, column, kind))

    return instruction(numba.void, None, None, numba.int64, None, None)(emit)


def _emit_avx2_products(builder: Any, sums: Any, *operands: Any) -> Any:
    """What `emit_vpdpbusd` does, for 8 sums."""
    as_bytes = [builder.bitcast(each, _BYTES_256) for each in operands]
    pairs = call(builder, "llvm.x86.avx2.pmadd.ub.sw", _SHORTS_256, *as_bytes)
    wide = call(builder, "llvm.x86.avx2.pmadd.wd", _INTS_256, pairs, _SHORTS_256(1))
    return builder.add(sums, wide)


def emit_vpdpbusd(builder: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    """Adds to each of 16 sums the dot product of four unsigned and four signed bytes."""
    return call(builder, "llvm.x86.avx512.vpdpbusd.512", _INTS_512, sums, unsigned, signed)


def _emit_vnni(
    builder: Any, rows: int, levels: Any, weights: Any, blocks: Any, sums: Any, ahead: Any
) -> None:
    cells = list(product(range(rows), range(_PANELS)))
    totals = {cell: cgutils.alloca_once_value(builder, _INTS_512(0)) for cell in cells}
    panels = [_advance(builder, weights, blocks, p * BLOCK * PANEL) for p in range(_PANELS)]
    with cgutils.for_range(builder, blocks) as block:
        for line in range(0, PREFETCH_BYTES, _LINE):
            emit_prefetch(builder, _advance(builder, ahead, block.index, PREFETCH_BYTES), line)
        block_levels = _advance(builder, levels, block.index, TILE_ROWS * BLOCK_BYTES)
        block_panels = [_advance(builder, panel, block.index, BLOCK * PANEL) for panel in panels]
        for step in range(0, BLOCK, 4):
            columns = [
                builder.load(at(builder, p, step * PANEL, _INTS_512), align=1) for p in block_panels
            ]
            for row in range(rows):
                inputs = _four_bytes(builder, block_levels, row * BLOCK_BYTES + step, _INTS_512)
                for panel, column in enumerate(columns):
                    total = totals[row, panel]
                    builder.store(
                        emit_vpdpbusd(builder, builder.load(total), column, inputs), total
                    )
    for row, panel in cells:
        result = at(builder, sums, row * STRIP + panel * PANEL, _INTS_512)
        builder.store(builder.load(totals[row, panel]), result)


avx2_tile = _tile(_emit_avx2)
vnni_tile = _tile(_emit_vnni)  # its sums still include OFFSET times each row's sum
avx2_sparse_row = _sparse_row(_INTS_256, _emit_avx2_products)
vnni_sparse_row = _sparse_row(_INTS_512, lambda *operands: emit_vpdpbusd(*operands))
