"""Cuts a sentence that is too long into parts, at its most natural breaks."""

import re
from collections.abc import Callable

# From the strongest break to the weakest.
_BREAKS = [
    re.compile(pattern)
    for pattern in (r"[.!?;:][\"'”’)]?\s|[。！？；：]", r"[,–—]\s|[，、]", r"\s")
]


def split_to_fit(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Parts that fit, in order. Only the white space between them is left out."""
    if len(text) <= 1 or fits(text):
        return [text]
    cut = _best_cut(text)
    halves = text[:cut].rstrip(), text[cut:].lstrip()
    return [part for half in halves if half for part in split_to_fit(half, fits)]


def _best_cut(text: str) -> int:
    """A break near the middle, of the strongest kind that leaves neither side very short."""
    middle, tenth = len(text) // 2, len(text) // 10
    for pattern in _BREAKS:
        for reach in tenth // 2, tenth, 3 * tenth:
            if found := pattern.search(text, middle - reach, middle + reach):
                return found.end()
    return middle
