"""BLEU between two models on a sample of live sentences.

The second model is the candidate if there is one, or else a model of another kind. A candidate or a
fallback model is scored, with the other as its reference.
"""

import asyncio
import contextlib
import random
import time
from collections.abc import Sequence

from prometheus_client import CollectorRegistry

from dragoman.gateway.cache.sentences import Answer
from dragoman.gateway.context import RequestContext
from dragoman.gateway.dispatch.dispatcher import Dispatcher
from dragoman.gateway.dispatch.resolver import Resolved
from dragoman.gateway.drift.scoring import BleuCounters, statistics
from dragoman.gateway.routing.plan import Plan, Planner
from dragoman.gateway.routing.router import Route, Router
from dragoman.gateway.settings import GatewaySettings
from dragoman.v1.translation_pb2 import PRIORITY_BULK, Options

_AT_ONCE, _SECONDS = 8, 30.0


class Agreement:
    """Has a second model translate a sample of live sentences, and counts the BLEU between them."""

    def __init__(
        self,
        settings: GatewaySettings,
        router: Router,
        planner: Planner,
        dispatcher: Dispatcher,
        registry: CollectorRegistry,
    ) -> None:
        self._share = settings.agreement_sample
        self._candidate = settings.candidate_model
        self._router = router
        self._planner = planner
        self._dispatcher = dispatcher
        labels = "source", "target", "model", "reference_model"
        self._counters = BleuCounters("agreement", labels, registry)
        self.running: set[asyncio.Task[None]] = set()

    def observe(self, plan: Plan, texts: Sequence[Resolved]) -> None:
        """Perhaps samples a sentence of an answered call, unless it asked not to be stored."""
        if random.random() >= self._share or len(self.running) >= _AT_ONCE:
            return
        if not plan.store or plan.second_leg or any(text.fallback for text in texts):
            return
        if texts and texts[0].outcomes:
            sentence, outcome = random.choice(list(texts[0].outcomes.items()))
            if isinstance(outcome, Answer) and (other := self._other(plan.spec.route)):
                served = outcome.output.hypotheses[0].text
                task = asyncio.create_task(self._compare(plan, other, sentence, served))
                task.add_done_callback(self.running.discard)
                self.running.add(task)

    def _other(self, live: Route) -> Route | None:
        if live.model == self._candidate:
            return None
        for name in self._candidate, "":
            for route in self._router.routes(live.source, live.target, name):
                if (name or route.engine != live.engine) and self._router.is_live(route):
                    return route
        return None

    async def _compare(self, plan: Plan, other: Route, sentence: str, served: str) -> None:
        options = Options(beam_size=plan.spec.beam_size, no_store=True)
        second = self._planner.on_route(plan.spec.tenant, other, options, PRIORITY_BULK, n_best=1)
        call = RequestContext(time.monotonic() + _SECONDS, is_traffic=False)
        waiter = self._dispatcher.request(second, sentence, call)
        with contextlib.suppress(TimeoutError):
            if isinstance(outcome := await asyncio.wait_for(waiter, _SECONDS), Answer):
                live = plan.spec.route
                sides = [(other.model, outcome.output.hypotheses[0].text), (live.model, served)]
                if other.model != self._candidate and not second.capabilities.fallback:
                    sides.reverse()
                (model, text), (reference_model, reference) = sides
                rows = await statistics("bleu", live.target, [text], [reference])
                self._counters.add((live.source, live.target, model, reference_model), rows)
