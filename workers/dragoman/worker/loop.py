"""The worker loop. One thread drives the engines; others talk to the queues, so it never waits.

A model's interactive and bulk jobs run in separate lanes, which share the time by weight: a query
does not pay for a document's rows at each step, and a document always advances. A job whose
worker died, or whose batch failed, runs alone, so that a bad one takes no others with it.
"""

import contextlib
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from queue import SimpleQueue

from dragoman.jobs.job_pb2 import FAILURE_EXPIRED, FAILURE_KILLS_WORKERS, Reply
from dragoman.jobs.queue import PRIORITIES, Consumer, Delivery, QueueDownError, QueueName, queues_of
from dragoman.v1.translation_pb2 import Model, Priority
from dragoman.worker.announcements import with_seniority
from dragoman.worker.engine import ServedModel
from dragoman.worker.lane import Completion, Lane
from dragoman.worker.memory import LoadedModels, usual_memory_limit
from dragoman.worker.metrics import WorkerMetrics
from dragoman.worker.tracing import trace_job
from dragoman.worker.turns import Turns

MAX_ATTEMPTS = 3
_STUCK_SECONDS = 120.0  # in one step of the engine
_TICK = 0.2  # seconds between renewals, and the longest that any thread blocks
_BUSY_TICK = 0.005  # between looks at the other queues, while some lane is full
_RECLAIM_SECONDS = 0.005  # for each queue, between looks for lapsed leases
_log = logging.getLogger(__name__)


class Worker:
    """Takes jobs from the queues, steps them through its models, and sends back the replies."""

    def __init__(
        self,
        models: Sequence[ServedModel],
        consumer: Consumer,
        metrics: WorkerMetrics,
        memory_bytes: int | None = None,
    ) -> None:
        self.announced = threading.Event()
        self._consumer = consumer
        self._metrics = metrics
        self._work = threading.Event()
        limit = memory_bytes or usual_memory_limit()
        self._models = LoadedModels(models, limit, self._model_changed, self._work.set)
        self._turns = Turns(self._models)
        self._lanes_of: dict[ServedModel, list[Lane]] = {}
        self._lanes: dict[QueueName, Lane] = {}
        for served in models:
            retries = Lane(served, None, None)
            own = {
                queue: Lane(served, queue.priority, retries) for queue in queues_of(served.model)
            }
            self._lanes_of[served] = [retries, *own.values()]
            self._lanes |= own
            metrics.loaded(served.model, served.engine is not None)
        self._room = {priority: threading.Event() for priority in PRIORITIES}
        self._full: dict[Priority, list[Lane]] = {priority: [] for priority in PRIORITIES}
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
        feeders = [_start(partial(self._feed, priority)) for priority in PRIORITIES]
        try:
            self._drive([*feeders, _start(self._reclaim)])
        finally:
            self.drain()
            self._outbox.put(None)
            sender.join()
            self._ended.set()
            keeper.join()
            with contextlib.suppress(QueueDownError):
                self._consumer.close()
            self._models.close()

    def _drive(self, feeders: list[threading.Thread]) -> None:
        trimmed = 0.0
        while True:
            self._last_tick = time.monotonic()
            self._work.clear()
            fed = not self._draining or any(feeder.is_alive() for feeder in feeders)
            while self._withdrawn:
                owner, delivery = self._withdrawn.popleft()
                owner.drop(delivery)
            if lane := self._turns.next_lane():
                self._step(lane)
            elif not fed and self._turns.is_idle:
                return
            for priority, full in self._full.items():
                if any(each.room > 0 for each in full):
                    self._room[priority].set()
            if self._last_tick - trimmed > _TICK / 4:
                trimmed = self._last_tick
                self._models.trim(self._turns.models_in_use)
            if not lane:
                self._work.wait(_TICK / 4 if self._draining else _TICK)

    def _step(self, lane: Lane) -> None:
        started = time.monotonic()
        if answers := lane.step():
            self._outbox.put(answers)
        seconds = time.monotonic() - started
        lane.spent += seconds / lane.weight
        self._metrics.stepped(lane.served.model, seconds)
        if lane.retries and lane.retries.held:
            self._turns.arrivals.append(lane.retries)

    def _model_changed(self, served: ServedModel) -> None:
        self._metrics.loaded(served.model, served.engine is not None)
        for lane in self._lanes_of[served]:
            lane.follow_model()
        self._work.set()

    def _feed(self, priority: Priority) -> None:
        """Reads all the queues of one priority whose lanes have room, with one blocking call."""
        own = {queue: lane for queue, lane in self._lanes.items() if queue.priority == priority}
        room = self._room[priority]
        while not self._draining:
            room.clear()
            rooms = {q: lane.room for q, lane in own.items() if self._models.is_usable(lane.served)}
            wanted = [queue for queue, free in rooms.items() if free > 0]
            full = self._full[priority] = [own[queue] for queue, free in rooms.items() if free <= 0]
            deliveries = []
            if wanted and self.announced.is_set() and not self.is_stuck:
                count = min(rooms[queue] for queue in wanted)
                try:
                    deliveries = self._consumer.take(wanted, count, 0 if full else _TICK)
                except QueueDownError:
                    time.sleep(_TICK)
                for delivery in deliveries:
                    self._receive(own[delivery.queue], delivery)
                if deliveries:
                    self._work.set()
                if deliveries or not full:
                    continue
            if not any(lane.room > 0 for lane in full):
                room.wait(_BUSY_TICK if wanted else _TICK)
            elif self.is_stuck:
                time.sleep(_TICK)

    def _reclaim(self) -> None:
        """Takes over jobs whose workers have gone, one at a time."""
        retries = {lane.retries for lane in self._lanes.values() if lane.retries}
        while not self._draining:
            if any(lane.held for lane in retries) or not self.announced.is_set() or self.is_stuck:
                time.sleep(_BUSY_TICK)
                continue
            queues = [q for q, lane in self._lanes.items() if self._models.is_usable(lane.served)]
            with contextlib.suppress(QueueDownError):
                if queues and (delivery := self._consumer.reclaim(queues)):
                    lane = self._lanes[delivery.queue]
                    self._receive(lane.retries or lane, delivery)
                    self._work.set()
                    continue
            time.sleep(max(_TICK, _RECLAIM_SECONDS * len(queues)))

    def _receive(self, lane: Lane, delivery: Delivery) -> None:
        if delivery.waited >= delivery.job.seconds_to_live:
            failure = FAILURE_EXPIRED
        elif delivery.attempt > MAX_ATTEMPTS:
            failure = FAILURE_KILLS_WORKERS
            origin = {"request_id": delivery.job.request_id}
            _log.error("Gave up a job after %d workers died", MAX_ATTEMPTS, extra=origin)
        else:
            lane.receive(delivery)
            self._turns.arrivals.append(lane)
            return
        self._outbox.put([(delivery, Reply(id=delivery.job.id, failure=failure))])

    def _send(self) -> None:
        while answers := self._outbox.get():
            model = self._lanes[answers[0][0].queue].served.model  # one step's are of one model
            self._metrics.answered(model, [reply for _, reply in answers])
            # If this fails the jobs stay pending, and are done again when their lease ends.
            with contextlib.suppress(QueueDownError):
                self._consumer.finish(answers)
            for delivery, reply in answers:
                if delivery.job.traceparent:
                    trace_job(model, delivery, reply)

    def _keep_leases(self) -> None:
        announcements: list[Model] = []
        while not self._ended.is_set():
            if self.is_stuck:
                self._ended.wait(_TICK)
                continue
            try:
                if not announcements:
                    models = [served.model for served in self._lanes_of]
                    announcements = with_seniority(models, self._consumer.announcements())
                self._renew(announcements)
            except QueueDownError as error:
                if not self._queue_is_down:
                    _log.warning("Cannot reach the queue, and will keep trying: %s", error)
                self._queue_is_down = True
            else:
                if self._queue_is_down or not self.announced.is_set():
                    for model in announcements:
                        _log.info("Serving %s, version %s", model.name, model.version)
                self._queue_is_down = False
                self.announced.set()
            self._ended.wait(_TICK)

    def _renew(self, announcements: Sequence[Model]) -> None:
        usable, holders = [], dict[Delivery, Lane]()
        for model, (served, lanes) in zip(announcements, self._lanes_of.items(), strict=True):
            held = {delivery: lane for lane in lanes for delivery in lane.held.copy()}
            self._metrics.holding(model, len(held))
            model.worker_count = 0 if self._draining else 1
            if self._models.is_usable(served):
                usable.append(model)
                holders |= held
            else:  # its leases lapse, and other workers take the jobs over
                self._withdrawn.extend((lane, delivery) for delivery, lane in held.items())
        self._consumer.announce(usable)
        self._withdrawn.extend((holders[d], d) for d in self._consumer.renew(list(holders)))


def _start(target: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=target, daemon=True)
    thread.start()
    return thread
