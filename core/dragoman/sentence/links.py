"""Word alignments, as pairs of character spans."""

import re
from collections.abc import Callable, Iterable

from dragoman.v1.translation_pb2 import Hypothesis, Link

Span = tuple[int, int]


def spans_of(hypothesis: Hypothesis) -> list[tuple[Span, Span]]:
    return [
        ((link.source_start, link.source_end), (link.target_start, link.target_end))
        for link in hypothesis.links
    ]


def linked(text: str, score: float, pairs: Iterable[tuple[Span, Span]]) -> Hypothesis:
    """The links go in target order, without repeats or empty spans."""
    links = [
        Link(source_start=a, source_end=b, target_start=c, target_end=d)
        for (c, d), (a, b) in sorted({(target, source) for source, target in pairs})
        if a < b and c < d
    ]
    return Hypothesis(text=text, score=score, links=links)


def copied(text: str) -> Hypothesis:
    """A text as its own translation, with each word linked to itself."""
    return linked(text, 0, ((run.span(), run.span()) for run in re.finditer(r"\S+", text)))


def moved(
    hypothesis: Hypothesis,
    text: str,
    source: Callable[[int, int], Span],
    target: Callable[[int, int], Span],
) -> Hypothesis:
    """The same hypothesis, after edits to its source and to its own text."""
    return linked(
        text, hypothesis.score, ((source(*a), target(*b)) for a, b in spans_of(hypothesis))
    )
