"""A model's matrices as the kernels read them: packed once, kept in one file, and mapped.

The file is the arrays, each aligned, then a JSON index of them, then the index's length.
"""

import json
import math
import struct
import typing
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from typing import Any, BinaryIO, Protocol, TypeVar

import numpy as np

from dragoman.files.cache_folder import cached_content
from dragoman.native.source_digest import source_digest
from dragoman.neural.backends.cpu.quantize import pack
from dragoman.neural.backends.cpu.sketch import make_sketch
from dragoman.neural.backends.cpu.vocabulary import quantize_rows
from dragoman.neural.model.layers import Architecture, Floats, Linear, Matrix, Recurrence

Prepared = TypeVar("Prepared", bound=tuple[Any, ...])
Prepare = Callable[[Floats], tuple[Any, ...]]  # gives a named tuple of arrays and numbers

_ALIGNMENT = 64
_LENGTH = struct.Struct("<Q")


class Weights(Protocol):
    """Gives what a function of the back end makes of a matrix."""

    def __call__(self, prepare: Callable[[Floats], Prepared], matrix: Matrix) -> Prepared: ...


def mapped_weights(model: Architecture, digest: str) -> Weights:
    name = f"weights/{digest[:16]}-{source_digest(__name__)}"
    content = cached_content(name, partial(_write, model))
    end = len(content) - _LENGTH.size
    index = json.loads(bytes(content[end - _LENGTH.unpack_from(content, end)[0] : end]))

    def weights(prepare: Callable[[Floats], Prepared], matrix: Matrix) -> Prepared:
        fields = []
        for dtype, shape, offset in index[_key(prepare, matrix)]:
            array = np.frombuffer(content, dtype, math.prod(shape), offset).reshape(shape)
            fields.append(array if shape else array.item())
        return typing.cast(Prepared, _result_type(prepare)(*fields))

    return weights


def _write(model: Architecture, file: BinaryIO) -> None:
    index: dict[str, list[object]] = {}
    read = lru_cache(1)(lambda matrix: matrix.read())  # a tied matrix is prepared in two ways
    for prepare, matrix in _uses(model):
        if (key := _key(prepare, matrix)) not in index:
            index[key] = []
            for array in map(np.asarray, prepare(read(matrix))):
                file.write(bytes(-file.tell() % _ALIGNMENT))
                index[key].append([array.dtype.str, array.shape, file.tell()])
                file.write(array.tobytes())
    encoded = json.dumps(index).encode()
    file.write(encoded + _LENGTH.pack(len(encoded)))


def _uses(model: Architecture) -> Iterator[tuple[Prepare, Matrix]]:
    """Each matrix, with each form of it that the operations ask for."""
    for matrix in model.source_embedding.matrix, model.target_embedding.matrix, model.output.matrix:
        yield quantize_rows, matrix
    yield make_sketch, model.output.matrix
    for layer in *model.encoder, *model.decoder:
        for block in filter(None, vars(layer).values()):
            linears = (each for each in vars(block).values() if isinstance(each, Linear))
            yield from ((pack, linear.matrix) for linear in linears)
            if isinstance(block, Recurrence):
                yield from ((quantize_rows, each.matrix) for each in block.directions)


def _key(prepare: Prepare, matrix: Matrix) -> str:
    return f"{matrix.name}.{prepare.__name__}"


@cache
def _result_type(prepare: Prepare) -> Any:
    return typing.get_type_hints(prepare)["return"]
