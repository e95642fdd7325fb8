"""Translations by sentence: in this process, and in Redis where there is one."""

import asyncio
import math
import time
from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

from google.protobuf.message import DecodeError

from dragoman.gateway.cache.keys import CacheKey
from dragoman.gateway.cache.memory_tier import MemoryCache
from dragoman.gateway.cache.redis_tier import RedisCache
from dragoman.gateway.metrics import Metrics
from dragoman.gateway.settings import GatewaySettings
from dragoman.jobs.job_pb2 import CacheEntry, Output


class Answer(NamedTuple):
    """A worker's output for one sentence, and whether a cache supplied it."""

    output: Output
    cached: bool
    expires: float = 0.0  # if it came from this process's cache


class SentenceCache:
    """Two tiers of translated sentences: this process's memory, and Redis behind it."""

    def __init__(
        self, settings: GatewaySettings, shared: RedisCache | None, metrics: Metrics
    ) -> None:
        self._ttl = settings.cache_ttl_seconds
        self._shared = shared
        self._metrics = metrics
        self._memory = MemoryCache(settings.cache_memory_bytes)
        # The sentences of huge calls are kept apart, or one such call would evict everyone's.
        self._annex = MemoryCache(settings.cache_memory_bytes // 8)
        self._unwritten: dict[CacheKey, bytes] = {}
        self._written_to = asyncio.Event()
        self._generation: bytes | None = None
        self.on_purge: list[Callable[[], None]] = []

    def recall(self, key: CacheKey) -> Answer | None:
        """Looks in this process's memory."""
        if (entry := self._memory.get(key) or self._annex.get(key)) is None:
            self._metrics.memory_misses.inc()
            return None
        self._metrics.memory_hits.inc()
        encoded, expires = entry
        return Answer(CacheEntry.FromString(encoded).output, True, expires)

    def holds(self, key: CacheKey) -> bool:
        return bool(self._memory.get(key) or self._annex.get(key))

    async def fetch(
        self, keys: Sequence[CacheKey], of_huge_calls: Container[CacheKey] = ()
    ) -> dict[CacheKey, Output]:
        """Looks in Redis, and keeps in memory what it finds."""
        if self._shared is None:
            return {}
        found = {}
        for key, encoded in zip(keys, await self._shared.get(keys), strict=True):
            if encoded and (entry := _decoded(encoded)):
                memory = self._annex if key in of_huge_calls else self._memory
                memory.put(key, encoded, entry.expires)
                found[key] = entry.output
        self._metrics.redis_hits.inc(len(found))
        self._metrics.redis_misses.inc(len(keys) - len(found))
        return found

    def store(self, key: CacheKey, output: Output, of_huge_call: bool = False) -> None:
        expires = time.time() + self._ttl
        encoded = CacheEntry(output=output, expires=expires).SerializeToString()
        (self._annex if of_huge_call else self._memory).put(key, encoded, expires)
        if self._shared:
            self._unwritten[key] = encoded
            self._written_to.set()

    async def purge(self) -> None:
        self._forget()
        if self._shared:
            await self._shared.purge()
            await self.tidy()

    async def tidy(self) -> None:
        """Drops what has expired, or everything if any gateway has purged the cache."""
        self._memory.drop_expired()
        self._annex.drop_expired()
        if self._shared:
            await self._shared.make_room()
        generation = await self._shared.generation() if self._shared else None
        if generation not in (None, self._generation):
            self._generation = generation
            self._forget()

    async def write_behind(self) -> None:
        """Runs until cancelled. No caller waits for a write to Redis."""
        while await self._written_to.wait():
            self._written_to.clear()
            await self._flush()

    async def close(self) -> None:
        if self._shared:
            await self._flush()
            await self._shared.close()

    async def _flush(self) -> None:
        entries, self._unwritten = self._unwritten, {}
        if entries and self._shared:
            await self._shared.put(entries)

    def _forget(self) -> None:
        self._memory.clear()
        self._annex.clear()
        self._unwritten.clear()
        for forget in self.on_purge:
            forget()


def _decoded(encoded: bytes) -> CacheEntry | None:
    """None for a damaged entry, which is a miss. Stray bytes may well parse as a bare message."""
    try:
        entry = CacheEntry.FromString(encoded)
    except DecodeError:
        return None
    return entry if entry.HasField("output") and time.time() < entry.expires < math.inf else None
