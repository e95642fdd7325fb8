"""Lets long work on a text stop when nobody waits for it any more, and keeps each step short.

A thread cannot be stopped from outside, and a regular expression holds the GIL while it runs. So
loops over a text call `checkpoint`, and patterns read a large text in `windows`.
"""

import re
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import TypeVar

Value = TypeVar("Value")

WINDOW = 1 << 15  # characters
_abandoned = ContextVar[threading.Event | None]("abandoned", default=None)


class AbandonedError(Exception):
    """The caller no longer waits for this work."""


def until_abandoned(work: Callable[[], Value], abandoned: threading.Event) -> Value:
    """Runs the work, which ends at its next checkpoint once the event is set."""
    token = _abandoned.set(abandoned)
    try:
        return work()
    finally:
        _abandoned.reset(token)


def checkpoint() -> None:
    if (abandoned := _abandoned.get()) and abandoned.is_set():
        raise AbandonedError


def windows(text: str, size: int = WINDOW) -> Iterator[tuple[int, int]]:
    """Consecutive spans of at most that size. Each ends after a line or a word if it can."""
    start = 0
    while start < len(text):
        checkpoint()
        end = min(start + size, len(text))
        if end < len(text):
            cuts = (text.rfind(sign, start + size // 2, end) for sign in ("\n", ". ", "。", " "))
            end = next((cut + 1 for cut in cuts if cut >= 0), end)
        yield start, end
        start = end


def find_all(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """Like `finditer`, for a pattern whose matches are far shorter than a window."""
    for start, end in windows(text):
        yield from pattern.finditer(text, start, end)
