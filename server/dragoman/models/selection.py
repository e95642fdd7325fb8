"""Which models some languages need, and getting them with as little network as can be."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from dragoman.base.errors import SetupError
from dragoman.base.languages import closest_language, same_language
from dragoman.models.folder import Check, LocalModel, ModelFolder
from dragoman.models.index import Release
from dragoman.models.registry import Registry

ALL = "all"
PIVOT = "en"
DEFAULT_LANGUAGES = "en", "de", "es", "fr", "ro"
_log = logging.getLogger(__name__)


class Gap(NamedTuple):
    """A wanted direction that has no model."""

    direction: str  # such as "from de"
    is_fatal: bool  # unless the language is wanted both ways, and has a model the other way


class Wanted(NamedTuple):
    """The languages to translate from and into. A pair with no model goes through English."""

    sources: Sequence[str]
    targets: Sequence[str]
    required: "Wanted | None" = None  # if only some of them are; the rest are served if they can be

    def includes(self, release: Release) -> bool:
        reads, writes = release.languages
        return _any_of(reads, self.sources) and _any_of(writes, self.targets)

    def gaps(self, releases: Collection[Release]) -> list[Gap]:
        if self.required is not None:
            return self.required.gaps(releases)
        unread = _lacking(self.sources, [code for each in releases for code in each.languages[0]])
        unwritten = _lacking(
            self.targets, [code for each in releases for code in each.languages[1]]
        )
        return [
            *(Gap(f"from {x}", x in unwritten or x not in self.targets) for x in unread),
            *(Gap(f"into {x}", x in unread or x not in self.sources) for x in unwritten),
        ]


NOTHING = Wanted((), ())


def wanted_releases(
    wanted: Wanted, offered: Mapping[str, Release], origin: object
) -> list[Release]:
    releases = [each for each in offered.values() if wanted.includes(each)]
    for gap in wanted.gaps(releases):
        problem = f"{origin} has no released model {gap.direction}"
        if gap.is_fatal:
            raise SetupError(f"{problem}; `dragoman models list` shows what it has.")
        _log.warning("%s.", problem)
    if not releases:
        problem = f"{origin} has no model for these languages"
        raise SetupError(f"{problem}; choose others with --languages, from `dragoman models list`.")
    return releases


def obtain(wanted: Wanted, registry: Registry, check: Check) -> list[LocalModel]:
    """The models to serve. A local registry's are read where they lie, and others are pinned."""
    folder = ModelFolder()
    pinned = folder.pinned()
    if not registry.is_local and (known := _complete(wanted, pinned, folder.catalogue())):
        return known
    models = []
    for release in wanted_releases(wanted, registry.index.releases, registry.place):
        if base := registry.folder_of(release):
            models.append(LocalModel(release, base))
        else:
            models.append(pinned.get(release.direction) or folder.fetch(registry, release, check))
    return models


def on_disk(wanted: Wanted) -> list[LocalModel]:
    return [each for each in ModelFolder().pinned().values() if wanted.includes(each.release)]


def _complete(
    wanted: Wanted, pinned: Mapping[str, LocalModel], catalogue: Mapping[str, Release]
) -> list[LocalModel]:
    """The pinned models, if the registry had no others for these languages when last read."""
    known = {**catalogue, **{direction: each.release for direction, each in pinned.items()}}
    directions = [direction for direction, release in known.items() if wanted.includes(release)]
    if not all(direction in pinned for direction in directions):
        return []
    if any(gap.is_fatal for gap in wanted.gaps([known[direction] for direction in directions])):
        return []
    return [pinned[direction] for direction in sorted(directions)]


def _any_of(codes: Iterable[str], wanted: Sequence[str]) -> bool:
    return ALL in wanted or any(closest_language(code, [PIVOT, *wanted]) for code in codes)


def _lacking(wanted: Sequence[str], present: Sequence[str]) -> list[str]:
    named = [code for code in wanted if code != ALL and not same_language(code, PIVOT)]
    return [code for code in named if not closest_language(code, present)]
