"""The engine of a model that only tells a section's topic."""

from dragoman.neural.checkpoint import Checkpoint
from dragoman.neural.trained.sections import SectionModel
from dragoman.pool.v1.job_pb2 import Job, Reply
from dragoman.v1 import translation_pb2 as api

_BACKLOG = 8


class ClassifierEngine:
    def __init__(self, checkpoint: Checkpoint, name: str, version: str, threads: int) -> None:
        self._sections = SectionModel(checkpoint, threads)
        self.model = api.Model(
            name=name,
            version=version,
            engine=api.ENGINE_NEURAL,
            precision="float32",
            directions=[api.Direction(source_language_codes=[self._sections.description.source])],
            topics=self._sections.description.topics,
        )

    def new_batch(self) -> "_Batch":
        return _Batch(self._sections)

    def close(self) -> None:
        pass


class _Batch:
    """Each section is read alone, so that its topic does not depend on the others."""

    def __init__(self, sections: SectionModel) -> None:
        self._sections = sections
        self._jobs: dict[str, Job] = {}

    @property
    def room(self) -> int:
        return max(_BACKLOG - len(self._jobs), 0)

    def add(self, job: Job) -> None:
        self._jobs[job.id] = job

    def drop(self, job_id: str) -> None:
        self._jobs.pop(job_id, None)

    def step(self) -> list[Reply]:
        return [self._sections.read(self._jobs.pop(next(iter(self._jobs))))] if self._jobs else []
