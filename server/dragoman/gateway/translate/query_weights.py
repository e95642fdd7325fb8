"""The weights in a translated query, and the cuts that keep it small."""

import math
from collections import defaultdict
from collections.abc import Mapping, MutableSequence, Sequence
from typing import NamedTuple, Self

from dragoman.gateway.errors import invalid
from dragoman.v1 import translation_pb2 as api

_TOKENS_PER_WORD = 1.5
_HIGHEST_LIMITS = {
    "max_alternatives": 16,
    "min_probability": 1,
    "cumulative_probability": 1,
    "max_clauses": 100_000,
}


class Limits(NamedTuple):
    """How many alternatives a translated query may have, with the defaults filled in."""

    max_alternatives: int = 4
    min_probability: float = 0.05
    cumulative_probability: float = 0.9
    max_clauses: int = 512  # half of Lucene's own default limit

    @classmethod
    def of(cls, given: api.QueryLimits) -> Self:
        for name, most in _HIGHEST_LIMITS.items():
            if not 0 <= getattr(given, name) <= most:
                raise invalid("BAD_OPTION", f"{name} is {getattr(given, name)}; use 0 to {most}.")
        return cls(**{name: value for name in _HIGHEST_LIMITS if (value := getattr(given, name))})


def weigh_hypotheses(
    translation: api.Translation, scoring: api.Scoring
) -> list[tuple[api.Hypothesis, float]]:
    """Those that differ only in case or punctuation are one, since they would match alike."""
    best = translation.hypotheses[0]
    scale = 1.0  # turns a difference of scores into one of log probabilities
    if scoring == api.SCORING_PER_TOKEN:
        scale = _TOKENS_PER_WORD * (len(best.text.split()) + 1)
    merged: dict[str, tuple[api.Hypothesis, float]] = {}
    for hypothesis in translation.hypotheses:
        key = "".join(
            each for each in hypothesis.text.casefold() if each.isalnum() or each.isspace()
        )
        first, weight = merged.get(key := " ".join(key.split()), (hypothesis, 0.0))
        merged[key] = first, weight + math.exp(min(scale * (hypothesis.score - best.score), 0))
    total = sum(weight for _, weight in merged.values())
    return sorted(
        ((each, weight / total) for each, weight in merged.values()), key=lambda pair: -pair[1]
    )


def cut(shares: Mapping[str, float], limits: Limits) -> list[api.Weighted]:
    spellings: dict[str, str] = {}
    merged: dict[str, float] = defaultdict(float)
    for word, share in shares.items():
        if any(map(str.isalnum, word)):
            merged[spellings.setdefault(word.casefold(), word)] += share
    total, mass, kept = sum(merged.values()), 0.0, list[api.Weighted]()
    for word, share in sorted(merged.items(), key=lambda pair: -pair[1])[: limits.max_alternatives]:
        if kept and (
            share < limits.min_probability * total or mass >= limits.cumulative_probability * total
        ):
            break
        kept.append(api.Weighted(text=word, weight=share))
        mass += share
    _normalize(kept)
    return kept


def cap_clauses(translations: Sequence[api.QueryTranslation], room: int) -> None:
    """Drops the least likely choices, then whole terms, but never a best translation."""
    segments = [segment for translation in translations for segment in translation.segments]
    lists: list[MutableSequence[api.Weighted]] = [segment.hypotheses for segment in segments]
    lists += [term.alternatives for segment in segments for term in segment.terms]
    excess = sum(len(each.text.split()) for choices in lists for each in choices) - room
    spare = [(each.weight, index) for index, choices in enumerate(lists) for each in choices[1:]]
    for _, index in sorted(spare):
        if excess <= 0:
            break
        excess -= len(lists[index].pop().text.split())
    for choices in lists:
        _normalize(choices)
    for segment in reversed(segments):
        while excess > 0 and segment.terms:
            excess -= len(segment.terms.pop().alternatives[0].text.split())
    if excess > 0:
        message = f"The query and its best translations exceed max_clauses by {excess}; raise it."
        raise invalid("TOO_MANY_CLAUSES", message)


def _normalize(choices: Sequence[api.Weighted]) -> None:
    total = sum(each.weight for each in choices) or 1
    for each in choices:
        each.weight /= total
