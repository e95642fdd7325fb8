"""The long-running processes: a gateway, a worker, or both together."""

import asyncio
import contextlib
import logging
import signal
import threading
from collections.abc import AsyncIterator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import uvloop

from dragoman.base.errors import SetupError
from dragoman.jobs.local_queue import LocalConsumer, LocalProducer
from dragoman.jobs.queue import Producer
from dragoman.jobs.redis_queue import RedisConsumer, RedisProducer
from dragoman.models.selection import NOTHING, Wanted
from dragoman.runtime.engines import serve_models, split_by_kind
from dragoman.runtime.monitoring import Monitor, start_logging, tracing
from dragoman.runtime.settings import Settings
from dragoman.runtime.supervisor import follow_supervisor, worker_processes
from dragoman.worker.engine import ServedModel
from dragoman.worker.loop import Worker
from dragoman.worker.metrics import WorkerMetrics

if TYPE_CHECKING:
    from dragoman.gateway.app import GatewaySetup

ModelGroups = Sequence[Sequence[ServedModel]]  # one group for each worker

GATEWAY_METRICS_PORT = 9464
_STOP_SIGNALS = signal.SIGTERM, signal.SIGINT

_log = logging.getLogger(__name__)


def run_worker(settings: Settings, supervised: bool) -> None:
    """A supervised worker says on its output when it is ready, and drains when its input closes."""
    consumer = RedisConsumer(_require_redis(settings), settings.lease_seconds)
    start_logging(settings.log_format)
    monitor = Monitor(settings.host, settings.metrics_port)
    with contextlib.ExitStack() as stack:
        models, metrics = serve_models(settings, stack), WorkerMetrics(monitor.registry)
        worker = Worker(models, consumer, metrics, settings.worker_memory_bytes)
        monitor.subjects = [worker]
        for number in _STOP_SIGNALS:
            signal.signal(number, lambda *_: worker.drain())
        if supervised:
            follow_supervisor(worker, settings.lease_seconds)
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

    async def serve(groups: ModelGroups) -> None:
        stop = asyncio.Event()
        async with _service(settings, setup, groups, with_workers, monitor) as address:
            for number in _STOP_SIGNALS:
                asyncio.get_running_loop().add_signal_handler(number, stop.set)
            _log.info("Listening for gRPC on %s", address)
            await stop.wait()
            _log.info("Draining")

    with contextlib.ExitStack() as stack, tracing("dragoman-gateway"):
        is_local = with_workers and not settings.redis
        uvloop.run(serve(_model_groups(settings, stack, NOTHING) if is_local else []))


@contextlib.contextmanager
def private_service(settings: Settings, needed: Wanted = NOTHING) -> Iterator[str]:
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
    with contextlib.ExitStack() as stack:
        service = _service(settings, setup, _model_groups(settings, stack, needed), True, monitor)
        loop = uvloop.new_event_loop()
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(loop.call_soon_threadsafe, loop.stop)
        address = asyncio.run_coroutine_threadsafe(service.__aenter__(), loop).result()
        try:
            yield address
        finally:
            asyncio.run_coroutine_threadsafe(service.__aexit__(None, None, None), loop).result()


@contextlib.asynccontextmanager
async def _service(
    settings: Settings,
    setup: "GatewaySetup",
    groups: ModelGroups,
    with_workers: bool,
    monitor: Monitor,
) -> AsyncIterator[str]:
    """The workers start before the gateway and stop after it, so that it drains in full."""
    from dragoman.gateway.app import Gateway

    async with contextlib.AsyncExitStack() as stack:
        producer: Producer
        workers = []
        if settings.redis is None:
            producer = local = LocalProducer()
            metrics, memory = WorkerMetrics(monitor.registry), settings.worker_memory_bytes
            workers = [Worker(models, LocalConsumer(local), metrics, memory) for models in groups]
            await stack.enter_async_context(_worker_threads(workers))
        else:
            producer = RedisProducer(settings.redis)
            if with_workers:
                await stack.enter_async_context(worker_processes(settings))
        gateway = Gateway(setup, producer, monitor.registry, settings.redis, settings.cache_redis)
        monitor.subjects = [gateway, *workers]
        yield await stack.enter_async_context(gateway.running())


@contextlib.asynccontextmanager
async def _worker_threads(workers: Sequence[Worker]) -> AsyncIterator[None]:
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


def _model_groups(settings: Settings, stack: contextlib.ExitStack, needed: Wanted) -> ModelGroups:
    """Each kind of engine gets a worker, so that a fallback never waits for a busy model."""
    return [serve_models(part, stack, needed) for part in split_by_kind(settings).values()]


def _require_redis(settings: Settings) -> str:
    if settings.redis is None:
        raise SetupError(
            "Gateways and workers meet in Redis; give --redis, or run `dragoman serve`."
        )
    return settings.redis
