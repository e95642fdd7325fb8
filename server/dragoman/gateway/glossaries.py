"""Stored glossaries: in Redis, or else in files, and compiled in each gateway's memory.

Either way a glossary is stored as JSON: {"format_version": 1, "glossary": the message}.
"""

import asyncio
import json
import logging
import os
import re
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import langcodes
from google.protobuf import json_format
from grpc import StatusCode

from dragoman.gateway.errors import RefusalError, invalid, quoted
from dragoman.pool.edits import WORD
from dragoman.pool.redis_connection import as_queue_down, connect_async
from dragoman.text.glossary import Terms
from dragoman.v1.translation_pb2 import Glossary, GlossaryEntry, Options

FORMAT_VERSION = 1
MAX_ENTRIES, MAX_REQUEST_ENTRIES, MAX_TERM_CHARACTERS = 200_000, 1000, 500
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,62}")
_CONTENTS, _STAMPS = "dragoman:{glossaries}:contents", "dragoman:{glossaries}:stamps"

_log = logging.getLogger(__name__)


class Shelf(Protocol):
    async def stamps(self) -> dict[str, object]:
        """For each name, a value that changes whenever its content does."""

    async def read(self, name: str) -> bytes | None: ...

    async def write(self, name: str, content: bytes | None) -> None:
        """None deletes."""

    async def close(self) -> None: ...


class RedisShelf:
    def __init__(self, url: str) -> None:
        self._redis = connect_async(url)

    async def stamps(self) -> dict[str, object]:
        with as_queue_down():
            return {
                name.decode(): stamp for name, stamp in (await self._redis.hgetall(_STAMPS)).items()
            }

    async def read(self, name: str) -> bytes | None:
        with as_queue_down():
            content: bytes | None = await self._redis.hget(_CONTENTS, name)
        return content

    async def write(self, name: str, content: bytes | None) -> None:
        together = self._redis.pipeline()
        if content is None:
            together.hdel(_CONTENTS, name).hdel(_STAMPS, name)
        else:
            together.hset(_CONTENTS, name, content).hset(_STAMPS, name, uuid.uuid4().hex)
        with as_queue_down():
            await together.execute()

    async def close(self) -> None:
        await self._redis.aclose()


class FolderShelf:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    async def stamps(self) -> dict[str, object]:
        found = {path.stem: path.stat() for path in self._folder.glob("*.json")}
        return {name: (each.st_ino, each.st_mtime_ns) for name, each in found.items()}

    async def read(self, name: str) -> bytes | None:
        return await asyncio.to_thread((self._folder / f"{name}.json").read_bytes)

    async def write(self, name: str, content: bytes | None) -> None:
        try:
            await asyncio.to_thread(self._write, self._folder / f"{name}.json", content)
        except OSError as error:
            message = f"The gateway cannot write glossaries ({error.strerror}); set its data_dir."
            raise RefusalError(
                StatusCode.FAILED_PRECONDITION, "STORE_NOT_WRITABLE", message
            ) from error

    async def close(self) -> None:
        """There is nothing to let go of."""

    def _write(self, path: Path, content: bytes | None) -> None:
        if content is None:
            return path.unlink(missing_ok=True)
        self._folder.mkdir(parents=True, exist_ok=True)
        with (draft := path.with_suffix(f".{uuid.uuid4().hex}")).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)


class _Loaded(NamedTuple):
    glossary: Glossary
    terms: Terms


class Glossaries:
    def __init__(self, shelf: Shelf, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self.shelf = shelf
        self._stamps: dict[str, object] = {}
        self._loaded: dict[str, _Loaded] = {}
        self._refreshing = asyncio.Lock()

    async def refresh(self) -> None:
        async with self._refreshing:
            stamps = await self.shelf.stamps()
            loaded = {name: each for name, each in self._loaded.items() if name in stamps}
            for name in [name for name, stamp in stamps.items() if self._stamps.get(name) != stamp]:
                try:
                    loaded[name] = await asyncio.to_thread(
                        _load, await self.shelf.read(name) or b""
                    )
                except (ValueError, LookupError, TypeError, json_format.ParseError):
                    _log.error("The stored glossary %s is damaged, or from a newer Dragoman", name)
            if stamps != self._stamps:
                self._stamps, self._loaded = stamps, loaded
                self._on_change()

    def chosen(self, options: Options, source: str, target: str) -> list[Terms]:
        """Those that the options name and that are for this pair, then the request's own."""
        stored = [self._find(name) for name in options.glossaries]
        terms = [
            each.terms
            for each in stored
            if _fits(each.glossary.source_language_code, source)
            and _fits(each.glossary.target_language_code, target)
        ]
        if options.glossary_entries:
            _check_entries(options.glossary_entries, MAX_REQUEST_ENTRIES)
            terms.append(Terms(options.glossary_entries))
        return terms

    def get(self, name: str) -> Glossary:
        return self._find(name).glossary

    def summaries(self) -> list[Glossary]:
        fields = "name", "source_language_code", "target_language_code", "entry_count"
        stored = (each.glossary for _, each in sorted(self._loaded.items()))
        return [Glossary(**{field: getattr(each, field) for field in fields}) for each in stored]

    async def put(self, glossary: Glossary) -> None:
        if not _NAME.fullmatch(glossary.name):
            problem = f"The name {quoted(glossary.name)} is not up to 63 of a-z, 0-9, - and _"
            raise invalid("BAD_GLOSSARY", f"{problem}; choose another.")
        for code in glossary.source_language_code, glossary.target_language_code:
            if code and not langcodes.tag_is_valid(code):
                raise invalid(
                    "BAD_LANGUAGE_CODE", f"{quoted(code)} is not a BCP-47 code, as 'en' is."
                )
        await self.shelf.write(glossary.name, await asyncio.to_thread(_dump, glossary))
        await self.refresh()

    async def delete(self, name: str) -> None:
        self._find(name)
        await self.shelf.write(name, None)
        await self.refresh()

    def _find(self, name: str) -> _Loaded:
        if name not in self._loaded:
            message = f"There is no glossary {quoted(name)}; store it first."
            raise RefusalError(StatusCode.NOT_FOUND, "UNKNOWN_GLOSSARY", message)
        return self._loaded[name]


def _fits(stated: str, used: str) -> bool:
    return not stated or langcodes.get(stated).language == langcodes.get(used).language


def _check_entries(entries: Sequence[GlossaryEntry], most: int) -> None:
    if len(entries) > most:
        raise invalid(
            "BAD_GLOSSARY", f"There are {len(entries)} entries and the limit is {most}; use fewer."
        )
    for number, entry in enumerate(entries, 1):
        if (
            not WORD.search(entry.source)
            or max(len(entry.source), len(entry.target)) > MAX_TERM_CHARACTERS
        ):
            problem = (
                f"Entry {number} has a blank source or a side over {MAX_TERM_CHARACTERS} characters"
            )
            raise invalid("BAD_GLOSSARY", f"{problem}; change it.")


def _dump(glossary: Glossary) -> bytes:
    _check_entries(glossary.entries, MAX_ENTRIES)
    content = json_format.MessageToDict(glossary, preserving_proto_field_name=True)
    return json.dumps({"format_version": FORMAT_VERSION, "glossary": content}).encode()


def _load(content: bytes) -> _Loaded:
    stored = json.loads(content)
    if stored["format_version"] > FORMAT_VERSION:
        raise ValueError(stored["format_version"])
    glossary = json_format.ParseDict(stored["glossary"], Glossary())
    glossary.entry_count = len(glossary.entries)
    return _Loaded(glossary, Terms(glossary.entries))
