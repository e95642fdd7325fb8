"""The phrase engine: a pack behind the interface that the worker loop drives."""

import hashlib
import importlib.metadata
import math
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from dragoman.base.errors import SetupError
from dragoman.base.parallel import usable_cores
from dragoman.jobs.job_pb2 import TASK_ALIGN, TASK_TERM, Job, Reply
from dragoman.jobs.queue import MAX_BEAM_SIZE
from dragoman.phrase import word_table
from dragoman.phrase.decoder import Decoder
from dragoman.phrase.formats.pack import open_pack
from dragoman.phrase.plain_text import PlainText
from dragoman.sentence.checks import MISLEADING, TranslationChecker
from dragoman.sentence.edits import without_overlaps
from dragoman.sentence.n_best import join_parts
from dragoman.sentence.placeholders import CODE, mask
from dragoman.sentence.splitting import split_to_fit
from dragoman.v1 import translation_pb2 as api
from dragoman.worker.whole_jobs import WholeJobs

CAPABILITIES = api.Capabilities(
    n_best=True, alignment=True, scoring=api.SCORING_PER_SENTENCE, word_table=True, fallback=True
)
_MAX_TOKENS = 120  # bounds the time of one step
_JOBS_FOR_EACH_THREAD = 4


class PhraseEngine:
    """One pack, decoded on a pool of threads."""

    def __init__(self, path: Path, name: str | None = None, threads: int | None = None) -> None:
        pack = open_pack(path)
        if (text := pack.description.text) is None:
            raise SetupError(f"{path} names no languages; convert it again with --from and --to.")
        self.threads = threads or usable_cores()
        self.pool = ThreadPoolExecutor(self.threads, "phrase")
        self._decoder = Decoder(pack)
        self._languages = text.source, text.target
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
            capabilities=CAPABILITIES,
        )
        self.translate(Job(text="a b", n_best=1))  # compiled now, not at the first request

    def new_batch(self) -> WholeJobs:
        def work(jobs: list[Job]) -> Iterable[Reply]:
            is_spread = self.threads > 1 and len(jobs) > 1
            return self.pool.map(self.translate, jobs) if is_spread else map(self.translate, jobs)

        return WholeJobs(work, self.threads * _JOBS_FOR_EACH_THREAD)

    def close(self) -> None:
        self.pool.shutdown()

    def translate(self, job: Job) -> Reply:
        reply = Reply(id=job.id)
        if job.task == TASK_TERM:
            reply.output.hypotheses.extend(self._alternatives(job.text)[: job.n_best])
            reply.output.SetInParent()
            return reply
        texts = split_to_fit(
            job.text,
            lambda text: len(text) <= _MAX_TOKENS or len(self._text.split(text)) <= _MAX_TOKENS,
        )
        n_bests = [self._checked(job, text, reply) for text in texts]
        reply.output.hypotheses.extend(
            join_parts(job.text, texts, n_bests, job.n_best, self._languages[1])
        )
        if reply.output.unknown_words:
            reply.output.marks.append(api.MARK_UNKNOWN_WORD)
        return reply

    def _checked(self, job: Job, text: str, reply: Reply) -> list[api.Hypothesis]:
        """If the table changes or drops an amount, it is hidden and the text decoded again."""
        checker = TranslationChecker(text, self._languages)
        hypotheses, unknown = self._decode(job, text, reply)
        hypotheses = list(map(checker.mended, hypotheses))
        verdict = checker.check(hypotheses[0].text)
        if verdict.missing:
            masked = mask(text, without_overlaps(verdict.missing))
            again, unknown = self._decode(job, masked.text, reply)
            hypotheses = [checker.mended(masked.restored(each)[0]) for each in again]
            verdict = checker.check(hypotheses[0].text)
        # Words that passed through have a mark of their own, which says more.
        marks = verdict.marks - MISLEADING - ({api.MARK_UNTRANSLATED} if unknown else set())
        reply.output.marks.extend(sorted(marks - set(reply.output.marks)))
        reply.output.unknown_words.extend(unknown)
        return hypotheses

    def _decode(self, job: Job, text: str, reply: Reply) -> tuple[list[api.Hypothesis], list[str]]:
        tokens = self._text.split(text)
        found = self._decoder.decode(self._text.for_tables(tokens), job.n_best)
        distinct: dict[str, api.Hypothesis] = {}
        for translation in found:
            hypothesis = self._text.hypothesis(translation, text, tokens, job.task == TASK_ALIGN)
            distinct.setdefault(hypothesis.text, hypothesis)
        reply.source_tokens += len(tokens)
        reply.target_tokens += len(found[0].words)
        passed = (tokens[index] for index in found[0].unknown)
        unknown = [
            word for word in passed if any(map(str.isalpha, word)) and not CODE.fullmatch(word)
        ]
        return list(distinct.values()), unknown

    def _alternatives(self, word: str) -> list[api.Hypothesis]:
        """Scored by log probability. A converted pack has no word table, so it is decoded."""
        model, [spelling] = self._decoder.model, self._text.for_tables([word])
        if word_table.OFFSETS in model.extras:
            entries = word_table.translations_of(model, spelling, MAX_BEAM_SIZE)
            scored = [([each.word], math.log(each.probability)) for each in entries]
        else:
            found = [
                each for each in self._decoder.decode([spelling], MAX_BEAM_SIZE) if not each.unknown
            ]
            total = np.logaddexp.reduce([each.score for each in found]) if found else 0
            scored = [(list(each.words), each.score - total) for each in found]
        return [api.Hypothesis(text=self._text.term(words), score=score) for words, score in scored]
