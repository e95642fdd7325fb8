"""The threads and working memory of the int8 back end, which all models of a worker share."""

import contextlib
import math
import mmap
import threading
from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from dragoman.neural.backends.cpu.quantize import padded
from dragoman.neural.backends.cpu.tape import KernelThreads

Scalar = TypeVar("Scalar", bound=np.generic)

_REGION = 64 << 20
_PAGE = 4096


class Scratch:
    """Runs one pass at a time, of any model, so all of them can use the same buffers."""

    def __init__(self, threads: int) -> None:
        self.threads = KernelThreads(threads)
        self.cores = [Scratch(1) for _ in range(threads)] if threads > 1 else []
        self._arena = Arena()
        self._spare: defaultdict[object, list[NDArray[Any]]] = defaultdict(list)
        self._kept: dict[object, NDArray[Any]] = {}
        self._lock = threading.Lock()  # one model may be loading while another records a pass

    def borrow(self, shape: tuple[int, int], dtype: type[Scalar]) -> NDArray[Scalar]:
        with self._lock:
            spare = self._spare[shape, np.dtype(dtype)]
            return spare.pop() if spare else self._arena.array(shape, dtype)

    def give_back(self, array: NDArray[Any]) -> None:
        self._spare[array.shape, array.dtype].append(array)

    def kept(self, key: object, make: Callable[[], NDArray[Scalar]]) -> NDArray[Scalar]:
        """The one array for this key."""
        with self._lock:
            if key not in self._kept:
                self._kept[key] = make()
            return self._kept[key]

    def close(self) -> None:
        self.threads.close()


class Arena:
    """Zeroed, aligned arrays on huge pages, which take memory only where they are used."""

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
