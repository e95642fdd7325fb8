"""The engine of a model that only tells a section's topic."""

from dragoman.neural.loading.checkpoint import Checkpoint
from dragoman.neural.trained.sections import SectionModel
from dragoman.v1 import translation_pb2 as api
from dragoman.worker.whole_jobs import WholeJobs


class ClassifierEngine:
    """An engine that tells the topics of sections, and translates nothing."""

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

    def new_batch(self) -> WholeJobs:
        """Each section is read alone, so that its topic does not depend on the others."""
        return WholeJobs(lambda jobs: map(self._sections.read, jobs), 1)

    def close(self) -> None:
        pass
