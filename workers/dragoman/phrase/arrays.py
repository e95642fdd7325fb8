"""The shapes of data that the tables are built from."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dragoman.native.compiling import compiled, inline

Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Records = NDArray[Any]  # of a structured dtype
Record = Any  # one of them


class Ragged(NamedTuple):
    """Rows of any length: row i is `values[offsets[i] : offsets[i + 1]]`."""

    values: NDArray[Any]
    offsets: Longs

    @property
    def lengths(self) -> Longs:
        return np.diff(self.offsets)

    def row(self, index: int) -> list[int]:
        row: list[int] = self.values[self.offsets[index] : self.offsets[index + 1]].tolist()
        return row

    def take(self, rows: NDArray[np.integer]) -> "Ragged":
        offsets = offsets_of(self.lengths[rows])
        values = np.empty(offsets[-1], self.values.dtype)
        _gather(self.values, self.offsets[rows], values, offsets)
        return Ragged(values, offsets)


def offsets_of(lengths: NDArray[np.integer | np.bool_]) -> Longs:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def ragged(rows: Iterable[Sequence[int]], dtype: type[np.integer] = np.int32) -> Ragged:
    rows = list(rows)
    values = np.array([value for row in rows for value in row], dtype)
    return Ragged(values, offsets_of(np.array([len(row) for row in rows], np.int64)))


def concatenate(parts: Sequence[Ragged]) -> Ragged:
    lengths = np.concatenate([part.lengths for part in parts])
    return Ragged(np.concatenate([part.values for part in parts]), offsets_of(lengths))


def frozen(value: Any) -> Any:
    """Read-only throughout, as a pack's arrays are, so that one compiled version serves both."""
    if isinstance(value, np.ndarray):
        value = np.ascontiguousarray(value).view(np.ndarray)
        value.flags.writeable = False
    elif isinstance(value, tuple):
        value = type(value)(*map(frozen, value))
    return value


def table_size(entries: int) -> int:
    """A power of two that leaves an open-addressed table at most two thirds full."""
    return 1 << (entries * 3 // 2 + 1).bit_length()


@inline
def mix(seed: int, value: int) -> int:
    """Hashes one more value in. Every bit of the result is usable."""
    product = (np.uint64(seed) ^ np.uint64(value)) * np.uint64(0x9E3779B97F4A7C15)
    return np.int64(product ^ (product >> np.uint64(32)))  # type: ignore[return-value]


@inline
def slot_of_key(table: Records, key: int) -> int:
    """Where the key is in an open-addressed table, or else a free slot, whose key is 0."""
    mask = len(table) - 1
    slot = mix(0, key) & mask
    while table[slot]["key"] and table[slot]["key"] != key:
        slot = (slot + 1) & mask
    return slot


@compiled
def hash_rows(rows: Ragged, hashes: Longs) -> None:
    """Mixes each row into its hash."""
    for row in range(len(hashes)):
        hashed = mix(hashes[row], -1)
        for index in range(rows.offsets[row], rows.offsets[row + 1]):
            hashed = mix(hashed, rows.values[index])
        hashes[row] = hashed


@compiled
def _gather(source: NDArray[Any], starts: Longs, values: NDArray[Any], offsets: Longs) -> None:
    for row in range(len(starts)):
        for index in range(offsets[row + 1] - offsets[row]):
            values[offsets[row] + index] = source[starts[row] + index]
