"""LSTM, GRU and SSRU steps over float32 states, laid out as [slot, direction, state or cell]."""

from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from dragoman.native.compiling import inline
from dragoman.neural.backends.cpu.activations import times_sigmoid
from dragoman.neural.backends.cpu.attention import FIELDS
from dragoman.neural.backends.cpu.compiler import advance, scratch, share
from dragoman.neural.backends.cpu.simd import (
    LANES,
    Vector,
    load,
    maximum,
    multiply_add,
    splat,
    store,
    sum_each,
)
from dragoman.neural.model.layers import Floats

_floats = scratch(numba.float32)


class RecurArguments(NamedTuple):
    """The arguments of the LSTM and GRU kernel, for one direction.

    `gates`, `states`, `plus` and `y` start at that direction's columns.
    """

    rows: NDArray[np.int64]
    positions: NDArray[np.int32]  # these four are columns of the [rows, FIELDS] table
    slots: NDArray[np.int32]
    starts: NDArray[np.int32]
    counts: NDArray[np.int32]
    keys: NDArray[np.int32]
    step: int  # 1, or -1 for backwards
    size: int
    gate_count: int
    gates: Floats
    gates_stride: int
    levels: NDArray[np.int8]  # [gate_count * size, size]
    scales: Floats
    bias: Floats
    states: Floats
    states_stride: int
    plus: Floats
    y: Floats
    y_stride: int


class SsruArguments(NamedTuple):
    """The arguments of the SSRU kernel."""

    rows: NDArray[np.int64]
    positions: NDArray[np.int32]  # these three are columns of the [rows, FIELDS] table
    slots: NDArray[np.int32]
    starts: NDArray[np.int32]
    keys: NDArray[np.int32]
    width: int
    inputs: Floats  # each row's value, and then its gate
    inputs_stride: int
    states: Floats  # [slots, width]
    plus: Floats
    y: Floats
    y_stride: int


class ContextArguments(NamedTuple):
    """The arguments of the kernel that adds each sentence's context vector."""

    rows: NDArray[np.int64]
    starts: NDArray[np.int32]  # a column of the [rows, FIELDS] table
    keys: NDArray[np.int32]
    contexts: Floats
    width: int
    x: Floats
    y: Floats
    stride: int


@inline
def _sigmoid(x: Vector) -> Vector:
    return times_sigmoid(splat(1.0), x)


@inline
def _tanh(x: Vector) -> Vector:
    return multiply_add(_sigmoid(x + x), splat(2.0), splat(-1.0))


@inline
def _multiply(a: RecurArguments, state: Floats, sums: Floats, added: Floats) -> None:
    size = a.size
    for first in range(0, a.gate_count * size, LANES):
        for j in range(0, LANES, 4):
            weights = advance(a.levels, (first + j) * size)
            p = q = r = s = splat(0.0)
            for i in range(0, size, LANES):
                x = load(state, i)
                p = multiply_add(load(weights, i), x, p)
                q = multiply_add(load(weights, size + i), x, q)
                r = multiply_add(load(weights, 2 * size + i), x, r)
                s = multiply_add(load(weights, 3 * size + i), x, s)
            store(sums, j * LANES, p)
            store(sums, (j + 1) * LANES, q)
            store(sums, (j + 2) * LANES, r)
            store(sums, (j + 3) * LANES, s)
        total = multiply_add(sum_each(sums), load(a.scales, first), load(a.bias, first))
        store(added, first, total)


@inline
def _update(a: RecurArguments, row: int, old: Floats, added: Floats) -> None:
    size, gates = a.size, advance(a.gates, row * a.gates_stride)
    new = advance(a.states, a.slots[row * FIELDS] * a.states_stride)
    for i in range(0, size, LANES):
        first = _sigmoid(load(gates, i) + load(added, i))
        keep = _sigmoid(load(gates, size + i) + load(added, size + i))
        given, recalled = load(gates, 2 * size + i), load(added, 2 * size + i)
        if a.gate_count == 4:
            cell = multiply_add(keep, load(old, size + i), first * _tanh(given + recalled))
            store(new, size + i, cell)
            state = _sigmoid(load(gates, 3 * size + i) + load(added, 3 * size + i)) * _tanh(cell)
        else:
            fresh = _tanh(multiply_add(first, recalled, given))
            state = multiply_add(keep, load(old, i) - fresh, fresh)
        store(new, i, state)
        store(a.y, row * a.y_stride + i, state + load(a.plus, row * a.y_stride + i))


@inline
def _end_of_run(starts: NDArray[np.int32], first: int, rows: int) -> int:
    """Rows that share a run of slots depend on each other, so the first one's part does them all.

    This gives the end of those rows, or `first` itself if it is not the first of them.
    """
    start, end = starts[first * FIELDS], first
    if first == 0 or starts[(first - 1) * FIELDS] != start:
        while end < rows and starts[end * FIELDS] == start:
            end += 1
    return end


def recur_kernel(arguments: Any, part: int, parts: int) -> None:
    a: RecurArguments = arguments[0]
    sums, added, zeros = _floats(LANES * LANES), _floats(4 * a.size), _floats(2 * a.size)
    for i in range(2 * a.size):
        zeros[i] = 0
    for first in share(a.rows[0], part, parts):
        start, end = a.starts[first * FIELDS], _end_of_run(a.starts, first, a.rows[0])
        for taken in range(end - first):
            row = first + taken if a.step > 0 else end - 1 - taken
            before, old = a.positions[row * FIELDS] - a.step, zeros
            if 0 <= before < a.counts[row * FIELDS]:
                old = advance(a.states, a.keys[start + before] * a.states_stride)
            _multiply(a, old, sums, added)
            _update(a, row, old, added)


def ssru_kernel(arguments: Any, part: int, parts: int) -> None:
    a: SsruArguments = arguments[0]
    for first in share(a.rows[0], part, parts):
        for row in range(first, _end_of_run(a.starts, first, a.rows[0])):
            position, inputs = a.positions[row * FIELDS], advance(a.inputs, row * a.inputs_stride)
            before = a.keys[a.starts[row * FIELDS] + max(position - 1, 0)] * a.width
            own, output = a.slots[row * FIELDS] * a.width, row * a.y_stride
            for i in range(0, a.width, LANES):
                old = load(a.states, before + i) if position else splat(0.0)
                value, keep = load(inputs, i), _sigmoid(load(inputs, a.width + i))
                state = multiply_add(keep, old - value, value)
                store(a.states, own + i, state)
                store(a.y, output + i, maximum(state, splat(0.0)) + load(a.plus, output + i))


def context_kernel(arguments: Any, part: int, parts: int) -> None:
    a: ContextArguments = arguments[0]
    for row in share(a.rows[0], part, parts):
        context = advance(a.contexts, a.keys[a.starts[row * FIELDS]] * a.width)
        for i in range(0, a.width, LANES):
            store(a.y, row * a.stride + i, load(a.x, row * a.stride + i) + load(context, i))
