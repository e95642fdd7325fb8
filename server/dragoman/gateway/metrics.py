"""What a gateway exports to Prometheus. Labels hold only values that a worker announced."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import TypeVar

from grpc import StatusCode
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from dragoman.gateway.routing.engines import engine_name
from dragoman.gateway.routing.live_models import pair_count, pairs_of
from dragoman.gateway.routing.router import Route
from dragoman.gateway.usage import Tally
from dragoman.jobs.job_pb2 import Reply
from dragoman.jobs.queue import PRIORITIES, QueueName
from dragoman.v1.translation_pb2 import MARK_UNSPECIFIED, Mark, Model

Metric = TypeVar("Metric", Counter, Gauge)

# From 50 microseconds, so that cache hits show, to over two minutes.
_SECONDS = [step * 10.0**power for power in range(-4, 2) for step in (0.5, 1, 2.5)] + [60, 150]
_SIZES = [2**power for power in range(10)]
_ROUTE = ["engine", "model", "source", "target"]
_FEW_PAIRS = 16


class Metrics:
    """The counters, gauges and histograms of a gateway's traffic, caches and queues."""

    def __init__(self, registry: CollectorRegistry) -> None:
        def seconds(name: str, meaning: str, *more: str) -> Histogram:
            buckets = [float(f"{bound:g}") for bound in _SECONDS]
            return Histogram(
                f"dragoman_{name}", meaning, [*_ROUTE, *more], registry=registry, buckets=buckets
            )

        def define(kind: type[Metric], name: str, meaning: str, *labels: str) -> Metric:
            return kind(f"dragoman_{name}", meaning, labels, registry=registry)

        request = seconds(
            "request_seconds", "A successful call, or one text of a stream", "priority"
        )
        requests = define(
            Counter, "requests", "Calls, and texts of streams", "method", "status", "reason"
        )
        self._request = cache(lambda route, p: request.labels(*route_labels(route), PRIORITIES[p]))
        self._requests = cache(lambda method, code, why: requests.labels(method, code.name, why))
        self._wait = seconds("queue_wait_seconds", "From a sentence's submission to its start")
        self._compute = seconds("compute_seconds", "From a sentence's start to its translation")
        self._batch_size = Histogram(
            "dragoman_batch_size",
            "Sentences in the step that finished each sentence",
            ["engine"],
            registry=registry,
            buckets=_SIZES,
        )
        self._tokens = define(Counter, "tokens", "Tokens translated", *_ROUTE, "side")
        self._fallbacks = define(
            Counter, "fallbacks", "Texts answered by a fallback model", *_ROUTE
        )
        texts = define(Counter, "texts", "Texts answered", *_ROUTE)
        self._texts = cache(lambda route: texts.labels(*route_labels(route)))
        self._marks = define(Counter, "marked_texts", "Texts with a mark", *_ROUTE, "mark")
        self._unknown = define(Counter, "unknown_words", "Words passed through", *_ROUTE)
        lookups = define(Counter, "cache_lookups", "Sentences looked up", "tier", "result")
        self.memory_hits = lookups.labels("memory", "hit")
        self.memory_misses = lookups.labels("memory", "miss")
        self.redis_hits = lookups.labels("redis", "hit")
        self.redis_misses = lookups.labels("redis", "miss")
        self.joined = define(Counter, "joined_sentences", "Misses that joined one in flight")
        self._depth = _GaugeTable(
            define(Gauge, "queue_depth", "Unanswered jobs", "model", "version", "priority")
        )
        self._workers = _GaugeTable(
            define(Gauge, "live_workers", "Workers", "engine", "model", "version")
        )

    def succeeded(self, tally: Tally, seconds: float) -> None:
        self._request(tally.route, tally.priority).observe(seconds)
        self._texts(tally.route).inc(tally.texts)
        for mark in tally.marks:
            self._marks.labels(*route_labels(tally.route), mark_name(mark)).inc()

    def expect(self, route: Route) -> None:
        """Starts counters at zero. Prometheus sees no increase in a series' first sample."""
        labels = route_labels(route)
        self._texts(route)
        self._fallbacks.labels(*labels)
        self._unknown.labels(*labels)
        for mark in set(Mark.values()) - {MARK_UNSPECIFIED}:
            self._marks.labels(*labels, mark_name(mark))

    def fell_back(self, route: Route, texts: int) -> None:
        self._fallbacks.labels(*route_labels(route)).inc(texts)

    def ended(self, method: str, code: StatusCode, reason: str = "") -> None:
        self._requests(method, code, reason).inc()

    def translated(self, route: Route, reply: Reply) -> None:
        labels = route_labels(route)
        self._wait.labels(*labels).observe(reply.queue_seconds)
        self._compute.labels(*labels).observe(reply.compute_seconds)
        self._batch_size.labels(engine_name(route.engine)).observe(reply.batch_size)
        self._tokens.labels(*labels, "source").inc(reply.source_tokens)
        self._tokens.labels(*labels, "target").inc(reply.target_tokens)
        if reply.output.unknown_words:
            self._unknown.labels(*labels).inc(len(reply.output.unknown_words))

    def surveyed(self, models: Iterable[Model], depths: Mapping[QueueName, int]) -> None:
        workers = {(engine_name(m.engine), m.name, m.version): m.worker_count for m in models}
        self._workers.set_all(workers)
        named = {(q.model, q.version, PRIORITIES[q.priority]): n for q, n in depths.items()}
        self._depth.set_all(named)


def usual_routes(models: Iterable[Model]) -> list[Route]:
    """Leaves out the thousands of pairs of a many-to-many model."""
    return [
        Route(model.name, model.version, model.engine, *pair)
        for model in models
        if pair_count(model) <= _FEW_PAIRS
        for pair in pairs_of(model)
    ]


class _GaugeTable:
    """A gauge whose series are all given at once, of which few change from one time to the next."""

    def __init__(self, gauge: Gauge) -> None:
        self._gauge = gauge
        self._shown: Mapping[tuple[str, str, str], int] = {}

    def set_all(self, values: Mapping[tuple[str, str, str], int]) -> None:
        """Does not clear the gauge first, which a scrape from another thread could see."""
        for labels, value in values.items() - self._shown.items():
            self._gauge.labels(*labels).set(value)
        for labels in self._shown.keys() - values.keys():
            self._gauge.remove(*labels)
        self._shown = values


def mark_name(mark: int) -> str:
    return Mark.Name(mark).removeprefix("MARK_").lower()


def route_labels(route: Route) -> tuple[str, str, str, str]:
    return engine_name(route.engine), route.model, route.source, route.target
