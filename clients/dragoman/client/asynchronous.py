"""The asyncio client."""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic

import grpc

from dragoman.client import calls, methods
from dragoman.client.calls import Attempts, Id, Ledger, Options
from dragoman.client.connection import DEFAULT_ADDRESS, Headers, Tls, metadata_source, open_channel
from dragoman.client.methods import QueryOptions, Sections, Unary, Value
from dragoman.client.queries import QueryResult
from dragoman.client.results import (
    Correction,
    Detection,
    Entry,
    Glossary,
    Model,
    Result,
    Section,
    Topic,
)
from dragoman.v1 import translation_pb2 as api
from dragoman.v1.translation_pb2_grpc import TranslationServiceStub

if TYPE_CHECKING:
    from typing import Self

    from typing_extensions import Unpack


class AsyncClient:
    """Client's methods, to await. Make it on the event loop that will use it."""

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        retries: int = calls.DEFAULT_RETRIES,
        token: str | None = None,
        tls: Tls | None = None,
        headers: Headers | None = None,
    ) -> None:
        self._metadata = metadata_source(token, headers)
        self._channel = open_channel(grpc.aio, address, tls)
        self._stub = TranslationServiceStub(self._channel)
        self._retries = retries

    async def translate(
        self,
        texts: Iterable[str],
        *,
        source: str | None = None,
        target: str,
        timeout: float | None = None,
        **options: Unpack[Options],
    ) -> list[Result]:
        return await self._call(methods.translate(texts, source, target, options), timeout)

    async def translate_stream(
        self,
        items: Iterable[tuple[Id, str]] | AsyncIterable[tuple[Id, str]],
        *,
        source: str | None = None,
        target: str,
        timeout: float | None = None,
        **options: Unpack[Options],
    ) -> AsyncIterator[tuple[Id, Result]]:
        ledger: Ledger[Id] = Ledger(source, target, options)
        attempts, reader = Attempts(timeout, self._retries), _Reader(ledger, items)
        try:
            while True:
                call = self._stub.StreamTranslate(
                    reader.requests(), timeout=attempts.timeout, metadata=self._metadata()
                )
                try:
                    async for response in call:
                        attempts.failures = 0
                        yield ledger.settle(response)
                    break
                except grpc.RpcError as failure:
                    await asyncio.sleep(attempts.pause_after(failure))
                finally:
                    call.cancel()
        finally:
            reader.close()
        if ledger.input_error:
            raise ledger.input_error

    async def translate_sections(
        self,
        sections: Sections,
        *,
        source: str | None = None,
        target: str,
        timeout: float | None = None,
        **options: Unpack[Options],
    ) -> list[Section]:
        return await self._call(
            methods.translate_sections(sections, source, target, options), timeout
        )

    async def classify_sections(
        self,
        sections: Sections,
        *,
        language: str,
        timeout: float | None = None,
        **options: Unpack[Options],
    ) -> list[Topic | None]:
        return await self._call(methods.classify_sections(sections, language, options), timeout)

    async def translate_query(
        self,
        query: str,
        *,
        source: str | None = None,
        target: str | Sequence[str],
        timeout: float | None = None,
        **options: Unpack[QueryOptions],
    ) -> QueryResult:
        return await self._call(methods.translate_query(query, source, target, options), timeout)

    async def detect_language(
        self, texts: Iterable[str], *, timeout: float | None = None
    ) -> list[Detection]:
        return await self._call(methods.detect_language(texts), timeout)

    async def list_models(self, *, timeout: float | None = None) -> list[Model]:
        return await self._call(methods.list_models(), timeout)

    async def purge_cache(self, *, timeout: float | None = None) -> None:
        return await self._call(methods.purge_cache(), timeout)

    async def put_glossary(
        self,
        name: str,
        entries: Mapping[str, str] | Iterable[Entry],
        *,
        source: str = "",
        target: str = "",
        timeout: float | None = None,
    ) -> None:
        return await self._call(methods.put_glossary(name, entries, source, target), timeout)

    async def get_glossary(self, name: str, *, timeout: float | None = None) -> Glossary:
        return await self._call(methods.get_glossary(name), timeout)

    async def list_glossaries(self, *, timeout: float | None = None) -> list[Glossary]:
        return await self._call(methods.list_glossaries(), timeout)

    async def delete_glossary(self, name: str, *, timeout: float | None = None) -> None:
        return await self._call(methods.delete_glossary(name), timeout)

    async def submit_feedback(
        self,
        corrections: Iterable[Correction],
        *,
        source: str,
        target: str,
        engine: str | None = None,
        timeout: float | None = None,
    ) -> float:
        return await self._call(
            methods.submit_feedback(corrections, source, target, engine), timeout
        )

    async def call(self, method: str, request: Any, *, timeout: float | None = None) -> Any:
        return await self._call(Unary(method, request, lambda response: response), timeout)

    async def close(self) -> None:
        await self._channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _call(self, unary: Unary[Value], timeout: float | None) -> Value:
        attempts, method = Attempts(timeout, self._retries), getattr(self._stub, unary.method)
        while True:
            try:
                return unary.read(
                    await method(unary.request, timeout=attempts.timeout, metadata=self._metadata())
                )
            except grpc.RpcError as failure:
                await asyncio.sleep(attempts.pause_after(failure))


class _Reader(Generic[Id]):
    """Reads the caller's items in a task of its own, which a broken call does not cancel."""

    def __init__(
        self, ledger: Ledger[Id], items: Iterable[tuple[Id, str]] | AsyncIterable[tuple[Id, str]]
    ) -> None:
        self._ledger = ledger
        self._items = aiter(items) if isinstance(items, AsyncIterable) else iter(items)
        self._reading: asyncio.Task[None] | None = None

    async def requests(self) -> AsyncIterator[api.StreamTranslateRequest]:
        ledger = self._ledger
        for number in itertools.count(ledger.first_unanswered):
            if number == ledger.count and not ledger.complete:
                if self._reading is None or self._reading.done():
                    self._reading = asyncio.create_task(self._read())
                await asyncio.shield(self._reading)
            if number == ledger.count:
                return
            if request := ledger.request(number):
                yield request

    def close(self) -> None:
        if self._reading:
            self._reading.cancel()

    async def _read(self) -> None:
        items = self._items
        try:
            self._ledger.add(
                await anext(items) if isinstance(items, AsyncIterator) else next(items)
            )
        except Exception as error:
            self._ledger.end(error)
