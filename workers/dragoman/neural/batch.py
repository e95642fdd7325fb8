"""The jobs of one lane, each a generator that yields the searches that it waits for."""

from collections import deque
from collections.abc import Callable, Iterable

from dragoman.jobs.job_pb2 import Job, Reply
from dragoman.neural.search.per_core import PerCoreScheduler
from dragoman.neural.search.scheduler import Scheduler, Sentence
from dragoman.neural.sentence.translation import Steps

_BUSY = 16  # from this many sentences on, text is handled while the device takes a step


class NeuralBatch:
    """Runs jobs in one scheduler, and resumes each job when the searches that it awaits end."""

    def __init__(
        self,
        translate: Callable[[Job], Steps[Reply]],
        scheduler: Scheduler | PerCoreScheduler,
        backlog: int,
    ) -> None:
        self._translate = translate
        self._scheduler = scheduler
        self._backlog = backlog  # enough waiting sentences to refill the batch at any step
        self._jobs: dict[object, tuple[Steps[Reply], list[Sentence]]] = {}
        self._new: deque[str] = deque()
        self._due: dict[object, None] = {}  # jobs whose searches have all ended

    @property
    def room(self) -> int:
        return max(self._backlog - len(self._scheduler.waiting) - len(self._new), 0)

    def add(self, job: Job) -> None:
        self._jobs[job.id] = self._translate(job), []
        self._new.append(job.id)

    def drop(self, job_id: str) -> None:
        self._jobs.pop(job_id, None)
        self._scheduler.drop(job_id)

    def step(self) -> list[Reply]:
        scheduler, replies = self._scheduler, list[Reply]()

        def handle_text() -> None:
            due, self._due = self._due, {}
            replies.extend(self._resume(due, has_waited=True))
            while self._new and len(scheduler.waiting) < self._backlog:
                replies.extend(self._resume([self._new.popleft()], has_waited=False))

        if not (is_busy := scheduler.size >= _BUSY):
            handle_text()
        done = scheduler.step(handle_text if is_busy else None)
        for sentence in done:
            if sentence in (searches := self._jobs.get(sentence.key, (None, []))[1]):
                searches.remove(sentence)
                if not searches:
                    self._due[sentence.key] = None
        if self._due and not is_busy:
            handle_text()
        for reply in replies:
            reply.batch_size = scheduler.size + len(done)
        return replies

    def _resume(self, keys: Iterable[object], has_waited: bool) -> list[Reply]:
        """A second try has waited once already, and so goes to the front."""
        replies = []
        for key in keys:
            if key not in self._jobs:
                continue
            work, searches = self._jobs[key]
            try:
                searches[:] = next(work)
            except StopIteration as end:
                replies.append(end.value)
                del self._jobs[key]
            else:
                for sentence in searches:
                    self._scheduler.add(sentence, first=has_waited)
        return replies
