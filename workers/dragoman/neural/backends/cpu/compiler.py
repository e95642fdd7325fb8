"""How kernels, and the single instructions in them, are declared and compiled."""

import typing
from collections.abc import Callable
from functools import cache
from typing import Any, cast

import numba
from numba.core import types
from numba.core.registry import cpu_target
from numba.core.typing import signature
from numba.extending import intrinsic

from dragoman.native.compiling import cached_on_disk, inline

# A kernel takes a pointer to its arguments, a named tuple in which arrays have become bare
# pointers, and does one of several equal parts of the work: `kernel(arguments, part, parts)`.
Kernel = Callable[[Any, int, int], None]


@cache
def cpu_features() -> frozenset[str]:
    """The features that numba compiles for, by LLVM's names."""
    features = cpu_target.target_context.codegen().magic_tuple()[2]
    return frozenset(name[1:] for name in features.split(",") if name.startswith("+"))


def instruction(returns: Any, *takes: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turns `emit(builder, *values)`, which writes LLVM, into a function for numba code.

    Each argument is cast to its type in `takes`, or left as it is for None. A result of type
    None has the first argument's type.
    """

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, call: Any, packed: Any) -> Any:
            values = [
                context.cast(builder, builder.extract_value(packed[0], i), given, wanted or given)
                for i, (given, wanted) in enumerate(zip(call.args[0], takes, strict=True))
            ]
            result = emit(builder, *values)
            return context.get_dummy_value() if result is None else result

        def infer(_context: Any, *given: Any) -> Any:
            return signature(returns or given[0], types.StarArgTuple.from_types(given)), generate

        return cast(Callable[..., Any], intrinsic(infer))

    return define


def scratch(element: Any) -> Callable[..., Any]:
    """A function of a count that gives that many elements on the stack, until the kernel ends."""
    kind = cpu_target.target_context.get_data_type(element)

    @instruction(types.CPointer(element), numba.int64)
    def allocate(builder: Any, count: Any) -> Any:
        pointer = builder.alloca(kind, size=count)
        pointer.align = 64
        return pointer

    return allocate


@instruction(numba.boolean, None)
def present(builder: Any, pointer: Any) -> Any:
    return builder.icmp_unsigned("!=", pointer, pointer.type(None))


@instruction(None, None, numba.int64)
def advance(builder: Any, pointer: Any, count: Any) -> Any:
    return builder.gep(pointer, [count])


@inline
def share(count: int, part: int, parts: int) -> range:
    """The items, out of `count`, that one part takes."""
    return range(count * part // parts, count * (part + 1) // parts)


@cache
def compile_kernel(kernel: Kernel, arguments: type) -> Any:
    """A C function whose `address` stays valid for the life of the process."""
    fields = [_field_type(hint) for hint in typing.get_type_hints(arguments).values()]
    pointer = types.CPointer(types.NamedTuple(fields, arguments))
    with cached_on_disk(kernel):
        takes = numba.void(pointer, numba.int64, numba.int64)
        return numba.cfunc(takes, cache=True, error_model="numpy")(kernel)


def _field_type(hint: Any) -> Any:
    if hint in (int, float):
        return numba.int64 if hint is int else numba.float64
    (element,) = typing.get_args(typing.get_args(hint)[-1])  # NDArray[x] is ndarray[_, dtype[x]]
    return types.CPointer(numba.from_dtype(element))
