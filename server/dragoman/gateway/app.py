"""Puts a gateway together, runs it, and drains it."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, NamedTuple

import platformdirs
from prometheus_client import CollectorRegistry

from dragoman.base.errors import SetupError, without_text
from dragoman.gateway.api.grpc_api import GrpcApi
from dragoman.gateway.api.middleware import Middleware
from dragoman.gateway.api.records import Records
from dragoman.gateway.api.response_cache import ResponseCache
from dragoman.gateway.api.service import TranslationService
from dragoman.gateway.auth.rate_limits import share_spending
from dragoman.gateway.auth.tls import Certificates
from dragoman.gateway.auth.tokens import Tokens, require_safe_exposure
from dragoman.gateway.cache.redis_tier import RedisCache
from dragoman.gateway.cache.sentences import SentenceCache
from dragoman.gateway.dispatch.backfill import Backfill
from dragoman.gateway.dispatch.dispatcher import Dispatcher
from dragoman.gateway.dispatch.resolver import Resolver
from dragoman.gateway.dispatch.turns import Turns
from dragoman.gateway.drift.agreement import Agreement
from dragoman.gateway.drift.canary import Canaries
from dragoman.gateway.drift.feedback import Feedback
from dragoman.gateway.drift.reference_sets import ReferenceSet, read_reference_sets
from dragoman.gateway.errors import RefusalError
from dragoman.gateway.metrics import Metrics, usual_routes
from dragoman.gateway.routing.live_models import LiveModels
from dragoman.gateway.routing.plan import Planner
from dragoman.gateway.routing.router import Router
from dragoman.gateway.settings import GatewaySettings
from dragoman.gateway.storage.glossaries import Glossaries
from dragoman.gateway.storage.record_store import FolderStore, MemoryStore, RecordStore, RedisStore
from dragoman.gateway.storage.routes import StoredRoutes
from dragoman.gateway.translate.budget import Budgets
from dragoman.gateway.translate.detection import LanguageDetector
from dragoman.gateway.translate.large_requests import LargeRequests
from dragoman.gateway.translate.limits import SizeLimits
from dragoman.gateway.translate.queries import QueryTranslator
from dragoman.gateway.translate.sections import SectionTranslator
from dragoman.gateway.translate.texts import TextTranslator
from dragoman.jobs.queue import Producer, QueueDownError, Survey
from dragoman.jobs.redis_connection import (
    RedisFaultError,
    connect_async,
    disconnect,
    require_room,
    require_version,
)

_OFTEN, _SELDOM = 0.25, 1.0  # seconds between rounds of background work
_STUCK_SECONDS = 60.0

_log = logging.getLogger(__name__)


class GatewaySetup(NamedTuple):
    """A gateway's settings and the files that they name, checked before any model is loaded."""

    settings: GatewaySettings
    tokens: Tokens
    certificates: Certificates | None
    reference_sets: list[ReferenceSet]

    @classmethod
    def read(cls, settings: GatewaySettings) -> "GatewaySetup":
        require_safe_exposure(settings)
        tokens, certificates = Tokens(settings.tokens_file), Certificates.of(settings)
        return cls(settings, tokens, certificates, read_reference_sets(settings))


class Gateway:
    """One gateway: it builds its parts, serves its ports, and runs its background tasks."""

    def __init__(
        self,
        setup: GatewaySetup,
        producer: Producer,
        registry: CollectorRegistry,
        redis_url: str | None = None,
        cache_url: str | None = None,
    ) -> None:
        self._setup, settings = setup, setup.settings
        self._producer = producer
        self._redis = connect_async(redis_url) if redis_url else None
        records_url = redis_url and settings.records_redis
        self._records_redis = connect_async(records_url) if records_url else self._redis
        self._metrics = metrics = Metrics(registry)
        self._responses = responses = ResponseCache(settings.cache_memory_bytes)

        self.models = models = LiveModels()
        self._routes = routes = StoredRoutes(self._store("routes"))
        self._router = router = Router(models, routes, settings.candidate_model)
        planner = Planner(router)
        models.on_change += responses.clear, self._expect_routes
        routes.on_change.append(responses.clear)

        self._cache = cache = SentenceCache(
            settings, _shared_cache(settings, redis_url, cache_url), metrics
        )
        self._dispatcher = dispatcher = Dispatcher(
            producer, cache, models, metrics, settings.max_queue_depth
        )
        self._backfill = backfill = Backfill(dispatcher, cache)
        self._budgets, turns = Budgets(settings), Turns()
        window = settings.max_sentences_in_flight
        resolver = Resolver(cache, dispatcher, models, backfill, turns, window)
        cache.on_purge += backfill.clear, responses.clear

        self._glossaries = glossaries = Glossaries(self._store("glossaries"), responses.clear)
        limits, detector = SizeLimits(settings), LanguageDetector(router, planner)
        texts = TextTranslator(limits, detector, planner, resolver, glossaries, metrics)
        sections = SectionTranslator(texts, limits, detector, router, planner, resolver)
        large = LargeRequests(
            texts=texts,
            sections=sections,
            limits=limits,
            detector=detector,
            router=router,
            planner=planner,
            turns=turns,
            budget=self._budgets.replies,
            max_reply_bytes=settings.max_reply_bytes,
        )

        self._agreement = Agreement(settings, router, planner, dispatcher, registry)
        texts.observers.append(self._agreement.observe)
        self._feedback = Feedback(large, planner, limits, registry)
        runs = RedisStore(self._redis, "canaries", precious=False) if redis_url else MemoryStore()
        self._canaries = canaries = Canaries(
            setup.reference_sets,
            settings.canary_seconds,
            texts,
            router,
            planner,
            baselines=self._store("baselines"),
            latest_runs=runs,
            redis=self._redis,
            registry=registry,
        )

        self._service = TranslationService(
            texts=texts,
            queries=QueryTranslator(texts, detector, router, planner, resolver, glossaries),
            sections=sections,
            large=large,
            detector=detector,
            limits=limits,
            router=router,
            routes=routes,
            cache=cache,
            glossaries=glossaries,
            feedback=self._feedback,
            canaries=canaries,
            records=Records(glossaries, canaries, routes),
        )
        self._middleware = Middleware(setup.tokens, metrics, settings.log_all_calls)
        self._grpc = GrpcApi(
            self._service, self._middleware, responses, metrics, self._budgets, turns
        )
        self.http_port: int | None = None
        self._listening = self._reached_queue = self._queue_is_down = False
        self._last_tick = time.monotonic()

    @property
    def is_stuck(self) -> bool:
        return time.monotonic() - self._last_tick > _STUCK_SECONDS

    @property
    def is_ready(self) -> bool:
        """It stays ready through an outage, to give cached answers and clear errors."""
        return self._listening and self._reached_queue

    @asynccontextmanager
    async def running(self) -> AsyncIterator[str]:
        """Gives the address. On the way out, calls in progress get `drain_seconds` to end."""
        settings, tls = self._setup.settings, self._setup.certificates
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._close)
            server, address = self._grpc.bind(settings, tls.for_grpc() if tls else None)
            await self._refuse_old_redis()
            replicas = self._glossaries.replica, self._routes.replica
            first = self._survey, self._cache.tidy, *(each.refresh for each in replicas)
            await asyncio.gather(*map(_attempt, first))
            for work, pause in self._background_tasks():
                stack.push_async_callback(_cancel, asyncio.create_task(_repeat(work, pause)))
            await server.start()
            http = AsyncExitStack()
            try:
                if settings.http_port is not None:
                    await self._serve_http(http, address.rpartition(":")[0])
                self._listening = True
                yield address
            finally:
                self._listening = False
                await self._grpc.health.enter_graceful_shutdown()
                await asyncio.gather(server.stop(settings.drain_seconds), http.aclose())

    def _background_tasks(self) -> list[tuple[Callable[[], Awaitable[None]], float]]:
        """Each has a task to itself, so that none waits for another's Redis."""
        return [
            (self._survey, _OFTEN),
            (self._dispatcher.resubmit_lost, _OFTEN),
            (self._cache.tidy, _OFTEN),
            (self._glossaries.replica.refresh, _OFTEN),
            (self._routes.replica.refresh, _OFTEN),
            (self._share_spending, _OFTEN),
            (self._tidy, _SELDOM),
            (self._examine_redis, _SELDOM),
            (self._canaries.refresh, _SELDOM),
            (self._canaries.run_those_due, _SELDOM),
            (self._cache.write_behind, 0),
            (self._dispatcher.send_jobs, 0),
            (self._dispatcher.read_replies, 0),
        ]

    async def _serve_http(self, stack: AsyncExitStack, host: str) -> None:
        from dragoman.gateway.api.http_api import HttpApi

        settings, tls = self._setup.settings, self._setup.certificates
        api = HttpApi(self._service, self._router, self._middleware, self._budgets, settings)
        running = api.running(tls.for_http if tls else None)
        self.http_port = await stack.enter_async_context(running)
        place = f"{'https' if tls else 'http'}://{host}:{self.http_port}/"
        _log.info("The page and the HTTP API are at %s", place)

    async def _close(self) -> None:
        for task in list(self._agreement.running):
            await _cancel(task)
        await self._dispatcher.withdraw_unwanted()
        await self._cache.close()
        await self._producer.close()
        for client in {self._redis, self._records_redis} - {None}:
            await disconnect(client)

    def _store(self, kind: str) -> RecordStore:
        if self._redis:
            return RedisStore(self._records_redis, kind)
        folder = self._setup.settings.data_dir or platformdirs.user_data_path("dragoman")
        return FolderStore(folder / kind)

    def _expect_routes(self) -> None:
        for route in usual_routes(self.models.live()):
            self._metrics.expect(route)
            self._feedback.expect(route)

    async def _share_spending(self) -> None:
        if self._redis:
            await share_spending(self._redis, self._setup.tokens.buckets)

    async def _tidy(self) -> None:
        self._last_tick = time.monotonic()
        self._responses.drop_expired()
        self._setup.tokens.reload()
        if self._setup.certificates:
            self._setup.certificates.reload()

    async def _refuse_old_redis(self) -> None:
        try:
            if self._redis:
                await require_version(self._redis)
        except RedisFaultError as fault:
            raise SetupError(str(fault)) from None
        except QueueDownError:  # a gateway may start before its Redis does
            return

    async def _examine_redis(self) -> None:
        """Finds the faults of a Redis that answers, which would otherwise go without a name."""
        fault = None
        try:
            if self._redis:
                await require_version(self._redis)
                await require_room(self._redis)
        except RedisFaultError as error:
            fault = error
        except QueueDownError:  # the survey reports it
            pass
        if fault and not self._middleware.redis_fault:
            _log.error("%s", fault)
        self._middleware.redis_fault = fault

    async def _survey(self) -> None:
        try:
            if self._redis and (self._queue_is_down or not self._reached_queue):
                await require_version(self._redis)  # an old one takes jobs, but gives no replies
            survey = await self._producer.survey()
            self._queue_is_down, self._reached_queue = False, True
        except QueueDownError as error:
            if not self._queue_is_down:
                _log.warning("Cannot use the queue, and will keep trying: %s", error)
            self._queue_is_down = True
            survey = Survey([], {})
        self.models.update(survey.workers)
        self._dispatcher.fail_abandoned(self._queue_is_down)
        waiting = self._dispatcher.waiting()
        depths = {queue: depth + waiting.get(queue, 0) for queue, depth in survey.depths.items()}
        self._backfill.submit_to_idle(depths)
        self._metrics.surveyed(self.models.known.values(), depths)
        await self._grpc.report_workers(bool(self.models.live()))


def _shared_cache(
    settings: GatewaySettings, redis_url: str | None, cache_url: str | None
) -> RedisCache | None:
    if not (url := cache_url or redis_url):
        return None
    entries, ttl = settings.cache_redis_entries, settings.cache_ttl_seconds
    return RedisCache(url, entries, ttl, shares_server=url == redis_url)


async def _attempt(work: Callable[[], Awaitable[None]]) -> bool:
    """A fault in one round must not leave the gateway up and deaf."""
    try:
        await work()
    except QueueDownError:  # the survey reports it
        return False
    except RefusalError as refusal:
        _log.error("A background task was refused. %s", refusal)
        return False
    except Exception as error:
        _log.error("A background task failed with %s", without_text(error))
        return False
    return True


async def _repeat(work: Callable[[], Awaitable[None]], pause: float) -> None:
    while True:
        await asyncio.sleep(pause)
        if not await _attempt(work):
            await asyncio.sleep(_OFTEN)


async def _cancel(task: asyncio.Task[Any]) -> None:
    while not task.done():  # redis-py can swallow a cancellation that meets its own timeout
        task.cancel()
        await asyncio.wait([task], timeout=0.1)
