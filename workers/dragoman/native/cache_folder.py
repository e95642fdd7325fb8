"""The folder for what can be made again, but slowly: kernels, packed weights, word lists."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import platformdirs

from dragoman.base.errors import SetupError
from dragoman.files.atomic import write_whole


def cache_folder() -> Path:
    return Path(os.environ.get("DRAGOMAN_CACHE_DIR") or platformdirs.user_cache_dir("dragoman"))


def cached_file(name: str, write: Callable[[BinaryIO], object]) -> Path:
    """The path of a file that is written on first use. Other processes see all of it or none."""
    path = cache_folder() / name
    if path.exists():
        return path
    try:
        write_whole(path, write)
    except OSError as error:
        raise SetupError(
            f"Cannot write to {cache_folder()} ({error.strerror}); "
            "set DRAGOMAN_CACHE_DIR to a writable folder."
        ) from error
    return path
