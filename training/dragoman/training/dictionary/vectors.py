"""Word vectors, and word2vec's text and binary files."""

import logging
import lzma
import re
import zlib
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tqdm import tqdm
from xopen import xopen

from dragoman.base.errors import SetupError
from dragoman.files.lines import is_regular, read_chunks
from dragoman.phrase.arrays import Floats
from dragoman.phrase.formats import spelling

_HEADER = re.compile(r"\s*([0-9]+)[ \t]+([0-9]+)\s*")
_WORD = re.compile(r"[ \t]*([^ \t]+)")
_TEXT_ROW = re.compile(rb"\s*\S+(?:[ \t]+[-+.\deE]+){2,}\s")  # whatever the word's encoding
_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
_ROWS_AT_ONCE = 4096

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Vectors:
    """Words and their vectors."""

    words: Sequence[str]  # distinct, and by convention the commonest first
    matrix: Floats  # [words, dimension]
    name: str = "the vectors"  # for messages

    def __post_init__(self) -> None:
        if self.matrix.ndim != 2 or len(self.matrix) != len(self.words):
            raise SetupError(f"The matrix of {self.name} does not fit; give one row for each word.")
        if len(faulty := np.flatnonzero(~np.isfinite(self.matrix).all(1))):
            raise SetupError(
                f"In {self.name}, {self.words[faulty[0]]!r} has a NaN or an infinity; "
                "remove that word, or train the vectors again."
            )

    @cached_property
    def rows(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.words)}


def require_same_dimension(source: Vectors, target: Vectors) -> None:
    if source.matrix.shape[1] != target.matrix.shape[1]:
        raise SetupError(
            f"There are {source.matrix.shape[1]} dimensions in {source.name} but "
            f"{target.matrix.shape[1]} in {target.name}; give vectors of one size."
        )


def unit_rows(matrix: Floats) -> Floats:
    """A row of zeros stays as it is."""
    norms = np.sqrt(np.einsum("ij,ij->i", matrix, matrix, dtype=np.float64))
    units = np.empty(matrix.shape, np.float32)
    return np.divide(matrix, np.where(norms, norms, 1)[:, None], out=units)


def read_vectors(path: Path, only: Container[str] | None = None) -> Vectors:
    """Text, with or without its header, or binary. A repeated word keeps its first vector."""
    seen: dict[str, None] = {}

    def is_wanted(word: str) -> bool:
        if word in seen or not (only is None or word in only):
            return False
        seen[word] = None
        return True

    read = _read_binary if _is_binary(path) else _read_text
    if not (parts := list(read(path, is_wanted))):
        raise SetupError(f"{path} has no vectors; give a file in word2vec's text or binary form.")
    return Vectors(list(seen), np.concatenate(parts), str(path))


def write_vectors(vectors: Vectors, file: TextIO) -> None:
    """As word2vec text. Every number reads back the same."""
    print(*vectors.matrix.shape, file=file)
    for first in range(0, len(vectors.words), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        words = pa.array(vectors.words[rows], pa.string())
        file.write(spelling.join([words, spelling.numbers(vectors.matrix[rows])], " "))


def _read_text(path: Path, is_wanted: Callable[[str], bool]) -> Iterator[Floats]:
    stated, dimension, number, count = None, 0, 0, 0
    with tqdm(desc=path.name, unit=" words", disable=None, leave=False) as progress:
        for lines in read_chunks(path):
            rows: dict[int, str] = {}  # the numbers, by line
            for line in lines:
                number += 1
                if not (word := _WORD.match(line)):
                    continue
                if not dimension and (header := _HEADER.fullmatch(line)):
                    progress.total, dimension = (stated := int(header[1])), int(header[2])
                    continue
                dimension, count = dimension or max(len(line[word.end() :].split()), 1), count + 1
                if is_wanted(word[1]):
                    rows[number] = line[word.end() :].strip()
            progress.update(len(lines))
            if count:
                yield _parse(path, rows, dimension)
    if count and stated not in (None, count):
        _log.warning("%s has %d words, though its header says %d.", path, count, stated)


def _parse(path: Path, rows: dict[int, str], dimension: int) -> Floats:
    cells = pc.ascii_split_whitespace(pa.array(rows.values(), pa.large_string()))
    for number, size in zip(rows, pc.list_value_length(cells).to_pylist(), strict=True):
        if size != dimension or not rows[number]:
            raise SetupError(
                f"{path}, line {number}: the word is not followed by {dimension} numbers; "
                "give whole word2vec vectors, with spaces between the numbers."
            )
    try:
        matrix: Floats = pc.cast(cells.flatten(), pa.float32()).to_numpy()
    except pa.ArrowInvalid:
        if len(rows) == 1:
            raise SetupError(
                f"{path}, line {next(iter(rows))}: a value is not a number; write each like -0.25."
            ) from None
        return np.concatenate([_parse(path, dict([row]), dimension) for row in rows.items()])
    return matrix.reshape(-1, dimension)


def _is_binary(path: Path) -> bool:
    """Whether the bytes where the first vectors would be are not text. A pipe is taken as text."""
    if not is_regular(path):
        return False
    with _opened(path) as file:
        first, sample = file.readline(100), file.read(1 << 12)
    if first.startswith(_FASTTEXT_MAGIC):
        raise SetupError(f"{path} is a whole fastText model; give its .vec file.")
    if not _HEADER.fullmatch(first.decode("latin-1")) or _TEXT_ROW.match(sample):
        return False
    return b"\0" in sample or "\ufffd" in sample.decode(errors="replace")[:-1]


def _read_binary(path: Path, is_wanted: Callable[[str], bool]) -> Iterator[Floats]:
    with _opened(path) as file:
        count, dimension = map(int, file.readline().split())
        kept = bytearray()
        for number in tqdm(range(count), path.name, unit=" words", disable=None, leave=False):
            word = bytearray()
            while (byte := file.read(1)) not in b" ":
                word += byte
            if len(vector := file.read(4 * dimension)) < 4 * dimension:
                raise SetupError(f"{path} ends after {number} of {count} words; copy it again.")
            # word2vec cuts long words short, even within a character.
            if is_wanted(word.strip().decode(errors="replace")):
                kept += vector
    if count and dimension:
        yield np.frombuffer(kept, "<f4").reshape(-1, dimension)


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    try:
        with xopen(path, "rb", threads=0) as file:
            yield file
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise SetupError(f"Cannot read {path} ({cause}); check the path and the file.") from error
