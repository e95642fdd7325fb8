"""One batch in a worker, with the jobs on their way into it and its claim on the engine's time."""

import logging
import time
from collections import deque

from dragoman.base.errors import without_text
from dragoman.jobs.job_pb2 import FAILURE_ENGINE_ERROR, Reply
from dragoman.jobs.queue import Delivery
from dragoman.worker.engine import Batch

Completion = tuple[Delivery, Reply]

_log = logging.getLogger(__name__)


class Lane:
    """One batch with its waiting jobs, which competes with other lanes for the engine's time.

    Other threads may `receive` and read; the rest is for the engine's thread.
    """

    def __init__(self, batch: Batch, weight: float, retries: "Lane | None") -> None:
        """When a step fails its jobs go to `retries`: the lane that runs jobs one at a time."""
        self.weight = weight
        self.spent = 0.0  # seconds of the engine's time, divided by the weight
        self.held: dict[Delivery, float] = {}  # with the time at which each was submitted
        self._batch = batch
        self._retries = retries
        self._inbox: deque[Delivery] = deque()
        self._started: dict[str, tuple[Delivery, float]] = {}
        self._batch_room = batch.room

    @property
    def room(self) -> int:
        if self._retries is None:
            return 0 if self.held else 1
        return self._batch_room - len(self._inbox)

    def receive(self, delivery: Delivery) -> None:
        self.held[delivery] = time.monotonic() - delivery.waited
        self._inbox.append(delivery)

    def drop(self, delivery: Delivery) -> None:
        if self.held.pop(delivery, None) is None:
            return
        if self._started.pop(delivery.job.id, None):
            self._batch.drop(delivery.job.id)
        else:
            self._inbox.remove(delivery)
        self._batch_room = self._batch.room

    def step(self) -> list[Completion]:
        """Starts the jobs received, and advances the batch."""
        try:
            while self._inbox and (self._retries or not self._started):
                delivery = self._inbox.popleft()
                self._started[delivery.job.id] = delivery, time.monotonic()
                self._batch.add(delivery.job)
            answers = [self._answer(reply) for reply in self._batch.step()]
        except Exception as error:
            callers = {delivery.job.request_id for delivery, _ in self._started.values()}
            origin = {"request_id": " ".join(sorted(callers))}
            _log.error("The engine failed with %s", without_text(error), extra=origin)
            answers = self._give_up()
        self._batch_room = self._batch.room
        return answers

    def _answer(self, reply: Reply) -> Completion:
        delivery, started = self._started.pop(reply.id)
        reply.queue_seconds = started - self.held.pop(delivery)
        reply.compute_seconds = time.monotonic() - started
        return delivery, reply

    def _give_up(self) -> list[Completion]:
        deliveries = [delivery for delivery, _ in self._started.values()]
        for delivery in deliveries:
            if self._retries:
                self._retries.receive(delivery)
            self.drop(delivery)
        if self._retries:
            return []
        return [(each, Reply(id=each.job.id, failure=FAILURE_ENGINE_ERROR)) for each in deliveries]
