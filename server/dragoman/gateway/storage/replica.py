"""A gateway's copy of the messages on a shelf.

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

from dragoman.gateway.storage.record_store import Inventory, Shelf

FORMAT_VERSION = 1

Stored = TypeVar("Stored", bound=Message)
Prepared = TypeVar("Prepared")

_log = logging.getLogger(__name__)


class Copy(NamedTuple, Generic[Stored, Prepared]):
    message: Stored
    prepared: Prepared


class Mirror(Generic[Stored, Prepared]):
    def __init__(
        self, shelf: Shelf, noun: str, kind: type[Stored], prepare: Callable[[Stored], Prepared]
    ) -> None:
        """`prepare` runs in a thread, whenever a message is new or has changed."""
        self.copies: dict[str, Copy[Stored, Prepared]] = {}
        self.on_change: Callable[[], None] = lambda: None
        self._shelf = shelf
        self._noun = noun
        self._kind = kind
        self._prepare = prepare
        self._known: Inventory | None = None
        self._refreshing = asyncio.Lock()

    @property
    def is_loaded(self) -> bool:
        return self._known is not None

    @property
    def unreadable(self) -> list[str]:
        return sorted(self._known.stamps.keys() - self.copies.keys()) if self._known else []

    async def refresh(self) -> None:
        async with self._refreshing:
            found = await self._shelf.look()
            if self._known and self._known.lifetime != found.lifetime and self.copies:
                _log.warning("Redis lost each stored %s; putting them back", self._noun)
                for name, copy in self.copies.items():
                    await self._write(name, copy.message, replace=False)
                found = await self._shelf.look()
            if found == self._known:
                return
            copies = {name: each for name, each in self.copies.items() if name in found.stamps}
            for name, stamp in found.stamps.items():
                if not self._known or self._known.stamps.get(name) != stamp:
                    try:
                        content = await self._shelf.read(name) or b""
                        copies[name] = await asyncio.to_thread(self._load, content)
                    except (ValueError, LookupError, TypeError, json_format.ParseError):
                        problem = "is damaged, or from a newer Dragoman"
                        _log.error("The stored %s %s %s", self._noun, name, problem)
            self._known, self.copies = found, copies
            self.on_change()

    async def put(self, name: str, message: Stored, replace: bool = True) -> None:
        await self._write(name, message, replace)
        await self.refresh()

    async def delete(self, name: str) -> None:
        await self._shelf.delete(name)
        await self.refresh()

    async def _write(self, name: str, message: Stored, replace: bool) -> None:
        await self._shelf.write(name, await asyncio.to_thread(self._dump, message), replace)

    def _dump(self, message: Stored) -> bytes:
        content = json_format.MessageToDict(message, preserving_proto_field_name=True)
        return json.dumps({"format_version": FORMAT_VERSION, self._noun: content}).encode()

    def _load(self, content: bytes) -> Copy[Stored, Prepared]:
        stored = json.loads(content)
        if stored["format_version"] > FORMAT_VERSION:
            raise ValueError(stored["format_version"])
        message = json_format.ParseDict(stored[self._noun], self._kind())
        return Copy(message, self._prepare(message))
