"""Decides which models to serve, from the models and languages that the settings name or do not."""

import logging
from collections.abc import Sequence

from dragoman.base.languages import closest_language, same_language
from dragoman.models.folder import Check, LocalModel
from dragoman.models.registry import Registry, UnreadableRegistryError
from dragoman.models.selection import DEFAULT_LANGUAGES, PIVOT, Wanted, obtain, on_disk
from dragoman.runtime.settings import Settings
from dragoman.worker.settings import ModelSettings

OFFLINE_MODEL = "google-t5/t5-small"
_OFFLINE_PAIRS = Wanted(["en"], ["en", "de", "fr", "ro"])
_IMPATIENT_SECONDS = 4.0  # for the registry's index, where there is something else to serve
_log = logging.getLogger(__name__)


def choose_models(
    settings: Settings, needed: Wanted, check: Check
) -> tuple[Sequence[ModelSettings], list[LocalModel]]:
    """The models that are named by path, and those of Firefox's that the languages need.

    `needed` is what one command is about to translate, which then replaces the default languages.
    """
    if settings.models and not settings.languages:
        return settings.models, []
    if settings.languages:
        wanted = Wanted(settings.languages, settings.languages)
        return settings.models, obtain(wanted, Registry(settings.registry), check)
    return _by_default(settings, needed, check)


def _by_default(
    settings: Settings, needed: Wanted, check: Check
) -> tuple[list[ModelSettings], list[LocalModel]]:
    """With nothing named, a registry that cannot be read does not stop the service."""
    sources, targets = needed.sources or DEFAULT_LANGUAGES, needed.targets or DEFAULT_LANGUAGES
    wanted = Wanted(sources, targets, required=needed)
    if all(same_language(code, PIVOT) for code in (*sources, *targets)):  # no model is for that
        wanted = wanted._replace(targets=DEFAULT_LANGUAGES)
    registry = Registry(settings.registry, _IMPATIENT_SECONDS)
    try:
        return [], obtain(wanted, registry, check)
    except UnreadableRegistryError as error:
        if (found := on_disk(wanted)) and not needed.gaps([each.release for each in found]):
            _log.warning("%s Using only the models that are on disk.", error)
            return [], found
        sides = (needed.sources, _OFFLINE_PAIRS.sources), (needed.targets, _OFFLINE_PAIRS.targets)
        if not all(closest_language(code, served) for codes, served in sides for code in codes):
            raise
        _log.warning("%s Using %s, which translates only from English.", error, OFFLINE_MODEL)
        return [ModelSettings(path=OFFLINE_MODEL)], []
