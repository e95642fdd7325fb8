"""The queues inside one process, between an event loop and worker threads."""

import asyncio
import itertools
import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Sequence

from dragoman.jobs.job_pb2 import Job, Reply
from dragoman.jobs.queue import Delivery, QueueName, Survey, queues_of
from dragoman.v1.translation_pb2 import Model


class _Queue:
    def __init__(self) -> None:
        self.waiting: OrderedDict[str, tuple[Job, float]] = OrderedDict()
        self.taken: set[str] = set()
        self.changed = threading.Condition()

    @property
    def depth(self) -> int:
        return len(self.waiting) + len(self.taken)


class LocalProducer:
    """A gateway's end of the in-process queues. Make it on the event loop that will use it."""

    id = "local"

    def __init__(self) -> None:
        self.queues: defaultdict[QueueName, _Queue] = defaultdict(_Queue)
        self.workers: dict[LocalConsumer, Model] = {}
        self._loop = asyncio.get_running_loop()
        self._replies: asyncio.Queue[list[Reply]] = asyncio.Queue()
        self._receipts = map(str, itertools.count())

    async def submit(self, queue: QueueName, jobs: Sequence[Job], limit: int) -> list[str]:
        state, now = self.queues[queue], time.monotonic()
        with state.changed:
            added = {
                next(self._receipts): (job, now) for job in jobs[: max(limit - state.depth, 0)]
            }
            state.waiting.update(added)
            state.changed.notify_all()
        return list(added)

    async def withdraw(self, queue: QueueName, receipts: Sequence[str]) -> None:
        state = self.queues[queue]
        with state.changed:
            state.taken.difference_update(receipts)
            for receipt in receipts:
                state.waiting.pop(receipt, None)

    async def replies(self) -> list[Reply]:
        return await self._replies.get()

    async def missing(self, queue: QueueName, receipts: Sequence[str]) -> list[str]:
        state = self.queues[queue]
        with state.changed:
            return [each for each in receipts if not (each in state.waiting or each in state.taken)]

    async def survey(self) -> Survey:
        workers = list(self.workers.values())
        depths = {name: self.queues[name].depth for model in workers for name in queues_of(model)}
        return Survey(workers, depths)

    async def close(self) -> None:
        """There is nothing to let go of."""

    def deliver(self, replies: list[Reply]) -> None:
        self._loop.call_soon_threadsafe(self._replies.put_nowait, replies)


class LocalConsumer:
    """A worker thread's end of the in-process queues. Its leases never run out."""

    def __init__(self, producer: LocalProducer) -> None:
        self._producer = producer
        self._queues = producer.queues

    def announce(self, model: Model) -> None:
        for name in queues_of(model):
            self._queues.setdefault(name, _Queue())
        self._producer.workers[self] = model

    def take(self, queue: QueueName, count: int, wait: float) -> list[Delivery]:
        state = self._queues[queue]
        with state.changed:
            state.changed.wait_for(lambda: state.waiting, wait)
            taken = [
                state.waiting.popitem(last=False) for _ in range(min(count, len(state.waiting)))
            ]
            state.taken.update(receipt for receipt, _ in taken)
        now = time.monotonic()
        return [Delivery(job, queue, receipt, now - since) for receipt, (job, since) in taken]

    def reclaim(self, queue: QueueName) -> Delivery | None:
        return None

    def renew(self, deliveries: Sequence[Delivery]) -> list[Delivery]:
        return [each for each in deliveries if each.receipt not in self._queues[each.queue].taken]

    def finish(self, answers: Sequence[tuple[Delivery, Reply]]) -> None:
        replies = []
        for delivery, reply in answers:
            state = self._queues[delivery.queue]
            with state.changed:
                if delivery.receipt in state.taken:
                    state.taken.remove(delivery.receipt)
                    replies.append(reply)
        self._producer.deliver(replies)

    def close(self) -> None:
        self._producer.workers.pop(self, None)
