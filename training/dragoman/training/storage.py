"""Where training keeps its work: resumable steps, arrays that live on disk, and a database."""

import contextlib
import fcntl
import hashlib
import json
import logging
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np
from numpy.typing import NDArray

from dragoman.base.errors import SetupError
from dragoman.files.atomic import write_errors
from dragoman.phrase.arrays import Ragged, offsets_of

_MARKER = "dragoman-work"
_DATABASE_SHARE = 0.6  # of the memory; the rest is for what goes in and comes out

_log = logging.getLogger(__name__)


class Resources(NamedTuple):
    """The threads and memory that a step may use."""

    threads: int
    memory_bytes: int


class Workspace:
    """The folder of a resumable run.

    A step's own folder is named by all that it depends on, and appears only when it is
    finished.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with write_errors(folder):
            folder.mkdir(parents=True, exist_ok=True)
            if any(folder.iterdir()) and not (folder / _MARKER).exists():
                raise SetupError(f"{folder} holds other files; give an empty folder as --work.")
            self._lock = (folder / _MARKER).open("w")
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise SetupError(f"Another run is using {folder}; wait for it to end.") from None

    def step(self, name: str, inputs: object, work: Callable[[Path], object]) -> Path:
        digest = hashlib.sha256(json.dumps(inputs, default=str).encode()).hexdigest()[:12]
        done, draft = self.folder / f"{name}-{digest}", self.folder / f"{name}.unfinished"
        if done.exists():
            _log.info("%s: kept from an earlier run", name)
            return done
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        started = time.monotonic()
        work(draft)
        _log.info("%s: %.0f s", name, time.monotonic() - started)
        return draft.rename(done)

    def close(self) -> None:
        self._lock.close()


@contextlib.contextmanager
def work_folder(output: Path, work: Path | None) -> Iterator[Path]:
    """A folder that was not asked for is removed, once the work has succeeded."""
    yield (folder := work or output.resolve().with_name(f"{output.resolve().name}.work"))
    if work is None:
        shutil.rmtree(folder)


@contextlib.contextmanager
def workspace_for(output: Path, work: Path | None) -> Iterator[Workspace]:
    with work_folder(output, work) as folder, contextlib.closing(Workspace(folder)) as workspace:
        yield workspace


def fingerprint(*paths: Path) -> list[str]:
    digests = []
    for path in paths:
        try:
            with path.open("rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").hexdigest())
        except OSError as error:
            raise SetupError(f"Cannot read {path} ({error.strerror}); check the path.") from error
    return digests


def append(path: Path, array: NDArray[Any]) -> None:
    with path.open("ab") as file:
        array.tofile(file)


def mapped(path: Path, dtype: Any) -> NDArray[Any]:
    if not path.exists() or not path.stat().st_size:
        return np.frombuffer(b"", dtype)
    return np.asarray(np.memmap(path, dtype, "r"))


def append_rows(path: Path, rows: Ragged) -> None:
    append(path.with_suffix(".values"), rows.values)
    append(path.with_suffix(".lengths"), rows.lengths.astype(np.int32))


def mapped_rows(path: Path, dtype: Any = np.int32) -> Ragged:
    lengths = mapped(path.with_suffix(".lengths"), np.int32)
    return Ragged(mapped(path.with_suffix(".values"), dtype), offsets_of(lengths))


@contextlib.contextmanager
def database(folder: Path, resources: Resources) -> Iterator[Any]:
    """It stays within its share of the memory by spilling into the folder."""
    spill = folder / "spill"
    settings: dict[str, Any] = {
        "threads": resources.threads,
        "memory_limit": f"{int(resources.memory_bytes * _DATABASE_SHARE)}B",
        "temp_directory": str(spill),
        "preserve_insertion_order": False,
    }
    try:
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            yield connection
    except duckdb.OutOfMemoryException as error:
        raise SetupError(
            "Counting ran out of memory or disk; raise --memory, or free space."
        ) from error
    finally:
        shutil.rmtree(spill, ignore_errors=True)
