"""How a client reaches a gateway and says who it is."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc

DEFAULT_ADDRESS = "localhost:50051"
_CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 2000),
    # Keepalives end a call whose gateway has vanished, and keep a proxy from ending a quiet one.
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.ping_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),  # to find new gateways in a roll-out
    ("grpc.service_config", json.dumps({"loadBalancingConfig": [{"round_robin": {}}]})),
]

Headers = Callable[[], Mapping[str, str]]
Metadata = tuple[tuple[str, str], ...]
PemFile = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Tls:
    """PEM files. With no `ca`, public authorities are trusted. The others are for mutual TLS."""

    ca: PemFile = None
    cert: PemFile = None
    key: PemFile = None


def open_channel(library: Any, address: str, tls: Tls | None) -> Any:
    """The library is grpc or grpc.aio."""
    if address.lower().startswith(("http://", "https://", "grpc://", "grpcs://")):
        raise ValueError(f"{address} is a URL; give the gRPC port as HOST:PORT.")
    if tls is None:
        return library.insecure_channel(address, _CHANNEL_OPTIONS)
    if bool(tls.cert) != bool(tls.key):
        raise ValueError("A client certificate and its key go together; give both.")
    files = [Path(path).read_bytes() if path else None for path in (tls.ca, tls.key, tls.cert)]
    return library.secure_channel(address, grpc.ssl_channel_credentials(*files), _CHANNEL_OPTIONS)


def metadata_source(token: str | None, headers: Headers | None) -> Callable[[], Metadata]:
    token = token and token.strip()  # as read from a file
    if token and not (token.isascii() and token.isprintable()):
        raise ValueError("The token has a character that no token has; copy it again.")
    fixed = (("authorization", f"Bearer {token}"),) if token else ()
    if headers is None:
        return lambda: fixed
    return lambda: (*fixed, *((name.lower(), value) for name, value in headers().items()))
