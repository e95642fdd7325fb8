"""How a command reaches the service: a running gateway, or one inside its own process."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from dragoman.base.errors import SetupError
from dragoman.cli.options import together

if TYPE_CHECKING:
    from dragoman.client import Client, Entry

Pair = tuple[str, Sequence[str]]  # a source language, which may be auto, and its targets


class Server(NamedTuple):
    """The address of a running gateway, and the credentials for it."""

    address: str
    token: str | None = None
    tls: bool = False
    ca_cert: str | None = None
    client_cert: str | None = None
    client_key: str | None = None


def server_options(default: str | None) -> Callable[[Any], Any]:
    """Gives a command one argument, `server`, which is None if no address is named."""

    def option(name: str, **more: Any) -> Any:
        variable = f"DRAGOMAN_{name.upper().replace('-', '_')}"
        return click.option(f"--{name}", envvar=variable, show_envvar=True, **more)

    pem = click.Path(exists=True, dir_okay=False)
    options = [
        click.option(
            "--server",
            "address",
            metavar="HOST:PORT",
            default=default,
            show_default=True,
            help="A running gateway.",
        ),
        option("token", metavar="SECRET", help="Best given in its variable."),
        option("tls", is_flag=True, help="Implied by the next three."),
        option("ca-cert", type=pem, help="To trust in place of the public authorities."),
        option("client-cert", type=pem, help="For mutual TLS."),
        option("client-key", type=pem),
    ]

    def decorate(command: Any) -> Any:
        @functools.wraps(command)
        def gathered(**given: Any) -> Any:
            server = Server(*(given.pop(name) for name in Server._fields))
            return command(server=server if server.address else None, **given)

        return together(*options)(gathered)

    return decorate


@contextlib.contextmanager
def connect(
    server: Server | None,
    config: Path | None = None,
    *models: str | None,
    pair: Pair = ("auto", ()),
    registry: str | None = None,
) -> Iterator["Client"]:
    """Without a server, the models are loaded here: those named, or else those for the pair."""
    from dragoman.client import Client, Tls, TranslationError

    with contextlib.ExitStack() as stack:
        if server is None:
            from dragoman.base.languages import require_language
            from dragoman.gateway.translate.detection import is_automatic
            from dragoman.models.selection import Wanted
            from dragoman.runtime.processes import private_service
            from dragoman.runtime.settings import load_settings

            flags = {"models": tuple(filter(None, models)), "registry": registry}
            source, targets = pair
            sources = [] if is_automatic(source) else [source]
            for code in *sources, *targets:
                require_language(code)
            service = private_service(load_settings(config, flags), Wanted(sources, targets))
            server = Server(stack.enter_context(service))
        pems = server.ca_cert, server.client_cert, server.client_key
        tls = Tls(*pems) if server.tls or any(pems) else None
        try:
            client = stack.enter_context(Client(server.address, token=server.token, tls=tls))
        except ValueError as error:
            raise SetupError(str(error)) from None
        try:
            yield client
        except TranslationError as error:
            if error.code.name == "UNAVAILABLE" and not error.reason:
                cure = "the certificates" if tls else "whether it needs --tls"
                raise SetupError(
                    f"No gateway answers at {server.address}; start one, or check --server "
                    f"and {cure}."
                ) from None
            hint = " Here, set DRAGOMAN_TOKEN." if error.reason == "BAD_TOKEN" else ""
            raise SetupError(f"{error}{hint}") from None


def read_entries(path: Path, source: str, target: str) -> list["Entry"]:
    from dragoman.client import Entry
    from dragoman.text.glossary_files import read_glossary

    return [Entry(e.source, e.target, e.whole_query) for e in read_glossary(path, source, target)]
