"""BLEU and chrF, by sacreBLEU: whole scores with intervals, and statistics that add up."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sacrebleu.metrics import BLEU, CHRF

from dragoman.base.languages import base_language

RESAMPLES = 1000
_SACREBLEU_SEED = 12345  # so that intervals equal its own


class Score(NamedTuple):
    """One system's score by one metric, with its bootstrap interval."""

    metric: str
    value: float
    mean: float  # of the bootstrap's resamples
    margin: float  # half the width of the 95% interval
    p_value: float | None  # against the baseline, by the paired bootstrap
    signature: str


def metrics(target: str = "", lowercase: bool = False, **options: Any) -> list[Any]:
    """Japanese, Korean and Thai go by the character, since their usual tokenisers need MeCab."""
    language = base_language(target)
    tokenize = "zh" if language == "zh" else "char" if language in ("ja", "ko", "th") else "13a"
    bleu = BLEU(lowercase=lowercase, tokenize=tokenize, force=True, **options)
    return [bleu, CHRF(lowercase=lowercase, **options)]


def evaluate(
    systems: Sequence[Sequence[str]], references: Sequence[Sequence[str]], **options: Any
) -> list[list[Score]]:
    """Each system's BLEU and chrF. The first system is the baseline of any others."""
    from sacrebleu.significance import estimate_ci

    found: list[list[Score]] = [[] for _ in systems]
    for name, metric in zip(("BLEU", "chrF"), metrics(**options), strict=True):
        sentences = zip(zip(*systems, strict=True), zip(*references, strict=True), strict=True)
        rows = [segment_statistics(metric, hypotheses, *truths) for hypotheses, truths in sentences]
        values, samples = bootstrap(metric, np.swapaxes(rows, 0, 1), _SACREBLEU_SEED)
        signature = metric.get_signature()
        signature.update("seed", _SACREBLEU_SEED)
        signature.update("bs", RESAMPLES)
        for number, (value, own) in enumerate(zip(values, samples, strict=True)):
            gaps = np.abs(own - samples[0])
            as_far = int((gaps - gaps.mean() >= abs(value - values[0])).sum())
            p_value = (as_far + 1) / (RESAMPLES + 1) if number else None
            mean, margin = map(float, estimate_ci(own))
            found[number].append(Score(name, value, mean, margin, p_value, str(signature)))
    return found


def bootstrap(metric: Any, statistics: ArrayLike, seed: int) -> tuple[list[float], NDArray[Any]]:
    """From [systems, sentences, counts], each system's score and [systems, RESAMPLES] more.

    Each resample draws the same sentences for every system. It is kept only as weights, where
    sacreBLEU's own holds a copy of the statistics for each.
    """
    table = np.array(statistics, np.float64)
    count, random = table.shape[1], np.random.default_rng(seed)

    def scores(weights: NDArray[Any]) -> list[float]:
        return [score_of(metric, totals) for totals in (weights @ table).tolist()]

    draws = (random.integers(count, size=count) for _ in range(RESAMPLES))
    samples = [scores(np.bincount(drawn, minlength=count)) for drawn in draws]
    return scores(np.ones(count)), np.transpose(samples)


def segment_statistics(metric: Any, hypotheses: Sequence[str], *references: str) -> list[list[int]]:
    """For hypotheses of one sentence. Their sums over sentences give the corpus's score.

    For BLEU they are the two lengths, then the matches and the totals of each order.
    """
    [prepared] = metric._cache_references([[each] for each in references])
    return [
        metric._compute_segment_statistics(metric._preprocess_segment(hypothesis), prepared)
        for hypothesis in hypotheses
    ]


def score_of(metric: Any, totals: Sequence[float]) -> float:
    return float(metric._compute_score_from_stats(list(totals)).score)
