"""How far one system's BLEU lies from another's on the same sentences."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dragoman.quality.scores import bootstrap, metrics

Statistics = Sequence[Sequence[int]]  # a row for each sentence, as `segment_statistics` gives


class Difference(NamedTuple):
    """A difference in BLEU, with its confidence interval."""

    value: float
    low: float  # the 95% interval
    high: float


def paired_difference(latest: Statistics, baseline: Statistics) -> Difference:
    """Each resample draws the same sentences for both. It is seeded, so all gateways agree."""
    (new, old), samples = bootstrap(metrics()[0], [latest, baseline], seed=0)
    low, high = np.quantile(samples[0] - samples[1], [0.025, 0.975]).tolist()
    return Difference(new - old, low, high)


def worst_first(latest: Statistics, baseline: Statistics) -> list[int]:
    """The sentences that lost matching n-grams, by how many they lost."""
    losses = [sum(old[2:6]) - sum(new[2:6]) for new, old in zip(latest, baseline, strict=True)]
    return sorted((i for i, loss in enumerate(losses) if loss > 0), key=lambda i: -losses[i])
