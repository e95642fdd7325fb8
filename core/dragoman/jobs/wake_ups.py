"""Tells a worker on a Redis Cluster which of its queues have jobs.

One blocking read can wait on many streams only if they share a hash slot, and each model's have a
slot of their own. So on a Cluster a gateway notes each submission in one more stream, and a worker
with several models waits on that.
"""

from collections.abc import Sequence
from typing import Any

from dragoman.jobs.queue import PRIORITIES
from dragoman.v1.translation_pb2 import Priority

_KEPT = 10_000


def _key(priority: Priority) -> str:
    return f"dragoman:submitted:{PRIORITIES[priority]}"


async def notify(redis: Any, priority: Priority, stream: str) -> None:
    await redis.xadd(_key(priority), {"stream": stream}, maxlen=_KEPT)


class WakeUps:
    """One worker's knowledge of which streams of one priority are empty."""

    def __init__(self, priority: Priority) -> None:
        self._key = _key(priority)
        self._last_read = b"0"
        self._empty: dict[str, None] = {}  # in the order in which they were found so

    def wait(self, redis: Any, streams: Sequence[str], block: int | None) -> list[str]:
        """Those of the streams that may have jobs. It waits only if none may."""
        if any(stream not in self._empty for stream in streams):
            block = None
        for _, notes in redis.xread({self._key: self._last_read}, block=block):
            self._last_read = notes[-1][0]
            for _, fields in notes:
                self._empty.pop(fields[b"stream"].decode(), None)
        if block and self._empty:  # a note can be lost, so each stream is also read in its turn
            del self._empty[next(iter(self._empty))]
        return [stream for stream in streams if stream not in self._empty]

    def emptied(self, stream: str) -> None:
        self._empty[stream] = None
