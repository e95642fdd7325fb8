"""Takes up changed files while the gateway runs."""

import logging
from collections.abc import Callable

from dragoman.base.errors import SetupError

_log = logging.getLogger(__name__)


def reloader(what: str, load: Callable[[], None]) -> Callable[[], None]:
    """Files that have gone bad leave the last good ones in force, and each fault is logged once."""
    complaint = ""

    def reload() -> None:
        nonlocal complaint
        try:
            load()
            complaint = ""
        except SetupError as error:
            if str(error) != complaint:
                _log.error("Keeping the %s as they were. %s", what, error)
            complaint = str(error)

    return reload
