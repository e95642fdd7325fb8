"""Gets sentences translated: from the shared cache or a worker, once however many callers ask.

Callers only hold futures. All queue traffic runs in tasks of the gateway's own, so a caller who
gives up disturbs nobody else; when the last one has, the job is withdrawn.
"""

import asyncio
import contextlib
import itertools
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from grpc import StatusCode

from dragoman.gateway.cache import Answer, Cache
from dragoman.gateway.errors import RefusalError, no_workers, redis_down
from dragoman.gateway.metrics import Metrics
from dragoman.gateway.order import Order
from dragoman.gateway.redis_cache import Key
from dragoman.gateway.router import Router
from dragoman.pool.queue import Producer, QueueDownError, QueueName
from dragoman.pool.v1.job_pb2 import FAILURE_EXPIRED, Job, Reply
from dragoman.v1.translation_pb2 import PRIORITY_INTERACTIVE, Priority

_LONGEST_LIFE = 3600.0  # of a job whose gateway has died
_GRACE_SECONDS = 3.0  # for workers to announce themselves again after Redis has lost them
_RETRY_SECONDS = 0.2


Outcome = Answer | RefusalError


@dataclass(eq=False)
class _Flight:
    key: Key
    store: bool
    priority: Priority
    deadline: float
    waiters: set[asyncio.Future[Outcome]] = field(default_factory=set)
    job_id: str = ""  # of its submission, if it has one
    receipt: tuple[QueueName, str] | None = None


class Dispatcher:
    def __init__(
        self, producer: Producer, cache: Cache, router: Router, metrics: Metrics, max_depth: int
    ) -> None:
        self._producer = producer
        self._cache = cache
        self._router = router
        self._metrics = metrics
        self._max_depth = max_depth
        self._flights: dict[tuple[Key, bool], _Flight] = {}
        self._submitted: dict[str, _Flight] = {}
        self._unsent: dict[_Flight, None] = {}
        self._unwanted: defaultdict[QueueName, list[str]] = defaultdict(list)
        self._pending = asyncio.Event()
        self._numbers = itertools.count()
        self._replies_lost = False

    def request(self, order: Order, sentence: str, deadline: float) -> asyncio.Future[Outcome]:
        """Cancel the future to give up. The deadline is on the monotonic clock."""
        key = order.recipe, sentence
        flight = self._flights.get((key, order.store))
        if flight is None:
            flight = _Flight(key, order.store, order.priority, deadline)
            self._flights[key, order.store] = flight
            self._send(flight)
        else:
            self._metrics.joined.inc()
            flight.deadline = max(flight.deadline, deadline)
            if order.priority == PRIORITY_INTERACTIVE != flight.priority:
                flight.priority = order.priority  # a query must not wait behind bulk work
                self._send(flight)
        waiter = asyncio.get_running_loop().create_future()
        flight.waiters.add(waiter)
        waiter.add_done_callback(partial(self._leave, flight))
        return waiter

    def review(self, intact: bool) -> None:
        """After a survey: submits again what may be lost, and fails what nobody will answer."""
        resend, self._replies_lost = self._replies_lost or not intact, False
        for flight in list(self._submitted.values()):
            route = flight.key[0].route
            if self._router.seconds_unseen(route) > _GRACE_SECONDS:
                self._land(flight, no_workers(route.model))
            elif resend:
                self._send(flight)

    async def send_jobs(self) -> None:
        """Runs until cancelled. Whatever gathers during one round trip goes in the next."""
        while await self._pending.wait():
            self._pending.clear()
            await self.withdraw_unwanted()
            flights = list(self._unsent)
            cached = await self._cache.fetch([flight.key for flight in flights if flight.store])
            by_queue = defaultdict(list)
            for flight in flights:
                if flight not in self._unsent:  # its callers left meanwhile
                    continue
                route = flight.key[0].route
                if flight.store and flight.key in cached:
                    self._land(flight, Answer(cached[flight.key], cached=True))
                elif self._router.seconds_unseen(route) > _GRACE_SECONDS:
                    self._land(flight, no_workers(route.model))
                else:
                    queue = QueueName(route.model, route.version, flight.priority)
                    by_queue[queue].append(self._new_job(flight))
            for queue, jobs in by_queue.items():
                await self._submit(queue, jobs)

    async def read_replies(self) -> None:
        """Runs until cancelled."""
        while True:
            try:
                for reply in await self._producer.replies():
                    self._take_reply(reply)
            except QueueDownError:
                self._replies_lost = True
                await asyncio.sleep(_RETRY_SECONDS)

    async def withdraw_unwanted(self) -> None:
        while self._unwanted:
            with contextlib.suppress(QueueDownError):  # they expire, or are answered in vain
                await self._producer.withdraw(*self._unwanted.popitem())

    def _new_job(self, flight: _Flight) -> Job:
        (route, beam_size, n_best, task), sentence = flight.key
        del self._unsent[flight]
        flight.job_id = f"{self._producer.id}-{next(self._numbers)}"
        self._submitted[flight.job_id] = flight
        return Job(
            id=flight.job_id,
            gateway=self._producer.id,
            seconds_to_live=min(flight.deadline - time.monotonic(), _LONGEST_LIFE),
            text=sentence,
            source_language_code=route.source,
            target_language_code=route.target,
            beam_size=beam_size,
            n_best=n_best,
            task=task,
        )

    async def _submit(self, queue: QueueName, jobs: Sequence[Job]) -> None:
        try:
            receipts = await self._producer.submit(queue, jobs, self._max_depth)
            message = f"The queue for {queue.model} is full; try again shortly, or add workers."
            refusal = RefusalError(StatusCode.RESOURCE_EXHAUSTED, "QUEUE_FULL", message)
        except QueueDownError:
            receipts, refusal = [], redis_down()
        for index, job in enumerate(jobs):
            flight = self._submitted.get(job.id)
            receipt = receipts[index] if index < len(receipts) else None
            if flight and receipt:
                flight.receipt = queue, receipt
            elif flight:
                self._land(flight, refusal)
            elif receipt:
                self._withdraw(queue, receipt)

    def _take_reply(self, reply: Reply) -> None:
        flight = self._submitted.get(reply.id)
        if flight is None:
            return
        flight.receipt = None
        if reply.HasField("output"):
            self._metrics.translated(flight.key[0].route, reply)
            if flight.store:
                self._cache.store(flight.key, reply.output)
            self._land(flight, Answer(reply.output, cached=False))
        elif reply.failure != FAILURE_EXPIRED:
            message = "The engine failed on a sentence of this text; see the workers' logs."
            self._land(flight, RefusalError(StatusCode.INTERNAL, "ENGINE_FAILED", message))
        elif flight.deadline > time.monotonic():  # a later caller has longer
            self._send(flight)
        # Otherwise every caller's deadline has passed, and gRPC is about to cancel them.

    def _send(self, flight: _Flight) -> None:
        self._unsubmit(flight)
        self._unsent[flight] = None
        self._pending.set()

    def _leave(self, flight: _Flight, waiter: asyncio.Future[Outcome]) -> None:
        if waiter in flight.waiters:
            flight.waiters.remove(waiter)
            if not flight.waiters:
                self._forget(flight)

    def _land(self, flight: _Flight, outcome: Outcome) -> None:
        self._forget(flight)
        while flight.waiters:
            if not (waiter := flight.waiters.pop()).done():
                waiter.set_result(outcome)

    def _forget(self, flight: _Flight) -> None:
        self._unsubmit(flight)
        self._unsent.pop(flight, None)
        del self._flights[flight.key, flight.store]

    def _unsubmit(self, flight: _Flight) -> None:
        self._submitted.pop(flight.job_id, None)
        if flight.receipt:
            self._withdraw(*flight.receipt)
        flight.job_id, flight.receipt = "", None

    def _withdraw(self, queue: QueueName, receipt: str) -> None:
        self._unwanted[queue].append(receipt)
        self._pending.set()
