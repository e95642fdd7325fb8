"""Who may call: bearer tokens, their rights and their tenants."""

import hashlib
import ipaddress
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from grpc import StatusCode
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, ValidationError, field_validator

from dragoman.base.errors import SetupError
from dragoman.files.toml import bad_setting, read_toml
from dragoman.gateway.auth.rate_limits import TokenBucket
from dragoman.gateway.auth.reloading import reloader
from dragoman.gateway.errors import RefusalError
from dragoman.gateway.settings import DEFAULT_TENANT, GatewaySettings, Name

Right = Literal["read", "write", "admin"]

_RANKS: dict[Right, int] = {"read": 0, "write": 1, "admin": 2}
_SHORTEST_SECRET = 16


class Token(BaseModel):
    """One entry of the tokens file: a secret, with its tenant, right and rate limit."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: Name
    secret: str = Field(repr=False)
    tenant: Name | None = None  # by default, its name
    right: Right = "read"
    rate: PositiveFloat | None = None  # texts a second
    burst: float | None = Field(default=None, ge=1)  # by default, a second's worth

    @field_validator("secret")
    @classmethod
    def _fits_a_header(cls, secret: str) -> str:
        if len(secret) < _SHORTEST_SECRET or not all("!" <= each <= "~" for each in secret):
            raise ValueError(f"use at least {_SHORTEST_SECRET} ASCII characters, and no spaces")
        return secret


class _TokensFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    tokens: list[Token]

    @field_validator("tokens")
    @classmethod
    def _distinct(cls, tokens: list[Token]) -> list[Token]:
        if any(len({getattr(t, f) for t in tokens}) < len(tokens) for f in ("name", "secret")):
            raise ValueError("give each one a name and a secret of its own")
        return tokens


@dataclass(frozen=True)
class Caller:
    """Whoever made a call, as its token identifies them."""

    name: str = ""
    tenant: str = DEFAULT_TENANT
    right: Right = "admin"
    bucket: TokenBucket | None = None

    def require(self, right: Right) -> None:
        if _RANKS[self.right] < _RANKS[right]:
            message = f"The token {self.name} lacks the right to {right}; use one that has it."
            raise RefusalError(StatusCode.PERMISSION_DENIED, "MISSING_RIGHT", message)

    def spend(self, cost: float) -> None:
        if self.bucket and not self.bucket.take(cost):
            message = f"The token {self.name} is over its rate limit; slow down."
            raise RefusalError(StatusCode.RESOURCE_EXHAUSTED, "RATE_LIMITED", message)


ANYONE = Caller()


class Tokens:
    """Identifies callers by the tokens file, which it reloads. With no file, anyone may do
    anything.
    """

    def __init__(self, path: Path | None) -> None:
        self.are_required = path is not None
        self.buckets: dict[str, TokenBucket] = {}  # by the token's name
        self._path = path
        self._callers: dict[bytes, Caller] = {}  # by digest, so a lookup's time tells nothing
        self._tokens: list[Token] = []
        self.reload = reloader("tokens", self._read)
        self._read()

    def identify(self, authorization: str) -> Caller:
        if not self.are_required:
            return ANYONE
        scheme, _, secret = authorization.partition(" ")
        if scheme.lower() == "bearer" and (caller := self._callers.get(_digest(secret.strip()))):
            return caller
        problem = "is not one that this gateway knows" if authorization else "is missing"
        message = f"The token {problem}; send 'authorization: Bearer SECRET'."
        raise RefusalError(StatusCode.UNAUTHENTICATED, "BAD_TOKEN", message)

    def _read(self) -> None:
        if self._path is None:
            return
        try:
            tokens = _TokensFile.model_validate(read_toml(self._path)).tokens
        except ValidationError as error:
            raise bad_setting(error, self._path) from None
        if tokens != self._tokens:
            kept = {each.name for each in set(tokens) & set(self._tokens)}
            self._tokens = tokens
            self.buckets = {
                t.name: self.buckets[t.name] if t.name in kept else TokenBucket(t.rate, t.burst)
                for t in tokens
                if t.rate
            }
            self._callers = {
                _digest(t.secret): Caller(
                    t.name, t.tenant or t.name, t.right, self.buckets.get(t.name)
                )
                for t in tokens
            }


def require_safe_exposure(settings: GatewaySettings) -> None:
    if settings.tokens_file or settings.tls_client_ca or settings.allow_unauthenticated:
        return
    try:
        addresses = [each[4][0] for each in socket.getaddrinfo(settings.host, None)]
    except (OSError, UnicodeError):
        raise SetupError(f"The host {settings.host!r} has no address; check --host.") from None
    if not all(ipaddress.ip_address(each).is_loopback for each in addresses):
        raise SetupError(
            f"On {settings.host} anyone who reaches the gateway could use and change it; set "
            "tokens_file or tls_client_ca, or else allow_unauthenticated."
        )


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()
