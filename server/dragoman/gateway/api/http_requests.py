"""Reads the fields of an HTTP request, and refuses one that another site's page has sent."""

import asyncio
import ipaddress
import json
import re
import warnings
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote_to_bytes

from aiohttp import BadContentDispositionHeader, BadContentDispositionParam, web
from aiohttp.http_exceptions import HttpProcessingError
from grpc import StatusCode

from dragoman.gateway.errors import RefusalError, invalid
from dragoman.gateway.settings import GatewaySettings

Fields = Mapping[str, Any]

_MULTIPART, _FORM = "multipart/form-data", "application/x-www-form-urlencoded"
_MOST_FIELDS = 100
_STRETCH = re.compile(rb"(?s).{1,16384}(?<!%)(?<!%.)|.{1,16384}")  # it cuts no percent escape
_PORT = re.compile(r":\d*$")
_MALFORMED = (
    *(ValueError, TypeError, LookupError, RuntimeError, AssertionError),
    *(HttpProcessingError, web.RequestPayloadError),
)


async def receive(request: web.Request) -> int:
    """Waits for the whole body, and gives its size."""
    try:
        if request.content_type != _MULTIPART:
            return len(await request.read())
        for quoting in BadContentDispositionHeader, BadContentDispositionParam:
            warnings.simplefilter("ignore", quoting)  # these would quote the request in the log
        await request.post()
        return request.content.total_bytes
    except web.HTTPRequestEntityTooLarge:
        raise invalid("REQUEST_TOO_LARGE", "The request is too large; send it in parts.") from None
    except _MALFORMED:
        raise _malformed() from None


async def parse_fields(request: web.Request) -> Fields:
    """Those of the query string and of the body, which has been received."""
    body: Fields = {}
    try:
        if request.content_type == _MULTIPART:
            body = await request.post()
        elif request.content_type == _FORM:
            body = await _form(await request.read(), request.charset or "utf-8")
        elif request.content_type == "application/json" and await request.read():
            body = json.loads(await request.text())
        return {**request.query, **body}
    except _MALFORMED:
        raise _malformed() from None


async def _form(body: bytes, charset: str) -> Fields:
    """The library's parser takes seconds and gigabytes for a large text, all in one call."""

    async def decoded(part: bytes) -> str:
        plain = bytearray()
        for stretch in _STRETCH.finditer(part):
            if plain:
                await asyncio.sleep(0)
            plain += unquote_to_bytes(stretch[0].replace(b"+", b" "))
        return plain.decode(charset)

    fields: dict[str, str] = {}
    if body.count(b"&") > _MOST_FIELDS:
        raise ValueError("too many fields")
    for name, _, value in (each.partition(b"=") for each in body.rstrip().split(b"&")):
        fields.setdefault(await decoded(name), await decoded(value))
    return fields


def refuse_foreign(request: web.Request, settings: GatewaySettings) -> None:
    """For a port with no tokens, which any page in a browser that can reach it could post to.

    A page on another site gives itself away by its Origin. One whose own name has been pointed at
    this machine (DNS rebinding) does so by the Host. Beyond loopback, programs use names that we
    cannot know, so there the Host is checked only for browsers, which send an Origin as they post.
    """
    origin, host = request.headers.get("Origin"), request.host.lower()
    is_own_page = request.headers.get("Sec-Fetch-Site") == "same-origin"  # as behind a proxy
    if origin is not None and origin.lower().partition("://")[2] != host and not is_own_page:
        message = (
            "A page on another site may not call a gateway that has no tokens; set tokens_file."
        )
        raise RefusalError(StatusCode.PERMISSION_DENIED, "FOREIGN_ORIGIN", message)
    is_checked = not request.secure and (origin is not None or not settings.allow_unauthenticated)
    if is_checked and not _is_ours(_PORT.sub("", host).strip("[]."), settings):
        message = "The gateway does not know the request's Host as its own; add it to http_hosts."
        raise RefusalError(StatusCode.PERMISSION_DENIED, "FOREIGN_HOST", message)


def _is_ours(name: str, settings: GatewaySettings) -> bool:
    """No other site can take over an address, or a name under localhost."""
    try:
        ipaddress.ip_address(name)
    except ValueError:
        known = map(str.lower, (settings.host, *settings.http_hosts))
        return name.rpartition(".")[2] == "localhost" or name in known
    return True


def _malformed() -> RefusalError:
    return invalid(
        "BAD_MESSAGE", "The body is neither a JSON object nor a form in UTF-8; check it."
    )
