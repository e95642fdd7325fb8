"""LibreTranslate's API over the same handlers, and a page for trying things out."""

import contextlib
import json
import logging
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from importlib import resources
from typing import Any

from aiohttp import web
from google.protobuf import json_format
from google.protobuf.message import Message
from grpc import StatusCode

from dragoman.base.errors import SetupError
from dragoman.gateway.api.http_requests import Fields, parse_fields, receive, refuse_foreign
from dragoman.gateway.api.middleware import Middleware
from dragoman.gateway.api.service import TranslationService, required_right
from dragoman.gateway.auth.tokens import Right
from dragoman.gateway.context import RequestContext
from dragoman.gateway.errors import RefusalError, invalid
from dragoman.gateway.metrics import mark_name
from dragoman.gateway.routing.router import UNSUPPORTED_PAIR, Router
from dragoman.gateway.settings import GatewaySettings
from dragoman.gateway.translate.budget import Budgets
from dragoman.gateway.translate.wire import Encoded
from dragoman.jobs.queue import MAX_BEAM_SIZE
from dragoman.text.detection import language_name
from dragoman.v1 import translation_pb2 as api

Answer = Callable[[Fields, RequestContext], Awaitable[object]]
Handler = Callable[[web.Request], Awaitable[web.Response]]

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
_TRY_BYTES = 64 << 10  # the page's routes give links as JSON, which is a hundred times the text
_FORMATS: dict[str, Any] = {"text": api.FORMAT_UNSPECIFIED} | {
    name.removeprefix("FORMAT_").lower(): value for name, value in api.Format.items() if value
}
_PAGE = {"": "text/html", "page.js": "text/javascript", "page.css": "text/css"}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'",
    "X-Content-Type-Options": "nosniff",
}


class _QuietLog(logging.LoggerAdapter[logging.Logger]):
    """Stands in for aiohttp's log, whose errors quote a request's line or header."""

    def log(self, level: int, msg: object, *args: object, **kwargs: Any) -> None:
        error = kwargs.get("exc_info")
        cause = type(error).__name__ if isinstance(error, BaseException) else "an error"
        self.logger.log(min(level, logging.DEBUG), "An HTTP request was ended by %s", cause)


class HttpApi:
    """Serves LibreTranslate's routes and the web page, through the same service as gRPC."""

    def __init__(
        self,
        service: TranslationService,
        router: Router,
        middleware: Middleware,
        budgets: Budgets,
        settings: GatewaySettings,
    ) -> None:
        self._service = service
        self._router = router
        self._middleware = middleware
        self._budgets = budgets
        self._settings = settings

    @contextlib.asynccontextmanager
    async def running(self, tls: ssl.SSLContext | None) -> AsyncIterator[int]:
        """Gives the port."""
        settings = self._settings
        app = web.Application(client_max_size=settings.max_message_bytes)
        for path, answer in {
            "/translate": self._translate,
            "/detect": self._detect,
            "/suggest": self._suggest,
            "/try/text": self._try_text,
            "/try/query": self._try_query,
        }.items():
            app.router.add_post(path, self._handler(path, answer))
        for path, describe in {
            "/languages": self._languages,
            "/frontend/settings": self._frontend_settings,
            "/health": lambda: {"status": "ok"},
        }.items():
            app.router.add_get(path, handler := self._open_handler(describe))
            app.router.add_post(path, handler)
        for name in _PAGE:
            app.router.add_get(f"/{name}", _page)
        # No access log: a query string can hold a user's text.
        runner = web.AppRunner(
            app,
            access_log=None,
            logger=_QuietLog(logging.getLogger(__name__)),
            handler_cancellation=True,
            shutdown_timeout=settings.drain_seconds,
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

    def _handler(self, path: str, answer: Answer) -> Handler:
        middleware, right = self._middleware, required_right(_METHODS.get(path, "Translate"))
        most_bytes = _TRY_BYTES if path.startswith("/try/") else self._settings.max_message_bytes

        async def handle(request: web.Request) -> web.Response:
            key = None
            if middleware.tokens.are_required and "authorization" not in request.headers:
                # LibreTranslate's clients send their key in the body. A stranger's must be small.
                request = request.clone(client_max_size=min(most_bytes, _STRANGER_BYTES))
                with contextlib.suppress(RefusalError):
                    await receive(request)
                    key = (await parse_fields(request)).get("api_key")
            else:
                request = request.clone(client_max_size=most_bytes)

            async def work(call: RequestContext) -> object:
                size = await receive(request)
                async with self._budgets.requests.reserve(call.caller.tenant, size):
                    return await answer(await parse_fields(request), call)

            return await self._respond(request, right, key, work)

        return handle

    def _open_handler(self, describe: Callable[[], object]) -> Handler:
        """As in LibreTranslate, these routes need no key and read no body."""

        async def work(call: RequestContext) -> object:
            return describe()

        async def handle(request: web.Request) -> web.Response:
            return await self._respond(request, None, None, work)

        return handle

    async def _respond(
        self,
        request: web.Request,
        right: Right | None,
        key: object,
        work: Callable[[RequestContext], Awaitable[object]],
    ) -> web.Response:
        async def guarded(call: RequestContext) -> object:
            if not self._middleware.tokens.are_required:
                refuse_foreign(request, self._settings)
            return await work(call)

        headers = {name.lower(): value for name, value in request.headers.items()}
        if key:
            headers["authorization"] = f"Bearer {key}"
        request_id, method = self._middleware.request_id(headers), f"HTTP {request.path}"
        try:
            body = await self._middleware.handle(method, right, headers, request_id, guarded)
            status = 200
        except RefusalError as refusal:
            body, status = {"error": str(refusal)}, _STATUSES.get(refusal.code, 500)
        extra = {"X-Request-Id": request_id, **_ADVICE.get(status, {})}
        return web.json_response(body, status=status, headers=extra, dumps=_as_json)

    async def _translate(self, fields: Fields, call: RequestContext) -> object:
        request, is_batch = self._translate_request(fields), isinstance(fields.get("q"), list)
        results = _decoded((await self._service.answer("Translate", request, call)).value).results
        for error in (result.error for result in results if result.HasField("error")):
            if not (is_batch and error.reason == UNSUPPORTED_PAIR):
                raise RefusalError.from_message(error)
        found = [result.translation for result in results]
        body: dict[str, list[Any]] = {
            "translatedText": [
                request.texts[index] if result.HasField("error") else result.translation.text
                for index, result in enumerate(results)
            ],
            "marks": [list(map(mark_name, each.marks)) for each in found],
        }
        if any(result.HasField("error") for result in results):
            body["errors"] = [result.error.message or None for result in results]
        if "errors" in body or any(each.HasField("detection") for each in found):
            body["detectedLanguage"] = [_detection(each.detection) for each in found]
        if request.options.n_best:
            body["alternatives"] = [[other.text for other in each.hypotheses[1:]] for each in found]
        return body if is_batch else {key: values[0] for key, values in body.items()}

    def _translate_request(self, fields: Fields) -> api.TranslateRequest:
        texts, kind = fields.get("q"), _text(fields, "format", "text").lower()
        extra = str(fields.get("alternatives") or 0)
        if kind not in _FORMATS or not extra.isdecimal() or len(extra) > 9:
            formats = ", ".join(_FORMATS)
            raise invalid(
                "BAD_OPTION", f"Give one of {formats} as format, and a count as alternatives."
            )
        request = api.TranslateRequest(
            texts=[
                _text({"q": text}, "q") for text in (texts if isinstance(texts, list) else [texts])
            ],
            source_language_code=_text(fields, "source"),
            target_language_code=_text(fields, "target"),
        )
        request.options.format = _FORMATS[kind]
        request.options.n_best = count = min(int(extra) + 1, MAX_BEAM_SIZE) if int(extra) else 0
        if count * request.ByteSize() > self._settings.max_request_bytes:  # JSON is written whole
            raise invalid(
                "REQUEST_TOO_LARGE",
                "The text is too large for so many alternatives; split it, or ask for fewer.",
            )
        return request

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

    def _languages(self) -> object:
        targets = self._router.reachable()
        return [
            {"code": code, "name": language_name(code), "targets": targets[code]}
            for code in targets
        ]

    def _frontend_settings(self) -> object:
        targets = self._router.reachable()
        source = "en" if targets.get("en") else next((c for c in targets if targets[c]), "en")
        target = next((code for code in targets.get(source, ()) if code != source), source)
        return {
            "apiKeys": self._middleware.tokens.are_required,
            "keyRequired": self._middleware.tokens.are_required,
            "charLimit": self._settings.max_text_bytes // 4,  # UTF-8 has up to four to a character
            "frontendTimeout": 500,
            "suggestions": True,
            "filesTranslation": False,
            "supportedFilesFormat": [],
            "language": {
                side: {"code": code, "name": language_name(code)}
                for side, code in (("source", source), ("target", target))
            },
        }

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
        reply = _decoded((await self._service.answer(method, request, call)).value)
        milliseconds = 1000 * (time.perf_counter() - started)
        return json_format.MessageToDict(reply) | {"milliseconds": milliseconds}


def _decoded(reply: Any) -> Any:
    is_encoded = isinstance(reply, Encoded)
    return api.TranslateResponse.FromString(reply.SerializeToString()) if is_encoded else reply


def _as_json(body: object) -> str:
    """Escapes would make most scripts several times as large."""
    return json.dumps(body, ensure_ascii=False)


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
