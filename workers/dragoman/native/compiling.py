"""Compiles functions with numba, and keeps the results on disk between starts."""

import hashlib
import pickletools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.registry import cpu_target

from dragoman.files.cache_folder import cache_folder
from dragoman.native.source_digest import source_digest

Function = TypeVar("Function", bound=Callable[..., Any])

_PIECE = {
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
}
_compiling = threading.Lock()


def inline(function: Function) -> Function:
    """A piece of compiled code. It allocates nothing, and so counts no references to arrays."""
    return cast(Function, numba.njit(forceinline=True, **_PIECE)(function))


def called(function: Function) -> Function:
    """The same, for a piece that is too large to copy into each of its callers."""
    return cast(Function, numba.njit(**_PIECE)(function))


def compiled(function: Function, nogil: bool = True) -> Function:
    """To call from Python. It is compiled on first use, releases the GIL and allocates nothing."""

    @cache
    def dispatcher() -> Any:
        with cached_on_disk(function):
            return numba.njit(cache=True, nogil=nogil, _nrt=False, error_model="numpy")(function)

    return cast(Function, wraps(function)(lambda *arguments: dispatcher()(*arguments)))


def brief(function: Function) -> Function:
    """The same, for work that is over sooner than the GIL could change hands."""
    return compiled(function, nogil=False)


@contextmanager
def cached_on_disk(function: Callable[..., Any]) -> Iterator[None]:
    """Points numba's cache at a folder for this version of the function's code and this CPU.

    numba checks only the file that defines a function, not those of the pieces that it inlines;
    two kinds of CPU that compile at once would number their files alike; and by default it writes
    beside the source, which an installed package may not allow.
    """
    target = hashlib.sha256(repr(cpu_target.target_context.codegen().magic_tuple()).encode())
    name = f"{source_digest(function.__module__)}-{target.hexdigest()[:8]}"
    folder = cache_folder() / "kernels" / name
    with _compiling:
        _remove_cut_files(folder)
        before, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            yield
        finally:
            numba.config.CACHE_DIR = before


@cache
def _remove_cut_files(folder: Path) -> None:
    """numba compiles again what its cache lacks, but fails on a file that is not whole."""
    for suffix, pickles in (".nbi", 2), (".nbc", 1):
        for path in folder.glob(f"*/*{suffix}"):
            try:
                with path.open("rb") as file:
                    for _ in range(pickles):
                        list(pickletools.genops(file))
            except (ValueError, OSError):
                path.unlink(missing_ok=True)
