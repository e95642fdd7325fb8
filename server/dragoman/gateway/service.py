"""The handlers of dragoman.v1.TranslationService."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Awaitable, Sequence
from typing import Any, TypeVar

import grpc
from google.rpc import error_details_pb2, status_pb2
from grpc import StatusCode
from grpc_status import rpc_status

from dragoman.gateway.cache import Cache
from dragoman.gateway.errors import RefusalError, redis_down
from dragoman.gateway.metrics import Metrics
from dragoman.gateway.order import make_order
from dragoman.gateway.router import Router
from dragoman.gateway.streaming import answer_each
from dragoman.gateway.translator import Translator, Windows
from dragoman.pool.errors import without_text
from dragoman.pool.queue import QueueDownError
from dragoman.v1 import translation_pb2 as api

Context = grpc.aio.ServicerContext[Any, Any]
Response = TypeVar("Response")

_log = logging.getLogger(__name__)


class TranslationService:
    def __init__(
        self, translator: Translator, router: Router, cache: Cache, metrics: Metrics
    ) -> None:
        self._translator = translator
        self._router = router
        self._cache = cache
        self._metrics = metrics

    async def Translate(self, request: api.TranslateRequest, context: Context) -> Any:
        windows, deadline = self._translator.new_windows(), _deadline(context)
        work = self._translate(request, request.texts, api.PRIORITY_INTERACTIVE, deadline, windows)
        return api.TranslateResponse(results=await self._guard("Translate", context, work))

    async def StreamTranslate(
        self, requests: AsyncIterator[api.StreamTranslateRequest], context: Context
    ) -> None:
        windows, deadline = self._translator.new_windows(), _deadline(context)

        async def answer(request: api.StreamTranslateRequest) -> api.StreamTranslateResponse:
            code = StatusCode.OK
            try:
                texts = [request.text]
                [result] = await self._translate(
                    request, texts, api.PRIORITY_BULK, deadline, windows
                )
            except RefusalError as refusal:
                if refusal.retryable:
                    raise
                result, code = api.Result(error=refusal.as_message()), refusal.code
            self._metrics.ended("StreamTranslate.text", code)
            return api.StreamTranslateResponse(id=request.id, result=result)

        await self._guard("StreamTranslate", context, answer_each(requests, answer, context.write))

    async def ListModels(self, request: api.ListModelsRequest, context: Context) -> Any:
        self._metrics.ended("ListModels", StatusCode.OK)
        return api.ListModelsResponse(models=self._router.live_models())

    async def PurgeCache(self, request: api.PurgeCacheRequest, context: Context) -> Any:
        await self._guard("PurgeCache", context, asyncio.shield(self._cache.purge()))
        return api.PurgeCacheResponse()

    async def _translate(
        self,
        request: api.TranslateRequest | api.StreamTranslateRequest,
        texts: Sequence[str],
        priority: api.Priority,
        deadline: float,
        windows: Windows,
    ) -> list[api.Result]:
        started, options = time.perf_counter(), request.options
        source, target = request.source_language_code, request.target_language_code
        order = make_order(self._router.routes(source, target, options.model), options, priority)
        results = await self._translator.translate(order, texts, deadline, windows)
        if order.fallback and (stand_ins := sum(each.translation.fallback for each in results)):
            order = order.fallback
            self._metrics.fell_back(order.recipe.route, stand_ins)
        self._metrics.succeeded(order.recipe.route, time.perf_counter() - started)
        return results

    async def _guard(self, method: str, context: Context, work: Awaitable[Response]) -> Response:
        """Counts the call by its status, and lets no exception's own text reach the caller."""
        try:
            response = await work
        except asyncio.CancelledError:
            late = _deadline(context) - time.monotonic() < 0.005  # the caller's timer fires first
            self._metrics.ended(
                method, StatusCode.DEADLINE_EXCEEDED if late else StatusCode.CANCELLED
            )
            raise
        except Exception as error:
            refusal = _as_refusal(error)
            self._metrics.ended(method, refusal.code)
            status = _status(refusal)
            # The reason by itself too, for clients that do without google.rpc.
            trailers = (*status.trailing_metadata, ("dragoman-reason", refusal.reason))
            await context.abort(status.code, status.details, trailers)
        self._metrics.ended(method, StatusCode.OK)
        return response


def _deadline(context: Context) -> float:
    remaining = context.time_remaining()
    return math.inf if remaining is None else time.monotonic() + remaining


def _as_refusal(error: Exception) -> RefusalError:
    if isinstance(error, RefusalError):
        return error
    if isinstance(error, QueueDownError):
        return redis_down()
    _log.error("A call failed with %s", without_text(error))
    return RefusalError(StatusCode.INTERNAL, "INTERNAL", "The gateway failed; see its log.")


def _status(refusal: RefusalError) -> grpc.Status:
    status = status_pb2.Status(code=refusal.code.value[0], message=str(refusal))
    status.details.add().Pack(error_details_pb2.ErrorInfo(reason=refusal.reason, domain="dragoman"))
    return rpc_status.to_status(status)
