"""Packed matrices: made once, kept on disk, and read into memory that suits streaming."""

import contextlib
import math
import mmap
from pathlib import Path
from typing import BinaryIO, TypeVar

import numpy as np
from numpy.typing import NDArray

from dragoman.native.compiling import source_digest
from dragoman.native.storage import cached_file
from dragoman.neural.cpu.quantize import PackedMatrix, pack, padded
from dragoman.neural.layers import Matrix

Scalar = TypeVar("Scalar", bound=np.generic)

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


def load_packed(matrix: Matrix, model_digest: str, arena: Arena) -> PackedMatrix:
    def write(file: BinaryIO) -> None:
        packed = pack(matrix.read())
        np.savez(file, weights=packed.weights, scales=packed.scales, inputs=packed.inputs)

    folder = f"weights/{model_digest[:16]}-{source_digest(Path(__file__).parent)}"
    path = cached_file(f"{folder}/{matrix.name}.npz", write)
    with np.load(path) as saved:
        stored = saved["weights"]
        weights = arena.array(stored.shape, np.uint8)
        weights[:] = stored
        return PackedMatrix(weights, saved["scales"], int(saved["inputs"]))
