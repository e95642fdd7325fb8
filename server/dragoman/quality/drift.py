"""How far one system's BLEU lies from another's on the same sentences."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dragoman.quality.scores import RESAMPLES, metrics, score_of

Statistics = Sequence[Sequence[int]]  # a row for each sentence, as `segment_statistics` gives


class Difference(NamedTuple):
    value: float
    low: float  # the 95% interval
    high: float


def paired_difference(latest: Statistics, baseline: Statistics) -> Difference:
    """Each resample draws the same sentences for both. It is seeded, so all gateways agree."""
    bleu, both = metrics()[0], np.array([latest, baseline], np.int64)
    count, random = both.shape[1], np.random.default_rng(0)

    def difference(weights: np.ndarray) -> float:
        first, second = (weights @ both).tolist()
        return score_of(bleu, first) - score_of(bleu, second)

    draws = (random.integers(count, size=count) for _ in range(RESAMPLES))
    samples = [difference(np.bincount(drawn, minlength=count)) for drawn in draws]
    low, high = np.quantile(samples, [0.025, 0.975]).tolist()
    return Difference(difference(np.ones(count, np.int64)), low, high)


def worst_first(latest: Statistics, baseline: Statistics) -> list[int]:
    """The sentences that lost matching n-grams, by how many they lost."""
    losses = [sum(old[2:6]) - sum(new[2:6]) for new, old in zip(latest, baseline, strict=True)]
    return sorted((i for i, loss in enumerate(losses) if loss > 0), key=lambda i: -losses[i])
