"""Whole replies to small requests that the cache answered, by the request's bytes.

Search traffic repeats itself exactly, and this spares a repeat all parsing and text handling. A
reply lasts no longer than the cached sentences in it, and all go when models, glossaries or the
cache change.
"""

import time
from typing import NamedTuple

from dragoman.gateway.api.middleware import Call
from dragoman.gateway.metrics import Tally

_MOST_BYTES = 4096  # of a request with its reply
_SHARE = 0.125  # of the memory cache's size, in addition to it
_OVERHEAD = 600


class Repeat(NamedTuple):
    reply: bytes
    expires: float
    tallies: list[Tally]
    sentences: int
    cost: int  # against a rate limit


class Repeats:
    def __init__(self, cache_bytes: int) -> None:
        self.epoch = 0
        self._budget = cache_bytes * _SHARE
        self._used = 0
        self._replies: dict[tuple[str, str, bytes], Repeat] = {}
        self._first_expiry = float("inf")

    def find(self, tenant: str, method: str, request: bytes) -> Repeat | None:
        repeat = (
            self._replies.get((tenant, method, request)) if len(request) < _MOST_BYTES else None
        )
        return repeat if repeat and repeat.expires > time.time() else None

    def keep(self, method: str, request: bytes, reply: bytes, call: Call, epoch: int) -> None:
        """`epoch` is as it was when the call began. When full, it starts afresh."""
        size = len(request) + len(reply)
        if (
            call.tallies
            and call.sentences
            and call.expires
            and size < _MOST_BYTES
            and epoch == self.epoch
        ):
            if self._used + size + _OVERHEAD > self._budget:
                self.forget()
            repeat = Repeat(reply, call.expires, call.tallies, call.sentences, call.cost)
            self._replies[call.caller.tenant, method, request] = repeat
            self._used += size + _OVERHEAD
            self._first_expiry = min(self._first_expiry, call.expires)

    def tidy(self) -> None:
        if self._first_expiry <= time.time():
            self.forget()

    def forget(self) -> None:
        self._replies.clear()
        self._used, self._first_expiry = 0, float("inf")
        self.epoch += 1
