"""What every call passes through, on either port."""

import asyncio
import itertools
import logging
import math
import re
import secrets
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

from grpc import StatusCode
from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from dragoman.base.request_ids import REQUEST_ID
from dragoman.gateway.auth.rate_limits import TokenBucket
from dragoman.gateway.auth.tokens import ANYONE, Right, Tokens
from dragoman.gateway.context import RequestContext
from dragoman.gateway.errors import as_refusal
from dragoman.gateway.metrics import Metrics
from dragoman.jobs.redis_connection import RedisFaultError

Value = TypeVar("Value")
Headers = Mapping[str, Any]

_GIVEN_ID = re.compile(r"[\w.:=+/-]{1,128}", re.ASCII)
_FAILURES_LOGGED = 10  # a second, or an overload would also flood the log

_log = logging.getLogger(__name__)


class Middleware:
    """Authenticates a call, builds its context, and counts, logs and traces how it ended."""

    def __init__(self, tokens: Tokens, metrics: Metrics, log_all: bool) -> None:
        self.tokens = tokens
        self.redis_fault: RedisFaultError | None = None  # while set, the cause of any outage
        self._metrics = metrics
        self._log_all = log_all
        self._failures = TokenBucket(_FAILURES_LOGGED, None)
        self._ids = map(f"{secrets.token_hex(6)}-{{:x}}".format, itertools.count())
        is_traced = not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
        self._tracer = trace.get_tracer("dragoman") if is_traced else None
        logging.getLogger("opentelemetry.trace.span").disabled = True  # it quotes a bad tracestate
        self.watches_all = log_all or is_traced

    def request_id(self, headers: Headers) -> str:
        """The caller's own id for the call if it is well formed, or else a new one."""
        given = headers.get("x-request-id")
        return given if given and _GIVEN_ID.fullmatch(given) else next(self._ids)

    async def handle(
        self,
        method: str,
        right: Right | None,
        headers: Headers,
        request_id: str,
        work: Callable[[RequestContext], Awaitable[Value]],
        deadline: float = math.inf,
    ) -> Value:
        """Raises only a RefusalError, so that no exception's own text reaches the caller.

        A call that needs no `right` is open to callers who have no token.
        """
        REQUEST_ID.set(request_id)
        started, code, reason, caller = time.perf_counter(), StatusCode.OK, "", ANYONE
        span = self._start_span(method, headers, request_id)
        try:
            if right:
                caller = self.tokens.identify(headers.get("authorization", ""))
                caller.require(right)
            return await work(RequestContext(deadline, caller, request_id, _traceparent(span)))
        except asyncio.CancelledError:
            late = deadline - time.monotonic() < 0.005  # the caller's timer fires first
            code = StatusCode.DEADLINE_EXCEEDED if late else StatusCode.CANCELLED
            raise
        except Exception as error:
            refusal = as_refusal(error)
            if self.redis_fault and refusal.code == StatusCode.UNAVAILABLE:
                refusal = as_refusal(self.redis_fault)
            code, reason = refusal.code, refusal.reason
            raise refusal from None
        finally:
            self._metrics.ended(method, code, reason)
            failed = code not in (StatusCode.OK, StatusCode.CANCELLED)
            if span or self._log_all or failed:
                facts = {"status": code.name, "reason": reason, "token": caller.name}
                self._report(method, facts, span, failed, time.perf_counter() - started)

    def _start_span(self, method: str, headers: Headers, request_id: str) -> trace.Span | None:
        if self._tracer is None:
            return None
        parent = TraceContextTextMapPropagator().extract(headers)
        attributes = {"dragoman.request_id": request_id}
        span = self._tracer.start_span(method, parent, trace.SpanKind.SERVER, attributes)
        return span if span.is_recording() else None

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


def _traceparent(span: trace.Span | None) -> str:
    """The header that makes a worker's spans children of this one."""
    if span is None:
        return ""
    carrier: dict[str, str] = {}
    TraceContextTextMapPropagator().inject(carrier, trace.set_span_in_context(span))
    return carrier["traceparent"]
