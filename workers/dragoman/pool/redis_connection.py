"""Redis clients with every setting that matters stated, and their failures as one error."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import redis
import redis.asyncio

from dragoman.pool.queue import QueueDownError

LONGEST_BLOCK = 1.0  # seconds; a blocking read must end well inside the socket's timeout


def _options(timeout: float) -> dict[str, Any]:
    # No retries: each caller knows whether its command is safe to repeat. RESP2, because the
    # shapes of stream replies depend on the protocol.
    return {"socket_timeout": timeout, "socket_connect_timeout": timeout, "protocol": 2}


def connect(url: str, timeout: float = 5.0) -> Any:
    return redis.Redis.from_url(url, **_options(timeout))


def connect_async(url: str, timeout: float = 5.0) -> Any:
    return redis.asyncio.Redis.from_url(url, **_options(timeout))


@contextmanager
def as_queue_down() -> Iterator[None]:
    try:
        yield
    except redis.RedisError as error:
        # The message of a failed pipeline quotes its command, and with it users' text.
        cause = str(error) if isinstance(error, redis.ConnectionError) else type(error).__name__
        raise QueueDownError(cause) from None
