"""What calls give back."""

from dataclasses import dataclass
from typing import NamedTuple

from grpc import StatusCode

from dragoman.v1 import translation_pb2 as api

_CODES = {code.value[0]: code for code in StatusCode}
_ENGINES = {number: name.removeprefix("ENGINE_").lower() for name, number in api.Engine.items()}
_MARKS = {number: name.removeprefix("MARK_").lower() for name, number in api.Mark.items()}


class TranslationError(Exception):
    """A call, or one text of it, failed. `reason` is a constant such as "QUEUE_FULL", or empty."""

    def __init__(self, message: str, code: StatusCode, reason: str = "") -> None:
        super().__init__(message, code, reason)
        self.code = code
        self.reason = reason

    def __str__(self) -> str:
        return str(self.args[0])


class Hypothesis(NamedTuple):
    text: str
    score: float


@dataclass(frozen=True)
class Result:
    """If `error` is set, reading `text` raises it, so that a failure cannot pass for a blank."""

    _text: str = ""
    engine: str = ""
    model: str = ""
    model_version: str = ""
    cached: bool = False
    hypotheses: tuple[Hypothesis, ...] = ()
    marks: tuple[str, ...] = ()
    fallback: bool = False
    unknown_words: tuple[str, ...] = ()
    error: TranslationError | None = None

    @property
    def text(self) -> str:
        if self.error:
            raise self.error
        return self._text


@dataclass(frozen=True)
class Model:
    name: str
    version: str
    engine: str
    precision: str
    pairs: tuple[tuple[str, str], ...]
    worker_count: int


def read_result(result: api.Result) -> Result:
    if result.HasField("error"):
        error = result.error
        return Result(error=TranslationError(error.message, _CODES[error.code], error.reason))
    translation = result.translation
    return Result(
        translation.text,
        _ENGINES.get(translation.engine, "unknown"),
        translation.model,
        translation.model_version,
        translation.cached,
        tuple([Hypothesis(each.text, each.score) for each in translation.hypotheses]),
        tuple([_MARKS.get(mark, "unknown") for mark in translation.marks]),
        translation.fallback,
        tuple(translation.unknown_words),
    )


def read_model(model: api.Model) -> Model:
    pairs = tuple(
        (source, target)
        for direction in model.directions
        for source in direction.source_language_codes
        for target in direction.target_language_codes
    )
    engine = _ENGINES.get(model.engine, "unknown")
    return Model(model.name, model.version, engine, model.precision, pairs, model.worker_count)
