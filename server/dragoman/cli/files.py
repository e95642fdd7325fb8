"""Where a command writes. The path `-` is the standard output."""

import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO, cast

from xopen import xopen

from dragoman.pool.errors import SetupError
from dragoman.pool.text_files import is_regular


@contextlib.contextmanager
def writing(path: str) -> Iterator[TextIO]:
    """A file is replaced only once it is complete, so it may also be the input.

    A name such as `.gz` has it compressed, as it will be read.
    """
    try:
        if path == "-":
            with open(sys.stdout.fileno(), "w", 1, encoding="utf-8", closefd=False) as stream:
                yield stream
        elif not is_regular(path):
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
        with xopen(draft, "w", encoding="utf-8", threads=0) as stream:
            yield cast(TextIO, stream)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
