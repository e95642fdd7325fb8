"""What the worker loop needs from a translation engine."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from dragoman.base.errors import SetupError
from dragoman.jobs.job_pb2 import Job, Reply
from dragoman.v1.translation_pb2 import Model

MAX_BATCHES = 3  # of one model: interactive, bulk, and jobs that are tried again alone
MODELS_AT_ONCE = 3  # that a worker runs at one priority; any others wait for a turn
MAX_WORKER_BATCHES = 2 * MODELS_AT_ONCE + 1


class DeviceFullError(SetupError):
    """A model does not fit a card's free memory. It may, once others are unloaded."""


class Batch(Protocol):
    """Jobs that advance together. They may join and leave between any two steps."""

    @property
    def room(self) -> int:
        """About how many more jobs it could start soon."""

    def add(self, job: Job) -> None: ...

    def drop(self, job_id: str) -> None:
        """Forgets a job, if it is here. This also works after an error in `add` or `step`."""

    def step(self) -> list[Reply]:
        """Does a short stretch of work, and gives the replies that it completed."""


class Engine(Protocol):
    """One model on one device, used from one thread at a time."""

    @property
    def model(self) -> Model: ...

    def new_batch(self) -> Batch:
        """At most MAX_BATCHES hold jobs at once, and MAX_WORKER_BATCHES over all models."""

    def close(self) -> None: ...


@dataclass(eq=False)
class ServedModel:
    """A model that a worker announces, whether or not it is loaded just now."""

    model: Model
    open: Callable[[], Engine]
    expected_bytes: int  # of memory, to make room for before it is loaded
    engine: Engine | None = None
