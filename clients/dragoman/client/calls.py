"""What the two clients share: requests, the retry policy, and a stream's unanswered texts."""

import math
import random
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Generic, Literal, TypedDict, TypeVar

import grpc

from dragoman.client.results import Entry, Result, TranslationError, read_result
from dragoman.v1 import translation_pb2 as api

Id = TypeVar("Id")

DEFAULT_RETRIES = 8
_CHOICES: dict[str, dict[str, int]] = {
    "priority": {"interactive": api.PRIORITY_INTERACTIVE, "bulk": api.PRIORITY_BULK},
    "engine": {"neural": api.ENGINE_NEURAL, "phrase": api.ENGINE_PHRASE, "auto": api.ENGINE_AUTO},
    "format": {
        "text": api.FORMAT_UNSPECIFIED,
        "html": api.FORMAT_HTML,
        "markdown": api.FORMAT_MARKDOWN,
    },
}
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0


class Options(TypedDict, total=False):
    """The keyword options of a translation. docs/api.md describes each."""

    model: str | None
    beam_size: int | None
    n_best: int | None
    priority: Literal["interactive", "bulk"] | None
    no_store: bool
    engine: Literal["neural", "phrase", "auto"] | None
    format: Literal["text", "html", "markdown"]
    align: bool
    glossaries: Sequence[str]
    glossary_entries: Mapping[str, str] | Iterable[Entry]


def request_fields(source: str | None, target: str, options: Options) -> dict[str, Any]:
    languages = {"source_language_code": source, "target_language_code": target}
    return languages | {"options": as_options(options) if options else None}


def as_options(options: Options) -> api.Options:
    given: dict[str, Any] = {name: each for name, each in options.items() if each is not None}
    for name in _CHOICES.keys() & given:
        if given[name] not in _CHOICES[name]:
            raise ValueError(f"{name} is {given[name]!r}; use {' or '.join(_CHOICES[name])}.")
        given[name] = _CHOICES[name][given[name]]
    if isinstance(given.get("glossaries"), str):
        given["glossaries"] = [given["glossaries"]]
    given["glossary_entries"] = entries_of(given.get("glossary_entries", ()))
    return api.Options(**given)


def entries_of(entries: Mapping[str, str] | Iterable[Entry]) -> list[api.GlossaryEntry]:
    pairs: Iterable[Any] = entries.items() if isinstance(entries, Mapping) else entries
    return [api.GlossaryEntry(**Entry(*each)._asdict()) for each in pairs]


class Attempts:
    """Keeps one call's deadline and counts its retries. The deadline covers all the attempts."""

    def __init__(self, timeout: float | None, retries: int) -> None:
        self._deadline = math.inf if timeout is None else time.monotonic() + timeout
        self._retries = retries
        self.failures = 0

    @property
    def timeout(self) -> float | None:
        return None if self._deadline == math.inf else self._deadline - time.monotonic()

    def pause_after(self, failure: Any) -> float:
        """Seconds to wait after a grpc.RpcError. Raises if another attempt is pointless."""
        code, details = failure.code(), failure.details()
        if code == grpc.StatusCode.CANCELLED and details == "CANCELLED":
            # So gRPC ends the calls that a stopping server has received but not yet begun.
            code, details = grpc.StatusCode.UNAVAILABLE, "The gateway is stopping; try again."
        trailers = dict(tuple(failure.trailing_metadata() or ()))
        reason = trailers.get("dragoman-reason", "")
        pause = min(_FIRST_PAUSE * 2.0 ** min(self.failures, 16), _LONGEST_PAUSE)
        pause *= random.uniform(0.5, 1.0)
        self.failures += 1
        # gRPC's own refusal of an oversized message is RESOURCE_EXHAUSTED too, but has no reason.
        exhausted = code == grpc.StatusCode.RESOURCE_EXHAUSTED and reason
        if (
            not (code == grpc.StatusCode.UNAVAILABLE or exhausted)
            or self.failures > self._retries
            or time.monotonic() + pause >= self._deadline
        ):
            error = TranslationError(details or code.name, code, reason)
            error.request_id = trailers.get("x-request-id", "")
            raise error from None
        return pause


class Ledger(Generic[Id]):
    """Keeps a stream's texts until they are answered, so that a broken stream can resume."""

    def __init__(self, source: str | None, target: str, options: Options) -> None:
        self.count = 0
        self.complete = False  # nothing more will be added
        self.input_error: Exception | None = None
        self._fields = request_fields(source, target, options)
        self._unanswered: dict[int, tuple[Id, api.StreamTranslateRequest]] = {}

    @property
    def first_unanswered(self) -> int:
        return min(self._unanswered.copy(), default=self.count)

    def add(self, item: tuple[Id, str]) -> None:
        caller_id, text = item
        request = api.StreamTranslateRequest(id=str(self.count), text=text, **self._fields)
        self._unanswered[self.count] = caller_id, request
        self.count += 1

    def end(self, error: Exception) -> None:
        """The input is over, or broke. Texts already read are still answered."""
        if not isinstance(error, StopIteration | StopAsyncIteration):
            self.input_error = error
        self.complete = True

    def request(self, number: int) -> api.StreamTranslateRequest | None:
        entry = self._unanswered.get(number)
        return entry[1] if entry else None

    def settle(self, response: api.StreamTranslateResponse) -> tuple[Id, Result]:
        return self._unanswered.pop(int(response.id))[0], read_result(response.result)
