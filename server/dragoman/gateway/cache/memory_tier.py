"""The cache tier inside one gateway.

It holds only strings, bytes, numbers and plain tuples of them, which Python's garbage collector
does not track. With an object for each entry, as in the libraries' caches, a full cache made every
full collection stop the gateway for half a second.
"""

import time
from collections import OrderedDict, defaultdict
from functools import lru_cache

from dragoman.gateway.cache.keys import CacheKey

_ENTRY_OVERHEAD = 600  # bytes of Python objects and allocator's slack around each entry

_Key = tuple[str, str]
_spec_name = lru_cache(1024)(repr)  # so that the entries of one spec share one string


class MemoryCache:
    """Keeps encoded entries until they expire. When full, it drops the least recently used."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._used = 0
        self._entries: OrderedDict[_Key, tuple[bytes, float, int]] = OrderedDict()
        self._by_expiry: defaultdict[int, set[_Key]] = defaultdict(set)  # by whole second

    def get(self, key: CacheKey) -> tuple[bytes, float] | None:
        """The entry, and when it expires."""
        entry = self._entries.get(plain := _plain(key))
        if entry is None or entry[1] <= time.time():
            return None
        self._entries.move_to_end(plain)
        return entry[:2]

    def put(self, key: CacheKey, encoded: bytes, expires: float) -> None:
        size = len(encoded) + key.sentence.__sizeof__() + len(key.spec.context) + _ENTRY_OVERHEAD
        if size > self._capacity:
            return
        if (plain := _plain(key)) in self._entries:
            self._drop(plain)
        while self._used + size > self._capacity:
            self._drop(next(iter(self._entries)))
        self._entries[plain] = encoded, expires, size
        self._by_expiry[int(expires)].add(plain)
        self._used += size

    def drop_expired(self) -> None:
        now = int(time.time())
        for second in [each for each in self._by_expiry if each < now]:
            for plain in list(self._by_expiry[second]):
                self._drop(plain)

    def clear(self) -> None:
        self._entries.clear()
        self._by_expiry.clear()
        self._used = 0

    def _drop(self, plain: _Key) -> None:
        _, expires, size = self._entries.pop(plain)
        self._used -= size
        self._by_expiry[second := int(expires)].remove(plain)
        if not self._by_expiry[second]:
            del self._by_expiry[second]


def _plain(key: CacheKey) -> _Key:
    return _spec_name(key.spec), key.sentence
