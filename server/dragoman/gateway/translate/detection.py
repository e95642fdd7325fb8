"""Decides what language a text is in, where the caller does not say."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar

from dragoman.gateway.errors import no_workers
from dragoman.gateway.routing.plan import Planner
from dragoman.gateway.routing.router import Router
from dragoman.gateway.translate.documents import read_page
from dragoman.gateway.translate.threads import run_by_size
from dragoman.sentence.edits import apply_edits
from dragoman.sentence.identification import label_of
from dragoman.text.detection import Detector, sentence_language
from dragoman.text.interruption import checkpoint
from dragoman.text.protection import protected_spans
from dragoman.text.sentences import sentence_spans
from dragoman.v1.translation_pb2 import Detection, Format, Options, Result

Value = TypeVar("Value")

_SAMPLE, _MARKUP_SAMPLE = 20_000, 200_000  # characters
_OVERHEAD = 200  # detecting one text costs as much as handling this many characters

_detector = lru_cache(32)(Detector)


class Source(NamedTuple):
    """The language that a text is mostly in, and the one to translate it from.

    They differ where only some of its sentences can be translated, or need to be.
    """

    detection: Detection
    language: str


def is_automatic(source: str) -> bool:
    return source.lower() in ("", "auto")


def tell_detection(results: Sequence[Result], detection: Detection | None) -> None:
    """Adds the detection, if there was one, to each result that is not an error."""
    for result in results:
        if detection and result.HasField("translation"):
            result.translation.detection.CopyFrom(detection)


class LanguageDetector:
    """Tells which language a text is in, whether or not that is served."""

    def __init__(self, router: Router, planner: Planner) -> None:
        self._router = router
        self._planner = planner

    async def detect(self, texts: Sequence[str], format: Format) -> list[Detection]:
        """For each text, its language. That is left empty for a text with no letters."""
        detector = _detector(self._languages())

        def detect(text: str) -> Detection:
            if not (found := detector.detect(text)):
                return Detection()
            return Detection(language_code=found.language, confidence=found.confidence)

        return await _for_each_sample(texts, format, detect)

    async def sources(
        self, texts: Sequence[str], targets: Sequence[str], options: Options
    ) -> list[Source]:
        """If a text gives no sign of its language, it gets any that can be translated."""
        served, planner = self._languages(), self._planner
        usual = planner.any_source(targets, options.model)
        usable = [each for each in served if planner.can_translate(each, targets, options.model)]
        detector, familiar = _detector(tuple(usable)), _detector(served)

        def choose(text: str) -> Source:
            if not (found := detector.detect(text, familiar)):
                return Source(Detection(language_code=usual), usual)
            language = found.language
            detection = Detection(language_code=language, confidence=found.confidence)
            if language not in usable:
                language = _minority_language(text, language, detector) or language
            return Source(detection, language)

        return await _for_each_sample(texts, options.format, choose)

    def _languages(self) -> tuple[str, ...]:
        if not (languages := tuple(self._router.languages())):
            raise no_workers("any model")
        return languages


def _minority_language(text: str, usual: str, detector: Detector) -> str | None:
    """Of the detector's languages, the one that most sentences are clearly in, if any is."""
    sentences = (text[start:end] for start, end in sentence_spans(text, usual))
    found = Counter(label_of(sentence_language(each, usual, usual)) for each in sentences)
    return next(
        (detector.known[each] for each, _ in found.most_common() if each in detector.known), None
    )


async def _for_each_sample(
    texts: Sequence[str], format: Format, work: Callable[[str], Value]
) -> list[Value]:
    """Gives `work` the start of each text's prose, with no markup or addresses."""

    def sample(text: str) -> str:
        checkpoint()
        if page := read_page(text[:_MARKUP_SAMPLE], format):
            texts = [each.text for each in page.blocks()] or [a.text for a in page.attributes]
            text = "\n".join(texts)
        text = text[:_SAMPLE]
        return apply_edits(text, (span._replace(text=" ") for span in protected_spans(text)))[0]

    size = sum(min(len(text), _MARKUP_SAMPLE) + _OVERHEAD for text in texts)
    return await run_by_size(size, lambda: [work(sample(text)) for text in texts])
