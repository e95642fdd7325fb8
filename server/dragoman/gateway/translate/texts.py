"""Texts in, results out: limits, languages, glossaries, and the way there and back."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

from dragoman.gateway.api.middleware import Call
from dragoman.gateway.dispatch.resolver import Resolved, Resolver
from dragoman.gateway.drift.agreement import Agreement
from dragoman.gateway.errors import RefusalError, invalid
from dragoman.gateway.metrics import Metrics, Tally
from dragoman.gateway.routing.plan import Order, Planner
from dragoman.gateway.routing.router import Router
from dragoman.gateway.settings import GatewaySettings
from dragoman.gateway.storage.glossaries import Glossaries
from dragoman.gateway.translate.detection import choose, is_automatic, rank_languages
from dragoman.gateway.translate.documents import Document
from dragoman.v1 import translation_pb2 as api

Value = TypeVar("Value")
Resolve = Callable[[Order, Sequence[Sequence[str]], Call], Awaitable[list[Resolved]]]

_LARGE_CHARACTERS = 1 << 15  # from here on, text is handled off the event loop


class Translator:
    def __init__(
        self,
        settings: GatewaySettings,
        router: Router,
        resolver: Resolver,
        glossaries: Glossaries,
        agreement: Agreement,
        metrics: Metrics,
    ) -> None:
        self.router = router
        self.planner = Planner(router)
        self.resolver = resolver
        self.glossaries = glossaries
        self._settings = settings
        self._agreement = agreement
        self._metrics = metrics

    async def translate(
        self, request: api.TranslateRequest, priority: api.Priority, call: Call
    ) -> list[api.Result]:
        texts, options = list(request.texts), request.options
        source, target = request.source_language_code, request.target_language_code
        results = self.check_size(texts)
        wanted = [index for index in range(len(texts)) if index not in results]
        translate = self._from_any if is_automatic(source) else partial(self.translate_from, source)
        found = await translate(target, [texts[i] for i in wanted], options, priority, call)
        results |= zip(wanted, found, strict=True)
        return [results[index] for index in range(len(texts))]

    def check_size(self, texts: Sequence[str]) -> dict[int, api.Result]:
        """Refuses a request that is too large, and gives an error for each text that is."""
        settings = self._settings
        if len(texts) > settings.max_texts:
            raise invalid(
                "TOO_MANY_TEXTS",
                f"The request has {len(texts)} texts and the limit is {settings.max_texts}; "
                "send fewer, or use StreamTranslate.",
            )
        sizes, limit = list(map(len, map(str.encode, texts))), settings.max_text_bytes
        if sum(sizes) > settings.max_request_bytes:
            raise invalid(
                "REQUEST_TOO_LARGE",
                f"The request has {sum(sizes)} bytes of text and the limit is "
                f"{settings.max_request_bytes}; send it in parts.",
            )
        message = "The text has {} bytes and the limit is {}; split it."
        return {
            index: api.Result(
                error=invalid("TEXT_TOO_LARGE", message.format(size, limit)).as_message()
            )
            for index, size in enumerate(sizes)
            if size > limit
        }

    async def detect_source(
        self, texts: Sequence[str], targets: Sequence[str], options: api.Options
    ) -> list[api.Detection]:
        """Where a text gives no sign, its language is any that can be translated."""
        is_usable = partial(self.planner.can_translate, targets=targets, model=options.model)
        usual = api.Detection(language_code=self.planner.any_source(targets, options.model))
        ranked = await rank_languages(self.router, texts, options.format == api.FORMAT_HTML)
        return [choose(each, is_usable) or usual for each in ranked]

    async def _from_any(
        self,
        target: str,
        texts: Sequence[str],
        options: api.Options,
        priority: api.Priority,
        call: Call,
    ) -> list[api.Result]:
        detections, groups = await self.detect_source(texts, [target], options), defaultdict(list)
        for index, detection in enumerate(detections):
            groups[detection.language_code].append(index)
        results: dict[int, api.Result] = {}
        for language, indices in groups.items():
            try:
                found = await self.translate_from(
                    language, target, [texts[i] for i in indices], options, priority, call
                )
            except RefusalError as refusal:
                if refusal.reason != "UNSUPPORTED_LANGUAGE_PAIR":
                    raise
                found = [api.Result(error=refusal.as_message()) for _ in indices]
            for index, result in zip(indices, found, strict=True):
                results[index] = result
                if result.HasField("translation"):
                    result.translation.detection.CopyFrom(detections[index])
        return [results[index] for index in range(len(texts))]

    async def translate_from(
        self,
        source: str,
        target: str,
        texts: Sequence[str],
        options: api.Options,
        priority: api.Priority,
        call: Call,
    ) -> list[api.Result]:
        order = self.planner.order(call.caller.tenant, source, target, options, priority)
        return await self.carry_out(order, target, texts, options, call, self.resolver.resolve)

    async def carry_out(
        self,
        order: Order | None,
        target: str,
        texts: Sequence[str],
        options: api.Options,
        call: Call,
        resolve: Resolve,
    ) -> list[api.Result]:
        started, tenant = time.perf_counter(), call.caller.tenant
        if order is None:
            return [api.Result(translation=api.Translation(text=text)) for text in texts]
        source, is_html = order.recipe.route.source, options.format == api.FORMAT_HTML
        glossaries = self.glossaries.chosen(tenant, options, source, target)
        large = sum(map(len, texts)) > _LARGE_CHARACTERS
        documents = await _work(
            large, lambda: [Document(t, source, is_html, glossaries) for t in texts]
        )
        if options.align or (is_html and any(each.needs_links for each in documents)):
            order = order.aligned()
        resolved = await resolve(order, [each.sentences for each in documents], call)
        pairs = zip(documents, resolved, strict=True)
        results = await _work(
            large, lambda: [each.result(order, found, options.align) for each, found in pairs]
        )
        if not call.is_traffic:
            return results
        route = order.recipe.route
        if stand_ins := [each for each in resolved if each.fallback]:
            self._metrics.fell_back(route := stand_ins[0].routes[0], len(stand_ins))
        elif resolved:
            self._agreement.consider(order, resolved[0])
        marks = tuple(mark for result in results for mark in result.translation.marks)
        call.tallies.append(tally := Tally(route, order.priority, len(results), marks))
        self._metrics.succeeded(tally, time.perf_counter() - started)
        return results


async def _work(large: bool, work: Callable[[], Value]) -> Value:
    return await asyncio.to_thread(work) if large else work()
