"""The Gibbs sampler over derivations of Arun et al. (2009).

Each move picks, by source positions alone, a set of derivations that differ in one place, and
draws from the posterior restricted to that set. Every member of a set yields the same set, so the
posterior is the chain's stationary distribution.
"""

from typing import NamedTuple

import numpy as np

from dragoman.native.compiling import called, compiled, inline
from dragoman.phrase.arrays import Doubles, Ints, Longs, Records, mix
from dragoman.phrase.description import SearchSettings
from dragoman.phrase.search.scoring import (
    Problem,
    closing_score,
    cover,
    distortion,
    has_options,
    join_score,
    may_follow,
)

# The derivation in target order, each phrase with the search state after it. Step 0 is the start.
_STEP = np.dtype(
    [("option", "i8"), ("covered", "i8"), ("gap", "i8"), ("state", "i8"), ("score", "f8")]
)
_LAST, _DRAWS, _CHOSEN = range(3)  # counters: of phrases, of random numbers, of chosen options
_MASS, _TOTAL = range(2)  # figures: the log mass of a move's set so far; the derivation's score
_NEGLIGIBLE = 30.0


class _Chain(NamedTuple):
    scale: float
    steps: Records
    places: Longs  # by source position: the step that covers it
    proposal: Longs
    chosen: Longs
    counters: Longs
    figures: Doubles


def sample(problem: Problem, start: list[int], settings: SearchSettings) -> tuple[Ints, Doubles]:
    """Derivations as rows of options, padded with 0, and their scores."""
    size = problem.length + 1
    places, proposal, chosen = (np.zeros(size, np.int64) for _ in range(3))
    counters = np.array([0, settings.seed, len(start)])
    steps = np.zeros(size, _STEP)
    steps[0]["state"], chosen[: len(start)] = problem.lm.begin, start
    chain = _Chain(settings.posterior_scale, steps, places, proposal, chosen, counters, np.zeros(2))
    samples, scores = np.zeros((settings.samples, size - 1), np.int32), np.zeros(settings.samples)
    _run(problem, chain, settings.burn_in, samples, scores)
    return samples, scores


@inline
def _uniform(chain: _Chain) -> float:
    chain.counters[_DRAWS] += 0x2545F4914F6CDD1D
    return (mix(mix(mix(0, chain.counters[_DRAWS]), 1), 2) & ((1 << 53) - 1)) / (1 << 53)


@inline
def _extend(
    problem: Problem, last: int, covered: int, gap: int, state: int, option: int
) -> tuple[float, int, int, int]:
    """The added score, which is minus infinity past the distortion limit, and the next state."""
    last_end = problem.options[last]["end"]
    start, end = problem.options[option]["start"], problem.options[option]["end"]
    if not may_follow(problem, covered, gap, last_end, start, end):
        return -np.inf, covered, gap, state
    score, state = join_score(problem, last, state, option)
    score += problem.costs.distortion * distortion(problem.costs, gap, last_end, start, end)
    covered, gap = cover(covered, gap, start, end)
    return score, covered, gap, state


@inline
def _score_with(problem: Problem, chain: _Chain, first: int, stop: int, size: int) -> float:
    """The derivation's score with steps [first, stop) replaced by the proposal."""
    step = chain.steps[first - 1]
    last, covered, gap, state = step["option"], step["covered"], step["gap"], step["state"]
    total: float = step["score"]
    for index in range(size + chain.counters[_LAST] + 1 - stop):
        step = chain.steps[max(stop + index - size, 0)]
        option = chain.proposal[index] if index < size else step["option"]
        score, covered, gap, state = _extend(problem, last, covered, gap, state, option)
        total, last = total + score, option
        if score == -np.inf:
            return total
        if index >= size and state == step["state"]:  # the rest scores as it did
            return total + float(chain.figures[_TOTAL] - step["score"])
    return total + closing_score(problem, state, problem.options[last]["end"])


@called
def _offer(problem: Problem, chain: _Chain, first: int, stop: int, size: int) -> None:
    """Of all the proposals that a move offers, each ends up chosen with its share of their mass."""
    weight, mass = (
        chain.scale * _score_with(problem, chain, first, stop, size),
        chain.figures[_MASS],
    )
    if weight == -np.inf or weight < mass - _NEGLIGIBLE:
        return
    mass = chain.figures[_MASS] = max(mass, weight) + np.log1p(np.exp(-abs(mass - weight)))
    if _uniform(chain) < np.exp(weight - mass):
        chain.counters[_CHOSEN] = size
        for index in range(size):
            chain.chosen[index] = chain.proposal[index]


@called
def _commit(problem: Problem, chain: _Chain, first: int, stop: int) -> None:
    """Ends a move: puts the chosen proposal in place of steps [first, stop)."""
    steps, size, last = chain.steps, chain.counters[_CHOSEN], chain.counters[_LAST]
    chain.figures[_MASS] = -np.inf
    unchanged = size == stop - first
    for index in range(size):
        unchanged = unchanged and steps[first + index]["option"] == chain.chosen[index]
    if unchanged:
        return
    for index in range(stop, last + 1):
        chain.chosen[size + index - stop] = steps[index]["option"]
    last = chain.counters[_LAST] = last + size - (stop - first)
    for index in range(first, last + 1):
        before, step, option = steps[index - 1], steps[index], chain.chosen[index - first]
        score, step["covered"], step["gap"], step["state"] = _extend(
            problem, before["option"], before["covered"], before["gap"], before["state"], option
        )
        step["option"], step["score"] = option, before["score"] + score
        for position in range(problem.options[option]["start"], problem.options[option]["end"]):
            chain.places[position] = index
    end = problem.options[steps[last]["option"]]["end"]
    chain.figures[_TOTAL] = steps[last]["score"] + closing_score(problem, steps[last]["state"], end)


@inline
def _span(problem: Problem, chain: _Chain, step: int) -> tuple[int, int]:
    option = problem.options[chain.steps[step]["option"]]
    return option["start"], option["end"]


@inline
def _options(problem: Problem, start: int, end: int) -> range:
    if not has_options(problem, start, end - start):
        return range(0)
    span = problem.spans[start, end - start - 1]
    return range(np.int64(span[0]), np.int64(span[1]))


@inline
def _offer_whole(
    problem: Problem, chain: _Chain, first: int, stop: int, start: int, end: int
) -> None:
    for option in _options(problem, start, end):
        chain.proposal[0] = option
        _offer(problem, chain, first, stop, 1)


@inline
def _retranslate(problem: Problem, chain: _Chain, position: int) -> None:
    step = chain.places[position]
    start, end = _span(problem, chain, step)
    if start == position:
        _offer_whole(problem, chain, step, step + 1, start, end)
        _commit(problem, chain, step, step + 1)


@inline
def _merge_or_split(problem: Problem, chain: _Chain, boundary: int) -> None:
    left, right = chain.places[boundary - 1], chain.places[boundary]
    if right - left != 0 and right - left != 1:
        return
    start, end = _span(problem, chain, left)[0], _span(problem, chain, right)[1]
    _offer_whole(problem, chain, left, right + 1, start, end)
    for one in _options(problem, start, boundary):
        for other in _options(problem, boundary, end):
            chain.proposal[0], chain.proposal[1] = one, other
            _offer(problem, chain, left, right + 1, 2)
    _commit(problem, chain, left, right + 1)


@inline
def _merge_or_shatter(problem: Problem, chain: _Chain, start: int, end: int) -> None:
    """Reaches a phrase that no split in two leads to: from its words, each at its best option."""
    for boundary in range(start + 1, end):
        if has_options(problem, start, boundary - start) and has_options(
            problem, boundary, end - boundary
        ):
            return
    first, stop = chain.places[start], chain.places[end - 1] + 1
    if _span(problem, chain, first) != (start, end):
        for position in range(start, end):
            step = chain.places[position]
            if (
                step - first != position - start
                or chain.steps[step]["option"] != problem.spans[position, 0, 0]
            ):
                return
    _offer_whole(problem, chain, first, stop, start, end)
    for position in range(start, end):
        chain.proposal[position - start] = problem.spans[position, 0, 0]
    _offer(problem, chain, first, stop, end - start)
    _commit(problem, chain, first, stop)


@inline
def _reorder(problem: Problem, chain: _Chain, one: int, other: int) -> None:
    first, last = chain.places[one], chain.places[other]
    if _span(problem, chain, first)[0] != one or _span(problem, chain, last)[0] != other:
        return
    first, size = min(first, last), abs(last - first) + 1
    proposal = chain.proposal
    for index in range(size):
        proposal[index] = chain.steps[first + index]["option"]
    for _ in range(2):
        _offer(problem, chain, first, first + size, size)
        proposal[0], proposal[size - 1] = proposal[size - 1], proposal[0]
    _commit(problem, chain, first, first + size)


@compiled
def _run(problem: Problem, chain: _Chain, burn_in: int, samples: Ints, scores: Doubles) -> None:
    length = problem.length
    _commit(problem, chain, chain.counters[_LAST] + 1, chain.counters[_LAST] + 1)
    for sweep in range(-burn_in, len(samples)):
        for position in range(length):
            _retranslate(problem, chain, position)
        for position in range(1, length):
            _merge_or_split(problem, chain, position)
        for position in range(length):
            for size in range(3, min(problem.spans.shape[1], length - position) + 1):
                if has_options(problem, position, size):
                    _merge_or_shatter(problem, chain, position, position + size)
        for position in range(length):
            for other in range(position + 1, min(position + problem.costs.limit, length)):
                _reorder(problem, chain, position, other)
        if sweep >= 0:
            scores[sweep] = chain.figures[_TOTAL]
            for index in range(chain.counters[_LAST]):
                samples[sweep, index] = chain.steps[index + 1]["option"]
