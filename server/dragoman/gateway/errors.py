"""Why a call or one of its texts was refused."""

import logging
from typing import Self

from grpc import StatusCode

from dragoman.base.errors import without_text
from dragoman.base.languages import is_language_code
from dragoman.jobs.queue import QueueDownError
from dragoman.jobs.redis_connection import RedisFaultError
from dragoman.v1.translation_pb2 import Error

_log = logging.getLogger(__name__)


class RefusalError(Exception):
    """The failure of a call or a text, with one sentence for the caller on its cause and cure."""

    def __init__(self, code: StatusCode, reason: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.reason = reason

    @property
    def retryable(self) -> bool:
        """Such a refusal ends the whole call. Any other can belong to a single text."""
        return self.code in (StatusCode.UNAVAILABLE, StatusCode.RESOURCE_EXHAUSTED)

    @classmethod
    def from_message(cls, error: Error) -> Self:
        return cls(
            next(c for c in StatusCode if c.value[0] == error.code), error.reason, error.message
        )

    def as_message(self) -> Error:
        return Error(code=self.code.value[0], reason=self.reason, message=str(self))


def invalid(reason: str, message: str) -> RefusalError:
    return RefusalError(StatusCode.INVALID_ARGUMENT, reason, message)


def no_workers(what: str) -> RefusalError:
    message = f"No worker is serving {what} just now; try again shortly."
    return RefusalError(StatusCode.UNAVAILABLE, "NO_WORKERS", message)


def redis_down() -> RefusalError:
    message = "The gateway cannot reach Redis; try again shortly."
    return RefusalError(StatusCode.UNAVAILABLE, "REDIS_DOWN", message)


def unreadable_record(name: str) -> RefusalError:
    message = f"The record {name} is damaged or newer than this gateway; replace it, or delete it."
    return RefusalError(StatusCode.FAILED_PRECONDITION, "UNREADABLE_RECORD", message)


def as_refusal(error: Exception) -> RefusalError:
    """No other exception's own text may reach a caller."""
    if isinstance(error, RefusalError):
        return error
    if isinstance(error, RedisFaultError):
        return RefusalError(StatusCode.UNAVAILABLE, "REDIS_DOWN", str(error))
    if isinstance(error, QueueDownError):
        return redis_down()
    _log.error("A call failed with %s", without_text(error))
    return RefusalError(StatusCode.INTERNAL, "INTERNAL", "The gateway failed; see its log.")


def quoted(value: str) -> str:
    """A caller's value, short enough for a status message."""
    return repr(value if len(value) <= 80 else value[:80] + "…")


def require_language_code(code: str, side: str) -> None:
    if not is_language_code(code):
        message = f"The {side} language {quoted(code)} is not a BCP-47 code, as 'en' is."
        raise invalid("BAD_LANGUAGE_CODE", message)
