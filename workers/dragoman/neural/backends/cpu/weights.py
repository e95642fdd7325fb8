"""Packed matrices: made once, kept on disk, and read into memory that suits streaming."""

import contextlib
import math
import mmap
import typing
from collections.abc import Callable
from typing import Any, BinaryIO, TypeVar

import numpy as np
from numpy.typing import NDArray

from dragoman.native.cache_folder import cached_file
from dragoman.native.source_digest import source_digest
from dragoman.neural.backends.cpu.quantize import padded
from dragoman.neural.model.layers import Floats, Matrix

Scalar = TypeVar("Scalar", bound=np.generic)
Prepared = TypeVar("Prepared", bound=tuple[Any, ...])

_REGION = 64 << 20
_PAGE = 4096


class Arena:
    """Zeroed, aligned arrays on huge pages, which take memory only where they are used.

    Every step reads all the decoder's weights; on small pages it would miss the TLB throughout.
    """

    def __init__(self) -> None:
        self._free = np.empty(0, np.uint8)

    def array(self, shape: tuple[int, ...], dtype: type[Scalar]) -> NDArray[Scalar]:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if size > len(self._free):
            region = mmap.mmap(-1, max(size, _REGION), flags=mmap.MAP_PRIVATE)
            with contextlib.suppress(AttributeError, OSError):  # not every system has them
                region.madvise(mmap.MADV_HUGEPAGE)
            self._free = np.frombuffer(region, np.uint8)
        taken, self._free = self._free[:size], self._free[padded(size, _PAGE) :]
        return taken.view(dtype).reshape(shape)


def sparse(shape: tuple[int, ...], dtype: type[Scalar]) -> NDArray[Scalar]:
    """On small pages, for an array of which only a little here and there is ever touched."""
    region = mmap.mmap(-1, math.prod(shape) * np.dtype(dtype).itemsize, flags=mmap.MAP_PRIVATE)
    with contextlib.suppress(AttributeError, OSError):
        region.madvise(mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(region, dtype).reshape(shape)


def load_prepared(
    prepare: Callable[[Floats], Prepared], matrix: Matrix, model_digest: str, arena: Arena
) -> Prepared:
    """`prepare` gives a named tuple of arrays and numbers, whose first is the large one."""

    def write(file: BinaryIO) -> None:
        np.savez(file, *prepare(matrix.read()))

    folder = f"weights/{model_digest[:16]}-{source_digest(prepare.__module__)}"
    with np.load(cached_file(f"{folder}/{matrix.name}.{prepare.__name__}.npz", write)) as saved:
        large, *rest = saved.values()
    placed = arena.array(large.shape, large.dtype.type)
    placed[:] = large
    kind: Callable[..., Prepared] = typing.get_type_hints(prepare)["return"]
    return kind(placed, *(each if each.ndim else each.item() for each in rest))
