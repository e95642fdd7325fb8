"""The gateway's TLS files, for both of its ports. Renewed files are taken up without a restart."""

import ssl
from pathlib import Path

import grpc

from dragoman.base.errors import SetupError
from dragoman.gateway.auth.reloading import reloader
from dragoman.gateway.settings import GatewaySettings


class Certificates:
    """Holds the current certificate, key and client authority, for gRPC and for HTTP."""

    def __init__(self, cert: Path, key: Path, client_ca: Path | None) -> None:
        self._paths = cert, key, client_ca
        self._contents: list[bytes | None] = []
        self.reload = reloader("certificates", self._load)
        self._load()
        # aiohttp keeps one context, which hands each handshake to the current one.
        self.for_http = self._current
        self.for_http.sni_callback = lambda link, *_: setattr(link, "context", self._current)

    @classmethod
    def of(cls, settings: GatewaySettings) -> "Certificates | None":
        cert, key, client_ca = settings.tls_cert, settings.tls_key, settings.tls_client_ca
        if cert and key:
            return cls(cert, key, client_ca)
        if cert or key or client_ca:
            raise SetupError("TLS needs both tls_cert and tls_key; set them.")
        return None

    def for_grpc(self) -> grpc.ServerCredentials:
        is_mutual = self._paths[2] is not None
        return grpc.dynamic_ssl_server_credentials(self._grpc, lambda: self._grpc, is_mutual)

    def _load(self) -> None:
        cert, key, client_ca = self._paths
        try:
            contents = [path.read_bytes() if path else None for path in self._paths]
            if contents == self._contents:
                return
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(cert, key, password="")
            if client_ca:
                context.load_verify_locations(client_ca)
                context.verify_mode = ssl.CERT_REQUIRED
        except ssl.SSLError as error:
            names = ", ".join(str(path) for path in self._paths if path)
            raise SetupError(
                f"Cannot use {names} ({error.reason or 'not PEM'}); give PEM certificates, and "
                "the key that matches, with no passphrase."
            ) from error
        except OSError as error:
            cause = f"{error.filename} ({error.strerror})"
            raise SetupError(f"Cannot read {cause}; check the path.") from error
        self._contents, self._current = contents, context
        pair = contents[1] or b"", contents[0] or b""
        self._grpc = grpc.ssl_server_certificate_configuration([pair], contents[2])
