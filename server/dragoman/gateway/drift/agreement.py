"""BLEU between two models on a sample of live sentences: a candidate, or else the other engine.

The neural model, or the live one beside a candidate, is the reference.
"""

import asyncio
import contextlib
import random
import time

from prometheus_client import CollectorRegistry

from dragoman.gateway.api.middleware import Call
from dragoman.gateway.cache.sentences import Answer
from dragoman.gateway.dispatch.dispatcher import Dispatcher
from dragoman.gateway.dispatch.resolver import Resolved
from dragoman.gateway.drift.scoring import BleuCounters, statistics
from dragoman.gateway.errors import RefusalError
from dragoman.gateway.routing.plan import DEFAULT_BEAM_SIZE, Order
from dragoman.gateway.routing.router import Route, Router
from dragoman.gateway.settings import GatewaySettings
from dragoman.v1.translation_pb2 import ENGINE_NEURAL, PRIORITY_BULK

_AT_ONCE, _SECONDS = 8, 30.0


class Agreement:
    def __init__(
        self,
        settings: GatewaySettings,
        router: Router,
        dispatcher: Dispatcher,
        registry: CollectorRegistry,
    ) -> None:
        self._share = settings.agreement_sample
        self._candidate = settings.candidate_model
        self._router = router
        self._dispatcher = dispatcher
        labels = "source", "target", "model", "reference_model"
        self._counters = BleuCounters("agreement", labels, registry)
        self.running: set[asyncio.Task[None]] = set()

    def consider(self, order: Order, resolved: Resolved) -> None:
        """Text that asked not to be stored is never sampled."""
        if random.random() >= self._share or len(self.running) >= _AT_ONCE:
            return
        if order.store and resolved.outcomes and not order.onward:
            sentence, outcome = random.choice(list(resolved.outcomes.items()))
            if isinstance(outcome, Answer) and (other := self._other(order.recipe.route)):
                served = outcome.output.hypotheses[0].text
                task = asyncio.create_task(self._compare(order, other, sentence, served))
                task.add_done_callback(self.running.discard)
                self.running.add(task)

    def _other(self, live: Route) -> Route | None:
        if live.model == self._candidate:
            return None
        for name in self._candidate, "":
            with contextlib.suppress(RefusalError):
                for route in self._router.routes(live.source, live.target, name).values():
                    if (name or route.engine != live.engine) and self._router.is_live(route):
                        return route
        return None

    async def _compare(self, order: Order, other: Route, sentence: str, served: str) -> None:
        beam = (order.recipe.beam_size or DEFAULT_BEAM_SIZE) if other.engine == ENGINE_NEURAL else 0
        recipe = order.recipe._replace(route=other, beam_size=beam, n_best=1, context="")
        call = Call(time.monotonic() + _SECONDS, is_traffic=False)
        waiter = self._dispatcher.request(
            Order(recipe, False, PRIORITY_BULK, False), sentence, call
        )
        with contextlib.suppress(TimeoutError):
            if isinstance(outcome := await asyncio.wait_for(waiter, _SECONDS), Answer):
                live = order.recipe.route
                sides = [(other.model, outcome.output.hypotheses[0].text), (live.model, served)]
                if other.model != self._candidate and other.engine == ENGINE_NEURAL:
                    sides.reverse()
                (model, text), (reference_model, reference) = sides
                rows = await statistics("bleu", live.target, [text], [reference])
                self._counters.add((live.source, live.target, model, reference_model), rows)
