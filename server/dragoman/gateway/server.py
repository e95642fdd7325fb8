"""Puts a gateway together, runs it, and drains it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from prometheus_client import CollectorRegistry

from dragoman.gateway.cache import Cache
from dragoman.gateway.dispatcher import Dispatcher
from dragoman.gateway.fallback import Backfill
from dragoman.gateway.metrics import Metrics
from dragoman.gateway.redis_cache import RedisCache
from dragoman.gateway.router import Router
from dragoman.gateway.service import TranslationService
from dragoman.gateway.settings import GatewaySettings
from dragoman.gateway.translator import Translator
from dragoman.pool.errors import SetupError, without_text
from dragoman.pool.queue import Producer, QueueDownError, Survey
from dragoman.v1 import translation_pb2_grpc

SERVICE = "dragoman.v1.TranslationService"
_SURVEY_SECONDS = 0.25

_log = logging.getLogger(__name__)


class Gateway:
    """The health of "" says that the process lives, and that of SERVICE that it has workers."""

    def __init__(
        self,
        settings: GatewaySettings,
        producer: Producer,
        cache_url: str | None,
        registry: CollectorRegistry,
    ) -> None:
        self.router = Router()
        self._settings = settings
        self._producer = producer
        self._metrics = Metrics(registry)
        entries, ttl = settings.cache_redis_entries, settings.cache_ttl_seconds
        shared = RedisCache(cache_url, entries, ttl) if cache_url else None
        self._cache = Cache(settings, shared, self._metrics)
        self._dispatcher = Dispatcher(
            producer, self._cache, self.router, self._metrics, settings.max_queue_depth
        )
        self._backfill = Backfill(self._dispatcher)
        self._cache.on_purge = self._backfill.forget
        self._health = health.aio.HealthServicer()
        self._ready: bool | None = None
        self._queue_is_down = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[str]:
        """Gives the address. On the way out, calls in progress get `drain_seconds` to end."""
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._producer.close)
            stack.push_async_callback(self._cache.close)
            stack.push_async_callback(self._dispatcher.withdraw_unwanted)
            server, address = self._bind()
            await self._survey()
            await self._cache.tidy()
            for work, pause in (
                (self._survey, _SURVEY_SECONDS),
                (self._cache.tidy, _SURVEY_SECONDS),
                (self._cache.write_behind, 0),
                (self._dispatcher.send_jobs, 0),
                (self._dispatcher.read_replies, 0),
            ):
                stack.push_async_callback(_cancel, asyncio.create_task(_repeat(work, pause)))
            await server.start()
            stack.push_async_callback(server.stop, self._settings.drain_seconds)
            stack.push_async_callback(self._health.enter_graceful_shutdown)
            yield address

    def _bind(self) -> tuple[grpc.aio.Server, str]:
        settings = self._settings
        server = grpc.aio.server(
            options=[
                ("grpc.so_reuseport", 0),  # or a second server shares a taken port, silently
                # Above the limit on text, so that most oversized requests get our own message.
                ("grpc.max_receive_message_length", 2 * settings.max_request_bytes + (1 << 20)),
            ]
        )
        translator = Translator(
            settings, self._cache, self._dispatcher, self.router, self._backfill
        )
        service = TranslationService(translator, self.router, self._cache, self._metrics)
        translation_pb2_grpc.add_TranslationServiceServicer_to_server(service, server)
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
