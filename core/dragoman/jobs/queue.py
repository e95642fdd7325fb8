"""The two ends of the job queues, which run over Redis or inside one process.

Each version of each model has a queue for each priority. A job may be delivered and answered more
than once, or be lost with Redis's memory: a gateway takes the first reply, and looks for losses.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from dragoman.jobs.job_pb2 import Job, Reply
from dragoman.v1.translation_pb2 import PRIORITY_BULK, PRIORITY_INTERACTIVE, Model, Priority

MAX_BEAM_SIZE = 16  # that a job may ask for
PRIORITIES = {PRIORITY_INTERACTIVE: "interactive", PRIORITY_BULK: "bulk"}


class QueueDownError(Exception):
    """The queue cannot be reached just now. The operation may or may not have happened."""


class QueueName(NamedTuple):
    """Identifies the queue of one version of one model, at one priority."""

    model: str
    version: str
    priority: Priority


class Survey(NamedTuple):
    """Which workers are alive, and how long their queues are."""

    # One for each model of each worker; `worker_count` is 1, or 0 while it drains.
    workers: Sequence[Model]
    depths: Mapping[QueueName, int]  # jobs not yet answered


@dataclass(frozen=True, eq=False)
class Delivery:
    """A job that a worker has taken from a queue, with the receipt that finishes it."""

    job: Job
    queue: QueueName
    receipt: str
    waited: float  # seconds since it was submitted
    attempt: int = 1


def queues_of(model: Model) -> list[QueueName]:
    return [QueueName(model.name, model.version, priority) for priority in PRIORITIES]


class Producer(Protocol):
    """A gateway's end of the queues: it submits jobs and reads replies."""

    @property
    def id(self) -> str:
        """What a job names as its gateway."""

    async def submit(self, queue: QueueName, jobs: Sequence[Job], limit: int) -> list[str]:
        """Gives a receipt for each of the first jobs that fit under the limit on the depth."""

    async def withdraw(self, queue: QueueName, receipts: Sequence[str]) -> None: ...

    async def replies(self) -> list[Reply]:
        """Waits for some, but may come back with none."""

    async def missing(self, queue: QueueName, receipts: Sequence[str]) -> list[str]:
        """Those of these jobs that are no longer in the queue, whether answered or lost."""

    async def survey(self) -> Survey: ...

    async def close(self) -> None: ...


class Consumer(Protocol):
    """A worker's end of the queues. It is called from several threads."""

    def announce(self, models: Sequence[Model]) -> None:
        """Says that this worker serves these models, for one lease."""

    def announcements(self) -> Sequence[Model]:
        """What all live workers have announced."""

    def take(self, queues: Sequence[QueueName], count: int, wait: float) -> list[Delivery]:
        """Takes up to `count` jobs from each of some queues of one priority, once any has one."""

    def reclaim(self, queues: Sequence[QueueName]) -> Delivery | None:
        """Takes over one job whose lease has run out."""

    def renew(self, deliveries: Sequence[Delivery]) -> list[Delivery]:
        """Extends the leases. Gives back the jobs that were withdrawn, or answered elsewhere."""

    def finish(self, answers: Sequence[tuple[Delivery, Reply]]) -> None: ...

    def close(self) -> None:
        """Takes back the announcements."""
