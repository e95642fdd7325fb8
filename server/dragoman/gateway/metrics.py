"""What a gateway exports to Prometheus. Labels hold only values that a worker announced."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import TypeVar

from grpc import StatusCode
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from dragoman.gateway.router import Route
from dragoman.pool.queue import PRIORITIES, QueueName
from dragoman.pool.v1.job_pb2 import Reply
from dragoman.v1.translation_pb2 import Engine, Model

Metric = TypeVar("Metric", Counter, Gauge)

# From 50 microseconds, so that cache hits show, to over two minutes.
_SECONDS = [step * 10.0**power for power in range(-4, 2) for step in (0.5, 1, 2.5)] + [60, 150]
_SIZES = [2**power for power in range(10)]
_ROUTE = ["engine", "source", "target"]


class Metrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        def seconds(name: str, meaning: str) -> Histogram:
            buckets = [float(f"{bound:g}") for bound in _SECONDS]
            return Histogram(
                f"dragoman_{name}", meaning, _ROUTE, registry=registry, buckets=buckets
            )

        def define(kind: type[Metric], name: str, meaning: str, *labels: str) -> Metric:
            return kind(f"dragoman_{name}", meaning, labels, registry=registry)

        request = seconds("request_seconds", "A successful call, or one text of a stream")
        requests = define(Counter, "requests", "Calls, and texts of streams", "method", "status")
        self._request = cache(lambda route: request.labels(*_labels(route)))
        self._requests = cache(lambda method, code: requests.labels(method, code.name))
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
        self._fallbacks = define(Counter, "fallbacks", "Texts given a stand-in", *_ROUTE)
        lookups = define(Counter, "cache_lookups", "Sentences looked up", "tier", "result")
        self.memory_hits = lookups.labels("memory", "hit")
        self.memory_misses = lookups.labels("memory", "miss")
        self.redis_hits = lookups.labels("redis", "hit")
        self.redis_misses = lookups.labels("redis", "miss")
        self.joined = define(Counter, "joined_sentences", "Misses that joined one in flight")
        self._depth = define(
            Gauge, "queue_depth", "Unanswered jobs", "model", "version", "priority"
        )
        self._workers = define(Gauge, "live_workers", "Workers", "engine", "model", "version")

    def succeeded(self, route: Route, seconds: float) -> None:
        self._request(route).observe(seconds)

    def fell_back(self, route: Route, texts: int) -> None:
        self._fallbacks.labels(*_labels(route)).inc(texts)

    def ended(self, method: str, code: StatusCode) -> None:
        self._requests(method, code).inc()

    def translated(self, route: Route, reply: Reply) -> None:
        labels = _labels(route)
        self._wait.labels(*labels).observe(reply.queue_seconds)
        self._compute.labels(*labels).observe(reply.compute_seconds)
        self._batch_size.labels(labels[0]).observe(reply.batch_size)
        self._tokens.labels(*labels, "source").inc(reply.source_tokens)
        self._tokens.labels(*labels, "target").inc(reply.target_tokens)

    def surveyed(self, models: Iterable[Model], depths: Mapping[QueueName, int]) -> None:
        workers = {(_name(m.engine), m.name, m.version): m.worker_count for m in models}
        _set_all(self._workers, workers)
        named = {(q.model, q.version, PRIORITIES[q.priority]): n for q, n in depths.items()}
        _set_all(self._depth, named)


def _set_all(gauge: Gauge, values: Mapping[tuple[str, str, str], int]) -> None:
    """Without clearing the gauge first, which a scrape from another thread could see."""
    for labels, value in values.items():
        gauge.labels(*labels).set(value)
    for family in gauge.collect():
        for gone in {tuple(sample.labels.values()) for sample in family.samples} - set(values):
            gauge.remove(*gone)


def _name(engine: Engine) -> str:
    return Engine.Name(engine).removeprefix("ENGINE_").lower()


def _labels(route: Route) -> tuple[str, str, str]:
    return _name(route.engine), route.source, route.target
