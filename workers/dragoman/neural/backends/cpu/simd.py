"""Vectors of eight floats for numba code, as portable LLVM instructions.

Explicit vectors fix the order of every sum, so a row's result does not depend on how the compiler
would have vectorised the loop around it.
"""

import operator
import platform
from collections.abc import Callable
from typing import Any, TypeAlias

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import models, overload, register_model

from dragoman.native.compiling import inline
from dragoman.neural.backends.cpu.compiler import cpu_features, instruction

Vector: TypeAlias = Any  # exists in compiled code only

LANES = 8
I8, I16, I32, I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_HALVES = ir.VectorType(ir.HalfType(), LANES)
_INTS = ir.VectorType(I32, LANES)
_SHORTS = ir.VectorType(I16, LANES)
# Adding this leaves a float's nearest integer in its low bits, for magnitudes under 2**22.
_ROUNDER = 1.5 * 2**23


class VectorType(types.Type):  # type: ignore[misc]
    """numba's type for a vector of eight floats."""


VECTOR = VectorType("float32x8")
register_model(VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def call(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    """Emits a call to an LLVM intrinsic."""
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def at(builder: Any, pointer: Any, index: Any, kind: Any) -> Any:
    """Emits the address of `pointer[index]`, as a pointer to `kind`."""
    offset = I64(index) if isinstance(index, int) else index
    return builder.bitcast(builder.gep(pointer, [offset]), kind.as_pointer())


def broadcast(builder: Any, value: Any, lanes: int) -> Any:
    vector = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, I32(0))
    return shuffle(builder, vector, vector, [0] * lanes)


def shuffle(builder: Any, a: Any, b: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(I32, len(lanes))(lanes))


def _has_half_floats() -> bool:
    """Every 64-bit ARM converts float16 in hardware; an x86 without F16C keeps bfloat16."""
    return "f16c" in cpu_features() or platform.machine() in ("aarch64", "arm64")


@instruction(VECTOR, numba.float32)
def splat(builder: Any, value: Any) -> Any:
    return broadcast(builder, value, LANES)


@instruction(VECTOR, None, numba.int64)
def load(builder: Any, pointer: Any, index: Any) -> Any:
    """Eight floats from float32, int32, int8, or the 16-bit floats of a uint16 array."""
    element = pointer.type.pointee
    raw = builder.load(at(builder, pointer, index, ir.VectorType(element, LANES)), align=1)
    if element in (I8, I32):
        return builder.sitofp(raw, _FLOATS)
    if element != I16:
        return raw
    if _has_half_floats():
        return builder.fpext(builder.bitcast(raw, _HALVES), _FLOATS)
    return builder.bitcast(builder.shl(builder.zext(raw, _INTS), _INTS(16)), _FLOATS)


@instruction(numba.void, None, numba.int64, VECTOR)
def store(builder: Any, pointer: Any, index: Any, value: Any) -> None:
    """Eight floats to float32, to 16-bit floats, or rounded to int8. They must be in range."""
    element = pointer.type.pointee
    if element == I8:
        rounded = builder.bitcast(builder.fadd(value, _FLOATS(_ROUNDER)), _INTS)
        value = builder.trunc(rounded, ir.VectorType(I8, LANES))
    elif element == I16 and _has_half_floats():
        value = builder.fptrunc(value, _HALVES)
    elif element == I16:
        rounded = builder.add(builder.bitcast(value, _INTS), _INTS(0x8000))
        value = builder.trunc(builder.lshr(rounded, _INTS(16)), _SHORTS)
    builder.store(value, at(builder, pointer, index, value.type), align=1)


@instruction(numba.void, None, numba.int64)
def prefetch(builder: Any, pointer: Any, index: Any) -> None:
    emit_prefetch(builder, pointer, index)


def emit_prefetch(builder: Any, pointer: Any, index: Any) -> None:
    address = at(builder, pointer, index, I8)
    call(builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(2), I32(1))


@instruction(VECTOR, VECTOR, VECTOR, VECTOR)
def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return call(builder, "llvm.fmuladd.v8f32", _FLOATS, a, b, c)


@instruction(VECTOR, VECTOR, VECTOR)
def maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@instruction(VECTOR, VECTOR, VECTOR)
def minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@instruction(VECTOR, VECTOR)
def absolute(builder: Any, a: Any) -> Any:
    return call(builder, "llvm.fabs.v8f32", _FLOATS, a)


@instruction(numba.int64, VECTOR, VECTOR)
def lanes_above(builder: Any, a: Any, b: Any) -> Any:
    """A bit for each lane."""
    return builder.zext(builder.bitcast(builder.fcmp_ordered(">", a, b), I8), I64)


@instruction(numba.int64, numba.int64)
def lowest_bit(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, ir.IntType(1)(1))


@instruction(numba.int64, numba.int64)
def count_bits(builder: Any, bits: Any) -> Any:
    return builder.ctpop(bits)


@instruction(numba.float32, VECTOR, numba.int32)
def lane(builder: Any, a: Any, index: Any) -> Any:
    return builder.extract_element(a, index)


def _swapper(distance: int) -> Callable[..., Any]:
    @instruction(VECTOR, VECTOR)
    def swap(builder: Any, a: Any) -> Any:
        return shuffle(builder, a, a, [index ^ distance for index in range(LANES)])

    return swap


swap_neighbours, swap_pairs, swap_halves = _swapper(1), _swapper(2), _swapper(4)


@instruction(VECTOR, None)
def sum_each(builder: Any, pointer: Any) -> Any:
    """Lane i is the sum of the i-th of eight vectors in memory."""
    vectors = [builder.load(at(builder, pointer, i * LANES, _FLOATS), align=1) for i in range(8)]
    within, across = [0, 2, 8, 10, 4, 6, 12, 14], [0, 1, 2, 3, 8, 9, 10, 11]
    for lanes, step in (within, 1), (within, 1), (across, 4):
        others = [index + step for index in lanes]
        vectors = [
            builder.fadd(shuffle(builder, a, b, lanes), shuffle(builder, a, b, others))
            for a, b in zip(vectors[::2], vectors[1::2], strict=True)
        ]
    return vectors[0]


@instruction(VECTOR, VECTOR)
def _power_of_two(builder: Any, exponent: Any) -> Any:
    bits = builder.bitcast(builder.fadd(exponent, _FLOATS(_ROUNDER + 127)), _INTS)
    return builder.bitcast(builder.shl(bits, _INTS(23)), _FLOATS)


def _define_operator(operation: Callable[..., Any], opcode: str) -> None:
    emit = instruction(VECTOR, VECTOR, VECTOR)(lambda builder, a, b: getattr(builder, opcode)(a, b))
    overload(operation, jit_options={"forceinline": True})(
        lambda a, b: (lambda a, b: emit(a, b)) if a == b == VECTOR else None
    )


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@inline
def nearest(x: Vector) -> Vector:
    return (x + splat(_ROUNDER)) - splat(_ROUNDER)


@inline
def total(x: Vector) -> Vector:
    """The sum of the lanes, in every lane."""
    x = x + swap_halves(x)
    x = x + swap_pairs(x)
    return x + swap_neighbours(x)


@inline
def largest(x: Vector) -> Vector:
    """The largest lane, in every lane."""
    x = maximum(x, swap_halves(x))
    x = maximum(x, swap_pairs(x))
    return maximum(x, swap_neighbours(x))


@inline
def exp(x: Vector) -> Vector:
    """Within 4e-6 of the truth, relatively. Clamped, so that no product with it is subnormal."""
    x = minimum(maximum(x, splat(-50.0)), splat(50.0))
    whole = nearest(x * splat(1.4426950408889634))
    rest = multiply_add(whole, splat(-0.6931471805599453), x)
    series = multiply_add(rest, splat(1 / 120), splat(1 / 24))
    series = multiply_add(series, rest, splat(1 / 6))
    series = multiply_add(series, rest, splat(1 / 2))
    series = multiply_add(series, rest, splat(1.0))
    return multiply_add(series, rest, splat(1.0)) * _power_of_two(whole)
