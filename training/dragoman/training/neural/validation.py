"""Measures a network on the dev set, and translates it with the search that will serve it."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from dragoman.neural.backends.torch_ops import TorchOps
from dragoman.neural.loading.checkpoint import Checkpoint
from dragoman.neural.loading.families import load_family
from dragoman.neural.model.layers import Floats
from dragoman.neural.model.ops import Capacity
from dragoman.neural.model.transformer import Transformer
from dragoman.neural.search.beam_search import BeamSearch
from dragoman.neural.search.kv_slots import KvSlots
from dragoman.neural.search.scheduler import Scheduler, Sentence
from dragoman.neural.sentence.prompting import Prompter
from dragoman.neural.trained.description import Description
from dragoman.neural.trained.network import Network
from dragoman.quality.scores import metrics
from dragoman.training.neural.batches import Batcher
from dragoman.training.neural.examples import NO_TOPIC, Examples
from dragoman.training.neural.objective import Objective

_TOKENS = 2048
_TRANSLATED = 600  # at most, evenly spaced
_CAPACITY = Capacity(2048, 256, 32768)


class Validation(NamedTuple):
    """A network's scores on the dev set."""

    dev_loss: float  # in nats, for each target token or label
    bleu: float | None  # of greedy search
    accuracy: float | None  # of the topics


@torch.no_grad()
def validate(network: Network, description: Description, dev: Examples, saved: Path) -> Validation:
    """`saved` is a model folder that holds the network's present weights."""
    objective, loss, weight = Objective(network, dev), 0.0, 0
    guesses, contexts = np.full(len(dev.topics), NO_TOPIC), dict[int, Floats]()
    for [group] in Batcher(dev, _TOKENS, _TOKENS, bool(description.topics)).steps(0):
        outcome = objective(group)
        loss, weight = loss + outcome.loss.item(), weight + outcome.weight
        if outcome.sections is not None and group.sections is not None:
            guesses[group.sections] = network.sections.topics(outcome.sections).argmax(1).tolist()
            if description.target:
                vectors = network.context(outcome.sections).cpu().numpy()
                contexts.update(zip(group.sections.tolist(), vectors, strict=True))
    labelled, bleu = dev.topics != NO_TOPIC, None
    accuracy = float((guesses == dev.topics)[labelled].mean()) if labelled.any() else None
    if description.target:
        bleu = _bleu(saved, description.target, dev, contexts, network.prior.device.type)
    return Validation(loss / max(weight, 1), bleu, accuracy)


def _bleu(
    saved: Path, language: str, dev: Examples, contexts: dict[int, Floats], device: str
) -> float:
    family = load_family(Checkpoint(saved))
    prompter = Prompter(family.prompt("", ""), family.tokenizer, family.architecture.window)
    ops = TorchOps(device, "float32", torch.get_num_threads())
    model = Transformer(family.architecture, ops, _CAPACITY, _CAPACITY.slots, family.rules.banned)
    scheduler, sentences = Scheduler(model, _CAPACITY, KvSlots()), list[Sentence]()
    rows = np.flatnonzero(dev.target.lengths).tolist()
    rows = rows[:: math.ceil(len(rows) / _TRANSLATED)]
    rows.sort(key=dev.source.lengths.__getitem__, reverse=True)
    for row in rows:
        source, section = dev.source.row(row), int(dev.starts.searchsorted(row, "right")) - 1
        search = BeamSearch(family.rules, 1, prompter.output_limit(source))
        sentences.append(Sentence(row, source, search, context=contexts.get(section)))
        scheduler.add(sentences[-1])
    while not scheduler.is_idle:
        scheduler.step()
    ops.close()
    written = [family.tokenizer.decode(each.search.finished[0].tokens) for each in sentences]
    references = [family.tokenizer.decode(dev.target.row(row)) for row in rows]
    return float(metrics(language)[0].corpus_score(written, [references]).score)
