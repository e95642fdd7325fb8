"""The registry of engines: how each kind of model is recognised and opened.

An engine's own package is imported only when one of its models is opened.
"""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from dragoman.base.errors import SetupError
from dragoman.worker.engine import Engine
from dragoman.worker.settings import DeviceSettings, ModelSettings

_log = logging.getLogger(__name__)


class EngineKind(NamedTuple):
    """One entry of the registry."""

    recognises: Callable[[Path], bool]
    open: Callable[[ModelSettings, DeviceSettings], Engine]


def _is_statistical(path: Path) -> bool:
    names = "pack.json", "moses.ini", "joshua.config"
    return path.is_file() or any((path / name).exists() for name in names)


def _open_pack(model: ModelSettings, device: DeviceSettings) -> Engine:
    from dragoman.phrase.engine import PhraseEngine

    path = Path(model.path).expanduser()
    if not (path / "pack.json").exists():
        raise SetupError(
            f"{path} is not a checkpoint's folder or a pack; `dragoman pack convert` makes a pack "
            "of a Moses or Joshua model."
        )
    if model.pairs or model.prefix is not None:
        raise SetupError(f"{path} is a pack, which knows its pair; leave out pairs and prefix.")
    return PhraseEngine(path, model.name, device.threads)


def _open_checkpoint(model: ModelSettings, device: DeviceSettings) -> Engine:
    from dragoman.neural.engine import open_engine
    from dragoman.neural.resources import SharedResources

    return open_engine(model, SharedResources(device))


# The first that recognises a path opens it. A name on the hub is no path, so that kind comes last.
ENGINE_KINDS = [
    EngineKind(_is_statistical, _open_pack),
    EngineKind(lambda _: True, _open_checkpoint),
]


def open_engine(model: ModelSettings, device: DeviceSettings) -> Engine:
    _log.info("Loading %s", model.path)
    path = Path(model.path).expanduser()
    return next(kind for kind in ENGINE_KINDS if kind.recognises(path)).open(model, device)
