"""Line-by-line input and output for commands. The path `-` is the standard stream."""

import contextlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from dragoman.pool.errors import SetupError

# An undecodable byte, or the NUL of UTF-16 and binary files.
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


def read_lines(path: str) -> Iterator[str]:
    name, source = ("The input", sys.stdin.fileno()) if path == "-" else (path, path)
    try:
        with open(
            source, encoding="utf-8-sig", errors="surrogateescape", closefd=path != "-"
        ) as file:
            for number, line in enumerate(file, 1):
                yield require_text(line.removesuffix("\n"), f"{name}, line {number},")
    except OSError as error:
        raise SetupError(f"Cannot read {path} ({error.strerror}); check the path.") from error


def count_lines(path: str) -> int | None:
    """Reads a regular file through, so that a bad line is found before any work is done."""
    once_only = path == "-" or (Path(path).exists() and not Path(path).is_file())
    return None if once_only else sum(1 for _ in read_lines(path))


def require_text(text: str, place: str) -> str:
    if _NOT_TEXT.search(text):
        raise SetupError(f"{place} is not UTF-8 text; save it as UTF-8.")
    return text


@contextlib.contextmanager
def writing(path: str) -> Iterator[TextIO]:
    """A file is replaced only once it is complete, so it may also be the input."""
    try:
        if path == "-":
            with open(sys.stdout.fileno(), "w", 1, encoding="utf-8", closefd=False) as stream:
                yield stream
        elif Path(path).exists() and not Path(path).is_file():  # a pipe or a device
            with Path(path).open("w", encoding="utf-8") as stream:
                yield stream
        else:
            yield from _replacing(Path(os.path.realpath(path)))
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SetupError(f"Cannot write {path} ({error.strerror}); check the path.") from error


def _replacing(path: Path) -> Iterator[TextIO]:
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        with draft.open("w", encoding="utf-8") as stream:
            yield stream
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
