"""The neural engine: jobs to tokens, through the scheduler, and back to text."""

import gc
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from dragoman.base.errors import SetupError
from dragoman.jobs.job_pb2 import TASK_ALIGN, TASK_SECTION, Job, Output, Reply
from dragoman.neural.announcement import Directions, announcement, model_version, served_directions
from dragoman.neural.batch import NeuralBatch
from dragoman.neural.loading.checkpoint import Checkpoint
from dragoman.neural.loading.families import load_family, open_checkpoint
from dragoman.neural.loading.families.family import Family
from dragoman.neural.loading.hub import locate
from dragoman.neural.loading.marian_binary import MarianCheckpoint
from dragoman.neural.model.ops import Capacity, Ops, OutOfMemoryError
from dragoman.neural.model.transformer import Transformer
from dragoman.neural.resources import SharedResources
from dragoman.neural.search.drafting import WordDrafter
from dragoman.neural.search.per_core import PerCoreScheduler
from dragoman.neural.search.scheduler import Scheduler, Sentence
from dragoman.neural.sentence import alignment
from dragoman.neural.sentence.focus import Calibration, calibration
from dragoman.neural.sentence.prompting import Prompter
from dragoman.neural.sentence.translation import SentenceTranslator, Steps
from dragoman.neural.sentence.unknown_characters import CharacterRestorer
from dragoman.neural.trained.description import MODEL_TYPE
from dragoman.v1 import translation_pb2 as api
from dragoman.worker.engine import DeviceFullError, Engine
from dragoman.worker.settings import ModelSettings

_LANGUAGES_PRELOADED = 4
_MARGIN = 1.2  # how far behind a beam may fall, in nats; float32 drops none, being the reference


def open_engine(model: ModelSettings, shared: SharedResources) -> Engine:
    """Opens a folder or a hub name, as a translator or else as a classifier."""
    name, folder = locate(model.path)
    name, checkpoint = model.name or name, open_checkpoint(folder)
    config = checkpoint.config
    if (
        isinstance(checkpoint, Checkpoint)
        and config.get("model_type") == MODEL_TYPE
        and not config.get("target")
    ):
        from dragoman.neural.trained.classifier import ClassifierEngine

        version = model_version(checkpoint.digest, model, "float32")
        return ClassifierEngine(checkpoint, name, version, shared.device.threads)
    return NeuralEngine(checkpoint, name, model, shared)


class NeuralEngine:
    """One neural translation model, loaded on one device."""

    def __init__(
        self,
        checkpoint: Checkpoint | MarianCheckpoint,
        name: str,
        model: ModelSettings,
        shared: SharedResources,
    ) -> None:
        self._family = family = load_family(checkpoint)
        self.prompter = lru_cache(1024)(partial(_prompter, family, model.prefix))
        device, layers, directions = shared.device, family.architecture, _directions(family, model)
        version = model_version(checkpoint.digest, model, device.precision)
        self.model = announcement(name, version, device.precision, directions, family.beam_size)
        self._sections = None
        if layers.takes_context:
            from dragoman.neural.trained.sections import SectionModel

            assert isinstance(checkpoint, Checkpoint)
            self._sections = SectionModel(checkpoint, device.threads)
            self.model.topics.extend(self._sections.description.topics)
        self._ops, capacities = device.open(layers, checkpoint.digest)
        self._slots, batches = shared.kv_slots()
        self._transformer, self._capacity = _largest_that_fits(
            family, self._ops, capacities, batches
        )
        self._cores = shared.core_threads if self._ops.cores > 1 else None
        if isinstance(checkpoint, MarianCheckpoint):
            checkpoint.release()
        self._calibrations: dict[tuple[str, str], Calibration] = {}
        self._restorer = CharacterRestorer(family.tokenizer)
        # A recurrent layer takes drafted tokens one at a time, and so gains nothing by them.
        self._drafters = {} if layers.is_recurrent else {"": WordDrafter(family.tokenizer, None)}
        self._targets = targets = {code for _, codes in directions for code in codes}
        if len(targets) <= _LANGUAGES_PRELOADED:
            self._preload(targets)
        self.margin = math.inf if device.precision == "float32" else _MARGIN

    def new_batch(self) -> NeuralBatch:
        parts = self._transformer, self._capacity, self._slots
        backlog = self._capacity.target_rows // 4
        if self._cores is None:
            return NeuralBatch(self.translate, Scheduler(*parts), backlog)
        return NeuralBatch(
            self.translate, PerCoreScheduler(*parts, self._cores), backlog * self._cores.count
        )

    def close(self) -> None:
        self._ops.close()

    def translate(self, job: Job) -> Steps[Reply]:
        """Must not be called during a step, since a pair's first job may run passes of its own."""
        languages = job.source_language_code, job.target_language_code
        if job.task != TASK_SECTION and languages not in self._calibrations:
            prompter = self.prompter(*languages)
            found = calibration(self.model.version, languages, prompter, self._search_now)
            self._calibrations[languages] = found
        return self._translate(job)

    def _translate(self, job: Job) -> Steps[Reply]:
        if self._sections and job.task == TASK_SECTION:
            return self._sections.read(job)
        if self._sections and not job.context:
            job.context = self._sections.read(job).output.context
        languages = job.source_language_code, job.target_language_code
        prompter, normal = self.prompter(*languages), self._calibrations[languages]
        align = partial(self.align, prompter) if job.task == TASK_ALIGN else None
        drafter = self._drafters.get(job.target_language_code, self._drafters.get(""))
        rivals = sorted(self._targets - {job.target_language_code})
        translation = SentenceTranslator(
            job, prompter, normal, self._restorer, align, drafter, self.margin, rivals
        )
        hypotheses, marks, _ = yield from translation.run()
        return Reply(
            id=job.id,
            output=Output(hypotheses=hypotheses, marks=sorted(marks)),
            source_tokens=translation.source_tokens,
            target_tokens=translation.target_tokens,
        )

    def align(self, prompter: Prompter, source: str, hypothesis: api.Hypothesis) -> api.Hypothesis:
        return alignment.align(self._transformer, self._slots, prompter, source, hypothesis)

    def _search_now(self, sentences: Sequence[Sentence]) -> None:
        """In the slots that alignments borrow, which are free between steps."""
        scheduler = Scheduler(
            self._transformer, replace(self._capacity, slots=alignment.SLOTS), self._slots
        )
        layers = self._family.architecture
        for sentence in sentences:
            if layers.takes_context:
                sentence.context = np.zeros(
                    layers.decoder[0].cross_attention.heads.width, np.float32
                )
            scheduler.add(sentence)
        try:
            while not scheduler.is_idle:
                scheduler.step()
        finally:
            for sentence in sentences:
                scheduler.drop(sentence.key)

    def _preload(self, languages: Iterable[str]) -> None:
        """Reads now the word lists that a first request would otherwise wait for."""
        tokenizer = self._family.tokenizer
        for language in languages:
            if tokenizer.target_ids["<unk>"] not in self._family.rules.banned:
                self._restorer.word_list(language)
            if self._drafters:
                self._drafters[language] = WordDrafter(tokenizer, language)


def _prompter(family: Family, prefix: str | None, source: str, target: str) -> Prompter:
    prompt = family.prompt(source, target)
    if prefix is not None:
        prompt = replace(prompt, prefix=prefix)
    return Prompter(prompt, family.tokenizer, family.architecture.window)


def _largest_that_fits(
    family: Family, ops: Ops[Any], capacities: Sequence[Capacity], batches: int
) -> tuple[Transformer[Any], Capacity]:
    for capacity in capacities:
        try:
            rules = family.rules
            slots = capacity.slots * batches * ops.cores + alignment.SLOTS
            model = family.architecture, ops, capacity, slots, rules.banned, rules.renormalize
            return Transformer(*model), capacity
        except OutOfMemoryError:
            pass
        gc.collect()  # the half-built model refers to itself
    raise DeviceFullError(
        "The model does not fit the card's free memory; use another card or model."
    )


def _directions(family: Family, model: ModelSettings) -> Directions:
    directions = served_directions(model, family.directions)
    for pair, (sources, targets) in zip(model.pairs, directions, strict=False):
        try:
            family.prompt(sources[0], targets[0])
        except KeyError as error:
            raise SetupError(
                f"The model has no token for {error}; take {pair} out of pairs."
            ) from error
    return directions
