"""The queues inside one process, between an event loop and worker threads."""

import asyncio
import itertools
import threading
import time
from collections import OrderedDict
from collections.abc import Sequence

from dragoman.jobs.job_pb2 import Job, Reply
from dragoman.jobs.queue import PRIORITIES, Delivery, QueueName, Survey, queues_of
from dragoman.v1.translation_pb2 import Model


class _Queue:
    def __init__(self) -> None:
        self.waiting: OrderedDict[str, tuple[Job, float]] = OrderedDict()
        self.taken: set[str] = set()

    @property
    def depth(self) -> int:
        return len(self.waiting) + len(self.taken)


class _Queues(dict[QueueName, _Queue]):
    def __missing__(self, name: QueueName) -> _Queue:
        return self.setdefault(name, _Queue())  # two threads may ask at once


class LocalProducer:
    """A gateway's end of the in-process queues. Make it on the event loop that will use it."""

    id = "local"

    def __init__(self) -> None:
        self.queues = _Queues()
        self.workers: dict[LocalConsumer, Sequence[Model]] = {}
        # One for each priority. It guards those queues, and is notified when any gains a job.
        self.changed = {priority: threading.Condition() for priority in PRIORITIES}
        self._loop = asyncio.get_running_loop()
        self._replies: asyncio.Queue[list[Reply]] = asyncio.Queue()
        self._receipts = map(str, itertools.count())

    async def submit(self, queue: QueueName, jobs: Sequence[Job], limit: int) -> list[str]:
        state, now = self.queues[queue], time.monotonic()
        with self.changed[queue.priority]:
            added = {
                next(self._receipts): (job, now) for job in jobs[: max(limit - state.depth, 0)]
            }
            state.waiting.update(added)
            self.changed[queue.priority].notify_all()
        return list(added)

    async def withdraw(self, queue: QueueName, receipts: Sequence[str]) -> None:
        state = self.queues[queue]
        with self.changed[queue.priority]:
            state.taken.difference_update(receipts)
            for receipt in receipts:
                state.waiting.pop(receipt, None)

    async def replies(self) -> list[Reply]:
        return await self._replies.get()

    async def missing(self, queue: QueueName, receipts: Sequence[str]) -> list[str]:
        state = self.queues[queue]
        with self.changed[queue.priority]:
            return [each for each in receipts if not (each in state.waiting or each in state.taken)]

    async def survey(self) -> Survey:
        workers = self.announcements()
        depths = {name: self.queues[name].depth for model in workers for name in queues_of(model)}
        return Survey(workers, depths)

    async def close(self) -> None:
        """There is nothing to let go of."""

    def announcements(self) -> list[Model]:
        return [model for models in list(self.workers.values()) for model in models]

    def deliver(self, replies: list[Reply]) -> None:
        self._loop.call_soon_threadsafe(self._replies.put_nowait, replies)


class LocalConsumer:
    """A worker thread's end of the in-process queues. Its leases never run out."""

    def __init__(self, producer: LocalProducer) -> None:
        self._producer = producer
        self._queues = producer.queues

    def announce(self, models: Sequence[Model]) -> None:
        self._producer.workers[self] = models

    def announcements(self) -> list[Model]:
        return self._producer.announcements()

    def take(self, queues: Sequence[QueueName], count: int, wait: float) -> list[Delivery]:
        changed, deliveries = self._producer.changed[queues[0].priority], []
        with changed:
            states = {queue: self._queues[queue] for queue in queues}
            changed.wait_for(lambda: any(state.waiting for state in states.values()), wait)
            now = time.monotonic()
            for queue, state in states.items():
                for _ in range(min(count, len(state.waiting))):
                    receipt, (job, since) = state.waiting.popitem(last=False)
                    state.taken.add(receipt)
                    deliveries.append(Delivery(job, queue, receipt, now - since))
        return deliveries

    def reclaim(self, queues: Sequence[QueueName]) -> Delivery | None:
        return None

    def renew(self, deliveries: Sequence[Delivery]) -> list[Delivery]:
        return [each for each in deliveries if each.receipt not in self._queues[each.queue].taken]

    def finish(self, answers: Sequence[tuple[Delivery, Reply]]) -> None:
        replies = []
        for delivery, reply in answers:
            state = self._queues[delivery.queue]
            with self._producer.changed[delivery.queue.priority]:
                if delivery.receipt in state.taken:
                    state.taken.remove(delivery.receipt)
                    replies.append(reply)
        self._producer.deliver(replies)

    def close(self) -> None:
        self._producer.workers.pop(self, None)
