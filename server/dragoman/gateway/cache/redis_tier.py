"""The cache tier that gateways share. When it fails, it is a miss."""

import logging
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from dragoman.gateway.cache.keys import CacheKey
from dragoman.jobs.queue import QueueDownError
from dragoman.jobs.redis_connection import (
    as_queue_down,
    connect_async,
    disconnect,
    is_cluster,
    reports,
)

_ENTRY = "dragoman:cache:entry:"
_INDEX = "dragoman:cache:index"  # the entries by age, to bound their number on any Redis
_GENERATION = "dragoman:cache:generation"  # changes with each purge
_TIMEOUT = 1.0
_BATCH = 5000
_ROOMY, _CROWDED = 0.6, 0.7  # shares of maxmemory at which it shrinks, and stops writing
_REST_SECONDS = 5.0  # after a failure, so that a hung cache delays few requests

_log = logging.getLogger(__name__)


class RedisCache:
    """Keeps encoded entries in Redis, up to a number of them and for a time."""

    def __init__(self, url: str, max_entries: int, ttl: float, shares_server: bool) -> None:
        """On the queue's server it gives way before memory runs out, so nothing else is evicted."""
        self._shares_server = shares_server
        self._crowded = False
        self._redis = connect_async(url, _TIMEOUT)
        self._max_entries = max_entries
        self._ttl = ttl
        self._resting_until = 0.0

    async def get(self, keys: Sequence[CacheKey]) -> Sequence[bytes | None]:
        found: Sequence[bytes | None] = [None] * len(keys)
        if keys and self._max_entries and self._available:
            with self._failure_as_miss():
                get = self._redis.mget_nonatomic if is_cluster(self._redis) else self._redis.mget
                found = await get([_entry_key(key) for key in keys])
        return found

    async def put(self, entries: Mapping[CacheKey, bytes]) -> None:
        if self._crowded or not (self._max_entries and self._available):
            return
        now, milliseconds = time.time(), max(round(self._ttl * 1000), 1)
        named = {_entry_key(key): entry for key, entry in entries.items()}
        pipeline = self._redis.pipeline(transaction=False)
        pipeline.zadd(_INDEX, dict.fromkeys(named, now)).pexpire(_INDEX, milliseconds)
        for name, entry in named.items():
            pipeline.set(name, entry, px=milliseconds)
        pipeline.zremrangebyscore(_INDEX, "-inf", now - self._ttl).zcard(_INDEX)
        with self._failure_as_miss():
            excess = (await pipeline.execute())[-1] - self._max_entries
            await self._drop_oldest(excess)

    async def make_room(self) -> None:
        if self._shares_server and self._available:
            with self._failure_as_miss():
                found = [r for r in await reports(self._redis, "memory") if r.get("maxmemory")]
                used = max((r["used_memory"] / r["maxmemory"] for r in found), default=0)
                self._crowded = used > _CROWDED
                if used > _ROOMY:
                    await self._drop_oldest(await self._redis.zcard(_INDEX) // 16 + 1)

    async def generation(self) -> bytes | None:
        """None if it cannot be read."""
        if self._available:
            with self._failure_as_miss():
                return bytes(await self._redis.get(_GENERATION) or b"")
        return None

    async def purge(self) -> None:
        with as_queue_down():
            names = []
            async for name in self._redis.scan_iter(f"{_ENTRY}*", _BATCH):
                names.append(name)
                if len(names) == _BATCH:
                    await self._redis.unlink(*names)
                    names.clear()
            await self._redis.unlink(_INDEX, *names)
            # Last, so that no gateway refills its memory from entries that are about to go.
            await self._redis.set(_GENERATION, uuid.uuid4().hex)

    async def close(self) -> None:
        await disconnect(self._redis)

    async def _drop_oldest(self, count: int) -> None:
        if count > 0 and (oldest := await self._redis.zpopmin(_INDEX, min(count, _BATCH))):
            await self._redis.unlink(*(name for name, _ in oldest))

    @property
    def _available(self) -> bool:
        return time.monotonic() >= self._resting_until

    @contextmanager
    def _failure_as_miss(self) -> Iterator[None]:
        try:
            with as_queue_down():
                yield
        except QueueDownError as error:
            _log.warning("Going without the shared cache for a while: %s", error)
            self._resting_until = time.monotonic() + _REST_SECONDS


def _entry_key(key: CacheKey) -> str:
    return _ENTRY + key.digest()
