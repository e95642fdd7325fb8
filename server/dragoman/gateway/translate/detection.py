"""Decides what language a text is in, where the caller does not say."""

import asyncio
from collections.abc import Callable, Sequence
from functools import lru_cache

from dragoman.gateway.errors import no_workers
from dragoman.gateway.routing.router import Router
from dragoman.sentence.edits import apply_edits
from dragoman.text.detection import Detector
from dragoman.text.html_blocks import blocks_of
from dragoman.text.protection import protected_spans
from dragoman.v1.translation_pb2 import Detection

CONFIDENT = 0.85  # below this, a text is taken to be in a language that can be translated
_SAMPLE, _HTML_SAMPLE = 2000, 200_000  # characters

_detector = lru_cache(4)(Detector)


def is_automatic(source: str) -> bool:
    return source.lower() in ("", "auto")


async def rank_languages(
    router: Router, texts: Sequence[str], is_html: bool
) -> list[list[Detection]]:
    """For each text, the served languages from the likeliest down. None, if it has no letters."""
    if not (languages := router.languages()):
        raise no_workers("any model")

    def rank(text: str) -> list[Detection]:
        if is_html:
            text = " ".join(block.text for block in blocks_of(text[:_HTML_SAMPLE]))
        text = text[:_SAMPLE]
        text, _ = apply_edits(text, (span._replace(text=" ") for span in protected_spans(text)))
        found = _detector(languages).rank(text)
        return [Detection(language_code=code, confidence=confidence) for code, confidence in found]

    return await asyncio.to_thread(lambda: list(map(rank, texts)))


def choose(ranked: Sequence[Detection], is_usable: Callable[[str], bool]) -> Detection | None:
    """The likeliest language if it is clear, or else the likeliest that is usable."""
    if ranked and ranked[0].confidence >= CONFIDENT:
        return ranked[0]
    return next(
        (each for each in ranked if is_usable(each.language_code)), ranked[0] if ranked else None
    )
