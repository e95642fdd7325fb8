"""The batch of an engine that does each job from start to end in one step."""

from collections.abc import Callable, Iterable
from itertools import islice

from dragoman.jobs.job_pb2 import Job, Reply

_BACKLOG = 64


class WholeJobs:
    """A batch whose every step does the oldest few jobs from start to end."""

    def __init__(self, work: Callable[[list[Job]], Iterable[Reply]], at_once: int) -> None:
        self._work, self._at_once = work, at_once
        self._jobs: dict[str, Job] = {}

    @property
    def room(self) -> int:
        return max(_BACKLOG - len(self._jobs), 0)

    def add(self, job: Job) -> None:
        self._jobs[job.id] = job

    def drop(self, job_id: str) -> None:
        self._jobs.pop(job_id, None)

    def step(self) -> list[Reply]:
        replies = list(self._work(list(islice(self._jobs.values(), self._at_once))))
        for reply in replies:
            reply.batch_size = len(replies)
            del self._jobs[reply.id]
        return replies
