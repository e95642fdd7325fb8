"""A gateway's own copy of the records in a store, which it keeps up to date.

Each is stored as JSON: {"format_version": 1, NOUN: the message}. If Redis comes back empty, the
gateways put their copies back.
"""

import asyncio
import json
import logging
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from google.protobuf import json_format
from google.protobuf.message import Message

from dragoman.gateway.errors import unreadable_record
from dragoman.gateway.storage.record_store import Inventory, RecordStore

FORMAT_VERSION = 1
_DAMAGE = ValueError, LookupError, TypeError, RecursionError, OSError, json_format.ParseError

Stored = TypeVar("Stored", bound=Message)
Prepared = TypeVar("Prepared")

_log = logging.getLogger(__name__)


class Loaded(NamedTuple, Generic[Stored, Prepared]):
    """A stored message, with the form that the gateway has prepared from it."""

    message: Stored
    prepared: Prepared


class Replica(Generic[Stored, Prepared]):
    """Holds every record of one store in memory, so that no call waits for Redis to read one."""

    def __init__(
        self,
        store: RecordStore,
        noun: str,
        kind: type[Stored],
        prepare: Callable[[Stored], Prepared],
    ) -> None:
        """`prepare` runs in a thread, whenever a message is new or has changed."""
        self.records: dict[str, Loaded[Stored, Prepared]] = {}
        self.unreadable: set[str] = set()  # `records` may still hold an older copy of these
        self.on_change: Callable[[], None] = lambda: None
        self._store = store
        self._noun = noun
        self._kind = kind
        self._prepare = prepare
        self._known: Inventory | None = None
        self._refreshing = asyncio.Lock()

    @property
    def is_loaded(self) -> bool:
        return self._known is not None

    def current(self, name: str) -> Loaded[Stored, Prepared] | None:
        """The record as it is stored now, and never an older copy of one that is damaged."""
        if name in self.unreadable:
            raise unreadable_record(name)
        return self.records.get(name)

    async def refresh(self) -> None:
        async with self._refreshing:
            found = await self._store.inventory()
            if self._known and self._known.lifetime != found.lifetime and self.records:
                _log.warning("Redis lost each stored %s; putting them back", self._noun)
                for name, loaded in self.records.items():
                    await self._write(name, loaded.message, replace=False)
                found = await self._store.inventory()
            if found == self._known:
                return
            records = {name: each for name, each in self.records.items() if name in found.stamps}
            unreadable = self.unreadable & found.stamps.keys()
            for name, stamp in found.stamps.items():
                if not self._known or self._known.stamps.get(name) != stamp:
                    try:
                        content = await self._store.read(name) or b""
                        records[name] = await asyncio.to_thread(self._load, content)
                        unreadable.discard(name)
                    except _DAMAGE:
                        unreadable.add(name)
                        problem = "is damaged, or from a newer Dragoman"
                        _log.error("The stored %s %s %s", self._noun, name, problem)
            self._known, self.records, self.unreadable = found, records, unreadable
            self.on_change()

    async def put(self, name: str, message: Stored, replace: bool = True) -> None:
        await self._write(name, message, replace)
        await self.refresh()

    async def delete(self, name: str) -> None:
        await self._store.delete(name)
        await self.refresh()

    async def _write(self, name: str, message: Stored, replace: bool) -> None:
        await self._store.write(name, await asyncio.to_thread(self._dump, message), replace)

    def _dump(self, message: Stored) -> bytes:
        content = json_format.MessageToDict(message, preserving_proto_field_name=True)
        return json.dumps({"format_version": FORMAT_VERSION, self._noun: content}).encode()

    def _load(self, content: bytes) -> Loaded[Stored, Prepared]:
        stored = json.loads(content)
        if stored["format_version"] > FORMAT_VERSION:
            raise ValueError(stored["format_version"])
        if not isinstance(stored[self._noun], dict) or not stored[self._noun]:
            raise TypeError(self._noun)
        message = json_format.ParseDict(stored[self._noun], self._kind())
        return Loaded(message, self._prepare(message))
