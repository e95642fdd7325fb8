"""Batch k-best MIRA (Cherry and Foster, 2012), over all the hypotheses seen so far."""

from typing import NamedTuple

import numpy as np

from dragoman.native.compiling import compiled, inline
from dragoman.phrase.arrays import Doubles, Longs
from dragoman.quality.scores import metrics, score_of

_EPOCHS = 30
_STEP_LIMIT = 0.01
_DECAY = 0.999  # of the background: the recent best translations, which a sentence is scored among


class Pool(NamedTuple):
    """Every hypothesis seen so far for each sentence, with its features and BLEU statistics."""

    offsets: Longs  # by sentence
    features: Doubles  # [hypotheses, tunable features]
    fixed: Doubles  # the part of each score that is not tuned
    statistics: Doubles  # [hypotheses, 10], for BLEU


def optimize(pool: Pool, weights: Doubles, rng: np.random.Generator) -> Doubles:
    """The average weights after whichever epoch gives the pool's best BLEU."""
    weights, total, best = weights.copy(), np.zeros_like(weights), (-1.0, weights)
    background, sentences = np.ones(pool.statistics.shape[1]), len(pool.offsets) - 1
    metric = metrics()[0]
    for epoch in range(1, _EPOCHS + 1):
        _epoch(pool, rng.permutation(sentences), weights, total, background)
        average = total / (epoch * sentences)
        _add_best(pool, average, totals := np.zeros_like(background))
        if (bleu := score_of(metric, totals.tolist())) > best[0]:
            best = bleu, average
    return best[1]


@inline
def _bleu(statistics: Doubles, more: Doubles) -> float:
    precision = 1.0
    for order in range(4):
        precision *= (statistics[2 + order] + more[2 + order]) / max(
            statistics[6 + order] + more[6 + order], 1
        )
    shortfall = 1 - (statistics[1] + more[1]) / max(statistics[0] + more[0], 1)
    return float(np.sqrt(np.sqrt(precision)) * (np.exp(shortfall) if shortfall < 0 else 1))


@inline
def _score(pool: Pool, hypothesis: int, weights: Doubles) -> float:
    score: float = pool.fixed[hypothesis]
    for index in range(len(weights)):
        score += weights[index] * pool.features[hypothesis, index]
    return score


@inline
def _gain(pool: Pool, hypothesis: int, background: Doubles) -> float:
    statistics = pool.statistics[hypothesis]
    return _bleu(statistics, background) * float(background[1] + statistics[1])


@compiled
def _epoch(pool: Pool, order: Longs, weights: Doubles, total: Doubles, background: Doubles) -> None:
    for sentence in order:
        hope = fear = best = pool.offsets[sentence]
        most_hope = most_fear = most = -np.inf
        for hypothesis in range(pool.offsets[sentence], pool.offsets[sentence + 1]):
            score, gain = _score(pool, hypothesis, weights), _gain(pool, hypothesis, background)
            if score + gain > most_hope:
                hope, most_hope = hypothesis, score + gain
            if score - gain > most_fear:
                fear, most_fear = hypothesis, score - gain
            if score > most:
                best, most = hypothesis, score
        loss = _gain(pool, hope, background) - _gain(pool, fear, background)
        loss -= _score(pool, hope, weights) - _score(pool, fear, weights)
        distance = 0.0
        for index in range(len(weights)):
            distance += (pool.features[hope, index] - pool.features[fear, index]) ** 2
        step = min(_STEP_LIMIT, loss / distance) if loss > 0 and distance > 0 else 0.0
        for index in range(len(weights)):
            weights[index] += step * (pool.features[hope, index] - pool.features[fear, index])
            total[index] += weights[index]
        for index in range(len(background)):
            background[index] = _DECAY * background[index] + pool.statistics[best, index]


@compiled
def _add_best(pool: Pool, weights: Doubles, totals: Doubles) -> None:
    for sentence in range(len(pool.offsets) - 1):
        best, most = 0, -np.inf
        for hypothesis in range(pool.offsets[sentence], pool.offsets[sentence + 1]):
            score = _score(pool, hypothesis, weights)
            if score > most:
                best, most = hypothesis, score
        for index in range(len(totals)):
            totals[index] += pool.statistics[best, index]
