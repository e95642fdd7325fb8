"""A translated query, and the Lucene string or Elasticsearch DSL that searches with it.

Every word from a translation, or from a plain query, is written so that it can only be a word.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from dragoman.client.results import Result, read_translation
from dragoman.v1 import translation_pb2 as api

# "first": the user's language ranks above the others. "only": nothing else is searched.
# "all": every language counts alike, and the hits are then translated back.
Policy = Literal["first", "only", "all"]
Fields = Mapping[str, Sequence[str]]  # by language

_OTHER_LANGUAGES = {"first": 0.25, "only": 0.0, "all": 1.0}
# Both were chosen on a quarter of XQuAD.
_TERMS_SHARE = 0.35  # of a language's weight; the n-best translations have the rest
_UNTRANSLATED = 0.25  # the user's own words in another language's fields, for the sake of names
_OPERATORS = {"AND", "OR", "NOT", "TO"}
_SIGNS = re.compile(r'([+\-!(){}\[\]^"~*?:\\/&|=\s])')


class Weighted(NamedTuple):
    """One choice among several, whose weights sum to 1."""

    text: str
    weight: float


class Term(NamedTuple):
    """One word of a query, with its weighted translations."""

    text: str
    alternatives: tuple[Weighted, ...]


class Segment(NamedTuple):
    """Neighbouring words of the query."""

    text: str
    phrase: bool
    slop: int
    fielded: bool


class SegmentTranslation(NamedTuple):
    """One segment of a query in one target language."""

    best: Result
    hypotheses: tuple[Weighted, ...]
    terms: tuple[Term, ...]


class _Choice(NamedTuple):
    """One way to match a segment: a text, or one of the alternatives for each of its terms."""

    language: str
    weight: float
    text: str = ""
    terms: Sequence[Term] = ()


@dataclass(frozen=True)
class QueryResult:
    """A translated query, which can write itself for Lucene or for Elasticsearch."""

    query: str
    source: str
    confidence: float  # 1 if the source language was stated
    parts: tuple[str | Segment, ...]  # a string is the caller's own Lucene syntax
    translations: Mapping[str, tuple[SegmentTranslation, ...]]  # by language; one for each segment

    def lucene(self, policy: Policy = "all", fields: Fields | None = None) -> str:
        """For Lucene's and Solr's standard parsers, and `query_string`.

        `fields` sends each language's words to its own fields, where the query names none.
        """
        segments = self._segments(policy, fields)
        written = (
            part if isinstance(part, str) else _lucene(*next(segments), fields)
            for part in self.parts
        )
        return "".join(written) or '""'

    def elasticsearch(self, policy: Policy = "all", fields: Fields | None = None) -> dict[str, Any]:
        """The value for "query", in Elasticsearch or OpenSearch."""
        if len(self.parts) != 1 or isinstance(self.parts[0], str):
            return (
                {"query_string": {"query": self.lucene(policy, fields)}}
                if self.parts
                else {"match_none": {}}
            )
        [(segment, choices)] = self._segments(policy, fields)
        return {"bool": {"should": [_dsl(segment, choice, fields) for choice in choices]}}

    def _segments(
        self, policy: Policy, fields: Fields | None
    ) -> Iterator[tuple[Segment, list[_Choice]]]:
        if policy not in _OTHER_LANGUAGES:
            raise ValueError(f"policy is {policy!r}; use first, only or all.")
        segments, weight = (
            [part for part in self.parts if isinstance(part, Segment)],
            _OTHER_LANGUAGES[policy],
        )
        for index, segment in enumerate(segments):
            choices = [_Choice(self.source, 1.0, segment.text)]
            for language, translations in self.translations.items() if weight else ():
                best, hypotheses, terms = translations[index]
                if not best.engine and best.text == segment.text:  # the user's own language
                    continue
                share = _TERMS_SHARE if terms and not segment.phrase else 0
                choices += [
                    _Choice(language, weight * (1 - share) * p, text) for text, p in hypotheses
                ]
                choices += [_Choice(language, weight * share, terms=terms)] if share else []
                if fields and language in fields and not segment.fielded:
                    choices.append(_Choice(language, weight * _UNTRANSLATED, segment.text))
            yield segment, choices


def read_query(response: api.TranslateQueryResponse) -> QueryResult:
    def weighted(choices: Sequence[api.Weighted]) -> tuple[Weighted, ...]:
        return tuple(Weighted(each.text, each.weight) for each in choices)

    def segment(found: api.SegmentTranslation) -> SegmentTranslation:
        terms = tuple(Term(term.text, weighted(term.alternatives)) for term in found.terms)
        return SegmentTranslation(
            read_translation(found.translation), weighted(found.hypotheses), terms
        )

    parts = tuple(
        part.syntax or Segment(*(getattr(part.segment, name) for name in Segment._fields))
        for part in response.parts
    )
    translations = {
        each.language_code: tuple(map(segment, each.segments)) for each in response.translations
    }
    source = response.source
    return QueryResult(response.query, source.language_code, source.confidence, parts, translations)


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _word(text: str) -> str:
    return text if text.isalnum() and text not in _OPERATORS else _quoted(text)


def _boost(weight: float) -> str:
    return "" if weight == 1 else "^" + f"{max(weight, 0.0001):.4f}".rstrip("0").rstrip(".")


def _lucene(segment: Segment, choices: Sequence[_Choice], fields: Fields | None) -> str:
    """Choices are joined by OR. Words are joined by the searcher's default operator, as typed."""
    clauses = []
    for language, weight, text, terms in choices:
        if terms:
            groups = (
                " OR ".join(_word(word) + _boost(p) for word, p in term.alternatives)
                for term in terms
            )
            body = "(" + " ".join(f"({group})" for group in groups) + ")"
        elif segment.phrase:
            body = _quoted(text) + (f"~{segment.slop}" if segment.slop else "")
        else:
            body = "(" + (" ".join(map(_word, text.split())) or '""') + ")"
        names = fields.get(language) if fields and not segment.fielded else None
        prefixes = [_SIGNS.sub(r"\\\1", name) + ":" for name in names] if names else [""]
        clauses += [prefix + body + _boost(weight) for prefix in prefixes]
    return "(" + " OR ".join(clauses) + ")"


def _dsl(segment: Segment, choice: _Choice, fields: Fields | None) -> dict[str, Any]:
    def match(text: str, boost: float, **more: Any) -> dict[str, Any]:
        where = (
            {"fields": list(fields[choice.language])}
            if fields and choice.language in fields
            else {}
        )
        return {"multi_match": {"query": text, "boost": round(boost, 4), **where, **more}}

    if choice.terms:
        should = [match(word, p) for term in choice.terms for word, p in term.alternatives]
        return {"bool": {"should": should, "boost": round(choice.weight, 4)}}
    phrase = {"type": "phrase", "slop": segment.slop} if segment.phrase else {}
    return match(choice.text, choice.weight, **phrase)
