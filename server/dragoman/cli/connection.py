"""How a command reaches the service: a running gateway, or one inside its own process."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from dragoman.pool.errors import SetupError

if TYPE_CHECKING:
    from dragoman.client import Client


@contextlib.contextmanager
def connect(
    server: str | None, config: Path | None = None, *models: str | None
) -> Iterator["Client"]:
    """Without a server, the models are loaded here."""
    from dragoman.client import Client, TranslationError

    with contextlib.ExitStack() as stack:
        if server is None:
            from dragoman.cli.processes import private_service
            from dragoman.cli.settings import load_settings

            settings = load_settings(config, {"models": tuple(filter(None, models))})
            server = stack.enter_context(private_service(settings))
        try:
            yield stack.enter_context(Client(server))
        except TranslationError as error:
            if error.code.name == "UNAVAILABLE" and not error.reason:
                raise SetupError(
                    f"No gateway answers at {server}; start one, or check --server."
                ) from None
            raise SetupError(str(error)) from None
