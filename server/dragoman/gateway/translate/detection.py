"""Decides what language a text is in, where the caller does not say."""

import asyncio
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from dragoman.gateway.errors import no_workers
from dragoman.gateway.routing.plan import Planner
from dragoman.gateway.routing.router import Router
from dragoman.sentence.edits import apply_edits
from dragoman.text.detection import Detector
from dragoman.text.html_blocks import blocks_of
from dragoman.text.protection import protected_spans
from dragoman.v1.translation_pb2 import FORMAT_HTML, Detection, Format, Options

CONFIDENT = 0.85  # below this, a text is taken to be in a language that can be translated
_SAMPLE, _HTML_SAMPLE = 2000, 200_000  # characters

_detector = lru_cache(4)(Detector)


def is_automatic(source: str) -> bool:
    return source.lower() in ("", "auto")


class LanguageDetector:
    """Tells which of the served languages a text is in."""

    def __init__(self, router: Router, planner: Planner) -> None:
        self._router = router
        self._planner = planner

    async def rank(self, texts: Sequence[str], format: Format) -> list[list[Detection]]:
        """For each text, the served languages from the likeliest down, if it has letters."""
        if not (languages := self._router.languages()):
            raise no_workers("any model")

        def rank(text: str) -> list[Detection]:
            if format == FORMAT_HTML:
                text = " ".join(block.text for block in blocks_of(text[:_HTML_SAMPLE]))
            text = text[:_SAMPLE]
            text, _ = apply_edits(text, (span._replace(text=" ") for span in protected_spans(text)))
            found = _detector(languages).rank(text)
            return [Detection(language_code=code, confidence=share) for code, share in found]

        return await asyncio.to_thread(lambda: list(map(rank, texts)))

    async def sources(
        self, texts: Sequence[str], targets: Sequence[str], options: Options
    ) -> list[Detection]:
        """The language to translate each text from. If a text gives no sign, any that is served."""
        is_usable = partial(self._planner.can_translate, targets=targets, model=options.model)
        usual = Detection(language_code=self._planner.any_source(targets, options.model))
        ranked = await self.rank(texts, options.format)
        return [_choose(each, is_usable) if each else usual for each in ranked]


def _choose(ranked: Sequence[Detection], is_usable: Callable[[str], bool]) -> Detection:
    """The likeliest language if it is clear, or else the likeliest that is usable."""
    if ranked[0].confidence >= CONFIDENT:
        return ranked[0]
    return next((each for each in ranked if is_usable(each.language_code)), ranked[0])
