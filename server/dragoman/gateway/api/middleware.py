"""One call, on either port: who makes it, and how it is counted, logged and traced."""

import asyncio
import itertools
import logging
import math
import re
import secrets
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from grpc import StatusCode
from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from dragoman.base.request_ids import REQUEST_ID
from dragoman.gateway.auth.rate_limits import Bucket
from dragoman.gateway.auth.tokens import ANYONE, Caller, Right, Tokens
from dragoman.gateway.errors import as_refusal
from dragoman.gateway.metrics import Metrics, Tally
from dragoman.v1.translation_pb2 import Engine

Value = TypeVar("Value")

_GIVEN_ID = re.compile(r"[\w.:=+/-]{1,128}", re.ASCII)
_FAILURES_LOGGED = 10  # a second, or an overload would also flood the log

_log = logging.getLogger(__name__)


@dataclass
class Call:
    """What the texts of one call share."""

    deadline: float = math.inf  # on the monotonic clock
    caller: Caller = ANYONE
    request_id: str = ""
    traceparent: str = ""
    is_traffic: bool = True  # false for the gateway's own measurements
    # Bound its sentences in flight on each engine, so that no document fills a queue.
    windows: dict[Engine, asyncio.Semaphore] = field(default_factory=dict)
    tallies: list[Tally] = field(default_factory=list)
    sentences: int = 0
    cost: int = 0  # against a rate limit
    expires: float = math.inf  # when the first of the cached answers that it used does


class Reception:
    def __init__(self, tokens: Tokens, metrics: Metrics, log_all: bool) -> None:
        self.tokens = tokens
        self._metrics = metrics
        self._log_all = log_all
        self._failures = Bucket(_FAILURES_LOGGED, None)
        self._ids = map(f"{secrets.token_hex(6)}-{{:x}}".format, itertools.count())
        is_traced = not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
        self._tracer = trace.get_tracer("dragoman") if is_traced else None
        self.watches_all = log_all or is_traced

    def new_call(self, headers: Mapping[str, Any], deadline: float = math.inf) -> Call:
        given = headers.get("x-request-id")
        return Call(
            deadline, request_id=given if given and _GIVEN_ID.fullmatch(given) else next(self._ids)
        )

    async def attend(
        self,
        method: str,
        right: Right,
        headers: Mapping[str, Any],
        call: Call,
        work: Callable[[], Awaitable[Value]],
    ) -> Value:
        """Raises only a RefusalError, so that no exception's own text reaches the caller."""
        REQUEST_ID.set(call.request_id)
        started, code, reason = time.perf_counter(), StatusCode.OK, ""
        span = self._start_span(method, headers, call)
        try:
            call.caller = self.tokens.identify(headers.get("authorization", ""))
            call.caller.require(right)
            return await work()
        except asyncio.CancelledError:
            late = call.deadline - time.monotonic() < 0.005  # the caller's timer fires first
            code = StatusCode.DEADLINE_EXCEEDED if late else StatusCode.CANCELLED
            raise
        except Exception as error:
            refusal = as_refusal(error)
            code, reason = refusal.code, refusal.reason
            raise refusal from None
        finally:
            self._metrics.ended(method, code, reason)
            failed = code not in (StatusCode.OK, StatusCode.CANCELLED)
            if span or self._log_all or failed:
                facts = {"status": code.name, "reason": reason, "token": call.caller.name}
                self._report(method, facts, span, failed, time.perf_counter() - started)

    def _start_span(self, method: str, headers: Mapping[str, Any], call: Call) -> trace.Span | None:
        if self._tracer is None:
            return None
        propagator, carrier = TraceContextTextMapPropagator(), dict[str, str]()
        attributes = {"dragoman.request_id": call.request_id}
        span = self._tracer.start_span(
            method, propagator.extract(headers), trace.SpanKind.SERVER, attributes
        )
        if not span.is_recording():
            return None
        propagator.inject(carrier, trace.set_span_in_context(span))
        call.traceparent = carrier["traceparent"]
        return span

    def _report(
        self, method: str, facts: dict[str, str], span: trace.Span | None, failed: bool, took: float
    ) -> None:
        extra = {"method": method, "seconds": round(took, 6), **facts}
        if span:
            span.set_attributes({f"dragoman.{name}": value for name, value in facts.items()})
            if failed:
                span.set_status(trace.StatusCode.ERROR, facts["reason"])
            span.end()
            extra["trace_id"] = trace.format_trace_id(span.get_span_context().trace_id)
        if self._log_all or (failed and self._failures.take(1)):
            _log.info("%s ended with %s", method, facts["reason"] or facts["status"], extra=extra)
