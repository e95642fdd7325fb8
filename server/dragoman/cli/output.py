"""Where a command writes. The path `-` is the standard output."""

import contextlib
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO, cast

from xopen import xopen

from dragoman.files.atomic import drafting, write_errors
from dragoman.files.lines import is_regular


@contextlib.contextmanager
def writing(path: str) -> Iterator[TextIO]:
    """A file is replaced only once it is complete, so it may also be the input.

    A name such as `.gz` has it compressed, as it will be read.
    """
    with write_errors(path):
        if path == "-":
            with open(sys.stdout.fileno(), "w", 1, encoding="utf-8", closefd=False) as stream:
                yield stream
        elif not is_regular(path):
            with Path(path).open("w", encoding="utf-8") as stream:
                yield stream
        else:
            with drafting(real := Path(os.path.realpath(path))) as draft:
                with xopen(draft, "w", encoding="utf-8", threads=0) as file:
                    yield cast(TextIO, file)
                if real.exists():
                    shutil.copymode(real, draft)
