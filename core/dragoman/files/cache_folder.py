"""The folder for what can be made again, but slowly: kernels, packed weights, word lists."""

import contextlib
import mmap
import os
import struct
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import platformdirs

from dragoman.base.errors import SetupError
from dragoman.files.atomic import write_whole

_CHECKSUM_BYTES = 12  # the content's length and its CRC-32


def cache_folder() -> Path:
    return Path(os.environ.get("DRAGOMAN_CACHE_DIR") or platformdirs.user_cache_dir("dragoman"))


def cached_file(name: str, write: Callable[[BinaryIO], object]) -> Path:
    """The path of a file that is written on first use. Other processes see all of it or none."""
    path = cache_folder() / name
    if not path.exists():
        with cache_errors():
            write_whole(path, write)
    return path


def cached_content(name: str, write: Callable[[BinaryIO], object]) -> memoryview:
    """Such a file's content, mapped, so that processes share its pages.

    The file ends with a checksum, and one that is cut short or damaged is written again.
    """

    def write_checked(file: BinaryIO) -> None:
        write(file)
        file.flush()
        file.write(_checksum(_mapped(Path(file.name))))
        file.flush()
        os.fsync(file.fileno())
        with contextlib.suppress(AttributeError):  # so that it is read back onto huge pages
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    for _ in range(2):
        path = cached_file(f"{name}.checked", write_checked)
        with cache_errors():
            whole = _mapped(path)
            if whole[-_CHECKSUM_BYTES:] == _checksum(whole[:-_CHECKSUM_BYTES]):
                return whole[:-_CHECKSUM_BYTES]
            path.unlink(missing_ok=True)
    raise SetupError(f"{path} is damaged as soon as it is written; check the disk.")


@contextlib.contextmanager
def cache_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SetupError(
            f"Cannot write to {cache_folder()} ({error.strerror}); "
            "set DRAGOMAN_CACHE_DIR to a writable folder."
        ) from error


def _mapped(path: Path) -> memoryview:
    if not path.stat().st_size:  # which cannot be mapped
        return memoryview(b"")
    with path.open("rb") as file:
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    with contextlib.suppress(AttributeError, OSError):  # not every system has them
        mapping.madvise(mmap.MADV_HUGEPAGE)  # each step of a model reads most of its weights
    return memoryview(mapping)


def _checksum(content: memoryview) -> bytes:
    return struct.pack("<QI", len(content), zlib.crc32(content))
