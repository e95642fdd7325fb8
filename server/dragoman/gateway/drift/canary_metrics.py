"""The canaries as gauges. Every gateway exports the same values."""

from collections.abc import Callable, Iterator, Sequence

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from dragoman.gateway.routing.engines import engine_name
from dragoman.v1.translation_pb2 import Canary

_LABELS = "reference_set", "engine", "source", "target"
_SCORES: dict[str, tuple[str, Callable[[Canary], float]]] = {
    "bleu": ("Of the latest run", lambda each: each.latest.bleu),
    "chrf": ("Of the latest run", lambda each: each.latest.chrf),
    "baseline_bleu": ("Of the baseline", lambda each: each.baseline.bleu),
    "baseline_chrf": ("Of the baseline", lambda each: each.baseline.chrf),
    "bleu_difference": ("The latest less the baseline", lambda each: each.difference),
    "bleu_difference_low": ("Its 95% interval", lambda each: each.difference_low),
    "bleu_difference_high": ("Its 95% interval", lambda each: each.difference_high),
}


class CanaryCollector(Collector):
    """Exports the latest run and the baseline of each canary to Prometheus."""

    def __init__(self, period: float) -> None:
        self._period = period
        self._canaries: Sequence[Canary] = ()

    def show(self, canaries: Sequence[Canary]) -> None:
        """One that has never run has no scores, and a time of 0."""
        self._canaries = canaries

    def collect(self) -> Iterator[GaugeMetricFamily]:
        canaries = self._canaries
        done = [each for each in canaries if each.latest.end_seconds]
        for name, (meaning, value) in _SCORES.items():
            yield _family(name, meaning, done, value)
        name = "last_success_timestamp_seconds"
        yield _family(name, "The last good run", canaries, lambda each: each.latest.end_seconds)
        yield _family("period_seconds", "Between runs", canaries, lambda _: self._period)


def _family(
    name: str, meaning: str, canaries: Sequence[Canary], value: Callable[[Canary], float]
) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"dragoman_canary_{name}", meaning, labels=_LABELS)
    for canary in canaries:
        run = canary.latest
        pair = run.source_language_code, run.target_language_code
        family.add_metric([run.reference_set, engine_name(run.engine), *pair], value(canary))
    return family
