"""The long-running processes: a gateway, a worker, or both together."""

import asyncio
import contextlib
import logging
import os
import signal
import sys
import threading
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import uvloop
from prometheus_client import CollectorRegistry

from dragoman.base.errors import SetupError
from dragoman.jobs.local_queue import LocalConsumer, LocalProducer
from dragoman.jobs.queue import Producer
from dragoman.jobs.redis_queue import RedisConsumer, RedisProducer
from dragoman.runtime.engines import open_engine
from dragoman.runtime.monitoring import Monitor, start_logging, tracing
from dragoman.runtime.settings import Settings
from dragoman.worker.engine import Engine
from dragoman.worker.loop import Worker
from dragoman.worker.metrics import WorkerMetrics

if TYPE_CHECKING:
    from dragoman.gateway.app import GatewaySetup

GATEWAY_METRICS_PORT = 9464
_STOP_SIGNALS = signal.SIGTERM, signal.SIGINT

_log = logging.getLogger(__name__)


def run_worker(settings: Settings, supervised: bool) -> None:
    """A supervised worker says on its output when it is ready, and drains when its input closes."""
    if len(settings.models) != 1:
        raise SetupError("A worker runs one model; choose it with --model.")
    consumer = RedisConsumer(_require_redis(settings), settings.lease_seconds)
    start_logging(settings.log_format)
    monitor = Monitor(settings.host, settings.metrics_port)
    engine = open_engine(settings.models[0], settings)
    monitor.subject = worker = Worker(engine, consumer, WorkerMetrics(monitor.registry))
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: worker.drain())

    def follow_supervisor() -> None:
        worker.announced.wait(settings.lease_seconds)
        with contextlib.suppress(OSError):
            os.write(sys.stdout.fileno(), b"ready\n")
            os.read(sys.stdin.fileno(), 1)
        worker.drain()

    if supervised:
        threading.Thread(target=follow_supervisor, daemon=True).start()
    with tracing("dragoman-worker"):
        worker.run()


def run_gateway(settings: Settings, with_workers: bool) -> None:
    from dragoman.gateway.app import GatewaySetup

    if not with_workers:
        _require_redis(settings)
    start_logging(settings.log_format)
    setup = GatewaySetup.read(settings)
    port = GATEWAY_METRICS_PORT if settings.metrics_port is None else settings.metrics_port
    monitor = Monitor(settings.host, port)
    engines = _open_engines(settings) if with_workers and not settings.redis else []

    async def serve() -> None:
        stop = asyncio.Event()
        async with _service(settings, setup, engines, with_workers, monitor) as address:
            for number in _STOP_SIGNALS:
                asyncio.get_running_loop().add_signal_handler(number, stop.set)
            _log.info("Listening for gRPC on %s", address)
            await stop.wait()
            _log.info("Draining")

    with tracing("dragoman-gateway"):
        uvloop.run(serve())


@contextlib.contextmanager
def private_service(settings: Settings) -> Iterator[str]:
    """The whole service inside this process, on a free loopback port. Gives its address."""
    from dragoman.gateway.app import GatewaySetup

    unset = (
        "http_port",
        "redis",
        "cache_redis",
        "tokens_file",
        "tls_cert",
        "tls_key",
        "tls_client_ca",
    )
    zero = "port", "drain_seconds", "canary_seconds", "agreement_sample"
    private = {"host": "127.0.0.1", **dict.fromkeys(unset), **dict.fromkeys(zero, 0)}
    settings = settings.model_copy(update=private)
    setup, monitor = GatewaySetup.read(settings), Monitor(settings.host, None)
    service = _service(settings, setup, _open_engines(settings), True, monitor)
    loop = uvloop.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        address = asyncio.run_coroutine_threadsafe(service.__aenter__(), loop).result()
        try:
            yield address
        finally:
            asyncio.run_coroutine_threadsafe(service.__aexit__(None, None, None), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()


@contextlib.asynccontextmanager
async def _service(
    settings: Settings,
    setup: "GatewaySetup",
    engines: list[Engine],
    with_workers: bool,
    monitor: Monitor,
) -> AsyncIterator[str]:
    """The workers start before the gateway and stop after it, so that it drains in full."""
    from dragoman.gateway.app import Gateway
    from dragoman.runtime.supervisor import worker_processes

    async with contextlib.AsyncExitStack() as stack:
        producer: Producer
        if settings.redis is None:
            producer = local = LocalProducer()
            await stack.enter_async_context(_worker_threads(engines, local, monitor.registry))
        else:
            producer = RedisProducer(settings.redis)
            if with_workers:
                await stack.enter_async_context(worker_processes(settings))
        gateway = Gateway(setup, producer, monitor.registry, settings.redis, settings.cache_redis)
        monitor.subject = gateway
        yield await stack.enter_async_context(gateway.running())


@contextlib.asynccontextmanager
async def _worker_threads(
    engines: list[Engine], queue: LocalProducer, registry: CollectorRegistry
) -> AsyncIterator[None]:
    metrics = WorkerMetrics(registry)
    workers = [Worker(engine, LocalConsumer(queue), metrics) for engine in engines]
    with ThreadPoolExecutor(len(workers), "worker") as threads:
        runs = [asyncio.wrap_future(threads.submit(worker.run)) for worker in workers]
        try:
            for worker in workers:
                await asyncio.to_thread(worker.announced.wait)
            yield
        finally:
            for worker in workers:
                worker.drain()
            await asyncio.gather(*runs)


def _open_engines(settings: Settings) -> list[Engine]:
    return [open_engine(model, settings) for model in settings.models]


def _require_redis(settings: Settings) -> str:
    if settings.redis is None:
        raise SetupError(
            "Gateways and workers meet in Redis; give --redis, or run `dragoman serve`."
        )
    return settings.redis
