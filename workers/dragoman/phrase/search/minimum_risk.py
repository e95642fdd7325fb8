"""Chooses among sampled translations by their expected BLEU against all the samples."""

import math
from collections import Counter
from collections.abc import Sequence

_ORDER = 4


def expected_bleu(samples: Sequence[Sequence[int]], probabilities: Sequence[float]) -> list[float]:
    """For each sample. Precisions above the first order are smoothed by adding one."""
    counts = [
        [Counter(zip(*(words[i:] for i in range(n)), strict=False)) for n in range(1, _ORDER + 1)]
        for words in samples
    ]

    def bleu(guess: int, truth: int) -> float:
        length, logarithm = len(samples[guess]), 0.0
        for n, (ours, theirs) in enumerate(zip(counts[guess], counts[truth], strict=True)):
            matches = sum(min(ours[ngram], theirs[ngram]) for ngram in ours.keys() & theirs.keys())
            if not (matches or n):
                return 0.0
            logarithm += math.log((matches + (n > 0)) / (max(length - n, 0) + (n > 0)))
        return math.exp(logarithm / _ORDER + min(1 - len(samples[truth]) / length, 0))

    every = range(len(samples))
    return [sum(probabilities[truth] * bleu(guess, truth) for truth in every) for guess in every]
