"""Admits large requests by how much memory the whole gateway has given to others."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from grpc import StatusCode

from dragoman.gateway.errors import RefusalError
from dragoman.gateway.settings import GatewaySettings

# A claim must leave a quarter of its size free, so that a much smaller one always finds room.
_HEADROOM = 1.25
_LARGEST_SHARE = 0.7  # a larger claim counts as this much, or it would wait for an idle gateway
_FREE_BYTES = 64 << 10  # a claim under this is not counted


@dataclass(eq=False)
class Claim:
    """Some bytes of a budget that one call holds, or waits for."""

    tenant: str
    size: int
    granted: asyncio.Event = field(default_factory=asyncio.Event)


class Budget:
    """A number of bytes that calls share. The tenant that holds least is admitted first."""

    def __init__(self, capacity: int, most_waiting: float) -> None:
        self._capacity = capacity
        self._most_waiting = most_waiting
        self._held: Counter[str] = Counter()
        self._waiting: list[Claim] = []

    @contextlib.asynccontextmanager
    async def reserve(self, tenant: str, size: int) -> AsyncIterator[Claim]:
        """Waits for room, unless too much is waiting already."""
        size = 0 if size < _FREE_BYTES else min(size, int(self._capacity * _LARGEST_SHARE))
        claim = Claim(tenant, size)
        if not self._grant(claim):
            if sum(each.size for each in self._waiting) + size > self._most_waiting:
                raise _busy()
            self._waiting.append(claim)
        try:
            await claim.granted.wait()
            yield claim
        finally:
            if claim.granted.is_set():
                self.release(claim)
            else:
                self._waiting.remove(claim)

    def grow(self, claim: Claim, size: int) -> None:
        """For a call that needs more than it foresaw. It cannot wait, since it holds some."""
        if (more := size - claim.size) > 0 and size >= _FREE_BYTES:
            if self._held.total() + more > self._capacity:
                raise _busy()
            self._held[claim.tenant] += more
            claim.size = size

    def hold(self, tenant: str, size: int) -> Claim:
        """Counts memory that is in use already, until it is released."""
        self._held[tenant] += size
        return Claim(tenant, size)

    def release(self, claim: Claim) -> None:
        self._held[claim.tenant] -= claim.size
        if claim.size:
            for each in sorted(self._waiting, key=lambda each: self._held[each.tenant]):
                if self._grant(each):
                    self._waiting.remove(each)

    def _grant(self, claim: Claim) -> bool:
        if not claim.size or self._held.total() + claim.size * _HEADROOM <= self._capacity:
            self._held[claim.tenant] += claim.size
            claim.granted.set()
        return claim.granted.is_set()


class Budgets:
    """The gateway's two budgets, which follow from its limits on one request and one reply.

    A call claims `requests` before its message is parsed, and `replies` once its options are
    known. Since it always claims them in that order, no two calls can wait for each other.
    """

    def __init__(self, settings: GatewaySettings) -> None:
        largest = settings.max_request_bytes + _FREE_BYTES
        self.requests = Budget(2 * largest, most_waiting=7 * largest)
        self.replies = Budget(5 * settings.max_reply_bytes // 4 + (16 << 20), float("inf"))


def _busy() -> RefusalError:
    message = "The gateway has no room for another large request; try again, or send it in parts."
    return RefusalError(StatusCode.RESOURCE_EXHAUSTED, "QUEUE_FULL", message)
