"""One batch in a worker, with the jobs on their way into it and its claim on the engine's time."""

import logging
import time
from collections import deque

from dragoman.base.errors import without_text
from dragoman.jobs.job_pb2 import FAILURE_ENGINE_ERROR, Reply
from dragoman.jobs.queue import Delivery
from dragoman.v1.translation_pb2 import PRIORITY_BULK, PRIORITY_INTERACTIVE, Priority
from dragoman.worker.engine import ServedModel

Completion = tuple[Delivery, Reply]

_WEIGHTS = {PRIORITY_INTERACTIVE: 4.0, PRIORITY_BULK: 1.0, None: 4.0}
_UNLOADED_ROOM = 32
_log = logging.getLogger(__name__)


class Lane:
    """One model's batch at one priority, which competes with other lanes for the engine's time.

    Other threads may `receive` and read; the rest is for the engine's thread.
    """

    def __init__(
        self, served: ServedModel, priority: Priority | None, retries: "Lane | None"
    ) -> None:
        """A failed step's jobs go to `retries`, which has no priority and runs each alone."""
        self.served = served
        self.priority = priority
        self.retries = retries
        self.weight = _WEIGHTS[priority]
        self.spent = 0.0  # seconds of the engine's time, divided by the weight
        self.is_yielding = False  # it starts no more jobs, because its turn is over
        self.held: dict[Delivery, float] = {}  # with the time at which each was submitted
        self._inbox: deque[Delivery] = deque()
        self._started: dict[str, tuple[Delivery, float]] = {}
        self.follow_model()

    @property
    def room(self) -> int:
        return self._batch_room - len(self._inbox)

    @property
    def has_started_jobs(self) -> bool:
        return bool(self._started)

    def follow_model(self) -> None:
        """Takes a batch from a model that has been loaded, or lets go of an unloaded one's."""
        self._batch = self.served.engine.new_batch() if self.served.engine else None
        self._measure_room()

    def receive(self, delivery: Delivery) -> None:
        self.held[delivery] = time.monotonic() - delivery.waited
        self._inbox.append(delivery)

    def drop(self, delivery: Delivery) -> None:
        if self.held.pop(delivery, None) is None:
            return
        if self._batch and self._started.pop(delivery.job.id, None):
            self._batch.drop(delivery.job.id)
        else:
            self._inbox.remove(delivery)
        self._measure_room()

    def step(self) -> list[Completion]:
        """Starts the jobs received, and advances the batch."""
        assert self._batch
        try:
            while self._inbox and not self.is_yielding and (self.retries or not self._started):
                delivery = self._inbox.popleft()
                self._started[delivery.job.id] = delivery, time.monotonic()
                self._batch.add(delivery.job)
            answers = [self._answer(reply) for reply in self._batch.step()]
        except Exception as error:
            callers = {delivery.job.request_id for delivery, _ in self._started.values()}
            origin = {"request_id": " ".join(sorted(callers))}
            _log.error("The engine failed with %s", without_text(error), extra=origin)
            answers = self._give_up()
        self._measure_room()
        return answers

    def _measure_room(self) -> None:
        self._batch_room = self._batch.room if self._batch else _UNLOADED_ROOM

    def _answer(self, reply: Reply) -> Completion:
        delivery, started = self._started.pop(reply.id)
        reply.queue_seconds = started - self.held.pop(delivery)
        reply.compute_seconds = time.monotonic() - started
        return delivery, reply

    def _give_up(self) -> list[Completion]:
        deliveries = [delivery for delivery, _ in self._started.values()]
        for delivery in deliveries:
            if self.retries:
                self.retries.receive(delivery)
            self.drop(delivery)
        if self.retries:
            return []
        return [(each, Reply(id=each.job.id, failure=FAILURE_ENGINE_ERROR)) for each in deliveries]
