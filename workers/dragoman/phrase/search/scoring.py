"""The scoring core of the phrase-based searches: what may come next, and what it costs.

Coverage is the first untranslated position, `gap`, and a mask whose bit i stands for position
gap + i. The distortion limit keeps every covered word within 63 of the gap, at any length.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from dragoman.native.compiling import inline
from dragoman.phrase import description as columns
from dragoman.phrase.arrays import Ints, Records, mix
from dragoman.phrase.description import Description, SearchSettings
from dragoman.phrase.language_model import LanguageModel, advance, advance_all
from dragoman.phrase.vocabulary import END

MONOTONE, SWAP, DISCONTINUOUS = range(3)
CACHED = np.dtype([("key", "i8"), ("probability", "f4"), ("next", "i4")])


class Costs(NamedTuple):
    """The weights and rules that depend on context."""

    lm: float
    distortion: float
    limit: int
    early_distortion: bool
    joshua: bool
    swaps_only: bool


class Problem(NamedTuple):
    """One sentence, as `options.collect` prepares it."""

    costs: Costs
    lm: LanguageModel
    targets: Ints  # the words that options point into
    length: int
    options: Records  # the first stands for the start of the sentence
    spans: Ints  # [start, length - 1, 2]: the range of its options, best first
    cache: Records  # of the language model's answers, by state and option


def costs_of(description: Description, settings: SearchSettings) -> Costs:
    weights = description.column_weights()
    return Costs(
        lm=float(weights[columns.LANGUAGE_MODEL]),
        distortion=float(weights[columns.DISTORTION]),
        limit=0 if settings.algorithm == "monotone" else settings.distortion_limit,
        early_distortion=description.early_distortion,
        joshua=description.dialect == "joshua",
        swaps_only=settings.algorithm == "swap",
    )


@inline
def has_options(problem: Problem, start: int, length: int) -> bool:
    spans = problem.spans
    return bool(
        length <= spans.shape[1] and spans[start, length - 1, 1] > spans[start, length - 1, 0]
    )


@inline
def may_follow(
    problem: Problem, covered: int, gap: int, last_end: int, start: int, end: int
) -> bool:
    costs = problem.costs
    if start < gap or (start > gap and end - gap > costs.limit):
        return False
    if covered and (end - gap > 63 or covered >> (start - gap) & ((1 << (end - start)) - 1)):
        return False
    if costs.swaps_only and covered:  # the skipped words must come now, as one phrase
        return start == gap and end - gap == trailing_zeros(covered)
    if costs.swaps_only and start > gap and not has_options(problem, gap, start - gap):
        return False
    return costs.joshua or abs(start - last_end) <= costs.limit


@inline
def cover(covered: int, gap: int, start: int, end: int) -> tuple[int, int]:
    if start > gap:
        return covered | ((1 << (end - start)) - 1) << (start - gap), gap
    if not covered:
        return 0, end
    covered >>= end - gap
    joined = trailing_zeros(~covered)
    return covered >> joined, end + joined


@inline
def distortion(costs: Costs, gap: int, last_end: int, start: int, end: int) -> int:
    """Early distortion (Moore and Quirk, 2007) pays for the jump back as soon as it is certain."""
    if not costs.early_distortion:
        return abs(start - last_end)
    if start == gap:
        return 0
    return 2 * (end - start) if end < last_end else 2 * (end - max(gap, last_end))


@inline
def orientation(last_start: int, last_end: int, start: int, end: int) -> int:
    return MONOTONE if start == last_end else SWAP if end == last_start else DISCONTINUOUS


@inline
def join_score(problem: Problem, last: int, state: int, option: int) -> tuple[float, int]:
    """An option's score after another, but for distortion; and the language model's next state."""
    before, chosen = problem.options[last], problem.options[option]
    key = state << 32 | option
    entry = problem.cache[mix(0, key) & (len(problem.cache) - 1)]
    if entry["key"] != key:
        probability = 0.0
        if chosen["word"] >= 0:
            probability, state = advance(problem.lm, state, chosen["word"])
        rest, state = advance_all(
            problem.lm, state, problem.targets, chosen["rest"], chosen["stop"]
        )
        entry["key"], entry["probability"], entry["next"] = key, probability + rest, state
    turn = orientation(before["start"], before["end"], chosen["start"], chosen["end"])
    reordering = chosen["reordering"][turn] + before["reordering"][3 + turn]
    score = problem.costs.lm * entry["probability"] + chosen["score"] + reordering
    return score, entry["next"]


@inline
def closing_score(problem: Problem, state: int, last_end: int) -> float:
    jump = problem.length - last_end if problem.costs.joshua else 0
    return problem.costs.lm * advance(problem.lm, state, END)[0] + problem.costs.distortion * jump
