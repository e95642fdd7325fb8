"""The phrase engine: a pack behind the interface that the worker loop drives."""

import hashlib
import importlib.metadata
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

from dragoman.native.cores import usable_cores
from dragoman.phrase.decoder import Decoder
from dragoman.phrase.formats.pack import open_pack
from dragoman.phrase.plain_text import PlainText
from dragoman.pool.errors import SetupError
from dragoman.pool.long_sentences import split_to_fit
from dragoman.pool.n_best import join_parts
from dragoman.pool.v1.job_pb2 import Job, Output, Reply
from dragoman.v1 import translation_pb2 as api

_MAX_TOKENS = 120  # bounds the time of one step
_JOBS_FOR_EACH_THREAD = 4
_BACKLOG = 64


class PhraseEngine:
    def __init__(self, path: Path, name: str | None = None, threads: int | None = None) -> None:
        pack = open_pack(path)
        if (text := pack.description.text) is None:
            raise SetupError(f"{path} names no languages; convert it again with --from and --to.")
        self.threads = threads or usable_cores()
        self.pool = ThreadPoolExecutor(self.threads, "phrase")
        self._decoder = Decoder(pack)
        self._text = PlainText(pack, text)
        facts = pack.digest + importlib.metadata.version("dragoman")
        direction = api.Direction(
            source_language_codes=[text.source], target_language_codes=[text.target]
        )
        self.model = api.Model(
            name=name or path.resolve().name,
            version=hashlib.sha256(facts.encode()).hexdigest()[:16],
            engine=api.ENGINE_PHRASE,
            directions=[direction],
        )
        self.translate(Job(text="a b", n_best=1))  # compiled now, not at the first request

    def new_batch(self) -> "PhraseBatch":
        return PhraseBatch(self)

    def close(self) -> None:
        self.pool.shutdown()

    def translate(self, job: Job) -> Reply:
        reply, n_bests, unknown = Reply(id=job.id), [], []
        split = self._text.split
        for part in split_to_fit(
            job.text, lambda t: len(t) <= _MAX_TOKENS or len(split(t)) <= _MAX_TOKENS
        ):
            tokens = split(part)
            found = self._decoder.decode(self._text.for_tables(tokens), job.n_best)
            scores: dict[str, float] = {}
            for translation in found:
                scores.setdefault(self._text.text(translation, tokens) or part, translation.score)
            n_bests.append(
                [api.Hypothesis(text=text, score=score) for text, score in scores.items()]
            )
            unknown += [tokens[i] for i in found[0].unknown if any(map(str.isalpha, tokens[i]))]
            reply.source_tokens += len(tokens)
            reply.target_tokens += len(found[0].words)
        marks = [api.MARK_UNKNOWN_WORD] if unknown else []
        output = Output(
            hypotheses=join_parts(n_bests, job.n_best), marks=marks, unknown_words=unknown
        )
        reply.output.CopyFrom(output)
        return reply


class PhraseBatch:
    """A step translates the oldest few jobs from start to end."""

    def __init__(self, engine: PhraseEngine) -> None:
        self._engine = engine
        self._jobs: dict[str, Job] = {}

    @property
    def room(self) -> int:
        return max(_BACKLOG - len(self._jobs), 0)

    def add(self, job: Job) -> None:
        self._jobs[job.id] = job

    def drop(self, job_id: str) -> None:
        self._jobs.pop(job_id, None)

    def step(self) -> list[Reply]:
        engine = self._engine
        jobs = list(islice(self._jobs.values(), engine.threads * _JOBS_FOR_EACH_THREAD))
        spread = engine.threads > 1 and len(jobs) > 1
        replies = list(
            engine.pool.map(engine.translate, jobs) if spread else map(engine.translate, jobs)
        )
        for reply in replies:
            reply.batch_size = len(jobs)
            del self._jobs[reply.id]
        return replies
