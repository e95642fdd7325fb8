"""The worker loop. One thread drives the engine; others talk to the queue, so it never waits.

Interactive and bulk jobs run in separate batches that share the engine's time by weight: a query
does not pay for a document's rows at each step, and a document always advances. A job whose
worker died, or whose batch failed, runs alone, so that a bad one takes no others with it.
"""

import contextlib
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue

from dragoman.jobs.job_pb2 import FAILURE_EXPIRED, FAILURE_KILLS_WORKERS, Reply
from dragoman.jobs.queue import Consumer, Delivery, QueueDownError, queues_of
from dragoman.v1.translation_pb2 import PRIORITY_BULK, PRIORITY_INTERACTIVE, Model
from dragoman.worker.engine import Engine
from dragoman.worker.lane import Completion, Lane
from dragoman.worker.metrics import WorkerMetrics
from dragoman.worker.tracing import trace_job

MAX_ATTEMPTS = 3
_WEIGHTS = {PRIORITY_INTERACTIVE: 4.0, PRIORITY_BULK: 1.0}
_RETRY_WEIGHT = 4.0
_STUCK_SECONDS = 120.0  # in one step of the engine
_TICK = 0.2  # seconds between renewals, and the longest that any thread blocks

_log = logging.getLogger(__name__)


class Worker:
    """Takes jobs from the queues, steps them through an engine, and sends back the replies."""

    def __init__(self, engine: Engine, consumer: Consumer, metrics: WorkerMetrics) -> None:
        self.announced = threading.Event()
        self._engine = engine
        self._consumer = consumer
        self._metrics = metrics
        self._queues = queues_of(engine.model)
        retries = Lane(engine.new_batch(), _RETRY_WEIGHT, None)
        self._sources: dict[Lane, Callable[[int], list[Delivery]]] = {retries: self._reclaim}
        for queue in self._queues:
            lane = Lane(engine.new_batch(), _WEIGHTS[queue.priority], retries)
            self._sources[lane] = partial(consumer.take, queue, wait=_TICK)
        self._work = threading.Event()
        self._room = {lane: threading.Event() for lane in self._sources}
        self._withdrawn: deque[tuple[Lane, Delivery]] = deque()
        self._outbox: SimpleQueue[list[Completion] | None] = SimpleQueue()
        self._draining = False
        self._ended = threading.Event()
        self._queue_is_down = False
        self._last_tick = time.monotonic()

    @property
    def is_stuck(self) -> bool:
        """It then lets its leases run out, so that other workers take its jobs."""
        return time.monotonic() - self._last_tick > _STUCK_SECONDS

    @property
    def is_ready(self) -> bool:
        return self.announced.is_set() and not self._draining

    def drain(self) -> None:
        """Makes `run` finish the jobs that it has and return. Safe in a signal handler."""
        self._draining = True

    def run(self) -> None:
        keeper, sender = _start(self._keep_leases), _start(self._send)
        feeders = [_start(partial(self._feed, lane)) for lane in self._sources]
        try:
            self._drive(feeders)
        finally:
            self.drain()
            self._outbox.put(None)
            sender.join()
            self._ended.set()
            keeper.join()
            with contextlib.suppress(QueueDownError):
                self._consumer.close()
            self._engine.close()

    def _drive(self, feeders: list[threading.Thread]) -> None:
        clock = 0.0  # an idle lane saves up no time: it starts again from here
        while True:
            self._last_tick = time.monotonic()
            self._work.clear()
            fed = not self._draining or any(feeder.is_alive() for feeder in feeders)
            while self._withdrawn:
                lane, delivery = self._withdrawn.popleft()
                lane.drop(delivery)
            busy = [lane for lane in self._sources if lane.held]
            if busy:
                lane = min(busy, key=lambda lane: (max(lane.spent, clock), -lane.weight))
                clock = max(lane.spent, clock)
                lane.spent = clock + self._step(lane) / lane.weight
            elif not fed:
                return
            for lane, room in self._room.items():
                if lane.room > 0 and not room.is_set():
                    room.set()
            if not busy:
                self._work.wait(_TICK / 4 if self._draining else _TICK)

    def _step(self, lane: Lane) -> float:
        started = time.monotonic()
        if answers := lane.step():
            self._outbox.put(answers)
        seconds = time.monotonic() - started
        self._metrics.stepped(self._engine.model, seconds)
        return seconds

    def _feed(self, lane: Lane) -> None:
        while not self._draining:
            self._room[lane].clear()
            if (room := lane.room) <= 0 or not self.announced.is_set() or self.is_stuck:
                self._room[lane].wait(_TICK)
                continue
            try:
                deliveries = self._sources[lane](room)
            except QueueDownError:
                time.sleep(_TICK)
                continue
            for delivery in deliveries:
                if delivery.waited >= delivery.job.seconds_to_live:
                    failure = FAILURE_EXPIRED
                elif delivery.attempt > MAX_ATTEMPTS:
                    failure = FAILURE_KILLS_WORKERS
                    origin = {"request_id": delivery.job.request_id}
                    _log.error("Gave up a job after %d workers died", MAX_ATTEMPTS, extra=origin)
                else:
                    lane.receive(delivery)
                    continue
                self._outbox.put([(delivery, Reply(id=delivery.job.id, failure=failure))])
            if deliveries:
                self._work.set()

    def _reclaim(self, _room: int) -> list[Delivery]:
        for queue in self._queues:
            if delivery := self._consumer.reclaim(queue):
                return [delivery]
        time.sleep(_TICK)
        return []

    def _send(self) -> None:
        while answers := self._outbox.get():
            self._metrics.answered(self._engine.model, [reply for _, reply in answers])
            # If this fails the jobs stay pending, and are done again when their lease ends.
            with contextlib.suppress(QueueDownError):
                self._consumer.finish(answers)
            for delivery, reply in answers:
                if delivery.job.traceparent:
                    trace_job(self._engine.model, delivery, reply)

    def _keep_leases(self) -> None:
        while not self._ended.is_set():
            if self.is_stuck:
                self._ended.wait(_TICK)
                continue
            model = Model(worker_count=0 if self._draining else 1)
            model.MergeFrom(self._engine.model)
            lanes = {delivery: lane for lane in self._sources for delivery in lane.held.copy()}
            self._metrics.holding(model, len(lanes))
            try:
                self._consumer.announce(model)
                self._withdrawn.extend((lanes[d], d) for d in self._consumer.renew(list(lanes)))
            except QueueDownError as error:
                if not self._queue_is_down:
                    _log.warning("Cannot reach the queue, and will keep trying: %s", error)
                self._queue_is_down = True
            else:
                if self._queue_is_down or not self.announced.is_set():
                    _log.info("Serving %s, version %s", model.name, model.version)
                self._queue_is_down = False
                self.announced.set()
            self._ended.wait(_TICK)


def _start(target: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=target, daemon=True)
    thread.start()
    return thread
