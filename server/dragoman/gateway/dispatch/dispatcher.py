"""Single flight: a sentence is fetched from Redis or a worker once, however many callers ask.

Callers only hold futures. All queue traffic runs in tasks of the gateway's own, so a caller who
gives up disturbs nobody else; when the last one has, the job is withdrawn.
"""

import asyncio
import base64
import contextlib
import itertools
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from cachetools import TTLCache
from grpc import StatusCode

from dragoman.gateway.cache.keys import CacheKey
from dragoman.gateway.cache.sentences import Answer, SentenceCache
from dragoman.gateway.context import RequestContext
from dragoman.gateway.dispatch.admission import AdmissionControl
from dragoman.gateway.errors import RefusalError, no_workers, redis_down
from dragoman.gateway.metrics import Metrics
from dragoman.gateway.routing.live_models import LiveModels, ModelId
from dragoman.gateway.routing.plan import Plan
from dragoman.gateway.routing.router import Route
from dragoman.jobs.job_pb2 import FAILURE_EXPIRED, FAILURE_KILLS_WORKERS, Job, Reply
from dragoman.jobs.queue import Producer, QueueDownError, QueueName
from dragoman.v1.translation_pb2 import PRIORITY_INTERACTIVE, Priority

_LONGEST_LIFE = 3600.0  # of a job whose gateway has died
_GRACE_SECONDS = 3.0  # for workers to announce themselves again after Redis has lost them
_RETRY_SECONDS = 0.2
_AUDITED, _AUDIT_SECONDS = 32, 0.4  # a queue's oldest jobs are looked for, once they are this old
_DEADLY, _DEADLY_SECONDS = 256, 600  # sentences that killed workers are not sent again for a time


Outcome = Answer | RefusalError


@dataclass(eq=False)
class _Flight:
    """One sentence on its way, and the callers who wait for it."""

    key: CacheKey
    store: bool
    priority: Priority
    deadline: float
    origin: RequestContext
    waiters: set[asyncio.Future[Outcome]] = field(default_factory=set)
    job_id: str = ""  # of its submission, if it has one
    receipt: str = ""
    sent: float = 0.0
    missing: bool = False  # from its queue, when last looked for

    @property
    def queue(self) -> QueueName:
        route = self.key.spec.route
        return QueueName(route.model, route.version, self.priority)


@dataclass
class _Backlog:
    """This gateway's jobs in one queue, oldest first."""

    flights: dict[_Flight, None] = field(default_factory=dict)
    admission: AdmissionControl = field(default_factory=AdmissionControl)


class Dispatcher:
    """Submits jobs to the queues, hands each reply to its callers, and recovers lost jobs."""

    def __init__(
        self,
        producer: Producer,
        cache: SentenceCache,
        models: LiveModels,
        metrics: Metrics,
        max_depth: int,
    ) -> None:
        self._producer = producer
        self._cache = cache
        self._models = models
        self._metrics = metrics
        self._max_depth = max_depth
        self._flights: dict[tuple[CacheKey, bool], _Flight] = {}
        self._submitted: dict[str, _Flight] = {}
        self._unsent: dict[_Flight, None] = {}
        self._unwanted: defaultdict[QueueName, list[str]] = defaultdict(list)
        self._pending = asyncio.Event()
        self._queue_is_down = False
        self._numbers = itertools.count()
        self._backlogs: defaultdict[QueueName, _Backlog] = defaultdict(_Backlog)
        self._deadly: TTLCache[tuple[Route, str], bool] = TTLCache(_DEADLY, _DEADLY_SECONDS)

    def request(self, plan: Plan, sentence: str, call: RequestContext) -> asyncio.Future[Outcome]:
        """Cancel the future to give up."""
        key = CacheKey(plan.spec, sentence)
        flight = self._flights.get((key, plan.store))
        if flight is None:
            flight = _Flight(key, plan.store, plan.priority, call.deadline, call)
            self._flights[key, plan.store] = flight
            self._send(flight)
        else:
            self._metrics.joined.inc()
            flight.deadline = max(flight.deadline, call.deadline)
            if plan.priority == PRIORITY_INTERACTIVE and flight.priority != PRIORITY_INTERACTIVE:
                self._unsubmit(flight)
                flight.priority = plan.priority  # a query must not wait behind bulk work
                self._send(flight)
        waiter = asyncio.get_running_loop().create_future()
        flight.waiters.add(waiter)
        waiter.add_done_callback(partial(self._leave, flight))
        return waiter

    def fail_abandoned(self, queue_is_down: bool) -> None:
        """After a survey: fails what nobody will answer."""
        self._queue_is_down = queue_is_down
        for queue, backlog in list(self._backlogs.items()):
            if self._is_abandoned(queue):
                for flight in list(backlog.flights):
                    self._complete(flight, self._outage(queue))
                del self._backlogs[queue]

    async def resubmit_lost(self) -> None:
        """Submits again the jobs that Redis lost, or whose replies it did.

        A job must be missing twice running, since the first time its reply may be on its way.
        """
        for queue, backlog in list(self._backlogs.items()):
            flights = list(itertools.islice(backlog.flights, _AUDITED))
            if any(flight.missing for flight in flights):
                flights = list(backlog.flights)
            due = time.monotonic() - _AUDIT_SECONDS
            old = {f.receipt: f for f in flights if f.receipt and f.sent < due}
            if not old:
                continue
            for receipt in await self._producer.missing(queue, list(old)):
                if (flight := old[receipt]).receipt == receipt:
                    if flight.missing:
                        flight.receipt = ""
                        self._send(flight)
                    else:
                        flight.missing = True

    async def send_jobs(self) -> None:
        """Runs until cancelled. Whatever gathers during one round trip goes in the next."""
        while await self._pending.wait():
            self._pending.clear()
            await self.withdraw_unwanted()
            flights = list(self._unsent)
            cached = await self._cache.fetch([flight.key for flight in flights if flight.store])
            by_queue = defaultdict(list)
            admitted: dict[tuple[QueueName, float], bool] = {}  # a call's jobs share one verdict
            for flight in flights:
                if flight not in self._unsent:  # its callers left meanwhile
                    continue
                if flight.store and flight.key in cached:
                    self._complete(flight, Answer(cached[flight.key], cached=True))
                elif refusal := self._refusal(flight, admitted):
                    self._complete(flight, refusal)
                else:
                    by_queue[flight.queue].append(self._new_job(flight))
            for queue, jobs in by_queue.items():
                await self._submit(queue, jobs)

    async def read_replies(self) -> None:
        """Runs until cancelled."""
        while True:
            try:
                for reply in await self._producer.replies():
                    self._take_reply(reply)
            except QueueDownError:
                await asyncio.sleep(_RETRY_SECONDS)

    async def withdraw_unwanted(self) -> None:
        while self._unwanted:
            with contextlib.suppress(QueueDownError):  # they expire, or are answered in vain
                await self._producer.withdraw(*self._unwanted.popitem())

    def _refusal(
        self, flight: _Flight, admitted: dict[tuple[QueueName, float], bool]
    ) -> RefusalError | None:
        queue = flight.queue
        if self._is_abandoned(queue):
            return self._outage(queue)
        if (flight.key.spec.route, flight.key.sentence) in self._deadly:
            return _engine_failed()
        if (case := (queue, flight.deadline)) not in admitted:
            seconds_left = flight.deadline - time.monotonic()
            admitted[case] = self._backlogs[queue].admission.admits(seconds_left)
        if not admitted[case]:
            return _queue_full(f"The queue for {queue.model} is too long for this deadline")
        return None

    def _is_abandoned(self, queue: QueueName) -> bool:
        last_seen = self._models.last_seen(ModelId(queue.model, queue.version))
        return time.monotonic() - last_seen > _GRACE_SECONDS

    def _outage(self, queue: QueueName) -> RefusalError:
        return redis_down() if self._queue_is_down else no_workers(queue.model)

    def _new_job(self, flight: _Flight) -> Job:
        spec = flight.key.spec
        del self._unsent[flight]
        flight.job_id, flight.sent = f"{self._producer.id}-{next(self._numbers)}", time.monotonic()
        backlog = self._backlogs[flight.queue]
        backlog.flights[flight] = None
        backlog.admission.joined()
        self._submitted[flight.job_id] = flight
        return Job(
            id=flight.job_id,
            gateway=self._producer.id,
            seconds_to_live=min(flight.deadline - flight.sent, _LONGEST_LIFE),
            text=flight.key.sentence,
            source_language_code=spec.route.source,
            target_language_code=spec.route.target,
            beam_size=spec.beam_size,
            n_best=spec.n_best,
            task=spec.task,
            context=base64.b64decode(spec.context) if spec.context else None,
            request_id=flight.origin.request_id,
            traceparent=flight.origin.traceparent,
        )

    async def _submit(self, queue: QueueName, jobs: Sequence[Job]) -> None:
        try:
            receipts = await self._producer.submit(queue, jobs, self._max_depth)
            refusal = _queue_full(f"The queue for {queue.model} is full")
        except QueueDownError:
            receipts, refusal = [], redis_down()
        for index, job in enumerate(jobs):
            flight = self._submitted.get(job.id)
            receipt = receipts[index] if index < len(receipts) else None
            if flight and receipt:
                flight.receipt = receipt
            elif flight:
                self._complete(flight, refusal)
            elif receipt:
                self._withdraw(queue, receipt)

    def _take_reply(self, reply: Reply) -> None:
        flight = self._submitted.get(reply.id)
        if flight is None:
            return
        flight.receipt = ""
        self._unsubmit(flight, answered=reply.failure != FAILURE_EXPIRED)
        if reply.HasField("output"):
            if flight.origin.is_traffic:
                self._metrics.translated(flight.key.spec.route, reply)
            if flight.store:
                self._cache.store(flight.key, reply.output)
            self._complete(flight, Answer(reply.output, cached=False))
        elif reply.failure != FAILURE_EXPIRED:
            if reply.failure == FAILURE_KILLS_WORKERS:
                self._deadly[flight.key.spec.route, flight.key.sentence] = True
            self._complete(flight, _engine_failed())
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

    def _complete(self, flight: _Flight, outcome: Outcome) -> None:
        self._forget(flight)
        while flight.waiters:
            if not (waiter := flight.waiters.pop()).done():
                waiter.set_result(outcome)

    def _forget(self, flight: _Flight) -> None:
        self._unsubmit(flight)
        self._unsent.pop(flight, None)
        del self._flights[flight.key, flight.store]

    def _unsubmit(self, flight: _Flight, answered: bool = False) -> None:
        if self._submitted.pop(flight.job_id, None):
            backlog = self._backlogs[flight.queue]
            del backlog.flights[flight]
            over_half = 2 * time.monotonic() > flight.sent + flight.deadline
            backlog.admission.left(answered, late=over_half and not answered)
        if flight.receipt:
            self._withdraw(flight.queue, flight.receipt)
        flight.job_id, flight.receipt, flight.missing = "", "", False

    def _withdraw(self, queue: QueueName, receipt: str) -> None:
        self._unwanted[queue].append(receipt)
        self._pending.set()


def _queue_full(problem: str) -> RefusalError:
    message = f"{problem}; try again shortly, or add workers."
    return RefusalError(StatusCode.RESOURCE_EXHAUSTED, "QUEUE_FULL", message)


def _engine_failed() -> RefusalError:
    message = "The engine failed on a sentence of this text; see the workers' logs."
    return RefusalError(StatusCode.INTERNAL, "ENGINE_FAILED", message)
