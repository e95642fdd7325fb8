"""A hedged request: a quicker model is also asked, once the best one seems to be late."""

import asyncio
import math
import time
from collections.abc import Callable, Coroutine
from typing import Any

Attempt = Coroutine[Any, Any, None]

_SECOND_ATTEMPT_SECONDS = 0.04  # the second attempt gets half the time, and at least this
_REPLY_SHARE, _SHORTEST_REPLY, _LONGEST_REPLY = 0.15, 0.015, 1.0  # kept for the way back


async def hedge(
    first: Attempt, second: Callable[[], Attempt], deadline: float, hopeless: bool
) -> None:
    """Returns when `first` succeeds, or `second` has and `first` fails or runs out of time.

    `second` starts only once `first` is in doubt. If both fail, this raises the error of `first`.
    """
    budget = 0.0 if hopeless else deadline - time.monotonic()
    margin = min(max(budget * _REPLY_SHARE, _SHORTEST_REPLY), _LONGEST_REPLY)
    primary = asyncio.create_task(first)
    tasks = [primary]

    async def succeeds(within: float) -> bool:
        await asyncio.wait([primary], timeout=None if within == math.inf else max(within, 0))
        return _succeeded(primary)

    try:
        if await succeeds(min(budget / 2, budget - _SECOND_ATTEMPT_SECONDS)):
            return None
        tasks.append(asyncio.create_task(second()))
        await succeeds(0 if hopeless else deadline - margin - time.monotonic())
        while not any(map(_succeeded, tasks)):
            if not (running := [task for task in tasks if not task.done()]):
                return primary.result()
            await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
            task.add_done_callback(_succeeded)


def _succeeded(task: asyncio.Task[None]) -> bool:
    return task.done() and not task.cancelled() and task.exception() is None
