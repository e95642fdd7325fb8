"""The cache tier that gateways share. When it fails, it is a miss."""

import hashlib
import json
import logging
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from dragoman.gateway.order import Recipe
from dragoman.pool.queue import QueueDownError
from dragoman.pool.redis_connection import as_queue_down, connect_async

Key = tuple[Recipe, str]

_ENTRY = "dragoman:cache:entry:"
_INDEX = "dragoman:cache:index"  # the entries by age, to bound their number on any Redis
_GENERATION = "dragoman:cache:generation"  # changes with each purge
_TIMEOUT = 1.0
_REST_SECONDS = 5.0  # after a failure, so that a hung cache delays few requests

_log = logging.getLogger(__name__)


class RedisCache:
    def __init__(self, url: str, max_entries: int, ttl: float) -> None:
        self._redis = connect_async(url, _TIMEOUT)
        self._max_entries = max_entries
        self._ttl = ttl
        self._resting_until = 0.0

    async def get(self, keys: Sequence[Key]) -> Sequence[bytes | None]:
        found: Sequence[bytes | None] = [None] * len(keys)
        if keys and self._max_entries and self._available:
            with self._failure_as_miss():
                found = await self._redis.mget([_entry_key(key) for key in keys])
        return found

    async def put(self, entries: Mapping[Key, bytes]) -> None:
        if not (self._max_entries and self._available):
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
            if excess > 0 and (oldest := await self._redis.zpopmin(_INDEX, min(excess, 10_000))):
                await self._redis.unlink(*(name for name, _ in oldest))

    async def generation(self) -> bytes | None:
        """None if it cannot be read."""
        if self._available:
            with self._failure_as_miss():
                return bytes(await self._redis.get(_GENERATION) or b"")
        return None

    async def purge(self) -> None:
        with as_queue_down():
            cursor = None
            while cursor != 0:
                cursor, names = await self._redis.scan(cursor or 0, f"{_ENTRY}*", 5000)
                await self._redis.unlink(_INDEX, *names)
            # Last, so that no gateway refills its memory from entries that are about to go.
            await self._redis.set(_GENERATION, uuid.uuid4().hex)

    async def close(self) -> None:
        await self._redis.aclose()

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


def _entry_key(key: Key) -> str:
    return _ENTRY + hashlib.sha256(json.dumps(key).encode()).hexdigest()
