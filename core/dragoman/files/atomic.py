"""Writes a file or a folder so that others, and a restart after a crash, see all of it or none."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from dragoman.base.errors import SetupError


@contextlib.contextmanager
def drafting(path: Path, install: Callable[[Path, Path], object] = Path.replace) -> Iterator[Path]:
    """Gives a place of the same name to write to. Once that is on the disk, it is installed."""
    with tempfile.TemporaryDirectory(prefix=".draft.", dir=path.parent) as folder:
        yield (draft := Path(folder, path.name))
        for written in Path(folder).rglob("*"):
            descriptor = os.open(written, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        install(draft, path)


def write_whole(path: Path, write: Callable[[BinaryIO], object]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with drafting(path) as draft, draft.open("wb") as file:
        write(file)


@contextlib.contextmanager
def write_errors(path: str | Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # a reader that has had enough, such as `head`
        raise
    except OSError as error:
        raise SetupError(f"Cannot write {path} ({error.strerror}); check the path.") from error


@contextlib.contextmanager
def whole_folder(
    path: Path, install: Callable[[Path, Path], object] = Path.replace
) -> Iterator[Path]:
    """An empty draft of a folder that a user has named."""
    with write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with drafting(path, install) as draft:
            draft.mkdir()
            yield draft
