"""What one worker process exports. Figures about requests come from the gateways."""

from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge

from dragoman.jobs.job_pb2 import Failure, Reply
from dragoman.v1.translation_pb2 import Model


class WorkerMetrics:
    """Counts a worker's busy time and its jobs, by model."""

    def __init__(self, registry: CollectorRegistry) -> None:
        self._busy = Counter(
            "dragoman_worker_busy_seconds", "Time in the engine", ["model"], registry=registry
        )
        self._jobs = Counter(
            "dragoman_worker_jobs", "Jobs answered", ["model", "outcome"], registry=registry
        )
        self._held = Gauge(
            "dragoman_worker_held_jobs", "Jobs taken and not answered", ["model"], registry=registry
        )
        self._loaded = Gauge(
            "dragoman_worker_model_loaded", "1 while it is in memory", ["model"], registry=registry
        )
        self._loads = Counter(
            "dragoman_worker_model_loads", "Times that it was loaded", ["model"], registry=registry
        )

    def loaded(self, model: Model, is_loaded: bool) -> None:
        self._loaded.labels(model.name).set(is_loaded)
        self._loads.labels(model.name).inc(is_loaded)

    def stepped(self, model: Model, seconds: float) -> None:
        self._busy.labels(model.name).inc(seconds)

    def answered(self, model: Model, replies: Sequence[Reply]) -> None:
        for reply in replies:
            failure = Failure.Name(reply.failure).removeprefix("FAILURE_").lower()
            self._jobs.labels(model.name, failure if reply.failure else "ok").inc()

    def holding(self, model: Model, jobs: int) -> None:
        self._held.labels(model.name).set(jobs)
