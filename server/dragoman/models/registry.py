"""A registry of models: Mozilla's, a mirror of it, or a folder."""

import contextlib
import hashlib
import http.client
import io
import threading
import time
import urllib.request
import zlib
from collections.abc import Iterator
from concurrent.futures import Future
from functools import cached_property
from pathlib import Path
from typing import IO
from urllib.parse import quote, urljoin, urlsplit

from tqdm import tqdm
from xopen import xopen

from dragoman.base.errors import SetupError
from dragoman.models.index import INDEX_NAME, Index, Release, parse_index

MOZILLA = "https://storage.googleapis.com/moz-fx-translations-data--303e-prod-translations-data/db/models.json"
_STALL_SECONDS = 30.0  # with no byte at all
_SLOWEST_RATE = 20_000  # bytes a second, on average, after a first stall's worth of time
_LARGEST_UNSIZED = 64 << 20  # of a vocabulary or an index, whose sizes are not published
_CHUNK = 1 << 20


class UnreadableRegistryError(SetupError):
    """A registry's index cannot be reached, or makes no sense."""


class Registry:
    """Reads a registry's index, and fetches its files."""

    def __init__(self, place: str, index_seconds: float = _STALL_SECONDS) -> None:
        """`place` is the URL or path of the index, or of the folder that holds it."""
        self.is_local = not _is_url(place)
        if self.is_local:
            place = str(_as_path(place).absolute())
        is_index = urlsplit(place).path.endswith(".json")
        self.place = place if is_index else f"{place.rstrip('/')}/{INDEX_NAME}"
        self._index_seconds = index_seconds

    @cached_property
    def index(self) -> Index:
        """It is read in a thread, since no timeout covers the look-up of a host's name."""
        content: Future[bytes] = Future()

        def read() -> None:
            try:
                _copy(self.place, buffer := io.BytesIO(), _LARGEST_UNSIZED, None)
                content.set_result(buffer.getvalue())
            except SetupError as error:
                content.set_exception(error)

        threading.Thread(target=read, daemon=True).start()
        try:
            return parse_index(content.result(self._index_seconds), self.place)
        except TimeoutError:
            late = _unreachable(self.place, "it did not answer in time")
            raise UnreadableRegistryError(late) from None
        except SetupError as error:
            raise UnreadableRegistryError(error) from error

    def folder_of(self, release: Release) -> Path | None:
        """The folder from which the release's paths start, if all its files are on this machine."""
        if not self.is_local:
            return None
        beside, base = Path(self.place).parent, self.index.base_url
        for folder in [beside] if _is_url(base) else [beside / _as_path(base), beside]:
            if all((folder / path).is_file() for path in release.files.paths()):
                return folder
        return None

    def fetch(self, release: Release, file: str, path: Path) -> None:
        """Writes one of the release's files, unpacked, and checks what was published about it."""
        source, packed = self._locate(release, file), path.with_name("download")
        published = release.files.model if file == release.files.model.path else None
        limit = published.uncompressed_size if published else _LARGEST_UNSIZED
        with packed.open("wb") as output:
            _copy(source, output, limit + _CHUNK, f"{release.name} {path.stem}")
        digest, size = hashlib.sha256(), 0
        with path.open("wb") as output:
            for chunk in _unpacked(packed, source):
                if (size := size + len(chunk)) > limit:
                    raise _wrong(source, "is larger than it should be")
                digest.update(chunk)
                output.write(chunk)
        packed.unlink()
        if published and size != published.uncompressed_size:
            raise _wrong(source, "is smaller than the index says")
        if published and digest.hexdigest() != published.uncompressed_hash:
            raise _wrong(source, "does not have the hash that the index gives")

    def _locate(self, release: Release, file: str) -> str:
        if folder := self.folder_of(release):
            return str(folder / file)
        base = urljoin(self.place, f"{self.index.base_url.rstrip('/') or '.'}/")
        if not _is_url(base):  # also keeps an index on the web from naming this machine's files
            raise SetupError(f"{self.place} lacks the files of {release.name}; pull them again.")
        return base + quote(file)


def _copy(source: str, output: IO[bytes], limit: int, label: str | None) -> None:
    """Copies a URL or a file. With a label, a terminal shows the progress."""
    started, size = time.monotonic(), 0
    with _network_errors(source):
        stream, total = _open(source)
    bar = tqdm(desc=label, total=total, unit="B", unit_scale=True, disable=None if label else True)
    with stream, bar:
        while True:
            with _network_errors(source):
                if not (chunk := stream.read1(_CHUNK)):
                    break
            if (size := size + len(chunk)) > limit:
                raise _wrong(source, "is larger than it should be")
            if time.monotonic() - started > _STALL_SECONDS + size / _SLOWEST_RATE:
                raise _unreachable(source, "it is too slow")
            output.write(chunk)
            bar.update(len(chunk))
    if total is not None and size < total:
        raise _wrong(source, "was cut short")


def _open(source: str) -> tuple[io.BufferedIOBase, int | None]:
    """The content, and its length if that is known."""
    if not _is_url(source):
        return Path(source).open("rb"), Path(source).stat().st_size
    response = urllib.request.urlopen(source, timeout=_STALL_SECONDS)
    return response, response.length


def _unpacked(path: Path, source: str) -> Iterator[bytes]:
    try:
        with xopen(path, "rb", threads=0) as file:
            while chunk := file.read(_CHUNK):
                yield chunk
    except (OSError, EOFError, zlib.error) as error:
        raise _wrong(source, "is damaged or was cut short") from error


@contextlib.contextmanager
def _network_errors(source: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = getattr(error, "reason", None) or error
        raise _unreachable(source, getattr(cause, "strerror", None) or cause) from error


def _is_url(place: str) -> bool:
    return place.lower().startswith(("http://", "https://"))


def _as_path(place: str) -> Path:
    if place.startswith("file:"):
        return Path(urllib.request.url2pathname(urlsplit(place).path))
    return Path(place).expanduser()


def _unreachable(source: str, cause: object) -> SetupError:
    return SetupError(f"Cannot read {source} ({cause}); check the network, or give --registry.")


def _wrong(source: str, problem: str) -> SetupError:
    return SetupError(f"{source} {problem}; try again, or give another --registry.")
