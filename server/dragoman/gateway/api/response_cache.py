"""Whole replies to small requests that the cache answered, by the request's bytes.

Search traffic repeats itself exactly, and this spares a repeat all parsing and text handling. A
reply lasts no longer than the cached sentences in it, and all go when models, glossaries or the
cache change.
"""

import math
import time
from typing import NamedTuple

from dragoman.gateway.usage import Usage

_MOST_BYTES = 4096  # of a request with its reply
_SHARE = 0.125  # of the memory cache's size, in addition to it
_OVERHEAD = 600  # bytes of Python objects around each entry


class CachedResponse(NamedTuple):
    """An encoded reply, with what must be counted again each time that it is sent."""

    reply: bytes
    usage: Usage
    cost: int  # against a rate limit


class ResponseCache:
    """Keeps encoded replies by tenant, method and encoded request. When full, it starts afresh."""

    def __init__(self, cache_bytes: int) -> None:
        self.epoch = 0  # counts the times that it was cleared
        self._budget = cache_bytes * _SHARE
        self._used = 0
        self._responses: dict[tuple[str, str, bytes], CachedResponse] = {}
        self._first_expiry = math.inf

    def get(self, tenant: str, method: str, request: bytes) -> CachedResponse | None:
        if len(request) >= _MOST_BYTES:
            return None
        response = self._responses.get((tenant, method, request))
        return response if response and response.usage.expires > time.time() else None

    def put(
        self, tenant: str, method: str, request: bytes, response: CachedResponse, epoch: int
    ) -> None:
        """`epoch` is as it was when the call began, so a reply from before a change is not kept."""
        size = len(request) + len(response.reply)
        if not response.usage.is_repeatable or size >= _MOST_BYTES or epoch != self.epoch:
            return
        if self._used + size + _OVERHEAD > self._budget:
            self.clear()
        self._responses[tenant, method, request] = response
        self._used += size + _OVERHEAD
        self._first_expiry = min(self._first_expiry, response.usage.expires)

    def drop_expired(self) -> None:
        if self._first_expiry <= time.time():
            self.clear()

    def clear(self) -> None:
        self._responses.clear()
        self._used, self._first_expiry = 0, math.inf
        self.epoch += 1
