"""A registry's index, `models.json`: which models there are, and the best for each direction."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from dragoman.base.errors import SetupError
from dragoman.base.languages import mozilla_languages

INDEX_NAME = "models.json"
FORMAT_VERSION = 1  # of an index that Dragoman writes, which is Mozilla's with this field added
_ARCHITECTURES = "tiny", "base-memory", "base"  # from the worst to the best
_log = logging.getLogger(__name__)


def _inside(path: str) -> str:
    parts = PurePosixPath(path.replace("\\", "/")).parts
    if not parts or parts[0] == "/" or ".." in parts or ":" in parts[0] or "\0" in path:
        raise ValueError("it leads outside the registry")
    return path


_Code = Annotated[str, Field(pattern=r"^[A-Za-z]{2,3}([_-][A-Za-z0-9]{2,8}){0,2}$")]


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=to_camel, populate_by_name=True)


class File(_Entry):
    """One file of a model, by its path from the registry's base."""

    path: Annotated[str, AfterValidator(_inside)]


class ModelFile(File):
    """The file of weights, which alone has a published size and hash."""

    uncompressed_size: int = Field(gt=0, le=4 << 30)
    uncompressed_hash: str = Field(pattern=r"^[0-9a-f]{64}$")


class Files(_Entry):
    """A model's weights, and its one vocabulary or its two."""

    model: ModelFile
    vocab: File | None = None
    src_vocab: File | None = None
    trg_vocab: File | None = None

    @model_validator(mode="after")
    def _has_vocabularies(self) -> "Files":
        self.paths()
        return self

    def paths(self) -> tuple[str, str, str]:
        """Of the model, the source's vocabulary and the target's."""
        source, target = self.src_vocab or self.vocab, self.trg_vocab or self.vocab
        if source is None or target is None:
            raise ValueError("it has no vocabulary")
        return self.model.path, source.path, target.path


class Release(_Entry):
    """One published model, for one direction."""

    source_language: _Code
    target_language: _Code
    architecture: str = ""
    release_status: str | None = None
    license: str = "MPL-2.0"
    files: Files
    metrics: dict[str, Any] | None = None

    @property
    def direction(self) -> str:
        return f"{self.source_language}-{self.target_language}"

    @property
    def name(self) -> str:
        """What callers see."""
        return f"firefox-{self.direction}"

    @property
    def languages(self) -> tuple[list[str], list[str]]:
        """What it reads and what it writes, in BCP-47."""
        return mozilla_languages(self.source_language, self.target_language)

    def score(self, metric: str) -> float | None:
        """As published, on FLORES."""
        scores = (self.metrics or {}).get("flores200-plus")
        value = scores.get(metric) if isinstance(scores, dict) else None
        return value if isinstance(value, int | float) else None


class Index(NamedTuple):
    """The best released model for each direction, and where the files lie."""

    releases: dict[str, Release]  # by direction
    base_url: str = ""


def parse_index(content: bytes, origin: object) -> Index:
    """An entry that cannot be used is left out, so that one odd model does not hide the rest."""
    try:
        stored = json.loads(content)
        entries = [entry for listed in stored["models"].values() for entry in listed]
        is_newer = stored.get("format_version", FORMAT_VERSION) > FORMAT_VERSION
        released = [x for x in entries if str(x.get("releaseStatus")).startswith("Release")]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = f" ({error})" if isinstance(error, json.JSONDecodeError) else ""
        raise SetupError(
            f"{origin} is not a registry's {INDEX_NAME}{cause}; check --registry."
        ) from error
    if is_newer:
        raise SetupError(
            f"{origin} is from a newer Dragoman; use that one, or pull the models again."
        )
    candidates = defaultdict(list)
    for entry in released:
        try:
            release = Release.model_validate(entry)
        except ValidationError as error:
            fault = error.errors()[0]
            field = ".".join(map(str, fault["loc"]))
            _log.warning("Leaving out a model of %s for its %s: %s", origin, field, fault["msg"])
            continue
        if all(release.languages):
            candidates[release.direction].append(release)
    best = {direction: _best(found) for direction, found in sorted(candidates.items())}
    return Index(best, str(stored.get("baseUrl") or ""))


def encode_index(releases: Iterable[Release]) -> bytes:
    models = {x.direction: [x.model_dump(by_alias=True, exclude_none=True)] for x in releases}
    return json.dumps({"format_version": FORMAT_VERSION, "models": models}, indent=1).encode()


def _best(releases: list[Release]) -> Release:
    """By published COMET if each has one, and otherwise by size."""
    is_scored = all(each.score("comet22") for each in releases)

    def merit(release: Release) -> tuple[float, int]:
        known = release.architecture in _ARCHITECTURES
        size = _ARCHITECTURES.index(release.architecture) if known else -1
        return (release.score("comet22") or 0) if is_scored else 0, size

    return max(releases, key=merit)
