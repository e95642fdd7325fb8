"""Turns arrays into lines of text, many at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dragoman.phrase.arrays import Longs, Ragged


class Speller:
    """Turns rows of word numbers back into text."""

    def __init__(self, words: Sequence[str]) -> None:
        self._words = pa.array(words, pa.string())

    def phrases(self, rows: Ragged) -> Any:
        return _by_row(self._words.take(rows.values), rows.offsets)


def numbers(values: NDArray[np.floating]) -> Any:
    """One number, or one row of them, a line. Each is the shortest that reads back the same."""
    width = 1 if values.ndim == 1 else values.shape[1]
    spelled = pc.cast(pa.array(values.astype(np.float32).ravel()), pa.string())
    return _by_row(spelled, np.arange(len(values) + 1) * width)


def links(rows: Ragged) -> Any:
    source, target = (pc.cast(pa.array(rows.values[side::2]), pa.string()) for side in (0, 1))
    return _by_row(pc.binary_join_element_wise(source, target, "-"), rows.offsets // 2)


def join(fields: Sequence[Any], separator: str) -> str:
    lines = pc.binary_join_element_wise(*fields, separator).to_pylist()
    return "\n".join([*lines, ""])


def _by_row(tokens: Any, offsets: Longs) -> Any:
    return pc.binary_join(pa.LargeListArray.from_arrays(offsets, tokens), " ")
