"""Runs each reference set through the real workers, and compares the result with a baseline.

One gateway at a time runs a set, and puts the result in a store; every gateway exports it. A
baseline belongs to a set, a pair and an engine, and so outlives any model. The first run becomes
it, and after that only a person can change it.
"""

import asyncio
import contextlib
import hashlib
import json
import logging
import re
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any, NamedTuple

from grpc import StatusCode
from prometheus_client import CollectorRegistry

from dragoman.base.languages import same_language
from dragoman.gateway.context import RequestContext
from dragoman.gateway.drift.canary_metrics import CanaryCollector
from dragoman.gateway.drift.reference_sets import ReferenceSet
from dragoman.gateway.drift.scoring import corpus_score, statistics
from dragoman.gateway.errors import RefusalError, invalid, require_language_code
from dragoman.gateway.routing.engines import ENGINES, engine_name
from dragoman.gateway.routing.plan import Planner
from dragoman.gateway.routing.router import Router
from dragoman.gateway.settings import DEFAULT_TENANT, NAME
from dragoman.gateway.storage.record_store import RecordStore
from dragoman.gateway.storage.replica import Replica
from dragoman.gateway.translate.texts import TextTranslator
from dragoman.jobs.queue import QueueDownError
from dragoman.jobs.redis_connection import as_queue_down
from dragoman.v1 import translation_pb2 as api

_AT_ONCE, _BATCH_SECONDS = 64, 600.0  # so that it neither fills a queue nor waits for ever
_RETRY_SECONDS = 15.0  # doubled after each failure, or one that lasts would keep the workers busy
_CLAIM_SECONDS = 10
_REGRESSIONS = 10

_log = logging.getLogger(__name__)


class _Canary(NamedTuple):
    """A reference set and an engine."""

    texts: ReferenceSet
    engine: api.Engine

    def run(self, **fields: Any) -> api.CanaryRun:
        return api.CanaryRun(
            reference_set=self.texts.name,
            digest=self.texts.digest,
            source_language_code=self.texts.source,
            target_language_code=self.texts.target,
            engine=self.engine,
            **fields,
        )


class Canaries:
    """Runs each reference set when it is due, and keeps its latest run and its baseline."""

    def __init__(
        self,
        sets: Sequence[ReferenceSet],
        period: float,
        translator: TextTranslator,
        router: Router,
        planner: Planner,
        baselines: RecordStore,
        latest_runs: RecordStore,
        redis: Any,
        registry: CollectorRegistry,
    ) -> None:
        self.baselines = Replica(baselines, "baseline", api.CanaryRun, lambda _: None)
        self.latest: dict[str, api.Canary] = {}
        self._runs = Replica(latest_runs, "run", api.CanaryRun, lambda _: None)
        canaries = [_Canary(texts, engine) for texts in sets for engine in ENGINES]
        self._canaries = {_place(canary.run()): canary for canary in canaries}
        self._period = period
        self._translator = translator
        self._router = router
        self._planner = planner
        self._redis = redis
        self._compared: dict[str, tuple[api.CanaryRun, api.CanaryRun]] = {}
        self._comparing = asyncio.Lock()
        self._rests: dict[str, tuple[float, float]] = {}  # until when, and how long the next
        self._collector = CanaryCollector(period)
        registry.register(self._collector)

    async def refresh(self) -> None:
        """Reads what any gateway has stored, and exports it."""
        async with self._comparing:
            served = [place for place, canary in self._canaries.items() if self._version(canary)]
            try:
                await self.baselines.refresh()
                await self._runs.refresh()
                for place, canary in self._canaries.items():
                    await self._compare(place, canary)
            finally:
                self._collector.show(
                    [
                        self.latest.get(place) or api.Canary(latest=canary.run())
                        for place, canary in self._canaries.items()
                        if place in served
                    ]
                )

    async def run_those_due(self) -> None:
        for place, canary in self._canaries.items():
            until, rest = self._rests.get(place, (0, _RETRY_SECONDS))
            if self._is_due(place) and time.monotonic() > until:
                try:
                    async with self._claim(place) as claimed:
                        await self.refresh()
                        if claimed and self._is_due(place):
                            await self._run(place, canary)
                            self._rests.pop(place, None)
                except (RefusalError, QueueDownError, TimeoutError) as error:
                    cause = str(error) or "it timed out"
                    _log.warning("The canary %s failed, and will run again: %s", place, cause)
                    self._rests[place] = time.monotonic() + rest, min(2 * rest, self._period)

    async def accept(self, request: api.AcceptBaselineRequest) -> list[api.Canary]:
        require_language_code(request.source_language_code or "en", "source")
        require_language_code(request.target_language_code or "en", "target")
        await self.refresh()
        chosen = [p for p, t in self._canaries.items() if _matches(request, t) and self._version(t)]
        if not chosen:
            message = "No live model has such a canary; `dragoman admin baseline list` shows them."
            raise RefusalError(StatusCode.NOT_FOUND, "UNKNOWN_CANARY", message)
        if any(place not in self.latest or self._has_new_model(place) for place in chosen):
            message = "The canary has not yet run on the model now served; wait, and look at it."
            raise RefusalError(StatusCode.FAILED_PRECONDITION, "CANARY_NOT_RUN", message)
        before = [self.latest[place] for place in chosen]
        for place in chosen:
            await self.baselines.put(place, self._runs.records[place].message)
        await self.refresh()
        return before

    async def restore(self, baseline: api.CanaryRun, validate_only: bool) -> None:
        canary = self._canaries.get(_place(baseline))
        if (
            not re.fullmatch(NAME, baseline.reference_set)
            or baseline.engine not in ENGINES
            or (canary and len(baseline.translations) != len(canary.texts.sentences))
        ):
            raise invalid("BAD_MESSAGE", "The baseline is damaged; use another backup.")
        if not validate_only:
            await self.baselines.put(_place(baseline), baseline)
            await self.refresh()

    def _version(self, canary: _Canary) -> str:
        """The version of the model that callers would get now, or nothing if there is none."""
        texts = canary.texts
        options = api.Options(model=texts.model, engine=canary.engine)
        with contextlib.suppress(RefusalError):
            plan = self._planner.plan(
                DEFAULT_TENANT, texts.source, texts.target, options, api.PRIORITY_BULK
            )
            routes = [leg.spec.route for leg in plan.legs] if plan else []
            if all(map(self._router.is_live, routes)):
                return "+".join(route.version for route in routes)
        return ""

    def _has_new_model(self, place: str) -> bool:
        run = self._runs.records.get(place)
        return run is None or run.message.model_version != self._version(self._canaries[place])

    def _is_due(self, place: str) -> bool:
        return bool(self._version(self._canaries[place])) and (
            self._has_new_model(place)
            or place not in self.baselines.records
            or self._runs.records[place].message.end_seconds + self._period < time.time()
        )

    @contextlib.asynccontextmanager
    async def _claim(self, place: str) -> AsyncIterator[bool]:
        """Lapses soon after its gateway dies. At worst a set runs twice, which does no harm."""
        if self._redis is None:
            yield True
            return
        lock = self._redis.lock(f"dragoman:canary:{place}", _CLAIM_SECONDS, thread_local=False)
        with as_queue_down():
            claimed = await lock.acquire(blocking=False)
        if not claimed:
            yield False
            return

        async def renew() -> None:
            with contextlib.suppress(QueueDownError), as_queue_down():
                while await lock.reacquire():  # noqa: ASYNC110
                    await asyncio.sleep(_CLAIM_SECONDS / 4)

        renewing = asyncio.create_task(renew())
        try:
            yield True
        finally:
            renewing.cancel()
            with contextlib.suppress(QueueDownError), as_queue_down():  # it may have lapsed
                await lock.release()

    async def _run(self, place: str, canary: _Canary) -> None:
        if place in self.baselines.unreadable:
            message = "Its baseline is damaged or newer than this gateway; restore a backup."
            raise RefusalError(StatusCode.FAILED_PRECONDITION, "UNREADABLE_RECORD", message)
        texts, found = canary.texts, []
        for request in _requests(canary):
            async with asyncio.timeout(_BATCH_SECONDS):
                call = RequestContext(request_id=f"canary-{place}", is_traffic=False)
                found += (await self._translator.translate(request, api.PRIORITY_BULK, call)).value
        models = {(r.translation.model, r.translation.model_version) for r in found} - {("", "")}
        if len(models) > 1:
            return  # the model changed meanwhile, so it is still due
        errors = [result.error for result in found if result.HasField("error")]
        if errors and (not models or place not in self.baselines.records):
            raise RefusalError.from_message(errors[0])
        translations = [result.translation.text for result in found]  # a failure scores nothing
        scores = {
            name: corpus_score(
                name, await statistics(name, texts.target, translations, texts.references)
            )
            for name in ("bleu", "chrf")
        }
        [(model, version)] = models
        run = canary.run(model=model, model_version=version, translations=translations, **scores)
        run.end_seconds = time.time()
        if place not in self.baselines.records:
            await self.baselines.put(place, run, replace=False)
        await self._runs.put(place, run)
        await self.refresh()
        name, source, target = texts.name, texts.source, texts.target
        _log.info("Canary %s, %s to %s: %s has BLEU %.1f", name, source, target, model, run.bleu)

    async def _compare(self, place: str, canary: _Canary) -> None:
        run, baseline = self._runs.records.get(place), self.baselines.records.get(place)
        if not (run and baseline) or self._compared.get(place) == (run.message, baseline.message):
            return
        from dragoman.quality.drift import Difference, paired_difference, worst_first

        texts, new, old = canary.texts, run.message.translations, baseline.message.translations
        report = api.Canary(latest=run.message, baseline=baseline.message)
        del report.latest.translations[:], report.baseline.translations[:]
        difference = Difference(0, 0, 0)
        if new != old:
            rows = [await statistics("bleu", texts.target, t, texts.references) for t in (new, old)]
            difference = await asyncio.to_thread(paired_difference, *rows)
            for i in worst_first(*rows)[:_REGRESSIONS]:
                source, reference = texts.sentences[i], texts.references[i]
                report.regressions.add(
                    source=source, reference=reference, baseline=old[i], latest=new[i]
                )
        report.difference, report.difference_low, report.difference_high = difference
        self.latest[place], self._compared[place] = report, (run.message, baseline.message)


def _place(run: api.CanaryRun) -> str:
    """A set whose text changes is a new set, with a baseline of its own."""
    facts = json.dumps([run.digest, run.source_language_code, run.target_language_code]).encode()
    return f"{run.reference_set}.{engine_name(run.engine)}.{hashlib.sha256(facts).hexdigest()[:16]}"


def _requests(canary: _Canary) -> Iterator[api.TranslateRequest]:
    texts = canary.texts
    for start in range(0, len(texts.sentences), _AT_ONCE):
        yield api.TranslateRequest(
            texts=texts.sentences[start : start + _AT_ONCE],
            source_language_code=texts.source,
            target_language_code=texts.target,
            options=api.Options(model=texts.model, engine=canary.engine, no_store=True),
        )


def _matches(request: api.AcceptBaselineRequest, canary: _Canary) -> bool:
    texts = canary.texts
    return (
        request.reference_set in ("", texts.name)
        and request.engine in (api.ENGINE_UNSPECIFIED, canary.engine)
        and same_language(request.source_language_code or texts.source, texts.source)
        and same_language(request.target_language_code or texts.target, texts.target)
    )
