"""Each unary method as its request and the way to read its response, for both clients."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from dragoman.client.calls import Options, as_options, entries_of, request_fields
from dragoman.client.queries import QueryResult, read_query
from dragoman.client.results import (
    Correction,
    Detection,
    Entry,
    Glossary,
    Model,
    Result,
    Section,
    Topic,
    read_glossary,
    read_model,
    read_result,
    read_sections,
    read_topic,
)
from dragoman.v1 import translation_pb2 as api

Value = TypeVar("Value")
Sections = Iterable[str | Iterable[str]]  # each is one text, or its paragraphs or sentences

_SYNTAXES = {"plain": api.SYNTAX_UNSPECIFIED, "lucene": api.SYNTAX_LUCENE}


class QueryOptions(Options, total=False):
    """The keyword options of a query, besides those of any translation."""

    syntax: Literal["plain", "lucene"]
    keyword_fields: Sequence[str]
    max_alternatives: int | None
    min_probability: float | None
    cumulative_probability: float | None
    max_clauses: int | None


@dataclass
class Unary(Generic[Value]):
    """One RPC: its method, its request, and how to read its response."""

    method: str
    request: object
    read: Callable[[Any], Value]


def translate(
    texts: Iterable[str], source: str | None, target: str, options: Options
) -> Unary[list[Result]]:
    request = api.TranslateRequest(texts=_not_one(texts), **request_fields(source, target, options))
    return Unary("Translate", request, lambda response: list(map(read_result, response.results)))


def translate_sections(
    sections: Sections, source: str | None, target: str, options: Options
) -> Unary[list[Section]]:
    fields = request_fields(source, target, options)
    request = api.TranslateSectionsRequest(sections=_as_sections(sections), **fields)
    return Unary("TranslateSections", request, read_sections)


def classify_sections(
    sections: Sections, language: str, options: Options
) -> Unary[list[Topic | None]]:
    request = api.ClassifySectionsRequest(
        sections=_as_sections(sections), language_code=language, options=as_options(options)
    )
    return Unary("ClassifySections", request, lambda r: list(map(read_topic, r.topics)))


def translate_query(
    query: str, source: str | None, targets: str | Sequence[str], options: QueryOptions
) -> Unary[QueryResult]:
    rest: Any = dict(options)
    if (syntax := rest.pop("syntax", "plain")) not in _SYNTAXES:
        raise ValueError(f"syntax is {syntax!r}; use plain or lucene.")
    request = api.TranslateQueryRequest(
        query=query,
        source_language_code=source,
        target_language_codes=[targets] if isinstance(targets, str) else targets,
        syntax=_SYNTAXES[syntax],
        keyword_fields=_not_one(rest.pop("keyword_fields", ())),
        limits=api.QueryLimits(
            **{name: rest.pop(name, None) for name in api.QueryLimits.DESCRIPTOR.fields_by_name}
        ),
        options=as_options(rest),
    )
    return Unary("TranslateQuery", request, read_query)


def detect_language(texts: Iterable[str]) -> Unary[list[Detection]]:
    return Unary(
        "DetectLanguage",
        api.DetectLanguageRequest(texts=_not_one(texts)),
        lambda response: [
            Detection(each.language_code, each.confidence) for each in response.detections
        ],
    )


def list_models() -> Unary[list[Model]]:
    return Unary("ListModels", api.ListModelsRequest(), lambda r: list(map(read_model, r.models)))


def purge_cache() -> Unary[None]:
    return Unary("PurgeCache", api.PurgeCacheRequest(), lambda _: None)


def put_glossary(
    name: str, entries: Mapping[str, str] | Iterable[Entry], source: str, target: str
) -> Unary[None]:
    glossary = api.Glossary(
        name=name,
        source_language_code=source,
        target_language_code=target,
        entries=entries_of(entries),
    )
    return Unary("PutGlossary", api.PutGlossaryRequest(glossary=glossary), lambda _: None)


def get_glossary(name: str) -> Unary[Glossary]:
    return Unary(
        "GetGlossary", api.GetGlossaryRequest(name=name), lambda r: read_glossary(r.glossary)
    )


def list_glossaries() -> Unary[list[Glossary]]:
    request = api.ListGlossariesRequest()
    return Unary("ListGlossaries", request, lambda r: list(map(read_glossary, r.glossaries)))


def delete_glossary(name: str) -> Unary[None]:
    return Unary("DeleteGlossary", api.DeleteGlossaryRequest(name=name), lambda _: None)


def submit_feedback(
    corrections: Iterable[Correction], source: str, target: str, engine: Any
) -> Unary[float]:
    request = api.SubmitFeedbackRequest(
        source_language_code=source,
        target_language_code=target,
        corrections=[api.Correction(**Correction(*each)._asdict()) for each in corrections],
        engine=as_options({"engine": engine}).engine,
    )
    return Unary("SubmitFeedback", request, lambda response: float(response.bleu))


def _as_sections(sections: Sections) -> list[api.Section]:
    return [
        api.Section(texts=[each] if isinstance(each, str) else each) for each in _not_one(sections)
    ]


def _not_one(texts: Iterable[Value]) -> Iterable[Value]:
    if isinstance(texts, str):
        raise TypeError("That is one string; pass a list of strings.")
    return texts
