"""Parts a search query into the words to translate and the Lucene syntax to keep."""

import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from luqum import tree
from luqum.exceptions import ParseError
from luqum.thread import parse

from dragoman.v1.translation_pb2 import QueryPart, Segment

_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_SYMBOLS = {"&&": "AND", "||": "OR", "!": "NOT"}
_TOKEN = re.compile(
    r'\\.|"(?:\\.|[^"\\])*"|(?<![^\s(:])/(?:\\.|[^/\\])*/|(?<![^\s)])(&&|\|\|)(?![^\s(])|(?<![^\s(])(!)(?=\S)'
)
_PREFIXES = tree.Plus, tree.Prohibit, tree.Not
_FIELDS_OF_NAMES = {"_exists_", "_missing_", "_id", "_index"}  # Elasticsearch's own
_DEEPEST = 50


class QuerySyntaxError(Exception):
    """A query is not valid Lucene syntax. The message says what is wrong."""


class _Found(NamedTuple):
    start: int
    end: int
    segment: Segment


def plain_parts(query: str) -> list[QueryPart]:
    text = " ".join(query.split())
    return [QueryPart(segment=Segment(text=text))] if text else []


def lucene_parts(query: str, keyword_fields: Collection[str] = ()) -> list[QueryPart]:
    if not query.strip():
        return []
    # The parser knows only the operators' names.
    query = _TOKEN.sub(lambda m: _SYMBOLS[m[1]] if m[1] else "NOT " if m[2] else m[0], query)
    try:
        root = parse(query)
    except (ParseError, ArithmeticError, ValueError) as error:
        raise QuerySyntaxError(
            str(error).rstrip("!").removeprefix("Syntax error in input : ")
        ) from None
    parts, position = [], 0
    for start, end, segment in _Walk(query, keyword_fields).segments(root, None, 0):
        parts += [QueryPart(syntax=query[position:start]), QueryPart(segment=segment)]
        position = end
    parts.append(QueryPart(syntax=query[position:]))
    return [part for part in parts if part.syntax or part.HasField("segment")]


class _Walk:
    """Also refuses what this parser lets through and Lucene's does not."""

    def __init__(self, query: str, keyword_fields: Collection[str]) -> None:
        self._query = query
        self._keyword_fields = keyword_fields

    def segments(self, node: Any, field: str | None, depth: int) -> Iterator[_Found]:
        self._check(node, depth)
        if isinstance(node, tree.SearchField):
            field = node.name
        wanted = field not in self._keyword_fields and field not in _FIELDS_OF_NAMES
        if isinstance(node, tree.Phrase | tree.Proximity):
            phrase, slop = (node, 0) if isinstance(node, tree.Phrase) else (node.term, node.degree)
            text = " ".join(_ESCAPE.sub(r"\1", phrase.value[1:-1]).split())
            end = phrase.pos + len(phrase.value)
            end += len(re.match(r"(\s*~[\d.]*)?", self._query[end:])[0])  # type: ignore[index]
            segment = Segment(
                text=text, phrase=True, slop=min(int(slop), 1 << 30), fielded=bool(field)
            )
            yield from [_Found(phrase.pos, end, segment)] if wanted and text else []
        elif _is_word(node):
            yield from [self._words([node], field)] if wanted else []
        elif not isinstance(node, tree.Fuzzy | tree.Range | tree.OpenRange):
            run: list[Any] = []
            for child in node.children:
                if isinstance(node, tree.UnknownOperation) and _is_word(child) and wanted:
                    self._check(child, depth)
                    run.append(child)
                    continue
                yield from [self._words(run, field)] if run else []
                run = []
                yield from self.segments(child, field, depth + 1)
            yield from [self._words(run, field)] if run else []

    def _words(self, words: list[Any], field: str | None) -> _Found:
        text = " ".join(_ESCAPE.sub(r"\1", word.value) for word in words)
        end = words[-1].pos + len(words[-1].value)
        return _Found(words[0].pos, end, Segment(text=" ".join(text.split()), fielded=bool(field)))

    def _check(self, node: Any, depth: int) -> None:
        inner = node.children[0] if node.children else None
        bare = inner.children[0] if isinstance(inner, tree.Boost) else inner
        problems = {
            f"it is nested more than {_DEEPEST} deep": depth > _DEEPEST,
            "a quote is not closed": isinstance(node, tree.Word)
            and '"' in _ESCAPE.sub("", node.value),
            "a field has no value": isinstance(node, tree.SearchField)
            and isinstance(bare, (tree.SearchField, *_PREFIXES)),
            "two operators follow each other": isinstance(node, _PREFIXES)
            and isinstance(bare, _PREFIXES),
            "a boost has no number": isinstance(node, tree.Boost) and node.implicit_force,
            "a term has two boosts": isinstance(node, tree.Boost) and isinstance(inner, tree.Boost),
        }
        for problem, found in problems.items():
            if found:
                raise QuerySyntaxError(f"{problem} at position {node.pos}")


def _is_word(node: Any) -> bool:
    return isinstance(node, tree.Word) and not set("*?") & set(_ESCAPE.sub("", node.value))
