"""The neural engine: jobs to tokens, through the scheduler, and back to text."""

import gc
import hashlib
import importlib.metadata
import json
import math
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from dragoman.base.errors import SetupError
from dragoman.base.languages import require_language
from dragoman.jobs.job_pb2 import TASK_ALIGN, TASK_SECTION, Job, Output, Reply
from dragoman.neural.backends.devices import open_device, thread_count
from dragoman.neural.loading.checkpoint import Checkpoint
from dragoman.neural.loading.families import load_family
from dragoman.neural.loading.families.family import Family
from dragoman.neural.loading.hub import locate
from dragoman.neural.model.ops import Capacity, Ops, OutOfMemoryError
from dragoman.neural.model.transformer import Transformer
from dragoman.neural.search.drafting import WordDrafter
from dragoman.neural.search.kv_slots import KvSlots
from dragoman.neural.search.per_core import CoreThreads, PerCoreScheduler
from dragoman.neural.search.scheduler import Scheduler, Sentence
from dragoman.neural.sentence import alignment
from dragoman.neural.sentence.prompting import Prompter
from dragoman.neural.sentence.translation import SentenceTranslator, Steps
from dragoman.neural.sentence.unknown_characters import CharacterRestorer
from dragoman.neural.trained.description import MODEL_TYPE
from dragoman.v1 import translation_pb2 as api
from dragoman.worker.engine import MAX_BATCHES, Engine
from dragoman.worker.settings import DeviceSettings, ModelSettings

_BEAM_SIZE = 4
_LANGUAGES_PRELOADED = 4
_MARGIN = 1.2  # how far behind a beam may fall, in nats; float32 drops none, being the reference
_BUSY = 16  # from this many sentences on, text is handled while the device takes a step


def open_engine(model: ModelSettings, device: DeviceSettings) -> Engine:
    """A translator, or else a classifier."""
    name, folder = locate(model.path)
    name, checkpoint = model.name or name, Checkpoint(folder)
    if checkpoint.config.get("model_type") != MODEL_TYPE or checkpoint.config.get("target"):
        return NeuralEngine(checkpoint, name, model, device)
    from dragoman.neural.trained.classifier import ClassifierEngine

    version = _version(checkpoint, model, "float32")
    return ClassifierEngine(checkpoint, name, version, thread_count(device))


class NeuralEngine:
    """One neural translation model, loaded on one device."""

    def __init__(
        self, checkpoint: Checkpoint, name: str, model: ModelSettings, device: DeviceSettings
    ) -> None:
        self._family = family = load_family(checkpoint)
        self._prefix = model.prefix
        self.prompter = lru_cache(1024)(self._make_prompter)
        directions = _directions(family, model)
        layers = family.architecture
        is_plain = not (layers.is_recurrent or layers.takes_context)
        self._ops, capacities = open_device(device, checkpoint.digest, graphs=is_plain)
        self.model = api.Model(
            name=name,
            version=_version(checkpoint, model, self._ops.precision),
            engine=api.ENGINE_NEURAL,
            precision=self._ops.precision,
            directions=directions,
            capabilities=api.Capabilities(
                default_beam_size=_BEAM_SIZE,
                n_best=True,
                alignment=True,
                scoring=api.SCORING_PER_TOKEN,
            ),
        )
        self._sections = None
        if layers.takes_context:
            from dragoman.neural.trained.sections import SectionModel

            self._sections = SectionModel(checkpoint, thread_count(device))
            self.model.topics.extend(self._sections.description.topics)
        self._slots = KvSlots()
        self._transformer, self._capacity = _largest_that_fits(family, self._ops, capacities)
        self._cores = CoreThreads(twins) if (twins := self._transformer.by_core()) else None
        self._restorer = CharacterRestorer(
            family.tokenizer.alphabet, frozenset("".join(family.tokenizer.ids))
        )
        targets = {code for each in directions for code in each.target_language_codes}
        # A recurrent layer takes drafted tokens one at a time, and so gains nothing by them.
        self._drafters = {} if layers.is_recurrent else {"": WordDrafter(family.tokenizer, None)}
        if len(targets) > _LANGUAGES_PRELOADED:
            targets = set()
        for language in targets:
            self._restorer.word_list(language)
            if self._drafters:
                self._drafters[language] = WordDrafter(family.tokenizer, language)
        self.margin = math.inf if self._ops.precision == "float32" else _MARGIN

    def new_batch(self) -> "NeuralBatch":
        parts, backlog = (
            (self._transformer, self._capacity, self._slots),
            self._capacity.target_rows // 4,
        )
        if self._cores is None:
            return NeuralBatch(self, Scheduler(*parts), backlog)
        return NeuralBatch(self, PerCoreScheduler(*parts, self._cores), backlog * self._cores.count)

    def close(self) -> None:
        if self._cores:
            self._cores.close()
        self._ops.close()

    def translate(self, job: Job) -> Steps[Reply]:
        if self._sections and job.task == TASK_SECTION:
            return self._sections.read(job)
        if self._sections and not job.context:
            job.context = self._sections.read(job).output.context
        prompter = self.prompter(job.source_language_code, job.target_language_code)
        align = partial(self.align, prompter) if job.task == TASK_ALIGN else None
        drafter = self._drafters.get(job.target_language_code, self._drafters.get(""))
        translation = SentenceTranslator(job, prompter, self._restorer, align, drafter, self.margin)
        hypotheses, marks = yield from translation.run()
        return Reply(
            id=job.id,
            output=Output(hypotheses=hypotheses, marks=sorted(marks)),
            source_tokens=translation.source_tokens,
            target_tokens=translation.target_tokens,
        )

    def align(self, prompter: Prompter, source: str, hypothesis: api.Hypothesis) -> api.Hypothesis:
        return alignment.align(self._transformer, self._slots, prompter, source, hypothesis)

    def _make_prompter(self, source: str, target: str) -> Prompter:
        family, prompt = self._family, self._family.prompt(source, target)
        prompt = prompt if self._prefix is None else replace(prompt, prefix=self._prefix)
        return Prompter(prompt, family.tokenizer, family.architecture.window)


class NeuralBatch:
    """Runs jobs in one scheduler, and resumes each job when the searches that it awaits end."""

    def __init__(
        self, engine: NeuralEngine, scheduler: Scheduler | PerCoreScheduler, backlog: int
    ) -> None:
        self._engine = engine
        self._scheduler = scheduler
        self._backlog = backlog  # enough waiting sentences to refill the batch at any step
        self._jobs: dict[object, tuple[Steps[Reply], list[Sentence]]] = {}
        self._new: deque[str] = deque()
        self._due: dict[object, None] = {}  # jobs whose searches have all ended

    @property
    def room(self) -> int:
        return max(self._backlog - len(self._scheduler.waiting) - len(self._new), 0)

    def add(self, job: Job) -> None:
        self._jobs[job.id] = self._engine.translate(job), []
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


def _largest_that_fits(
    family: Family, ops: Ops[Any], capacities: Sequence[Capacity]
) -> tuple[Transformer[Any], Capacity]:
    for capacity in capacities:
        try:
            rules = family.rules
            slots = capacity.slots * MAX_BATCHES * ops.cores + alignment.SLOTS
            model = family.architecture, ops, capacity, slots, rules.banned, rules.renormalize
            return Transformer(*model), capacity
        except OutOfMemoryError:
            pass
        gc.collect()  # the half-built model refers to itself
    raise SetupError("The model does not fit the card's free memory; use another card or model.")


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
