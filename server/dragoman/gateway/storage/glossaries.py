"""Each tenant's stored glossaries, compiled in each gateway's memory."""

import asyncio
import re
from collections.abc import Callable, Sequence
from weakref import WeakValueDictionary

import langcodes
from grpc import StatusCode

from dragoman.base.languages import is_language_code, same_language
from dragoman.gateway.errors import RefusalError, invalid, quoted, redis_down, unreadable_record
from dragoman.gateway.settings import DEFAULT_TENANT, NAME
from dragoman.gateway.storage.record_store import RecordStore
from dragoman.gateway.storage.replica import Loaded, Replica
from dragoman.sentence.words import TOKEN
from dragoman.text.glossary import Terms
from dragoman.v1.translation_pb2 import Glossary, GlossaryEntry, Options

MAX_ENTRIES, MAX_REQUEST_ENTRIES, MAX_TERM_CHARACTERS = 200_000, 1000, 500
_NAME = re.compile(NAME)


class Glossaries:
    """Stores glossaries, and finds those that apply to a request.

    A glossary's record is named TENANT.NAME, or just NAME for the default tenant.
    """

    def __init__(self, store: RecordStore, on_change: Callable[[], None]) -> None:
        self.replica = Replica(store, "glossary", Glossary, _compile)
        self.replica.on_change = on_change
        # Requests' own entries, so that the pieces of one request share their index.
        self._in_use = WeakValueDictionary[bytes, Terms]()
        self._storing = asyncio.Lock()  # a large glossary takes much memory on its way in

    def chosen(self, tenant: str, options: Options, source: str, target: str) -> list[Terms]:
        """Those that the options name and that are for this pair, then the request's own."""
        named = [self._find(tenant, name) for name in _last_mentions(options.glossaries)]
        terms = [
            each.prepared
            for each in named
            if _fits(each.message.source_language_code, source)
            and _fits(each.message.target_language_code, target)
            and not _regions_differ(each.message.target_language_code, target)
        ]
        if options.glossary_entries:
            key = Glossary(entries=options.glossary_entries).SerializeToString()
            if (own := self._in_use.get(key)) is None:
                _check_entries(options.glossary_entries, MAX_REQUEST_ENTRIES)
                own = self._in_use[key] = Terms(options.glossary_entries)
            terms.append(own)
        return terms

    def get(self, tenant: str, name: str) -> Glossary:
        self._find(tenant, name)
        loaded = self.replica.current(_place(tenant, name))
        assert loaded
        return loaded.message

    def summaries(self, tenant: str) -> list[Glossary]:
        fields = "name", "source_language_code", "target_language_code", "entry_count"
        return [
            Glossary(**{field: getattr(loaded.message, field) for field in fields})
            for place, loaded in sorted(self.replica.records.items())
            if owner_of(place) == tenant
        ]

    async def put(self, tenant: str, glossary: Glossary, validate_only: bool = False) -> None:
        for name in tenant, glossary.name:
            if not _NAME.fullmatch(name):
                problem = f"The name {quoted(name)} is not up to 63 of a-z, 0-9, - and _"
                raise invalid("BAD_GLOSSARY", f"{problem}; choose another.")
        for code in glossary.source_language_code, glossary.target_language_code:
            if code and not is_language_code(code):
                raise invalid(
                    "BAD_LANGUAGE_CODE", f"{quoted(code)} is not a BCP-47 code, as 'en' is."
                )
        async with self._storing:
            await asyncio.to_thread(_check_entries, glossary.entries, MAX_ENTRIES)
            if not validate_only:
                await self.replica.put(_place(tenant, glossary.name), glossary)

    async def delete(self, tenant: str, name: str) -> None:
        if not self._is_unreadable(tenant, name):
            self._find(tenant, name)
        await self.replica.delete(_place(tenant, name))

    def _find(self, tenant: str, name: str) -> Loaded[Glossary, Terms]:
        # The check keeps "other.name" from reaching another tenant's.
        if _NAME.fullmatch(name) and (loaded := self.replica.records.get(_place(tenant, name))):
            return loaded
        if self._is_unreadable(tenant, name):
            raise unreadable_record(name)
        if not self.replica.is_loaded:
            raise redis_down()
        message = f"There is no glossary {quoted(name)}; store it first."
        raise RefusalError(StatusCode.NOT_FOUND, "UNKNOWN_GLOSSARY", message)

    def _is_unreadable(self, tenant: str, name: str) -> bool:
        return bool(_NAME.fullmatch(name)) and _place(tenant, name) in self.replica.unreadable


def owner_of(place: str) -> str:
    return place.rpartition(".")[0] or DEFAULT_TENANT


def _place(tenant: str, name: str) -> str:
    return name if tenant == DEFAULT_TENANT else f"{tenant}.{name}"


def _compile(glossary: Glossary) -> Terms:
    glossary.entry_count = len(glossary.entries)
    return Terms(glossary.entries)


def _fits(stated: str, used: str) -> bool:
    return not stated or same_language(stated, used)


def _regions_differ(stated: str, used: str) -> bool:
    """Swiss terms are wrong in a text for Germany. A code with no region fits every region."""
    regions = {langcodes.get(code).territory for code in (stated, used) if code}
    return len(regions - {None}) > 1


def _last_mentions(names: Sequence[str]) -> list[str]:
    """Each name once, since a later glossary overrides an earlier one."""
    return list(dict.fromkeys(reversed(names)))[::-1]


def _check_entries(entries: Sequence[GlossaryEntry], most: int) -> None:
    if len(entries) > most:
        raise invalid(
            "BAD_GLOSSARY", f"There are {len(entries)} entries and the limit is {most}; use fewer."
        )
    for number, entry in enumerate(entries, 1):
        if (
            not TOKEN.search(entry.source)
            or max(len(entry.source), len(entry.target)) > MAX_TERM_CHARACTERS
        ):
            problem = (
                f"Entry {number} has a blank source or a side over {MAX_TERM_CHARACTERS} characters"
            )
            raise invalid("BAD_GLOSSARY", f"{problem}; change it.")
