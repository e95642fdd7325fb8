"""The blocking client."""

from __future__ import annotations

import itertools
import threading
import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import grpc

from dragoman.client import calls
from dragoman.client.calls import Attempts, Id, Ledger, Options
from dragoman.client.results import Model, Result, read_model, read_result
from dragoman.v1 import translation_pb2 as api
from dragoman.v1.translation_pb2_grpc import TranslationServiceStub

if TYPE_CHECKING:
    from typing import Self

    from typing_extensions import Unpack


class Client:
    """One connection, safe to share between threads.

    A call that fails raises TranslationError. An outage or a full queue is first retried, with
    growing pauses, up to `retries` times and never past the call's `timeout` in seconds.
    """

    def __init__(
        self, address: str = calls.DEFAULT_ADDRESS, *, retries: int = calls.DEFAULT_RETRIES
    ) -> None:
        self._channel = grpc.insecure_channel(address, calls.CHANNEL_OPTIONS)
        self._stub = TranslationServiceStub(self._channel)
        self._retries = retries

    def translate(
        self,
        texts: Iterable[str],
        *,
        source: str,
        target: str,
        timeout: float | None = None,
        **options: Unpack[Options],
    ) -> list[Result]:
        """One result for each text, in order."""
        request = calls.batch_request(texts, source, target, options)
        return list(map(read_result, self._call(self._stub.Translate, request, timeout).results))

    def translate_stream(
        self,
        items: Iterable[tuple[Id, str]],
        *,
        source: str,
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
            call = self._stub.StreamTranslate(requests, timeout=attempts.timeout)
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

    def list_models(self, *, timeout: float | None = None) -> list[Model]:
        response = self._call(self._stub.ListModels, api.ListModelsRequest(), timeout)
        return list(map(read_model, response.models))

    def purge_cache(self, *, timeout: float | None = None) -> None:
        self._call(self._stub.PurgeCache, api.PurgeCacheRequest(), timeout)

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, method: Any, request: object, timeout: float | None) -> Any:
        attempts = Attempts(timeout, self._retries)
        while True:
            try:
                return method(request, timeout=attempts.timeout)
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
