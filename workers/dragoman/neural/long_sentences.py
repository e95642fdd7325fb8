"""Cuts a sentence that is too long for the model into parts, at its most natural breaks."""

import re
from collections.abc import Callable

# From the strongest break to the weakest. The last matches anywhere.
_BREAKS = [
    re.compile(pattern)
    for pattern in (r"[.!?;:][\"'”’)]*\s+|[。！？；：]", r"[,–—]\s+|[，、]", r"\s+", r"(?s).")
]


def split_to_fit(
    text: str, encode: Callable[[str], list[int]], limit: int
) -> list[tuple[str, list[int]]]:
    """Parts of at most `limit` tokens, each with its tokens. Only white space is left out."""
    tokens = encode(text)
    if len(tokens) <= limit or len(text) == 1:
        return [(text, tokens)]
    cut = _best_cut(text)
    halves = text[:cut].strip(), text[cut:].strip()
    return [part for half in halves if half for part in split_to_fit(half, encode, limit)]


def _best_cut(text: str) -> int:
    """The break nearest the middle, of the strongest kind that leaves neither side very short."""
    margin = len(text) // 5
    for pattern in _BREAKS:
        cuts = [match.end() for match in pattern.finditer(text)]
        if cuts := [cut for cut in cuts if margin < cut < len(text) - margin]:
            return min(cuts, key=lambda cut: abs(2 * cut - len(text)))
    raise AssertionError("any two characters have a place between them")
