"""Translates texts: takes each apart into sentences, resolves those, and puts it together again."""

import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from dragoman.gateway.context import RequestContext
from dragoman.gateway.dispatch.dispatcher import Outcome
from dragoman.gateway.dispatch.resolver import Resolved, Resolver, Sentences
from dragoman.gateway.errors import RefusalError
from dragoman.gateway.metrics import Metrics
from dragoman.gateway.routing.plan import Plan, Planner
from dragoman.gateway.routing.router import UNSUPPORTED_PAIR
from dragoman.gateway.storage.glossaries import Glossaries
from dragoman.gateway.translate.detection import LanguageDetector, is_automatic, tell_detection
from dragoman.gateway.translate.documents import Document, Languages
from dragoman.gateway.translate.limits import SizeLimits
from dragoman.gateway.translate.threads import run_by_size
from dragoman.gateway.usage import Served, Tally, Usage
from dragoman.jobs.job_pb2 import TASK_ALIGN
from dragoman.v1 import translation_pb2 as api

Resolve = Callable[[Plan, Sequence[Sentences], RequestContext], Awaitable[Served[list[Resolved]]]]
Observer = Callable[[Plan, Sequence[Resolved]], None]


class Texts(NamedTuple):
    """Some texts of one request, with where and how they are to be translated."""

    texts: Sequence[str]
    target: str
    options: api.Options
    detected: str = ""  # the language that they are mostly in, unless the caller named a source


class TextTranslator:
    """Translates text in any format, and tells its observers of all traffic that it answers."""

    def __init__(
        self,
        limits: SizeLimits,
        detector: LanguageDetector,
        planner: Planner,
        resolver: Resolver,
        glossaries: Glossaries,
        metrics: Metrics,
    ) -> None:
        self.observers: list[Observer] = []
        self._limits = limits
        self._detector = detector
        self._planner = planner
        self._resolver = resolver
        self._glossaries = glossaries
        self._metrics = metrics

    async def translate(
        self, request: api.TranslateRequest, priority: api.Priority, call: RequestContext
    ) -> Served[list[api.Result]]:
        """Gives a result for each text, in order. `priority` is the method's default."""
        texts, source = list(request.texts), request.source_language_code
        too_large = self._limits.check(texts)
        fitting = [text for index, text in enumerate(texts) if index not in too_large]
        wanted = Texts(fitting, request.target_language_code, request.options)
        if is_automatic(source):
            served = await self._from_detected(wanted, priority, call)
        else:
            served = await self.from_language(source, wanted, priority, call)
        for index, error in sorted(too_large.items()):
            served.value.insert(index, error)
        return served

    async def follow_plan(
        self, plan: Plan | None, wanted: Texts, call: RequestContext, resolve: Resolve | None = None
    ) -> Served[list[api.Result]]:
        """With no plan the texts come back as they are. `resolve` replaces the usual resolver."""
        started, texts, options = time.perf_counter(), wanted.texts, wanted.options
        if plan is None:
            return Served([api.Result(translation=api.Translation(text=text)) for text in texts])
        source, size = plan.spec.route.source, sum(map(len, texts))
        glossaries = self._glossaries.chosen(call.caller.tenant, options, source, wanted.target)
        languages = Languages(source, wanted.target, wanted.detected or source)
        documents = await run_by_size(
            size, lambda: [Document(text, languages, options.format, glossaries) for text in texts]
        )
        if options.align or any(each.needs_links for each in documents):
            plan = plan.aligned()
        resolved, results = await self._answer(plan, wanted, documents, call, resolve)
        if any(each.has_misplaced_tags for each in documents):
            await run_by_size(size, lambda: _split_at_misplaced_tags(documents))
            again, results = await self._answer(plan, wanted, documents, call, resolve)
            for result in results:
                if resolved.usage.misses and result.HasField("translation"):
                    result.translation.cached = False
            resolved = Served(again.value, resolved.usage.plus(again.usage._replace(hits=0)))
        if not call.is_traffic:
            return Served(results, resolved.usage)
        tally = self._report(plan, resolved.value, results, time.perf_counter() - started)
        return Served(results, resolved.usage._replace(tallies=(tally,)))

    async def _answer(
        self,
        plan: Plan,
        wanted: Texts,
        documents: Sequence[Document],
        call: RequestContext,
        resolve: Resolve | None,
    ) -> tuple[Served[list[Resolved]], list[api.Result]]:
        resolve = resolve or self._resolver.resolve
        resolved = await resolve(plan, [each.sentences for each in documents], call)
        foreign = await self._foreign_outcomes(plan, wanted, documents, call)
        results = await run_by_size(
            sum(map(len, wanted.texts)),
            lambda: [
                document.result(found, wanted.options, foreign.value)
                for document, found in zip(documents, resolved.value, strict=True)
            ],
        )
        return Served(resolved.value, resolved.usage.plus(foreign.usage)), results

    async def _foreign_outcomes(
        self, plan: Plan, wanted: Texts, documents: Sequence[Document], call: RequestContext
    ) -> Served[dict[str, Outcome]]:
        """Where the caller named no source, sentences in other served languages are translated."""
        if not wanted.detected:
            return Served({})
        by_language: defaultdict[str, list[str]] = defaultdict(list)
        for document in documents:
            for language, sentences in document.foreign.items():
                by_language[language] += sentences
        outcomes, usage = dict[str, Outcome](), Usage()
        target, options = wanted.target, wanted.options
        for language, sentences in by_language.items():
            if not self._planner.can_translate(language, [target], options.model):
                continue
            other = self._planner.plan(call.caller.tenant, language, target, options, plan.priority)
            assert other
            other = other.aligned() if plan.spec.task == TASK_ALIGN else other
            served = await self._resolver.resolve(other, [sentences], call)
            outcomes |= served.value[0].outcomes
            usage = usage.plus(served.usage)
        return Served(outcomes, usage)

    async def from_language(
        self, source: str, wanted: Texts, priority: api.Priority, call: RequestContext
    ) -> Served[list[api.Result]]:
        tenant = call.caller.tenant
        plan = self._planner.plan(tenant, source, wanted.target, wanted.options, priority)
        return await self.follow_plan(plan, wanted, call)

    async def _from_detected(
        self, wanted: Texts, priority: api.Priority, call: RequestContext
    ) -> Served[list[api.Result]]:
        """Translates the texts of each language together. An unserved one fails only its own."""
        sources = await self._detector.sources(wanted.texts, [wanted.target], wanted.options)
        groups: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        for index, (detection, language) in enumerate(sources):
            groups[detection.language_code, language].append(index)
        results, usage = dict[int, api.Result](), Usage()
        for (detected, language), indices in groups.items():
            group = wanted._replace(texts=[wanted.texts[i] for i in indices], detected=detected)
            try:
                served = await self.from_language(language, group, priority, call)
            except RefusalError as refusal:
                if refusal.reason != UNSUPPORTED_PAIR:
                    raise
                served = Served([api.Result(error=refusal.as_message()) for _ in indices])
            usage = usage.plus(served.usage)
            for index, result in zip(indices, served.value, strict=True):
                results[index] = result
                tell_detection([result], sources[index].detection)
        return Served([results[index] for index in range(len(sources))], usage)

    def _report(
        self,
        plan: Plan,
        resolved: Sequence[Resolved],
        results: Sequence[api.Result],
        seconds: float,
    ) -> Tally:
        route = plan.spec.route
        if fallbacks := [each for each in resolved if each.fallback]:
            route = fallbacks[0].legs[0].spec.route
            self._metrics.fell_back(route, len(fallbacks))
        marks = tuple(mark for result in results for mark in result.translation.marks)
        tally = Tally(route, plan.priority, len(results), marks)
        self._metrics.succeeded(tally, seconds)
        for observe in self.observers:
            observe(plan, resolved)
        return tally


def _split_at_misplaced_tags(documents: Sequence[Document]) -> None:
    for document in documents:
        document.split_at_misplaced_tags()
