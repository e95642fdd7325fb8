"""Runs work on large texts off the event loop, and stops it when its caller leaves."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from dragoman.text.interruption import until_abandoned

Value = TypeVar("Value")

_SMALL, _MEDIUM = 1 << 13, 1 << 18  # characters


async def run_by_size(characters: int, work: Callable[[], Value]) -> Value:
    """Small work is done at once. Medium and large work each wait for a thread of their own.

    The work holds the GIL, so more threads would only take turns, and make the event loop wait.
    """
    if characters <= _SMALL:
        return work()
    abandoned, thread = threading.Event(), _thread(characters > _MEDIUM)
    try:
        return await asyncio.wrap_future(thread.submit(until_abandoned, work, abandoned))
    finally:
        abandoned.set()


@cache
def _thread(is_large: bool) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, "large-texts" if is_large else "medium-texts")
