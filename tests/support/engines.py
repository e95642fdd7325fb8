"""Running an engine without a queue, and an engine whose every step a test can foresee."""

import contextlib
import os
import threading
import time

from dragoman.jobs.job_pb2 import TASK_ALIGN, Job, Output, Reply
from dragoman.sentence.words import TOKEN
from dragoman.v1 import translation_pb2 as api
from dragoman.worker.engine import ServedModel
from dragoman.worker.settings import DeviceSettings, ModelSettings

CAPABILITIES = {
    "NEURAL": api.Capabilities(
        default_beam_size=4, n_best=True, alignment=True, scoring=api.SCORING_PER_TOKEN
    ),
    "PHRASE": api.Capabilities(
        n_best=True,
        alignment=True,
        scoring=api.SCORING_PER_SENTENCE,
        word_table=True,
        fallback=True,
    ),
}


def neural_engine(path, pairs=(), prefix=None, **device):
    from dragoman.neural.engine import open_engine  # slow, and the shouting worker does without
    from dragoman.neural.resources import SharedResources

    model = ModelSettings(path=str(path), pairs=pairs, prefix=prefix)
    settings = DeviceSettings(**{"threads": 1, "device": "cpu"} | device)
    with contextlib.ExitStack() as stack:
        shared = stack.enter_context(contextlib.closing(SharedResources(settings)))
        engine = stack.enter_context(contextlib.closing(open_engine(model, shared)))
        return _closed_later(engine, stack.pop_all())


@contextlib.contextmanager
def _closed_later(engine, stack):
    with stack:
        yield engine


def job(text, number=0, beam=1, n_best=1, target="de", **more):
    return Job(
        id=str(number),
        text=text,
        source_language_code="en",
        target_language_code=target,
        beam_size=beam,
        n_best=n_best,
        **{"seconds_to_live": 60} | more,
    )


def replies(engine, texts, **options):
    batch, found = engine.new_batch(), {}
    for number, text in enumerate(texts):
        batch.add(job(text, number, **options))
    while len(found) < len(texts):
        found |= {int(reply.id): reply for reply in batch.step()}
    return [found[number] for number in range(len(texts))]


def outputs(engine, texts, **options):
    return [reply.output for reply in replies(engine, texts, **options)]


def translations(engine, texts, **options):
    return [output.hypotheses[0].text for output in outputs(engine, texts, **options)]


class ShoutingEngine:
    """Translates into capitals, one word a step.

    The word `wait` holds a job until `gate` is set, `raise` makes its step fail, and `crash` ends
    the process.
    """

    def __init__(
        self,
        name="shout",
        version="1",
        targets=("de", "fr"),
        room=8,
        engine="NEURAL",
        source="en",
        rewrite=str.upper,
        topics=(),
    ):
        direction = api.Direction(source_language_codes=[source], target_language_codes=targets)
        self.model = api.Model(
            name=name,
            version=version,
            engine=f"ENGINE_{engine}",
            directions=[direction],
            topics=topics,
            capabilities=CAPABILITIES[engine],
        )
        self.room = room
        self.rewrite = rewrite
        self.gate = threading.Event()
        self.started, self.finished, self.dropped = [], [], []

    @property
    def served(self):
        return ServedModel(self.model, lambda: self, 0, self)

    def new_batch(self):
        return _ShoutingBatch(self)

    def close(self):
        pass


class _ShoutingBatch:
    def __init__(self, engine):
        self._engine = engine
        self._jobs = {}

    @property
    def room(self):
        return self._engine.room - len(self._jobs)

    def add(self, job):
        self._engine.started.append(job.text)
        self._jobs[job.id] = job, job.text.rstrip(".").split()

    def drop(self, job_id):
        self._engine.dropped.append(self._jobs.pop(job_id)[0].text)

    def step(self):
        time.sleep(0.001)
        for _, words in self._jobs.values():
            if words[0] == "raise":
                raise ValueError(" ".join(words))
            if words[0] == "crash":
                os._exit(70)
            if words[0] != "wait" or self._engine.gate.is_set():
                words.pop(0)
        done = [self._jobs.pop(key)[0] for key, (_, words) in list(self._jobs.items()) if not words]
        self._engine.finished += [job.text for job in done]
        return [self._reply(job) for job in done]

    def _reply(self, job):
        hypotheses = [
            api.Hypothesis(
                text=self._engine.rewrite(job.text) + "!" * rank, score=-rank - len(job.text) / 100
            )
            for rank in range(job.n_best)
        ]
        for hypothesis in hypotheses if job.task == TASK_ALIGN else ():
            for start, end in (word.span() for word in TOKEN.finditer(job.text)):
                hypothesis.links.add(
                    source_start=start, source_end=end, target_start=start, target_end=end
                )
        output = Output(hypotheses=hypotheses)
        return Reply(id=job.id, output=output, source_tokens=2, target_tokens=3, batch_size=1)
