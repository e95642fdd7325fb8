"""A folder of fetched models, which is itself a registry.

Its index pins one release for each direction. A release's files lie in DIRECTION/HASH, which
appears only when it is whole and checked. An update leaves the older files, which a running worker
may still need.
"""

import contextlib
import logging
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from dragoman.base.errors import SetupError
from dragoman.files.atomic import whole_folder, write_errors, write_whole
from dragoman.files.cache_folder import cache_folder
from dragoman.models.index import INDEX_NAME, File, Files, Release, encode_index, parse_index
from dragoman.models.registry import Registry

_CATALOGUE_NAME = "catalogue.json"  # all that the registry offered when it was last read
_log = logging.getLogger(__name__)


class LocalModel(NamedTuple):
    """A release whose files are on this machine."""

    release: Release
    base: Path  # from which its paths start

    @property
    def paths(self) -> list[Path]:
        """Of the model, the source's vocabulary and the target's."""
        return [self.base / path for path in self.release.files.paths()]


Check = Callable[[LocalModel], None]  # raises a SetupError for a model that could not be served


class ModelFolder:
    """Fetches models into a folder, lists them and removes them. Processes may share it."""

    def __init__(self, root: Path | None = None) -> None:
        self.root = root or cache_folder() / "models"

    def pinned(self) -> dict[str, LocalModel]:
        """By direction, leaving out any whose files have gone or have been cut short."""
        models = (LocalModel(each, self.root) for each in self._read(INDEX_NAME).values())
        return {each.release.direction: each for each in models if _is_whole(each)}

    def catalogue(self) -> dict[str, Release]:
        """What the registry last offered, to tell with no network whether anything is missing."""
        return self._read(_CATALOGUE_NAME)

    def fetch(self, registry: Registry, release: Release, check: Check) -> LocalModel:
        """Downloads the release unless it is here, and pins it. Other processes wait for that."""
        place = f"{release.direction}/{release.files.model.uncompressed_hash[:16]}"
        model = LocalModel(_moved(release, f"{place}/"), self.root)
        with self._locked(release.direction):
            if not _is_sound(model, check):
                _log.info("Fetching %s", release.name)
                shutil.rmtree(self.root / place, ignore_errors=True)
                with whole_folder(self.root / place) as draft:
                    drafted = LocalModel(_moved(release, ""), draft)
                    sources = dict(zip(drafted.paths, release.files.paths(), strict=True))
                    for path, source in sources.items():
                        registry.fetch(release, source, path)
                    check(drafted)
            with self._locked("index"):
                self._write(INDEX_NAME, self._read(INDEX_NAME) | {release.direction: model.release})
                self._write(_CATALOGUE_NAME, registry.index.releases)
        return model

    def remove(self, direction: str) -> None:
        with self._locked(direction), self._locked("index"):
            kept = self._read(INDEX_NAME)
            kept.pop(direction, None)
            self._write(INDEX_NAME, kept)
            shutil.rmtree(self.root / direction, ignore_errors=True)

    def _read(self, name: str) -> dict[str, Release]:
        """A damaged index is as good as none, since the files are found again by their hashes."""
        try:
            return parse_index((self.root / name).read_bytes(), self.root / name).releases
        except (OSError, SetupError):
            return {}

    def _write(self, name: str, releases: dict[str, Release]) -> None:
        content = encode_index(releases[direction] for direction in sorted(releases))
        write_whole(self.root / name, lambda file: file.write(content))

    @contextlib.contextmanager
    def _locked(self, name: str) -> Iterator[None]:
        with write_errors(self.root), FileLock(self.root / ".locks" / name):
            yield


def _moved(release: Release, prefix: str) -> Release:
    """The release with names of our own for its files, so that no index chooses where they go."""
    _, source, target = release.files.paths()
    pair = f"{release.source_language}{release.target_language}"
    weights = release.files.model.model_copy(update={"path": f"{prefix}model.{pair}.bin"})
    if source == target:
        files = Files(model=weights, vocab=File(path=f"{prefix}vocab.spm"))
    else:
        sides = File(path=f"{prefix}srcvocab.spm"), File(path=f"{prefix}trgvocab.spm")
        files = Files(model=weights, src_vocab=sides[0], trg_vocab=sides[1])
    return release.model_copy(update={"files": files})


def _is_whole(model: LocalModel) -> bool:
    sizes = [path.stat().st_size if path.is_file() else 0 for path in model.paths]
    return all(sizes) and sizes[0] == model.release.files.model.uncompressed_size


def _is_sound(model: LocalModel, check: Check) -> bool:
    with contextlib.suppress(SetupError):
        if _is_whole(model):
            check(model)
            return True
    return False
