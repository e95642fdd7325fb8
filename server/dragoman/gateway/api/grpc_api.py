"""The gRPC port: the service's handlers, health and reflection."""

import asyncio
import dataclasses
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

import grpc
from google.protobuf.message import DecodeError
from google.rpc import error_details_pb2, status_pb2
from grpc import StatusCode
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from grpc_status import rpc_status

from dragoman.base.errors import SetupError
from dragoman.gateway.api.middleware import Middleware
from dragoman.gateway.api.response_cache import CachedResponse, ResponseCache
from dragoman.gateway.api.service import TranslationService, request_cost, required_right
from dragoman.gateway.api.streaming import answer_each
from dragoman.gateway.auth.rate_limits import cost_of
from dragoman.gateway.context import RequestContext
from dragoman.gateway.dispatch.turns import Turns
from dragoman.gateway.errors import RefusalError, invalid
from dragoman.gateway.metrics import Metrics
from dragoman.gateway.settings import DEFAULT_TENANT, GatewaySettings
from dragoman.gateway.translate.budget import Budgets
from dragoman.gateway.translate.large_requests import reply_bytes
from dragoman.gateway.translate.wire import Encoded
from dragoman.v1 import translation_pb2 as api

SERVICE = "dragoman.v1.TranslationService"
_KEEPALIVE_MS = 60_000  # finds callers who vanished without closing
_SHORTEST_PING_MS = 10_000  # between a caller's keepalives; gRPC's default is five minutes
_LARGE_REPLY_BYTES = 1 << 20
_WORKING_BYTES = 16  # that a stream's text takes while it is translated, for each of its reply

Context = grpc.aio.ServicerContext[Any, Any]
Response = TypeVar("Response")


class GrpcApi:
    """Serves the translation service, health checks and reflection over gRPC.

    The health of "" says that the process lives, and that of SERVICE that it has workers.
    """

    def __init__(
        self,
        service: TranslationService,
        middleware: Middleware,
        responses: ResponseCache,
        metrics: Metrics,
        budgets: Budgets,
        turns: Turns,
    ) -> None:
        self.health = health.aio.HealthServicer()
        self._service = service
        self._middleware = middleware
        self._responses = responses
        self._metrics = metrics
        self._budgets = budgets
        self._turns = turns
        self._has_workers: bool | None = None

    def bind(
        self, settings: GatewaySettings, tls: grpc.ServerCredentials | None
    ) -> tuple[grpc.aio.Server, str]:
        options = {
            "grpc.so_reuseport": 0,  # or a second server shares a taken port, silently
            "grpc.max_receive_message_length": settings.max_message_bytes,
            "grpc.keepalive_time_ms": _KEEPALIVE_MS,
            "grpc.keepalive_permit_without_calls": 1,
            "grpc.http2.min_ping_interval_without_data_ms": _SHORTEST_PING_MS,
        }
        if settings.max_connection_seconds:
            options["grpc.max_connection_age_ms"] = round(1000 * settings.max_connection_seconds)
        server = grpc.aio.server(options=list(options.items()))
        handlers: dict[str, Any] = {
            method.name: grpc.unary_unary_rpc_method_handler(self._unary(method.name))
            for method in api.DESCRIPTOR.services_by_name["TranslationService"].methods
            if not method.client_streaming
        }
        handlers["StreamTranslate"] = grpc.stream_stream_rpc_method_handler(
            self._stream, api.StreamTranslateRequest.FromString
        )
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE, handlers)])
        health_pb2_grpc.add_HealthServicer_to_server(self.health, server)
        names = [SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, server)
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        place = f"{host}:{settings.port}"
        try:
            port = server.add_secure_port(place, tls) if tls else server.add_insecure_port(place)
        except RuntimeError as error:
            raise SetupError(
                f"Cannot listen on {place}; free it, or give another --port."
            ) from error
        return server, f"{host}:{port}"

    async def report_workers(self, present: bool) -> None:
        if present != self._has_workers:
            self._has_workers = present
            statuses = health_pb2.HealthCheckResponse
            await self.health.set(SERVICE, statuses.SERVING if present else statuses.NOT_SERVING)

    def _unary(self, method: str) -> Callable[[bytes, Context], Awaitable[bytes]]:
        parse = getattr(api, f"{method}Request").FromString
        middleware, responses = self._middleware, self._responses

        async def answer(request: bytes, context: Context, call: RequestContext) -> bytes:
            started, tenant = time.perf_counter(), call.caller.tenant
            if cached := responses.get(tenant, method, request):
                call.caller.spend(cached.cost)
                return self._send_again(cached, started)
            async with self._budgets.requests.reserve(tenant, len(request)):
                try:
                    epoch, parsed = responses.epoch, parse(request)
                except DecodeError:
                    raise invalid(
                        "BAD_MESSAGE", "The request is not a valid message; check its encoding."
                    ) from None
                served = await self._service.answer(method, parsed, call)
                reply: bytes = served.value.SerializeToString()
                if len(reply) > _LARGE_REPLY_BYTES:
                    self._count_until_sent(context, tenant, len(request), len(reply))
            if served.usage.is_repeatable:
                response = CachedResponse(reply, served.usage, request_cost(parsed))
                responses.put(tenant, method, request, response, epoch)
            return reply

        async def handler(request: bytes, context: Context) -> bytes:
            if not (middleware.tokens.are_required or middleware.watches_all):
                started = time.perf_counter()  # there is no need to read the metadata
                if cached := responses.get(DEFAULT_TENANT, method, request):
                    self._metrics.ended(method, StatusCode.OK)
                    return self._send_again(cached, started)
            return await self._handle(method, context, partial(answer, request, context))

        return handler

    def _count_until_sent(self, context: Any, tenant: str, request: int, reply: int) -> None:
        """gRPC keeps the request's bytes, the reply's and a copy of those until they are read."""
        for budget, size in (self._budgets.requests, request), (self._budgets.replies, 2 * reply):
            claim = budget.hold(tenant, size)
            context.add_done_callback(lambda _, held=claim, by=budget: by.release(held))

    def _send_again(self, cached: CachedResponse, started: float) -> bytes:
        self._metrics.memory_hits.inc(cached.usage.hits)
        for tally in cached.usage.tallies:
            self._metrics.succeeded(tally, time.perf_counter() - started)
        return cached.reply

    async def _stream(
        self, requests: AsyncIterator[api.StreamTranslateRequest], context: Context
    ) -> None:
        authorization = _headers(context).get("authorization", "")

        async def paced() -> AsyncIterator[api.StreamTranslateRequest]:
            """A stream waits for its rate limit, and ends if its token is revoked."""
            async for item in requests:
                if bucket := self._middleware.tokens.identify(authorization).bucket:
                    await bucket.wait_to_take(cost_of(1, item.ByteSize()))
                await self._turns.take()
                yield item

        async def serve(call: RequestContext) -> None:
            call = dataclasses.replace(call, is_heavy=True)

            async def answer(item: api.StreamTranslateRequest) -> bytes:
                code, reason = StatusCode.OK, ""
                try:
                    result = await self._service.stream_text(item, call)
                except RefusalError as refusal:
                    if refusal.retryable:
                        raise
                    result = api.Result(error=refusal.as_message())
                    code, reason = refusal.code, refusal.reason
                self._metrics.ended("StreamTranslate.text", code, reason)
                return _stream_response(item.id, result)

            try:
                await answer_each(paced(), _weight, answer, context.write)
            except grpc.aio.InternalError:  # a write to a caller who has gone
                raise asyncio.CancelledError from None

        await self._handle("StreamTranslate", context, serve)

    async def _handle(
        self, method: str, context: Context, work: Callable[[RequestContext], Awaitable[Response]]
    ) -> Response:
        headers, remaining = _headers(context), context.time_remaining()
        deadline = math.inf if remaining is None else time.monotonic() + remaining
        request_id, right = self._middleware.request_id(headers), required_right(method)
        try:
            return await self._middleware.handle(method, right, headers, request_id, work, deadline)
        except RefusalError as refusal:
            status, reason = _status(refusal), refusal.reason
        # The reason by itself too, for clients that do without google.rpc.
        extra = ("dragoman-reason", reason), ("x-request-id", request_id)
        await context.abort(status.code, status.details, (*status.trailing_metadata, *extra))


def _weight(item: api.StreamTranslateRequest) -> int:
    return _WORKING_BYTES * reply_bytes(len(item.text), item.options) + item.ByteSize()


def _stream_response(name: str, result: api.Result | Encoded) -> bytes:
    if isinstance(result, api.Result):
        return api.StreamTranslateResponse(id=name, result=result).SerializeToString()
    response = Encoded([api.StreamTranslateResponse(id=name).SerializeToString()])
    response.add_field(api.StreamTranslateResponse.RESULT_FIELD_NUMBER, result)
    return response.SerializeToString()


def _headers(context: Context) -> dict[str, Any]:
    return dict(context.invocation_metadata() or ())


def _status(refusal: RefusalError) -> grpc.Status:
    status = status_pb2.Status(code=refusal.code.value[0], message=str(refusal))
    status.details.add().Pack(error_details_pb2.ErrorInfo(reason=refusal.reason, domain="dragoman"))
    return rpc_status.to_status(status)
