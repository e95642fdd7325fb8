"""Has the best model translate, for the cache, the sentences that a fallback model answered."""

import asyncio
import time
from collections.abc import Iterable, Mapping

from dragoman.gateway.cache.keys import CacheKey
from dragoman.gateway.cache.sentences import SentenceCache
from dragoman.gateway.context import RequestContext
from dragoman.gateway.dispatch.dispatcher import Dispatcher, Outcome
from dragoman.gateway.routing.live_models import ModelId
from dragoman.gateway.routing.plan import Plan
from dragoman.jobs.queue import QueueName
from dragoman.v1.translation_pb2 import PRIORITY_BULK

_KEPT, _AT_ONCE, _SECONDS = 4096, 16, 60.0


class Backfill:
    """Remembers the sentences that got a fallback, and submits them when their model is idle."""

    def __init__(self, dispatcher: Dispatcher, cache: SentenceCache) -> None:
        self._dispatcher = dispatcher
        self._cache = cache
        self._waiting: dict[CacheKey, Plan] = {}  # oldest first
        self._running: set[asyncio.Future[Outcome]] = set()

    def add(self, plan: Plan, sentences: Iterable[str]) -> None:
        if not plan.store:
            return
        later = plan._replace(priority=PRIORITY_BULK, fallback=None, second_leg=None)
        self._waiting |= {CacheKey(plan.spec, sentence): later for sentence in sentences}
        if len(self._waiting) > 2 * _KEPT:
            self._waiting = dict(list(self._waiting.items())[-_KEPT:])

    def submit_to_idle(self, depths: Mapping[QueueName, int]) -> None:
        """The newest go first, and a few at a time, so that real work never queues behind many."""
        if not self._waiting:
            return
        busy = {ModelId(queue.model, queue.version) for queue, depth in depths.items() if depth}
        idle = {ModelId(queue.model, queue.version) for queue in depths} - busy
        for key in reversed([key for key in self._waiting if key.spec.route.model_id in idle]):
            if len(self._running) >= _AT_ONCE:
                break
            plan = self._waiting.pop(key)
            if not self._cache.holds(key):
                call = RequestContext(time.monotonic() + _SECONDS)
                waiter = self._dispatcher.request(plan, key.sentence, call)
                asyncio.get_running_loop().call_later(_SECONDS, waiter.cancel)
                waiter.add_done_callback(self._running.discard)
                self._running.add(waiter)

    def clear(self) -> None:
        self._waiting.clear()
        for waiter in list(self._running):
            waiter.cancel()
