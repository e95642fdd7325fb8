"""LibreTranslate's API over the same handlers, and a page for trying things out."""

import contextlib
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from importlib import resources
from typing import Any

from aiohttp import web
from google.protobuf import json_format
from google.protobuf.message import Message
from grpc import StatusCode

from dragoman.base.errors import SetupError
from dragoman.gateway.api.middleware import Middleware
from dragoman.gateway.api.service import TranslationService, required_right
from dragoman.gateway.context import RequestContext
from dragoman.gateway.errors import RefusalError, invalid
from dragoman.gateway.routing.router import Router
from dragoman.gateway.settings import GatewaySettings
from dragoman.jobs.queue import MAX_BEAM_SIZE
from dragoman.text.detection import language_name
from dragoman.v1 import translation_pb2 as api

Fields = Mapping[str, Any]

_STATUSES = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.UNAUTHENTICATED: 401,
    StatusCode.PERMISSION_DENIED: 403,
    StatusCode.NOT_FOUND: 404,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.UNAVAILABLE: 503,
}
_ADVICE = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
_METHODS = {"/suggest": "SubmitFeedback"}  # whose right a path needs, if not Translate's
_STRANGER_BYTES = 1 << 20
_PAGE = {"": "text/html", "page.js": "text/javascript", "page.css": "text/css"}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'",
    "X-Content-Type-Options": "nosniff",
}


class HttpApi:
    """Serves LibreTranslate's routes and the web page, through the same service as gRPC."""

    def __init__(self, service: TranslationService, router: Router, middleware: Middleware) -> None:
        self._service = service
        self._router = router
        self._middleware = middleware

    @contextlib.asynccontextmanager
    async def running(
        self, settings: GatewaySettings, tls: ssl.SSLContext | None
    ) -> AsyncIterator[int]:
        """Gives the port."""
        app = web.Application(client_max_size=settings.max_message_bytes)
        for path, answer in {
            "/translate": self._translate,
            "/detect": self._detect,
            "/languages": self._languages,
            "/suggest": self._suggest,
            "/try/text": self._try_text,
            "/try/query": self._try_query,
        }.items():
            app.router.add_post(path, handler := self._handler(path, answer))
            if path == "/languages":
                app.router.add_get(path, handler)
        for name in _PAGE:
            app.router.add_get(f"/{name}", _page)
        # No access log: a query string can hold a user's text.
        runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=settings.drain_seconds
        )
        await runner.setup()
        try:
            try:
                await web.TCPSite(
                    runner, settings.host, settings.http_port, ssl_context=tls
                ).start()
            except OSError as error:
                place = f"{settings.host}:{settings.http_port}"
                raise SetupError(
                    f"Cannot listen on {place}; free it, or give another --http-port."
                ) from error
            yield runner.addresses[0][1]
        finally:
            await runner.cleanup()

    def _handler(
        self, path: str, answer: Callable[[Fields, RequestContext], Awaitable[object]]
    ) -> Callable[[web.Request], Awaitable[web.Response]]:
        middleware, right = self._middleware, required_right(_METHODS.get(path, "Translate"))

        async def handle(request: web.Request) -> web.Response:
            headers = {name.lower(): value for name, value in request.headers.items()}
            request_id, fields = middleware.request_id(headers), None
            if middleware.tokens.are_required and "authorization" not in headers:
                # LibreTranslate's clients send their key in the body. A stranger's must be small.
                with contextlib.suppress(RefusalError):
                    fields = await _fields(request.clone(client_max_size=_STRANGER_BYTES))
                    if key := fields.get("api_key"):
                        headers["authorization"] = f"Bearer {key}"

            async def work(call: RequestContext) -> object:
                return await answer(await _fields(request) if fields is None else fields, call)

            try:
                body = await middleware.handle(f"HTTP {path}", right, headers, request_id, work)
                status = 200
            except RefusalError as refusal:
                body, status = {"error": str(refusal)}, _STATUSES.get(refusal.code, 500)
            extra = {"X-Request-Id": request_id, **_ADVICE.get(status, {})}
            return web.json_response(body, status=status, headers=extra)

        return handle

    async def _translate(self, fields: Fields, call: RequestContext) -> object:
        texts, kind = fields.get("q"), _text(fields, "format", "text").lower()
        is_batch = isinstance(texts, list)
        texts = texts if isinstance(texts, list) else [_text(fields, "q")]
        extra = str(fields.get("alternatives") or 0)
        if kind not in ("text", "html") or not extra.isdecimal() or len(extra) > 9:
            raise invalid("BAD_OPTION", "Give text or html as format, and a count as alternatives.")
        request = api.TranslateRequest(
            texts=[_text({"q": text}, "q") for text in texts],
            source_language_code=_text(fields, "source"),
            target_language_code=_text(fields, "target"),
        )
        request.options.format = api.FORMAT_HTML if kind == "html" else api.FORMAT_UNSPECIFIED
        request.options.n_best = min(int(extra) + 1, MAX_BEAM_SIZE) if int(extra) else 0
        results = (await self._service.answer("Translate", request, call)).value.results
        for error in (result.error for result in results if result.HasField("error")):
            raise RefusalError.from_message(error)
        found = [result.translation for result in results]
        body: dict[str, list[Any]] = {"translatedText": [each.text for each in found]}
        if any(each.HasField("detection") for each in found):
            body["detectedLanguage"] = [_detection(each.detection) for each in found]
        if int(extra):
            body["alternatives"] = [[other.text for other in each.hypotheses[1:]] for each in found]
        return body if is_batch else {key: values[0] for key, values in body.items()}

    async def _detect(self, fields: Fields, call: RequestContext) -> object:
        request = api.DetectLanguageRequest(texts=[_text(fields, "q")])
        reply = (await self._service.answer("DetectLanguage", request, call)).value
        return list(map(_detection, reply.detections))

    async def _suggest(self, fields: Fields, call: RequestContext) -> object:
        request = api.SubmitFeedbackRequest(
            source_language_code=_text(fields, "source"),
            target_language_code=_text(fields, "target"),
            corrections=[api.Correction(source=_text(fields, "q"), corrected=_text(fields, "s"))],
        )
        await self._service.answer("SubmitFeedback", request, call)
        return {"success": True}

    async def _languages(self, fields: Fields, call: RequestContext) -> object:
        call.caller.spend(1)
        targets = self._router.reachable()
        return [
            {"code": code, "name": language_name(code), "targets": targets[code]}
            for code in targets
        ]

    async def _try_text(self, fields: Fields, call: RequestContext) -> object:
        return await self._timed("Translate", fields, api.TranslateRequest(), call)

    async def _try_query(self, fields: Fields, call: RequestContext) -> object:
        return await self._timed("TranslateQuery", fields, api.TranslateQueryRequest(), call)

    async def _timed(
        self, method: str, fields: Fields, request: Message, call: RequestContext
    ) -> object:
        try:
            json_format.ParseDict({k: v for k, v in fields.items() if k != "api_key"}, request)
        except json_format.ParseError:
            raise invalid(
                "BAD_MESSAGE", "The body does not fit the request; see the .proto file."
            ) from None
        started = time.perf_counter()
        reply = (await self._service.answer(method, request, call)).value
        milliseconds = 1000 * (time.perf_counter() - started)
        return json_format.MessageToDict(reply) | {"milliseconds": milliseconds}


async def _fields(request: web.Request) -> Fields:
    try:
        body = (
            await request.json()
            if request.content_type == "application/json"
            else await request.post()
        )
        return {**request.query, **body}
    except web.HTTPRequestEntityTooLarge:
        raise invalid("REQUEST_TOO_LARGE", "The request is too large; send it in parts.") from None
    except (ValueError, TypeError, LookupError, RecursionError):
        raise invalid(
            "BAD_MESSAGE", "The body is neither a JSON object nor a form; check it."
        ) from None


def _text(fields: Fields, name: str, default: str | None = None) -> str:
    value = fields.get(name) if fields.get(name) is not None else default
    if not isinstance(value, str) or value != value.encode(errors="ignore").decode():
        raise invalid("BAD_OPTION", f"The request has no text as {name}; add it.")
    return value


def _detection(detection: api.Detection) -> object:
    return {"language": detection.language_code, "confidence": round(100 * detection.confidence, 1)}


async def _page(request: web.Request) -> web.Response:
    name = request.path[1:]
    content = (resources.files("dragoman.gateway.api") / "page" / (name or "page.html")).read_text(
        "utf-8"
    )
    return web.Response(text=content, content_type=_PAGE[name], headers=_PAGE_HEADERS)
