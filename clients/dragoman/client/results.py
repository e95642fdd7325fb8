"""What calls give back."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from grpc import StatusCode

from dragoman.v1 import translation_pb2 as api

_CODES = {code.value[0]: code for code in StatusCode}
_ENGINES = {number: name.removeprefix("ENGINE_").lower() for name, number in api.Engine.items()}
_MARKS = {number: name.removeprefix("MARK_").lower() for name, number in api.Mark.items()}


class TranslationError(Exception):
    """A call, or one text of it, failed. `reason` is a constant such as "QUEUE_FULL", or empty."""

    request_id = ""  # of a call that the gateway refused, as in its log

    def __init__(self, message: str, code: StatusCode, reason: str = "") -> None:
        super().__init__(message, code, reason)
        self.code = code
        self.reason = reason

    def __str__(self) -> str:
        return str(self.args[0])


class Link(NamedTuple):
    """Two words that correspond, as slices of the source and of the translation."""

    source_start: int
    source_end: int
    target_start: int
    target_end: int


class Hypothesis(NamedTuple):
    """One entry of an n-best list."""

    text: str
    score: float
    links: tuple[Link, ...] = ()


class Detection(NamedTuple):
    """The language that a text seems to be in."""

    language: str  # blank if the text has no letters
    confidence: float


class Entry(NamedTuple):
    """One term of a glossary, with its fixed translation."""

    source: str
    target: str = ""  # blank to leave the source untranslated
    whole_query: bool = False


class Correction(NamedTuple):
    """A person's better translation of a text, sent as feedback."""

    source: str
    corrected: str
    translation: str = ""  # as it was served; by default the gateway translates the source


class Glossary(NamedTuple):
    """A stored glossary."""

    name: str
    source: str
    target: str
    entries: tuple[Entry, ...]  # none, in a listing
    entry_count: int


@dataclass(frozen=True)
class Result:
    """The translation of one text, or why it failed.

    If `error` is set, reading `text` raises it, so that a failure cannot pass for a blank.
    """

    _text: str = ""
    engine: str = ""
    model: str = ""
    model_version: str = ""
    cached: bool = False
    hypotheses: tuple[Hypothesis, ...] = ()
    marks: tuple[str, ...] = ()
    fallback: bool = False
    unknown_words: tuple[str, ...] = ()
    links: tuple[Link, ...] = ()
    detection: Detection | None = None
    pivot: str = ""
    error: TranslationError | None = None

    @property
    def text(self) -> str:
        if self.error:
            raise self.error
        return self._text


class Topic(NamedTuple):
    """What a section is about."""

    name: str
    probability: float


class Section(NamedTuple):
    """One translated section of a document."""

    results: tuple[Result, ...]  # one for each of its texts
    topic: Topic | None  # if the model reads sections, and this one has words


@dataclass(frozen=True)
class Model:
    """One version of a model that has live workers."""

    name: str
    version: str
    engine: str
    precision: str
    pairs: tuple[tuple[str, str], ...]
    worker_count: int
    topics: tuple[str, ...] = ()  # if it reads sections
    answers: tuple[tuple[str, str], ...] = ()  # the pairs that it gets when no model is named


def read_result(result: api.Result) -> Result:
    if result.HasField("error"):
        error = result.error
        return Result(error=TranslationError(error.message, _CODES[error.code], error.reason))
    return read_translation(result.translation)


def read_translation(translation: api.Translation) -> Result:
    detection = translation.detection if translation.HasField("detection") else None
    return Result(
        translation.text,
        _ENGINES.get(translation.engine, "unknown") if translation.engine else "",
        translation.model,
        translation.model_version,
        translation.cached,
        tuple(
            [
                Hypothesis(each.text, each.score, _links(each.links))
                for each in translation.hypotheses
            ]
        ),
        tuple([_MARKS.get(mark, "unknown") for mark in translation.marks]),
        translation.fallback,
        tuple(translation.unknown_words),
        _links(translation.links),
        Detection(detection.language_code, detection.confidence) if detection else None,
        translation.pivot_language_code,
    )


def read_topic(topic: api.Topic) -> Topic | None:
    return Topic(topic.name, topic.probability) if topic.name else None


def read_sections(response: api.TranslateSectionsResponse) -> list[Section]:
    return [
        Section(tuple(map(read_result, each.results)), read_topic(each.topic))
        for each in response.sections
    ]


def _links(links: Iterable[api.Link]) -> tuple[Link, ...]:
    return tuple([Link(k.source_start, k.source_end, k.target_start, k.target_end) for k in links])


def read_glossary(glossary: api.Glossary) -> Glossary:
    entries = tuple(Entry(each.source, each.target, each.whole_query) for each in glossary.entries)
    pair = glossary.source_language_code, glossary.target_language_code
    return Glossary(glossary.name, *pair, entries, glossary.entry_count)


def read_model(model: api.Model) -> Model:
    return Model(
        model.name,
        model.version,
        _ENGINES.get(model.engine, "unknown"),
        model.precision,
        _pairs(model.directions),
        model.worker_count,
        tuple(model.topics),
        _pairs(model.answered_directions),
    )


def _pairs(directions: Iterable[api.Direction]) -> tuple[tuple[str, str], ...]:
    sides = ((each.source_language_codes, each.target_language_codes) for each in directions)
    return tuple(pair for sources, targets in sides for pair in product(sources, targets))
