"""The handlers of dragoman.v1.TranslationService."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, TypeVar

import grpc
from google.protobuf.message import DecodeError, Message
from google.rpc import error_details_pb2, status_pb2
from grpc import StatusCode
from grpc_status import rpc_status

from dragoman.gateway.cache import Cache
from dragoman.gateway.errors import RefusalError, as_refusal, invalid
from dragoman.gateway.languages import rank_languages
from dragoman.gateway.metrics import Metrics
from dragoman.gateway.queries import translate_query
from dragoman.gateway.repeats import Repeats
from dragoman.gateway.resolver import Call
from dragoman.gateway.streaming import answer_each
from dragoman.gateway.translator import Translator
from dragoman.v1 import translation_pb2 as api

SERVICE = "dragoman.v1.TranslationService"

Context = grpc.aio.ServicerContext[Any, Any]
Response = TypeVar("Response")
Handler = Callable[[Any, Call], Awaitable[Message]]


class TranslationService:
    """The methods in capitals answer the RPCs of the same names, for gRPC and for HTTP."""

    def __init__(
        self, translator: Translator, cache: Cache, repeats: Repeats, metrics: Metrics
    ) -> None:
        self._translator = translator
        self._glossaries = translator.glossaries
        self._cache = cache
        self._repeats = repeats
        self._metrics = metrics

    def add_to(self, server: grpc.aio.Server) -> None:
        handlers: dict[str, Any] = {
            method.name: grpc.unary_unary_rpc_method_handler(self._unary(method.name))
            for method in api.DESCRIPTOR.services_by_name["TranslationService"].methods
            if not method.client_streaming
        }
        handlers["StreamTranslate"] = grpc.stream_stream_rpc_method_handler(
            self._stream,
            api.StreamTranslateRequest.FromString,
            api.StreamTranslateResponse.SerializeToString,
        )
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE, handlers)])

    async def Translate(self, request: api.TranslateRequest, call: Call) -> api.TranslateResponse:
        results = await self._translator.translate(request, api.PRIORITY_INTERACTIVE, call)
        return api.TranslateResponse(results=results)

    async def TranslateQuery(
        self, request: api.TranslateQueryRequest, call: Call
    ) -> api.TranslateQueryResponse:
        return await translate_query(self._translator, request, call)

    async def DetectLanguage(
        self, request: api.DetectLanguageRequest, call: Call
    ) -> api.DetectLanguageResponse:
        self._translator.check_size(request.texts)
        is_html = request.format == api.FORMAT_HTML
        ranked = await rank_languages(self._translator.router, request.texts, is_html)
        return api.DetectLanguageResponse(
            detections=[each[0] if each else api.Detection() for each in ranked]
        )

    async def ListModels(
        self, request: api.ListModelsRequest, call: Call
    ) -> api.ListModelsResponse:
        return api.ListModelsResponse(models=self._translator.router.live_models())

    async def PurgeCache(
        self, request: api.PurgeCacheRequest, call: Call
    ) -> api.PurgeCacheResponse:
        await asyncio.shield(self._cache.purge())
        return api.PurgeCacheResponse()

    async def PutGlossary(
        self, request: api.PutGlossaryRequest, call: Call
    ) -> api.PutGlossaryResponse:
        await asyncio.shield(self._glossaries.put(request.glossary))
        return api.PutGlossaryResponse()

    async def GetGlossary(
        self, request: api.GetGlossaryRequest, call: Call
    ) -> api.GetGlossaryResponse:
        return api.GetGlossaryResponse(glossary=self._glossaries.get(request.name))

    async def ListGlossaries(
        self, request: api.ListGlossariesRequest, call: Call
    ) -> api.ListGlossariesResponse:
        return api.ListGlossariesResponse(glossaries=self._glossaries.summaries())

    async def DeleteGlossary(
        self, request: api.DeleteGlossaryRequest, call: Call
    ) -> api.DeleteGlossaryResponse:
        await asyncio.shield(self._glossaries.delete(request.name))
        return api.DeleteGlossaryResponse()

    def _unary(self, method: str) -> Callable[[bytes, Context], Awaitable[bytes]]:
        handle: Handler = getattr(self, method)
        parse, repeats, metrics = (
            getattr(api, f"{method}Request").FromString,
            self._repeats,
            self._metrics,
        )

        async def answer(request: bytes, call: Call) -> bytes:
            try:
                epoch, parsed = repeats.epoch, parse(request)
            except DecodeError:
                raise invalid(
                    "BAD_MESSAGE", "The request is not a valid message; check its encoding."
                ) from None
            reply = (await handle(parsed, call)).SerializeToString()
            repeats.keep(method, request, reply, call, epoch)
            return reply

        async def handler(request: bytes, context: Context) -> bytes:
            started = time.perf_counter()
            if repeat := repeats.find(method, request):
                metrics.memory_hits.inc(repeat.sentences)
                metrics.ended(method, StatusCode.OK)
                metrics.succeeded(repeat.route, time.perf_counter() - started)
                return repeat.reply
            return await self._guard(method, context, answer(request, Call(_deadline(context))))

        return handler

    async def _stream(
        self, requests: AsyncIterator[api.StreamTranslateRequest], context: Context
    ) -> None:
        call = Call(_deadline(context))

        async def answer(item: api.StreamTranslateRequest) -> api.StreamTranslateResponse:
            code, request = (
                StatusCode.OK,
                api.TranslateRequest(texts=[item.text], options=item.options),
            )
            request.source_language_code = item.source_language_code
            request.target_language_code = item.target_language_code
            try:
                [result] = await self._translator.translate(request, api.PRIORITY_BULK, call)
            except RefusalError as refusal:
                if refusal.retryable:
                    raise
                result, code = api.Result(error=refusal.as_message()), refusal.code
            self._metrics.ended("StreamTranslate.text", code)
            return api.StreamTranslateResponse(id=item.id, result=result)

        await self._guard("StreamTranslate", context, answer_each(requests, answer, context.write))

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
            refusal = as_refusal(error)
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


def _status(refusal: RefusalError) -> grpc.Status:
    status = status_pb2.Status(code=refusal.code.value[0], message=str(refusal))
    status.details.add().Pack(error_details_pb2.ErrorInfo(reason=refusal.reason, domain="dragoman"))
    return rpc_status.to_status(status)
