"""BLEU against people's corrections of live translations."""

import dataclasses

from prometheus_client import CollectorRegistry

from dragoman.gateway.context import RequestContext
from dragoman.gateway.drift.scoring import BleuCounters, corpus_score, statistics
from dragoman.gateway.errors import RefusalError, invalid
from dragoman.gateway.routing.engines import engine_name
from dragoman.gateway.routing.plan import Planner
from dragoman.gateway.routing.router import Route
from dragoman.gateway.translate.large_requests import LargeRequests
from dragoman.gateway.translate.limits import SizeLimits
from dragoman.v1 import translation_pb2 as api

MAX_CHARACTERS = 20_000


class Feedback:
    """Scores served translations against people's corrections, and keeps only the counts."""

    def __init__(
        self,
        translator: LargeRequests,
        planner: Planner,
        limits: SizeLimits,
        registry: CollectorRegistry,
    ) -> None:
        self._translator = translator
        self._planner = planner
        self._limits = limits
        self._counters = BleuCounters("feedback", ["engine", "source", "target"], registry)

    def expect(self, route: Route) -> None:
        self._counters.add((engine_name(route.engine), route.source, route.target), [])

    async def take(self, request: api.SubmitFeedbackRequest, call: RequestContext) -> float:
        """All of the corrections count, or none. Gives their BLEU."""
        corrections = request.corrections
        self._check(request)
        source, target = request.source_language_code, request.target_language_code
        engine = request.engine if request.engine != api.ENGINE_AUTO else None
        options = api.Options(engine=engine, no_store=True)
        plan = self._planner.plan(call.caller.tenant, source, target, options, api.PRIORITY_BULK)
        if plan is None:
            raise invalid("BAD_FEEDBACK", "The two languages are the same; give the pair served.")
        wanted = api.TranslateRequest(
            texts=[each.source for each in corrections if not each.translation],
            source_language_code=source,
            target_language_code=target,
            options=options,
        )
        unmetered = dataclasses.replace(call, is_traffic=False)
        encoded = await self._translator.translate(wanted, api.PRIORITY_BULK, unmetered)
        results = [api.Result.FromString(each.SerializeToString()) for each in encoded]
        for error in (result.error for result in results if result.HasField("error")):
            raise RefusalError.from_message(error)
        made = (result.translation.text for result in results)
        served = [each.translation or next(made) for each in corrections]
        first, last = plan.spec.route, plan.legs[-1].spec.route
        rows = await statistics("bleu", last.target, served, (c.corrected for c in corrections))
        self._counters.add((engine_name(first.engine), first.source, last.target), rows)
        return corpus_score("bleu", rows)

    def _check(self, request: api.SubmitFeedbackRequest) -> None:
        if not request.corrections:
            raise invalid("BAD_FEEDBACK", "There are no corrections; give at least one.")
        self._limits.check([each.corrected for each in request.corrections])
        for number, each in enumerate(request.corrections, 1):
            if not (each.corrected.strip() and (each.translation or each.source.strip())):
                problem = "lacks its corrected text, or both its source and its translation"
                raise invalid("BAD_FEEDBACK", f"Correction {number} {problem}; fill it in.")
            if max(len(each.source), len(each.translation), len(each.corrected)) > MAX_CHARACTERS:
                problem = f"has a text of over {MAX_CHARACTERS} characters"
                raise invalid("BAD_FEEDBACK", f"Correction {number} {problem}; split it.")
