"""Keeps heavy calls from taking the whole event loop."""

import asyncio
import time

_WORK_SECONDS, _REST_SECONDS = 0.02, 0.002


class Turns:
    """Lets the short steps of heavy calls run one at a time, with rests between them.

    A light call needs several rounds of the event loop. Without the rests, each of those rounds
    would also run a step of every heavy call.
    """

    def __init__(self) -> None:
        self._line = asyncio.Lock()
        self._rested = 0.0

    async def take(self) -> None:
        """The caller's turn lasts until it next waits for anything."""
        async with self._line:
            if time.monotonic() - self._rested > _WORK_SECONDS:
                await asyncio.sleep(_REST_SECONDS)
                self._rested = time.monotonic()
            else:
                await asyncio.sleep(0)  # so that others line up, and do not pass all together
