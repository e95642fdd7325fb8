"""Puts a gateway together, runs it, and drains it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import grpc
import platformdirs
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from prometheus_client import CollectorRegistry

from dragoman.gateway.cache import Cache
from dragoman.gateway.dispatcher import Dispatcher
from dragoman.gateway.fallback import Backfill
from dragoman.gateway.glossaries import FolderShelf, Glossaries, RedisShelf
from dragoman.gateway.metrics import Metrics
from dragoman.gateway.redis_cache import RedisCache
from dragoman.gateway.repeats import Repeats
from dragoman.gateway.resolver import Resolver
from dragoman.gateway.router import Router
from dragoman.gateway.service import SERVICE, TranslationService
from dragoman.gateway.settings import GatewaySettings
from dragoman.gateway.translator import Translator
from dragoman.pool.errors import SetupError, without_text
from dragoman.pool.queue import Producer, QueueDownError, Survey

_SURVEY_SECONDS = 0.25

_log = logging.getLogger(__name__)


class Gateway:
    """The health of "" says that the process lives, and that of SERVICE that it has workers."""

    def __init__(
        self,
        settings: GatewaySettings,
        producer: Producer,
        registry: CollectorRegistry,
        redis_url: str | None = None,
        cache_url: str | None = None,
    ) -> None:
        self._settings = settings
        self._producer = producer
        self._metrics = metrics = Metrics(registry)
        self._repeats = repeats = Repeats(settings.cache_memory_bytes)
        self.router = router = Router(repeats.forget)
        entries, ttl, url = (
            settings.cache_redis_entries,
            settings.cache_ttl_seconds,
            cache_url or redis_url,
        )
        self._cache = cache = Cache(
            settings, RedisCache(url, entries, ttl) if url else None, metrics
        )
        self._dispatcher = Dispatcher(producer, cache, router, metrics, settings.max_queue_depth)
        self._backfill = Backfill(self._dispatcher)
        cache.on_purge += self._backfill.forget, repeats.forget
        folder = (settings.data_dir or platformdirs.user_data_path("dragoman")) / "glossaries"
        shelf = RedisShelf(redis_url) if redis_url else FolderShelf(folder)
        self._glossaries = Glossaries(shelf, repeats.forget)
        window = settings.max_sentences_in_flight
        resolver = Resolver(cache, self._dispatcher, router, self._backfill, window)
        translator = Translator(settings, router, resolver, self._glossaries, metrics)
        self._service = TranslationService(translator, cache, repeats, metrics)
        self.http_port: int | None = None
        self._health = health.aio.HealthServicer()
        self._ready: bool | None = None
        self._queue_is_down = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[str]:
        """Gives the address. On the way out, calls in progress get `drain_seconds` to end."""
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._producer.close)
            stack.push_async_callback(self._cache.close)
            stack.push_async_callback(self._glossaries.shelf.close)
            stack.push_async_callback(self._dispatcher.withdraw_unwanted)
            server, address = self._bind()
            await self._survey()
            await self._tidy()
            for work, pause in (
                (self._survey, _SURVEY_SECONDS),
                (self._tidy, _SURVEY_SECONDS),
                (self._cache.write_behind, 0),
                (self._dispatcher.send_jobs, 0),
                (self._dispatcher.read_replies, 0),
            ):
                stack.push_async_callback(_cancel, asyncio.create_task(_repeat(work, pause)))
            await server.start()
            stack.push_async_callback(server.stop, self._settings.drain_seconds)
            if self._settings.http_port is not None:
                from dragoman.gateway.http_api import HttpApi

                http = HttpApi(self._service, self.router, self._metrics).running(self._settings)
                self.http_port = await stack.enter_async_context(http)
                _log.info(
                    "The page and the HTTP API are at http://%s:%d/",
                    address.rpartition(":")[0],
                    self.http_port,
                )
            stack.push_async_callback(self._health.enter_graceful_shutdown)
            yield address

    def _bind(self) -> tuple[grpc.aio.Server, str]:
        settings = self._settings
        server = grpc.aio.server(
            options=[
                ("grpc.so_reuseport", 0),  # or a second server shares a taken port, silently
                ("grpc.max_receive_message_length", settings.max_message_bytes),
            ]
        )
        self._service.add_to(server)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        names = [SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, server)
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        try:
            return server, f"{host}:{server.add_insecure_port(f'{host}:{settings.port}')}"
        except RuntimeError as error:
            raise SetupError(
                f"Cannot listen on {host}:{settings.port}; free it, or give another --port."
            ) from error

    async def _tidy(self) -> None:
        self._repeats.tidy()
        await self._cache.tidy()
        with suppress(QueueDownError):  # the survey reports it
            await self._glossaries.refresh()

    async def _survey(self) -> None:
        try:
            survey = await self._producer.survey()
            self._queue_is_down = False
        except QueueDownError as error:
            if not self._queue_is_down:
                _log.warning("Cannot reach the queue, and will keep trying: %s", error)
            self._queue_is_down = True
            survey = Survey([], {}, intact=True)  # the next good survey will tell
        self.router.update(survey.workers)
        self._dispatcher.review(survey.intact)
        self._backfill.pay(survey.depths, self._cache.holds)
        self._metrics.surveyed(self.router.models.values(), survey.depths)
        if (ready := bool(self.router.live_models())) != self._ready:
            self._ready = ready
            statuses = health_pb2.HealthCheckResponse
            await self._health.set(SERVICE, statuses.SERVING if ready else statuses.NOT_SERVING)


async def _repeat(work: Callable[[], Awaitable[None]], pause: float) -> None:
    """A fault in one round must not leave the gateway up and deaf."""
    while True:
        await asyncio.sleep(pause)
        try:
            await work()
        except Exception as error:
            _log.error("A background task failed with %s", without_text(error))
            await asyncio.sleep(_SURVEY_SECONDS)


async def _cancel(task: asyncio.Task[None]) -> None:
    while not task.done():  # redis-py can swallow a cancellation that meets its own timeout
        task.cancel()
        await asyncio.wait([task], timeout=0.1)
