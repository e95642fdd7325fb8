"""BLEU and chrF statistics inside a gateway, which has other callers to attend to."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import Any

from prometheus_client import CollectorRegistry, Counter

_ORDERS = "1", "2", "3", "4"
_SMALL_CHARACTERS = 2000


async def statistics(
    metric: str, target: str, hypotheses: Iterable[str], references: Iterable[str]
) -> list[list[int]]:
    """A row for each sentence. It yields after each, where a thread would hold the GIL for 5 ms."""
    from dragoman.quality.scores import segment_statistics

    scorer, rows = _scorer(metric, target), []

    def score(hypothesis: str, reference: str) -> list[list[int]]:
        try:
            return segment_statistics(scorer, [hypothesis], reference)
        finally:
            _forget_texts(scorer)

    for hypothesis, reference in zip(hypotheses, references, strict=True):
        if len(hypothesis) + len(reference) < _SMALL_CHARACTERS:
            rows += score(hypothesis, reference)
            await asyncio.sleep(0)
        else:
            rows += await asyncio.to_thread(score, hypothesis, reference)
    return rows


def corpus_score(metric: str, rows: Sequence[Sequence[int]]) -> float:
    from dragoman.quality.scores import score_of

    return score_of(_scorer(metric, ""), list(map(sum, zip(*rows, strict=True))))


def _forget_texts(scorer: Any) -> None:
    """sacreBLEU's tokenisers keep their last 65,536 texts, which here are users'."""
    tokenizer = getattr(scorer, "tokenizer", None)
    for each in tokenizer, getattr(tokenizer, "_post_tokenizer", None):
        if clear := getattr(type(each).__call__, "cache_clear", None):
            clear()


def _scorer(metric: str, target: str) -> Any:
    from dragoman.quality.scores import metrics

    return metrics(target)[("bleu", "chrf").index(metric)]


class BleuCounters:
    """Counts BLEU's sufficient statistics, which unlike scores can be summed over time and
    gateways.
    """

    def __init__(self, signal: str, labels: Sequence[str], registry: CollectorRegistry) -> None:
        def counter(name: str, meaning: str, *more: str) -> Counter:
            return Counter(
                f"dragoman_{signal}_{name}", meaning, [*labels, *more], registry=registry
            )

        self._segments = counter("segments", "Texts scored")
        self._words = counter("words", "Their lengths", "side")
        self._matches = counter("matches", "N-grams found in the reference", "order")
        self._ngrams = counter("ngrams", "N-grams of the translations", "order")

    def add(self, labels: Sequence[str], rows: Sequence[Sequence[int]]) -> None:
        """With no rows, it starts the counters at zero."""
        counters = [
            *(self._words.labels(*labels, side) for side in ("translation", "reference")),
            *(each.labels(*labels, n) for each in (self._matches, self._ngrams) for n in _ORDERS),
        ]
        self._segments.labels(*labels).inc(len(rows))
        for counter, column in zip(counters, zip(*rows, strict=True), strict=False):
            counter.inc(sum(column))
