"""Keeps loaded the models that were used last, within a limit on the process's memory."""

import contextlib
import enum
import logging
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import psutil

from dragoman.base.allocator import return_freed_memory
from dragoman.base.errors import SetupError, without_text
from dragoman.worker.engine import DeviceFullError, Engine, ServedModel

_MOST_HEADROOM = 256 << 20  # for batches to grow into; at most a quarter of the limit
_RETRY_SECONDS = 60.0
_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"
_log = logging.getLogger(__name__)


class Availability(enum.Enum):
    """Whether a model can run now, and if not, what it waits for."""

    LOADED = enum.auto()
    LOADING = enum.auto()  # or another model is, and they load one at a time
    NO_ROOM = enum.auto()  # until a model that is in use can be unloaded


def usual_memory_limit() -> int:
    """Three quarters of what the container or else the machine has."""
    limits = [psutil.virtual_memory().total]
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
            limits.append(int(Path(path).read_text()))
    return min(limits) * 3 // 4


def resident_bytes() -> int:
    return psutil.Process().memory_info().rss


class LoadedModels:
    """Loads models on a thread of its own, and unloads the least recently used to make room.

    Only the engine's thread may call it, apart from `is_usable`.
    """

    def __init__(
        self,
        models: Sequence[ServedModel],
        limit: int,
        on_change: Callable[[ServedModel], None],
        wake: Callable[[], None],
    ) -> None:
        """`on_change` hears of each model that is loaded, is unloaded or fails to load."""
        self._loaded = dict.fromkeys(each for each in models if each.engine)  # least recent first
        self._ceiling = limit - min(limit // 4, _MOST_HEADROOM)
        self._on_change = on_change
        self._wake = wake
        self._loader = ThreadPoolExecutor(1, "loader")
        self._loading: tuple[ServedModel, Future[Engine]] | None = None
        self._failed: dict[ServedModel, float] = {}  # with the time of its next try
        self._crowded_out: ServedModel | None = None  # by others on a card

    def is_usable(self, model: ServedModel) -> bool:
        """False for a while after it has failed to load."""
        return model not in self._failed or self._failed[model] < time.monotonic()

    def acquire(self, model: ServedModel, in_use: Collection[ServedModel]) -> Availability:
        """Marks the model as used, or else starts to load it if there is room."""
        self._finish_loading()
        if model.engine:
            self._loaded[model] = self._loaded.pop(model)
            return Availability.LOADED
        if self._loading or not self.is_usable(model):
            return Availability.LOADING
        # A model that does not fit even alone is loaded all the same.
        while self._loaded and (
            model is self._crowded_out or resident_bytes() + model.expected_bytes > self._ceiling
        ):
            if not self._unload_one(in_use):
                return Availability.NO_ROOM
        self._loading = model, self._loader.submit(model.open)
        self._loading[1].add_done_callback(lambda _: self._wake())
        return Availability.LOADING

    def trim(self, in_use: Collection[ServedModel]) -> None:
        """Makes up for what the batches have taken since the last model was loaded."""
        self._finish_loading()
        while len(self._loaded) > 1 and resident_bytes() > self._ceiling:
            if self._loading or not self._unload_one(in_use):
                break

    def close(self) -> None:
        self._loader.shutdown()
        self._finish_loading()
        while self._unload_one(()):
            pass

    def _finish_loading(self) -> None:
        if not (self._loading and self._loading[1].done()):
            return
        (model, future), self._loading = self._loading, None
        error, self._crowded_out = future.exception(), None
        if isinstance(error, DeviceFullError) and self._loaded:
            self._crowded_out = model
            return
        if error:
            cause = error if isinstance(error, SetupError) else without_text(error)
            _log.error("Not serving %s for a minute. %s", model.model.name, cause)
            self._failed[model] = time.monotonic() + _RETRY_SECONDS
        else:
            model.engine, self._loaded[model] = future.result(), None
        self._on_change(model)

    def _unload_one(self, in_use: Collection[ServedModel]) -> bool:
        model = next((each for each in self._loaded if each not in in_use), None)
        if model is None or model.engine is None:
            return False
        model.engine.close()
        model.engine = None
        del self._loaded[model]
        self._on_change(model)
        return_freed_memory()
        return True
