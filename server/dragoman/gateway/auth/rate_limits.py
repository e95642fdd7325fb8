"""A rate limit for each token, which holds across gateways.

Each gateway has its own bucket, so a call never waits for Redis. A few times a second they tell
each other what they spent.
"""

import asyncio
import time
from collections.abc import Mapping
from typing import Any

from dragoman.jobs.redis_connection import as_queue_down

_BYTES_PER_TEXT = 1000
_SPENT = "dragoman:tokens:spent"
_REMEMBERED_SECONDS = 3600
_STALE_SECONDS = 5.0


def cost_of(texts: int, size: int) -> int:
    """What a request with that many texts and bytes takes from a bucket."""
    return max(texts, 1) + size // _BYTES_PER_TEXT


class TokenBucket:
    """A token bucket that may go into debt, so that a call larger than the burst can still pass."""

    def __init__(self, rate: float, burst: float | None) -> None:
        self._rate = rate
        self._burst = burst or max(rate, 1)
        self._level = self._burst
        self._filled = time.monotonic()
        self.unreported = 0.0
        self._total: float | None = None  # what all gateways had spent at the last report
        self._reported = 0.0

    def take(self, cost: float) -> bool:
        self._fill()
        if self._level < 1:
            return False
        self._level -= cost
        self.unreported += cost
        return True

    async def wait_to_take(self, cost: float) -> None:
        while not self.take(cost):  # noqa: ASYNC110
            await asyncio.sleep((1 - self._level) / self._rate)

    def reported(self, own: float, total: float) -> None:
        """After an outage the others' spending was spread over it, and is forgiven."""
        self._fill()
        if self._total is not None and self._filled - self._reported < _STALE_SECONDS:
            self._level -= max(total - self._total - own, 0)
        self._total, self._reported = total, self._filled

    def _fill(self) -> None:
        now = time.monotonic()
        self._level = min(self._level + (now - self._filled) * self._rate, self._burst)
        self._filled = now


async def share_spending(redis: Any, buckets: Mapping[str, TokenBucket]) -> None:
    if not buckets:
        return
    pipeline, spent = redis.pipeline(transaction=False), []
    for name, bucket in buckets.items():
        pipeline.hincrbyfloat(_SPENT, name, bucket.unreported)
        spent.append((bucket, bucket.unreported))
        bucket.unreported = 0
    with as_queue_down():
        *totals, _ = await pipeline.expire(_SPENT, _REMEMBERED_SECONDS).execute()
    for (bucket, own), total in zip(spent, totals, strict=True):
        bucket.reported(own, total)
