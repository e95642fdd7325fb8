"""The blocking client."""

from __future__ import annotations

import itertools
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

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


class Client:
    """One connection, safe to share between threads.

    A call that fails raises TranslationError. An outage or a full queue is first retried, with
    growing pauses, up to `retries` times and never past the call's `timeout` in seconds.
    `headers` is asked for more metadata at each attempt, such as a request id or a trace's parent.
    """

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
        self._channel = open_channel(grpc, address, tls)
        self._stub = TranslationServiceStub(self._channel)
        self._retries = retries

    def translate(
        self,
        texts: Iterable[str],
        *,
        source: str | None = None,
        target: str,
        timeout: float | None = None,
        **options: Unpack[Options],
    ) -> list[Result]:
        """One result for each text, in order. With no source, each one's language is detected."""
        return self._call(methods.translate(texts, source, target, options), timeout)

    def translate_stream(
        self,
        items: Iterable[tuple[Id, str]],
        *,
        source: str | None = None,
        target: str,
        timeout: float | None = None,
        **options: Unpack[Options],
    ) -> Iterator[tuple[Id, Result]]:
        """Gives one (id, result) for each (id, text), in any order, reading `items` as it goes.

        A broken stream resumes with the texts that have no answer yet.
        """
        ledger: Ledger[Id] = Ledger(source, target, options)
        attempts = Attempts(timeout, self._retries)
        remaining, reading = iter(items), threading.Lock()
        while True:
            requests = _requests(ledger, remaining, reading)
            call = self._stub.StreamTranslate(
                requests, timeout=attempts.timeout, metadata=self._metadata()
            )
            try:
                for response in call:
                    attempts.failures = 0
                    yield ledger.settle(response)
                break
            except grpc.RpcError as failure:
                time.sleep(attempts.pause_after(failure))
            finally:
                call.cancel()
        if ledger.input_error:
            raise ledger.input_error

    def translate_sections(
        self,
        sections: Sections,
        *,
        source: str | None = None,
        target: str,
        timeout: float | None = None,
        **options: Unpack[Options],
    ) -> list[Section]:
        """A model that reads sections takes each as its texts' context, and tells its topic."""
        return self._call(methods.translate_sections(sections, source, target, options), timeout)

    def classify_sections(
        self,
        sections: Sections,
        *,
        language: str,
        timeout: float | None = None,
        **options: Unpack[Options],
    ) -> list[Topic | None]:
        return self._call(methods.classify_sections(sections, language, options), timeout)

    def translate_query(
        self,
        query: str,
        *,
        source: str | None = None,
        target: str | Sequence[str],
        timeout: float | None = None,
        **options: Unpack[QueryOptions],
    ) -> QueryResult:
        return self._call(methods.translate_query(query, source, target, options), timeout)

    def detect_language(
        self, texts: Iterable[str], *, timeout: float | None = None
    ) -> list[Detection]:
        return self._call(methods.detect_language(texts), timeout)

    def list_models(self, *, timeout: float | None = None) -> list[Model]:
        return self._call(methods.list_models(), timeout)

    def purge_cache(self, *, timeout: float | None = None) -> None:
        return self._call(methods.purge_cache(), timeout)

    def put_glossary(
        self,
        name: str,
        entries: Mapping[str, str] | Iterable[Entry],
        *,
        source: str = "",
        target: str = "",
        timeout: float | None = None,
    ) -> None:
        return self._call(methods.put_glossary(name, entries, source, target), timeout)

    def get_glossary(self, name: str, *, timeout: float | None = None) -> Glossary:
        return self._call(methods.get_glossary(name), timeout)

    def list_glossaries(self, *, timeout: float | None = None) -> list[Glossary]:
        return self._call(methods.list_glossaries(), timeout)

    def delete_glossary(self, name: str, *, timeout: float | None = None) -> None:
        return self._call(methods.delete_glossary(name), timeout)

    def submit_feedback(
        self,
        corrections: Iterable[Correction],
        *,
        source: str,
        target: str,
        engine: str | None = None,
        timeout: float | None = None,
    ) -> float:
        """Gives the BLEU of these translations against their corrections."""
        return self._call(methods.submit_feedback(corrections, source, target, engine), timeout)

    def call(self, method: str, request: Any, *, timeout: float | None = None) -> Any:
        """Any unary method by its name, with the messages of dragoman.v1."""
        return self._call(Unary(method, request, lambda response: response), timeout)

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, unary: Unary[Value], timeout: float | None) -> Value:
        attempts, method = Attempts(timeout, self._retries), getattr(self._stub, unary.method)
        while True:
            try:
                return unary.read(
                    method(unary.request, timeout=attempts.timeout, metadata=self._metadata())
                )
            except grpc.RpcError as failure:
                time.sleep(attempts.pause_after(failure))


def _requests(
    ledger: Ledger[Id], items: Iterator[tuple[Id, str]], reading: threading.Lock
) -> Iterator[api.StreamTranslateRequest]:
    """gRPC reads this in a thread, which may still be waiting for an item after its call broke."""
    for number in itertools.count(ledger.first_unanswered):
        if number == ledger.count:
            with reading:
                if number == ledger.count and not ledger.complete:
                    try:
                        ledger.add(next(items))
                    except Exception as error:
                        ledger.end(error)
        if number == ledger.count:
            return
        if request := ledger.request(number):
            yield request
