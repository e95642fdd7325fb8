"""The worker processes of `serve --redis`: one for each kind of engine, restarted if it dies."""

import asyncio
import contextlib
import json
import logging
import os
import sys
import threading
import time
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator

from dragoman.base.errors import SetupError
from dragoman.runtime.engines import split_by_kind
from dragoman.runtime.settings import Settings
from dragoman.worker.loop import Worker
from dragoman.worker.settings import DeviceSettings

_RESTART_SECONDS = 1.0
_STUCK_STATUS = 70

_log = logging.getLogger(__name__)


class _Child:
    """It drains when its input closes, which also happens if this process is killed."""

    def __init__(self, settings: Settings) -> None:
        self._path = (
            ", ".join([*(x.path for x in settings.models), *settings.languages]) or "models"
        )
        wanted = {"redis", "lease_seconds", "log_format", "registry", "worker_memory_bytes"}
        values = settings.model_dump(
            include=wanted | {*DeviceSettings.model_fields}, exclude_none=True
        )
        values["models"] = json.dumps([model.model_dump() for model in settings.models])
        values |= {"languages": ",".join(settings.languages), "metrics_port": "", "config": ""}
        # In the environment, because a command line would show the Redis password to all.
        self._variables = {f"DRAGOMAN_{name.upper()}": str(each) for name, each in values.items()}
        self._process: Process | None = None
        self._ready = False

    async def start(self) -> None:
        self._ready = False
        self._process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "dragoman.cli", "worker", "--supervised"),
            stdin=PIPE,
            stdout=PIPE,
            env=os.environ | self._variables,
            start_new_session=True,  # Ctrl-C must reach the gateway first
        )
        assert self._process.stdout
        if not await self._process.stdout.readline():
            raise SetupError(f"The worker for {self._path} did not start; see its message above.")
        self._ready = True

    async def keep_running(self) -> None:
        while self._process:
            code = await self._process.wait()
            _log.warning("The worker for %s ended with %d; starting it again", self._path, code)
            await asyncio.sleep(_RESTART_SECONDS)
            with contextlib.suppress(SetupError):
                await self.start()

    async def stop(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()
            if not self._ready and self._process.returncode is None:
                self._process.kill()
            await self._process.wait()


@contextlib.asynccontextmanager
async def worker_processes(settings: Settings) -> AsyncIterator[None]:
    async with contextlib.AsyncExitStack() as stack:
        for part in split_by_kind(settings).values():
            child = _Child(part)
            stack.push_async_callback(child.stop)
            await child.start()
            stack.callback(asyncio.create_task(child.keep_running()).cancel)
        yield


def follow_supervisor(worker: Worker, patience: float) -> None:
    """The child's half. It has no probes of its own, so it ends if it is stuck, to be restarted."""

    def report_and_drain() -> None:
        worker.announced.wait(patience)
        with contextlib.suppress(OSError):
            os.write(sys.stdout.fileno(), b"ready\n")
            os.read(sys.stdin.fileno(), 1)
        worker.drain()

    def end_if_stuck() -> None:
        while not worker.is_stuck:
            time.sleep(_RESTART_SECONDS)
        _log.error("The engine is stuck")
        os._exit(_STUCK_STATUS)

    for target in report_and_drain, end_if_stuck:
        threading.Thread(target=target, daemon=True).start()
