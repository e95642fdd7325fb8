"""BLEU and chrF, by sacreBLEU: whole scores with intervals, and statistics that add up."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sacrebleu.metrics import BLEU, CHRF

RESAMPLES = 1000


class Score(NamedTuple):
    metric: str
    value: float
    mean: float  # of the bootstrap's resamples
    margin: float  # half the width of the 95% interval
    p_value: float | None  # against the baseline, by the paired bootstrap
    signature: str


def metrics(target: str = "", lowercase: bool = False, **options: Any) -> list[Any]:
    """Japanese, Korean and Thai go by the character, since their usual tokenisers need MeCab."""
    language = target.partition("-")[0]
    tokenize = "zh" if language == "zh" else "char" if language in ("ja", "ko", "th") else "13a"
    bleu = BLEU(lowercase=lowercase, tokenize=tokenize, force=True, **options)
    return [bleu, CHRF(lowercase=lowercase, **options)]


def evaluate(
    systems: Sequence[Sequence[str]], references: Sequence[Sequence[str]], **options: Any
) -> list[list[Score]]:
    """Each system's BLEU and chrF. The first system is the baseline of any others."""
    from sacrebleu.significance import PairedTest

    named = [(str(number), system) for number, system in enumerate(systems)]
    chosen = dict(zip(("BLEU", "chrF"), metrics(**options), strict=True))
    test = PairedTest(named, chosen, references, test_type="bs", n_samples=RESAMPLES)
    signatures, results = test()
    return [
        [
            Score(
                name, float(r.score), float(r.mean), float(r.ci), r.p_value, str(signatures[name])
            )
            for name in signatures
            for r in [results[name][number]]
        ]
        for number in range(len(systems))
    ]


def segment_statistics(metric: Any, hypotheses: Sequence[str], reference: str) -> list[list[int]]:
    """For hypotheses of one sentence. Their sums over sentences give the corpus's score.

    For BLEU they are the two lengths, then the matches and the totals of each order.
    """
    [prepared] = metric._cache_references([[reference]])
    return [
        metric._compute_segment_statistics(metric._preprocess_segment(hypothesis), prepared)
        for hypothesis in hypotheses
    ]


def score_of(metric: Any, totals: Sequence[float]) -> float:
    return float(metric._compute_score_from_stats(list(totals)).score)
