"""Reads UTF-8 text by line, from a plain or compressed file or, for `-`, the standard input."""

import lzma
import re
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from xopen import xopen

from dragoman.base.errors import SetupError

BOM = "\ufeff"
# An undecodable byte, or the NUL of UTF-16 and binary files.
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
_CHUNK_CHARACTERS = 1 << 23


def read_chunks(path: str | Path) -> Iterator[list[str]]:
    """Runs of lines, without their endings. A pipe gives each line as it comes."""
    for number, (text, newline) in enumerate(_read_texts(path)):
        text = text if number else text.removeprefix(BOM)
        if newline == "\n" and "\r" in text:
            yield [line.rstrip("\r") for line in text.removesuffix("\n").split("\n")]
        elif text:
            yield text.removesuffix(newline).split(newline)


def read_written_lines(path: str | Path) -> Iterator[str]:
    """Lines as the file has them, with their endings and any byte order mark."""
    for text, newline in _read_texts(path):
        *ended, last = text.split(newline)
        yield from (line + newline for line in ended)
        if last:
            yield last


def read_lines(path: str | Path) -> Iterator[str]:
    for lines in read_chunks(path):
        yield from lines


def count_lines(path: str | Path) -> int | None:
    """Reads a regular file through, so that a bad line is found before any work is done."""
    return sum(map(len, read_chunks(path))) if is_regular(path) else None


def read_aligned(first: str | Path, second: str | Path) -> list[tuple[str, str]]:
    """Two files whose lines correspond."""
    sides = list(read_lines(first)), list(read_lines(second))
    require_equal_lengths(first, second, *map(len, sides))
    return list(zip(*sides, strict=True))


def require_equal_lengths(first: str | Path, second: str | Path, *counts: int) -> None:
    if counts[0] != counts[1]:
        raise SetupError(
            f"{first} has {counts[0]} lines but {second} has {counts[1]}; "
            "give files whose lines correspond."
        )


def split_tokens(line: str) -> list[str]:
    """At spaces, tabs and stray returns only: a no-break space can be part of a token."""
    return list(filter(None, line.replace("\t", " ").replace("\r", " ").split(" ")))


def name_of(path: str | Path) -> str:
    """For a message."""
    return "The input" if path == "-" else str(path)


def is_regular(path: str | Path) -> bool:
    """False for what can be read or written only once: a standard stream, a pipe, a device."""
    return path != "-" and (Path(path).is_file() or not Path(path).exists())


def require_text(text: str, place: str) -> str:
    if _NOT_TEXT.search(text):
        raise SetupError(f"{place} is not UTF-8 text; save it as UTF-8.")
    return text


def _read_texts(path: str | Path) -> Iterator[tuple[str, str]]:
    """Runs of whole lines, each with the character that ends a line.

    That is a line feed. A carriage return by itself ends a line only in a file that has no line
    feed at all, as on an old Mac. Elsewhere it would put the lines of two files out of step.
    """
    name, count = name_of(path), 0
    size = _CHUNK_CHARACTERS if is_regular(path) else 0
    try:
        with _open(path) as file:
            while text := file.read(size) + file.readline():
                newline = "\n" if count or "\n" in text else "\r"
                if _suspect(text) and (fault := _NOT_TEXT.search(text)):
                    number = count + text.count(newline, 0, fault.start()) + 1
                    require_text(text, f"{name}, line {number},")
                count += text.count(newline)
                yield text, newline
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise SetupError(f"Cannot read {path} ({cause}); check the path and the file.") from error


def _open(path: str | Path) -> IO[str]:
    if is_regular(path):
        return xopen(path, encoding="utf-8", errors="surrogateescape", newline="\n", threads=0)
    source = sys.stdin.fileno() if path == "-" else path
    return open(
        source, encoding="utf-8", errors="surrogateescape", newline="\n", closefd=path != "-"
    )


def _suspect(text: str) -> bool:
    """Many times quicker than the search for the place."""
    try:
        return b"\0" in text.encode()
    except UnicodeEncodeError:
        return True
