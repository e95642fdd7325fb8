"""Lets the phrase pool stand in for the neural pool, and has the neural pool catch up later."""

import asyncio
import math
import time
from collections.abc import Callable, Coroutine, Iterable, Mapping
from typing import Any

from dragoman.gateway.api.middleware import Call
from dragoman.gateway.cache.redis_tier import Key
from dragoman.gateway.dispatch.dispatcher import Dispatcher, Outcome
from dragoman.gateway.routing.plan import Order
from dragoman.jobs.queue import QueueName
from dragoman.v1.translation_pb2 import PRIORITY_BULK

Work = Coroutine[Any, Any, None]

_STAND_IN_SECONDS = 0.04  # the phrase pool gets half the time, and at least this
_REPLY_SHARE, _SHORTEST_REPLY, _LONGEST_REPLY = 0.15, 0.015, 1.0  # kept for the way back
_OWED, _OWED_AT_ONCE, _OWED_SECONDS = 4096, 16, 60.0


async def prefer(first: Work, second: Callable[[], Work], deadline: float, hopeless: bool) -> None:
    """Returns when `first` succeeds, or `second` has and `first` fails or runs out of time.

    `second` starts only once `first` is in doubt. If both fail, this raises the error of `first`.
    """
    budget = 0.0 if hopeless else deadline - time.monotonic()
    margin = min(max(budget * _REPLY_SHARE, _SHORTEST_REPLY), _LONGEST_REPLY)
    tasks = [asyncio.create_task(first)]

    async def succeeds(within: float) -> bool:
        await asyncio.wait(tasks[:1], timeout=None if within == math.inf else max(within, 0))
        return _succeeded(tasks[0])

    try:
        if await succeeds(min(budget / 2, budget - _STAND_IN_SECONDS)):
            return None
        tasks.append(asyncio.create_task(second()))
        await succeeds(0 if hopeless else deadline - margin - time.monotonic())
        while not any(map(_succeeded, tasks)):
            if not (running := [task for task in tasks if not task.done()]):
                return tasks[0].result()
            await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
            task.add_done_callback(_succeeded)


def _succeeded(task: asyncio.Task[None]) -> bool:
    return task.done() and not task.cancelled() and task.exception() is None


class Backfill:
    """The sentences that got a stand-in, to translate for the cache when their model is idle."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._owed: dict[Key, Order] = {}
        self._running: set[asyncio.Future[Outcome]] = set()

    def owe(self, order: Order, sentences: Iterable[str]) -> None:
        if order.store:
            later = order._replace(priority=PRIORITY_BULK, fallback=None, onward=None)
            self._owed |= {(order.recipe, sentence): later for sentence in sentences}
            for key in list(self._owed)[:-_OWED] if len(self._owed) > 2 * _OWED else ():
                del self._owed[key]

    def pay(self, depths: Mapping[QueueName, int], is_cached: Callable[[Key], bool]) -> None:
        """The newest first, and a few at a time, so that real work never queues behind many."""
        idle = {queue[:2] for queue in depths} - {queue[:2] for queue, n in depths.items() if n}
        for key in list(self._owed)[::-1] if idle else ():
            if len(self._running) >= _OWED_AT_ONCE:
                break
            if key[0].route[:2] in idle and (order := self._owed.pop(key)) and not is_cached(key):
                call = Call(time.monotonic() + _OWED_SECONDS)
                waiter = self._dispatcher.request(order, key[1], call)
                asyncio.get_running_loop().call_later(_OWED_SECONDS, waiter.cancel)
                waiter.add_done_callback(self._running.discard)
                self._running.add(waiter)

    def forget(self) -> None:
        self._owed.clear()
        for waiter in list(self._running):
            waiter.cancel()
