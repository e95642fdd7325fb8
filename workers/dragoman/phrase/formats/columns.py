"""Parses a large text file many lines at a time, and can still name the line that is wrong."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dragoman.base.errors import SetupError
from dragoman.files.lines import read_chunks
from dragoman.phrase.arrays import Doubles, Longs, Ragged, offsets_of


class Tokens(NamedTuple):
    """The tokens of many lines, in one flat array."""

    values: Any  # an Arrow array of strings
    offsets: Longs  # by line

    @property
    def lengths(self) -> Longs:
        return np.diff(self.offsets)

    def at(self, places: NDArray[np.integer]) -> "Tokens":
        """`places` is [lines, count], counted from each line's first token."""
        chosen = self.values.take((self.offsets[:-1, None] + places).ravel())
        return Tokens(chosen, np.arange(len(self.offsets)) * places.shape[1])

    def encode(self, number: Callable[[str], int]) -> Ragged:
        """Calls `number` once for each distinct token."""
        coded = self.values.dictionary_encode()
        numbers = np.fromiter(map(number, coded.dictionary.to_pylist()), np.int32)
        return Ragged(numbers[coded.indices.to_numpy()], self.offsets)


@dataclass(frozen=True)
class Lines:
    """A run of a file's lines, with their numbers for error messages."""

    path: Path
    numbers: Longs
    text: Any  # an Arrow array of strings, trimmed and not blank

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: slice) -> "Lines":
        return Lines(self.path, self.numbers[rows], self.text[rows])

    def fail(self, row: int, problem: str) -> NoReturn:
        raise SetupError(f"{self.path}, line {self.numbers[row]}: {problem}.")

    def require(self, holds: Any, problem: str, offsets: Longs | None = None) -> None:
        """`holds` is by line or, with their offsets, by token."""
        if not holds.all():
            index = int(holds.argmin())
            self.fail(index if offsets is None else _line_of(offsets, index), problem)

    def fields(self, required: int, wanted: int, layout: str) -> list[Any]:
        """The first fields of each line, where `|||` parts them. Missing ones are blank."""
        counts = pc.count_substring(self.text, "|||").to_numpy() + 1
        self.require(counts >= required, f"expected {layout}")
        parts = pc.split_pattern(pc.binary_join_element_wise(self.text, "|||" * wanted, " "), "|||")
        return [pc.list_element(parts, index) for index in range(wanted)]

    def floats(self, tokens: Tokens) -> Doubles:
        try:
            values: Doubles = pc.cast(tokens.values, pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            index = _first_that_fails(tokens.values)
            self.fail(_line_of(tokens.offsets, index), f"{tokens.values[index]} is not a number")
        self.require(~np.isnan(values), "a score is NaN", tokens.offsets)
        return values

    def score_matrix(self, field: Any, count: int | None) -> Doubles:
        """[lines, count]. By default the first line decides the count."""
        tokens = split(field)
        count = int(tokens.lengths[0]) if count is None else count
        self.require(tokens.lengths == count, f"expected {count} scores")
        return self.floats(tokens).reshape(len(self), count)


def read_columns(path: Path) -> Iterator[Lines]:
    first = 1
    for chunk in read_chunks(path):
        text = pc.ascii_trim_whitespace(pa.array(chunk, pa.string()))
        kept = np.flatnonzero(pc.binary_length(text).to_numpy())
        if len(kept):
            yield Lines(path, kept + first, text.take(kept))
        first += len(chunk)


def split(field: Any) -> Tokens:
    """At ASCII white space only: a no-break space can be part of a word."""
    trimmed = pc.ascii_trim_whitespace(field)
    words = pc.ascii_split_whitespace(pc.if_else(pc.equal(trimmed, ""), None, trimmed))
    lengths = pc.fill_null(pc.list_value_length(words), 0).to_numpy()
    return Tokens(words.flatten(), offsets_of(lengths))


def _line_of(offsets: Longs, token: int) -> int:
    return int(offsets.searchsorted(token, "right")) - 1


def _first_that_fails(values: Any) -> int:
    low, high = 0, len(values)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            pc.cast(values[low:middle], pa.float64())
            low = middle
        except pa.ArrowInvalid:
            high = middle
    return low
