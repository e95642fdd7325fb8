"""The neural engine: jobs to tokens, through the scheduler, and back to text."""

import hashlib
import importlib.metadata
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache

from dragoman.neural.beam_search import BeamSearch
from dragoman.neural.checkpoint import Checkpoint
from dragoman.neural.devices import open_device
from dragoman.neural.families import load_family
from dragoman.neural.families.family import Family, Prompt
from dragoman.neural.hub import locate
from dragoman.neural.scheduler import Scheduler, Sentence, Slots
from dragoman.neural.settings import DeviceSettings, ModelSettings
from dragoman.neural.tokenizer import UNKNOWN
from dragoman.neural.transformer import Transformer
from dragoman.neural.unknown_characters import Restorer
from dragoman.pool.engine import MAX_BATCHES
from dragoman.pool.errors import SetupError
from dragoman.pool.languages import require_language
from dragoman.pool.long_sentences import split_to_fit
from dragoman.pool.n_best import join_parts
from dragoman.pool.v1.job_pb2 import Job, Output, Reply
from dragoman.v1 import translation_pb2 as api

# Models are trained on sentences, and leave clauses out of much longer input well inside their
# window. The output limit is far above any true translation's length; it is there to end loops.
MAX_SOURCE_TOKENS = 96
_OUTPUT_RATIO, _OUTPUT_SLACK = 3, 8
_LANGUAGES_PRELOADED = 4


@dataclass(frozen=True)
class Part:
    """A sentence, or a piece of one that was too long."""

    text: str
    sentence: Sentence


class NeuralEngine:
    def __init__(self, model: ModelSettings, device: DeviceSettings) -> None:
        name, folder = locate(model.path)
        checkpoint = Checkpoint(folder)
        self._family = family = load_family(checkpoint)
        self._prefix = model.prefix
        self._prompt = lru_cache(1024)(self._make_prompt)
        directions = _directions(family, model)
        self._ops, self._capacity = open_device(device, checkpoint.digest)
        self.model = api.Model(
            name=model.name or name,
            version=_version(checkpoint, model, self._ops.precision),
            engine=api.ENGINE_NEURAL,
            precision=self._ops.precision,
            directions=directions,
        )
        self._slots = Slots()
        self._transformer = Transformer(
            family.architecture,
            self._ops,
            self._capacity,
            slots=self._capacity.slots * MAX_BATCHES,
            banned=family.rules.banned,
            renormalize=family.rules.renormalize,
        )
        self._restorer = Restorer(family.tokenizer.alphabet)
        targets = {code for each in directions for code in each.target_language_codes}
        if len(targets) <= _LANGUAGES_PRELOADED:
            for language in targets:
                self._restorer.word_list(language)

    def new_batch(self) -> "NeuralBatch":
        scheduler = Scheduler(self._transformer, self._capacity, self._slots)
        return NeuralBatch(self, scheduler, self._capacity.target_rows // 4)

    def close(self) -> None:
        self._ops.close()

    def prepare(self, job: Job) -> list[Part]:
        prompt = self._prompt(job.source_language_code, job.target_language_code)
        window = self._family.architecture.window

        @cache
        def encode(text: str) -> list[int]:
            tokens = self._family.tokenizer.encode(prompt.prefix + text)
            return [*prompt.before, *tokens, *prompt.after]

        frame = len(encode(""))
        limit = min(frame + MAX_SOURCE_TOKENS, (window + frame) // 2)
        parts = []
        for text in split_to_fit(job.text, lambda text: len(encode(text)) <= limit):
            source = encode(text)
            max_tokens = min(_OUTPUT_RATIO * len(source) + _OUTPUT_SLACK, window)
            search = BeamSearch(prompt.rules, job.beam_size, max_tokens)
            parts.append(Part(text, Sentence(job.id, source, search)))
        return parts

    def reply(self, job: Job, parts: Sequence[Part]) -> Reply:
        marks: set[api.Mark] = set()
        n_bests = [self._n_best(job, part, marks) for part in parts]
        hypotheses = join_parts(n_bests, job.n_best)
        return Reply(
            id=job.id,
            output=Output(hypotheses=hypotheses, marks=sorted(marks)),
            source_tokens=sum(len(part.sentence.source) for part in parts),
            target_tokens=sum(len(part.sentence.search.finished[0].tokens) for part in parts),
        )

    def _n_best(self, job: Job, part: Part, marks: set[api.Mark]) -> list[api.Hypothesis]:
        """Distinct texts, best first. Adds the marks that the best one deserves."""
        scores: dict[str, float] = {}
        for finished in part.sentence.search.finished:
            text = self._family.tokenizer.decode(finished.tokens)
            text = self._restorer.restore(text, part.text, job.target_language_code)
            if not scores:
                faults = {
                    api.MARK_UNKNOWN_CHARACTER: UNKNOWN in text,
                    api.MARK_UNFINISHED: not finished.ended,
                    api.MARK_UNTRANSLATED: not text,
                }
                marks.update(mark for mark, found in faults.items() if found)
            scores.setdefault(text or part.text, finished.score)
            if len(scores) >= job.n_best:
                break
        return [api.Hypothesis(text=text, score=score) for text, score in scores.items()]

    def _make_prompt(self, source: str, target: str) -> Prompt:
        prompt = self._family.prompt(source, target)
        return prompt if self._prefix is None else replace(prompt, prefix=self._prefix)


class NeuralBatch:
    def __init__(self, engine: NeuralEngine, scheduler: Scheduler, backlog: int) -> None:
        self._engine = engine
        self._scheduler = scheduler
        self._backlog = backlog  # enough waiting sentences to refill the batch at any step
        self._jobs: dict[object, tuple[Job, list[Part]]] = {}

    @property
    def room(self) -> int:
        return max(self._backlog - len(self._scheduler.waiting), 0)

    def add(self, job: Job) -> None:
        parts = self._engine.prepare(job)
        self._jobs[job.id] = job, parts
        for part in parts:
            self._scheduler.add(part.sentence)

    def drop(self, job_id: str) -> None:
        self._jobs.pop(job_id, None)
        self._scheduler.drop(job_id)

    def step(self) -> list[Reply]:
        done = self._scheduler.step()
        replies = []
        for key in dict.fromkeys(sentence.key for sentence in done):
            job, parts = self._jobs[key]
            if not any(part.sentence.search.beams for part in parts):
                del self._jobs[key]
                replies.append(self._engine.reply(job, parts))
                replies[-1].batch_size = len(self._scheduler.running) + len(done)
        return replies


def _directions(family: Family, model: ModelSettings) -> list[api.Direction]:
    directions = [_stated_pair(family, pair) for pair in model.pairs] or family.directions
    if not directions:
        raise SetupError(
            f"{model.path} does not say which languages it translates; "
            'list them in the config file, as in pairs = ["en-de"].'
        )
    if model.prefix is not None and len(model.pairs) != 1:
        raise SetupError(f"A prefix is for one pair; give {model.path} exactly one in pairs.")
    return [
        api.Direction(source_language_codes=sources, target_language_codes=targets)
        for sources, targets in directions
    ]


def _stated_pair(family: Family, pair: str) -> tuple[Sequence[str], Sequence[str]]:
    source, target = map(require_language, pair.split(">" if ">" in pair else "-"))
    try:
        family.prompt(source, target)
    except KeyError as error:
        raise SetupError(
            f"The model has no token for {error}; take {pair} out of pairs."
        ) from error
    return [source], [target]


def _version(checkpoint: Checkpoint, model: ModelSettings, precision: str) -> str:
    """Covers all that can change a translation, apart from the request."""
    facts = checkpoint.digest, model.pairs, model.prefix, importlib.metadata.version("dragoman")
    return f"{hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]}-{precision}"
