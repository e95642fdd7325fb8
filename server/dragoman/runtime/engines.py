"""The registry of engines: how each kind of model is recognised and opened.

An engine's own package is imported only when one of its models is opened.
"""

import contextlib
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from dragoman.base.errors import SetupError
from dragoman.files.cache_folder import cache_folder
from dragoman.models.folder import LocalModel
from dragoman.models.selection import NOTHING, Wanted
from dragoman.runtime.default_models import choose_models
from dragoman.runtime.settings import Settings
from dragoman.worker.engine import Engine, ServedModel
from dragoman.worker.memory import resident_bytes
from dragoman.worker.settings import ModelSettings

if TYPE_CHECKING:
    from dragoman.neural.loading.marian_binary import MarianFiles

_log = logging.getLogger(__name__)


class EngineKind(NamedTuple):
    """One entry of the registry."""

    recognises: Callable[[Path], bool]
    # Gives the models that the settings name. What they share is closed with the stack.
    serve: Callable[[Settings, Wanted, contextlib.ExitStack], list[ServedModel]]


def _is_statistical(path: Path) -> bool:
    names = "pack.json", "moses.ini", "joshua.config"
    return path.is_file() or any((path / name).exists() for name in names)


def _serve_packs(
    settings: Settings, _needed: Wanted, _stack: contextlib.ExitStack
) -> list[ServedModel]:
    from dragoman.phrase.engine import PhraseEngine

    served = []
    for model in settings.models:
        path = Path(model.path).expanduser()
        if not (path / "pack.json").exists():
            raise SetupError(
                f"{path} is not a checkpoint's folder or a pack; `dragoman pack convert` makes a "
                "pack of a Moses or Joshua model."
            )
        if model.pairs or model.prefix is not None:
            raise SetupError(f"{path} is a pack, which knows its pair; leave out pairs and prefix.")
        served.append(_loaded(model, partial(PhraseEngine, path, model.name, settings.threads)))
    return served


def _serve_neural(
    settings: Settings, needed: Wanted, stack: contextlib.ExitStack
) -> list[ServedModel]:
    from dragoman.neural.engine import open_engine
    from dragoman.neural.on_demand import folder_on_demand, on_demand
    from dragoman.neural.resources import SharedResources

    shared = stack.enter_context(contextlib.closing(SharedResources(settings)))
    named, fetched = choose_models(
        settings, needed, partial(check_model, pack=shared.device.precision == "int8")
    )
    served = [
        folder_on_demand(model, shared) or _loaded(model, partial(open_engine, model, shared))
        for model in named
    ]
    for local in fetched:
        name, size = local.release.name, local.release.files.model.uncompressed_size
        served.append(on_demand(_marian_files(local), size, name, ModelSettings(path=name), shared))
    # The kernels are compiled as the first such model is loaded, which no call should wait for.
    if first := next((each for each in served if each.engine is None), None):
        _log.info("Loading %s", first.model.name)
        first.engine = first.open()
    return served


# The first that recognises a path opens it. The last also takes hub names, and `languages`.
ENGINE_KINDS = [
    EngineKind(_is_statistical, _serve_packs),
    EngineKind(lambda _: True, _serve_neural),
]


def split_by_kind(settings: Settings) -> dict[EngineKind, Settings]:
    """For each kind of engine that is needed, the settings with only its own models."""
    parts = {}
    for kind in ENGINE_KINDS:
        models = tuple(model for model in settings.models if _kind_of(model) is kind)
        takes_languages = kind is ENGINE_KINDS[-1]
        if models or (takes_languages and (settings.languages or not settings.models)):
            languages = settings.languages if takes_languages else ()
            parts[kind] = settings.model_copy(update={"models": models, "languages": languages})
    return parts


def serve_models(
    settings: Settings, stack: contextlib.ExitStack, needed: Wanted = NOTHING
) -> list[ServedModel]:
    """All that the settings ask for. This is where any download happens."""
    parts = split_by_kind(settings).items()
    served = [each for kind, part in parts for each in kind.serve(part, needed, stack)]
    return list({(each.model.name, each.model.version): each for each in served}.values())


def check_model(local: LocalModel, pack: bool) -> None:
    """Refuses a fetched model that could not be served. With `pack`, it is made ready to load."""
    from dragoman.neural import on_demand

    on_demand.check_model(_marian_files(local), pack)


def forget_model(local: LocalModel) -> None:
    """Deletes from the cache folder the weights that were packed from it."""
    digest = _marian_files(local).digest()
    for path in (cache_folder() / "weights").glob(f"{digest[:16]}-*.checked"):
        path.unlink(missing_ok=True)


def _kind_of(model: ModelSettings) -> EngineKind:
    return next(kind for kind in ENGINE_KINDS if kind.recognises(Path(model.path).expanduser()))


def _loaded(model: ModelSettings, load: Callable[[], Engine]) -> ServedModel:
    """Loads now a model that must be read before it can be announced."""
    _log.info("Loading %s", model.path)
    before, engine = resident_bytes(), load()
    return ServedModel(engine.model, load, max(resident_bytes() - before, 0), engine)


def _marian_files(local: LocalModel) -> "MarianFiles":
    from dragoman.neural.loading.marian_binary import MarianFiles

    release, (model, source, target) = local.release, local.paths
    pair = release.source_language, release.target_language
    return MarianFiles(model, source, target, release.files.model.uncompressed_hash, pair)
