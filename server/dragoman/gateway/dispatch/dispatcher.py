"""Single flight: a sentence is fetched from Redis or a worker once, however many callers ask.

Callers only hold futures. All queue traffic runs in tasks of the gateway's own, so a caller who
gives up disturbs nobody else; when the last one has, the job is withdrawn.

A queue is first in, first out, so it is given only as many jobs as keep its workers busy. The rest
wait here, where calls and tenants take turns.
"""

import asyncio
import base64
import contextlib
import itertools
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from cachetools import TTLCache
from grpc import StatusCode

from dragoman.gateway.cache.keys import CacheKey
from dragoman.gateway.cache.sentences import Answer, SentenceCache
from dragoman.gateway.context import RequestContext
from dragoman.gateway.dispatch.admission import AdmissionControl
from dragoman.gateway.dispatch.fair_queue import FairQueue, Owner
from dragoman.gateway.errors import RefusalError, as_refusal, no_workers, redis_down
from dragoman.gateway.metrics import Metrics
from dragoman.gateway.routing.live_models import LiveModels, ModelId
from dragoman.gateway.routing.plan import Plan
from dragoman.gateway.routing.router import Route
from dragoman.jobs.job_pb2 import FAILURE_EXPIRED, FAILURE_KILLS_WORKERS, Job, Reply
from dragoman.jobs.queue import Producer, QueueDownError, QueueName
from dragoman.v1.translation_pb2 import PRIORITY_BULK, PRIORITY_INTERACTIVE, Priority

_LONGEST_LIFE = 3600.0  # of a job whose gateway has died
_GRACE_SECONDS = 3.0  # for workers to announce themselves again after Redis has lost them
_RETRY_SECONDS = 0.2
_AUDITED, _AUDIT_SECONDS = 32, 0.4  # a queue's oldest jobs are looked for, once they are this old
_DEADLY, _DEADLY_SECONDS = 256, 600  # sentences that killed workers are not sent again for a time
_JOBS_FOR_EACH_WORKER = 256  # in one queue; a worker needs about 200 to be efficient
# A call with more sentences in flight than this uses the bulk queue, whatever its priority.
_SMALL_CALL = {PRIORITY_INTERACTIVE: 32, PRIORITY_BULK: 4}
_OVERTAKING = 4  # small bulk calls add no jobs to an interactive queue with this many a worker

Outcome = Answer | RefusalError


@dataclass(eq=False)
class _Flight:
    """One sentence on its way, and the callers who wait for it."""

    key: CacheKey
    store: bool
    owner: Owner
    deadline: float
    origin: RequestContext
    waiters: dict[asyncio.Future[Outcome], object] = field(default_factory=dict)  # with their calls
    lane: Priority | None = None  # of the queue that it is in, or waits for
    admitted: float = 0.0
    job_id: str = ""  # of its submission, if it has one
    receipt: str = ""
    sent: float = 0.0
    missing: bool = False  # from its queue, when last looked for

    def queue(self, lane: Priority) -> QueueName:
        route = self.key.spec.route
        return QueueName(route.model, route.version, lane)


@dataclass
class _Backlog:
    """This gateway's jobs for one queue: those in it, oldest first, and those waiting for room."""

    flights: dict[_Flight, None] = field(default_factory=dict)
    waiting: FairQueue[_Flight] = field(default_factory=FairQueue)
    admission: defaultdict[str, AdmissionControl] = field(  # by tenant
        default_factory=lambda: defaultdict(AdmissionControl)
    )

    def __len__(self) -> int:
        return len(self.flights) + len(self.waiting)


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
        self._in_flight: Counter[object] = Counter()  # sentences, by call
        self._unwanted: defaultdict[QueueName, list[str]] = defaultdict(list)
        self._pending = asyncio.Event()
        self._queue_is_down = False
        self._numbers = itertools.count()
        self._backlogs: defaultdict[QueueName, _Backlog] = defaultdict(_Backlog)
        self._deadly: TTLCache[tuple[Route, str], bool] = TTLCache(_DEADLY, _DEADLY_SECONDS)

    def request(self, plan: Plan, sentence: str, call: RequestContext) -> asyncio.Future[Outcome]:
        """Cancel the future to give up."""
        key = CacheKey(plan.spec, sentence)
        owner = Owner(plan.priority, plan.spec.tenant, call.identity)
        self._in_flight[call.identity] += 1
        flight = self._flights.get((key, plan.store))
        if flight is None:
            flight = _Flight(key, plan.store, owner, call.deadline, call)
            self._flights[key, plan.store] = flight
            self._send(flight)
        else:
            self._metrics.joined.inc()
            flight.deadline = max(flight.deadline, call.deadline)
            is_query = plan.priority == PRIORITY_INTERACTIVE and self._is_small(owner)
            if is_query and flight.lane != PRIORITY_INTERACTIVE:
                self._send(flight)
                flight.owner = owner  # a query must not wait behind bulk work
        waiter = asyncio.get_running_loop().create_future()
        flight.waiters[waiter] = call.identity
        waiter.add_done_callback(partial(self._leave, flight))
        return waiter

    def waiting(self) -> dict[QueueName, int]:
        """How many jobs wait in this gateway for room in each queue."""
        return {queue: len(backlog.waiting) for queue, backlog in self._backlogs.items()}

    def fail_abandoned(self, queue_is_down: bool) -> None:
        """After a survey: fails what nobody will answer."""
        self._queue_is_down = queue_is_down
        for queue, backlog in list(self._backlogs.items()):
            if self._is_abandoned(queue):
                for flight in [*backlog.flights, *backlog.waiting]:
                    self._complete(flight, self._outage(queue))
                del self._backlogs[queue]
            elif backlog.waiting:  # there may be more workers now
                self._pending.set()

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
            keys = [flight.key for flight in flights if flight.store]
            huge = {flight.key for flight in flights if flight.origin.is_huge}
            cached = await self._cache.fetch(keys, huge)
            missed = []
            for flight in flights:
                if flight not in self._unsent:  # its callers left meanwhile
                    continue
                if flight.store and flight.key in cached:
                    self._complete(flight, Answer(cached[flight.key], cached=True))
                else:
                    missed.append(flight)
            verdicts: dict[tuple[QueueName, Owner], bool] = {}  # a call's jobs share one
            for flight in missed:
                self._admit(flight, verdicts)
            for queue, backlog in list(self._backlogs.items()):
                room = _JOBS_FOR_EACH_WORKER * self._workers(queue) - len(backlog.flights)
                count = min(room, len(backlog.waiting))
                if jobs := [self._new_job(backlog) for _ in range(count)]:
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

    def _admit(self, flight: _Flight, verdicts: dict[tuple[QueueName, Owner], bool]) -> None:
        """Has a sentence that no cache holds wait for its turn, or refuses it."""
        queue, owner = flight.queue(self._lane(flight)), flight.owner
        backlog, now = self._backlogs[queue], time.monotonic()
        admission = backlog.admission[owner.tenant]
        if (queue, owner) not in verdicts:
            verdicts[queue, owner] = admission.admits(flight.deadline - now)
        if self._is_abandoned(queue):
            self._complete(flight, self._outage(queue))
        elif (flight.key.spec.route, flight.key.sentence) in self._deadly:
            self._complete(flight, _engine_failed())
        elif not verdicts[queue, owner]:
            self._complete(flight, _queue_full(queue, "too long for this deadline"))
        elif admission.unanswered >= self._max_depth:
            self._complete(flight, _queue_full(queue, "full"))
        else:
            del self._unsent[flight]
            flight.lane, flight.admitted = queue.priority, now
            backlog.waiting.add(flight, owner)
            admission.joined()

    def _lane(self, flight: _Flight) -> Priority:
        """Chooses a queue, and so the batch in a worker.

        Each step of a batch takes longer with every sentence in it. So only small calls share the
        interactive batch, and a small bulk call does too if that passes a crowd and delays no one.
        """
        if not self._is_small(flight.owner):
            return PRIORITY_BULK
        if flight.owner.priority == PRIORITY_INTERACTIVE:
            return PRIORITY_INTERACTIVE
        quick, slow = flight.queue(PRIORITY_INTERACTIVE), flight.queue(PRIORITY_BULK)
        is_crowded = len(self._backlogs[slow]) > _SMALL_CALL[PRIORITY_INTERACTIVE]
        has_room = len(self._backlogs[quick]) < _OVERTAKING * self._workers(quick)
        may_overtake = is_crowded and has_room and flight.origin.is_traffic
        return PRIORITY_INTERACTIVE if may_overtake else PRIORITY_BULK

    def _is_small(self, owner: Owner) -> bool:
        return self._in_flight[owner.call] <= _SMALL_CALL[owner.priority]

    def _workers(self, queue: QueueName) -> int:
        model = self._models.known.get(ModelId(queue.model, queue.version))
        return max(model.worker_count, 1) if model else 1

    def _is_abandoned(self, queue: QueueName) -> bool:
        last_seen = self._models.last_seen(ModelId(queue.model, queue.version))
        return time.monotonic() - last_seen > _GRACE_SECONDS

    def _outage(self, queue: QueueName) -> RefusalError:
        return redis_down() if self._queue_is_down else no_workers(queue.model)

    def _new_job(self, backlog: _Backlog) -> Job:
        flight = backlog.waiting.pop()
        spec = flight.key.spec
        flight.job_id, flight.sent = f"{self._producer.id}-{next(self._numbers)}", time.monotonic()
        backlog.flights[flight] = None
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
            refusal = _queue_full(queue, "full")
        except QueueDownError as error:
            receipts, refusal = [], as_refusal(error)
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
                self._cache.store(flight.key, reply.output, flight.origin.is_huge)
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
            self._count_out(flight.waiters.pop(waiter))
            if not flight.waiters:
                self._forget(flight)

    def _complete(self, flight: _Flight, outcome: Outcome) -> None:
        self._forget(flight)
        while flight.waiters:
            waiter, call = flight.waiters.popitem()
            self._count_out(call)
            if not waiter.done():
                waiter.set_result(outcome)

    def _count_out(self, call: object) -> None:
        self._in_flight[call] -= 1
        if not self._in_flight[call]:
            del self._in_flight[call]

    def _forget(self, flight: _Flight) -> None:
        self._unsubmit(flight)
        self._unsent.pop(flight, None)
        del self._flights[flight.key, flight.store]

    def _unsubmit(self, flight: _Flight, answered: bool = False) -> None:
        if flight.lane is None:
            return
        backlog = self._backlogs[queue := flight.queue(flight.lane)]
        backlog.waiting.discard(flight)
        if self._submitted.pop(flight.job_id, None):
            del backlog.flights[flight]
            if backlog.waiting:
                self._pending.set()
        over_half = 2 * time.monotonic() > flight.admitted + flight.deadline
        backlog.admission[flight.owner.tenant].left(answered, late=over_half and not answered)
        if flight.receipt:
            self._withdraw(queue, flight.receipt)
        flight.lane, flight.job_id, flight.receipt, flight.missing = None, "", "", False

    def _withdraw(self, queue: QueueName, receipt: str) -> None:
        self._unwanted[queue].append(receipt)
        self._pending.set()


def _queue_full(queue: QueueName, problem: str) -> RefusalError:
    message = f"The queue for {queue.model} is {problem}; try again shortly, or add workers."
    return RefusalError(StatusCode.RESOURCE_EXHAUSTED, "QUEUE_FULL", message)


def _engine_failed() -> RefusalError:
    message = "The engine failed on a sentence of this text; see the workers' logs."
    return RefusalError(StatusCode.INTERNAL, "ENGINE_FAILED", message)
