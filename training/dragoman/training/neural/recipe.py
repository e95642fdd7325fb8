"""From a corpus to a trained model, in steps that a later run picks up."""

import json
import logging
import random
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from sentencepiece import SentencePieceProcessor

from dragoman.base.errors import SetupError
from dragoman.base.parallel import usable_cores
from dragoman.neural.trained.description import VOCABULARY_FILE, Description
from dragoman.training.corpus import HELD_OUT, HELD_OUT_SHARE
from dragoman.training.neural import model_folder
from dragoman.training.neural.codes import with_codes
from dragoman.training.neural.examples import Examples, Section, write_examples
from dragoman.training.neural.learner import Learner, choose_device
from dragoman.training.neural.loop import Loop
from dragoman.training.neural.sections import SectionedText
from dragoman.training.neural.settings import Budget, Recipe
from dragoman.training.neural.validation import Validation, validate
from dragoman.training.neural.vocabulary import learn_vocabulary
from dragoman.training.storage import Workspace

MAX_TOPICS = 1000
_VOCABULARY_SAMPLE = 200_000  # pairs

_log = logging.getLogger(__name__)


class Data(NamedTuple):
    """The texts of a run. The first says whether a translator, a classifier or both is trained."""

    texts: Sequence[SectionedText]
    dev: SectionedText | None = None  # by default, some of the first text is held out


def train_network(
    workspace: Workspace,
    data: Data,
    output: Path,
    recipe: Recipe,
    budget: Budget,
    clock: Callable[[], float] = time.monotonic,
) -> None:
    choose_device(budget)
    first = data.texts[0]
    inputs = [each and each.identity() for each in (*data.texts, data.dev)]
    prepared = workspace.step(
        "examples",
        (inputs, recipe.vocabulary, recipe.max_words, recipe.seed),
        lambda folder: _prepare(data, recipe, budget.threads or usable_cores(), folder),
    )
    description = Description(
        source=first.text.source,
        target=None if first.is_monolingual else first.text.target,
        shape=recipe.shape,
        **json.loads((prepared / "found.json").read_bytes()),
    )
    learner = Learner(description, Examples.load(prepared / "train"), recipe, budget)
    dev, vocabulary = Examples.load(prepared / "dev"), prepared / VOCABULARY_FILE

    def measure() -> Validation:
        latest = workspace.folder / "latest"
        model_folder.write_network(latest, description, vocabulary, learner.network.state_dict())
        return validate(learner.network, description, dev, latest)

    identity = recipe.model_dump(exclude={"shape"}) | recipe.shape.model_dump()
    identity["corpus"] = prepared.name
    loop = Loop(learner, measure, budget, workspace.folder / "checkpoint.safetensors", identity)
    loop.run(clock)
    model_folder.write_model(output, description, vocabulary, loop.best, loop.progress.curve)


def _prepare(data: Data, recipe: Recipe, threads: int, folder: Path) -> None:
    for text in filter(None, (*data.texts, data.dev)):
        text.check()
    first, chance = data.texts[0], random.Random(recipe.seed)
    sizes = [len(section.pairs) for section in first]
    held_out, count = set[int](), sum(sizes)
    if data.dev is None:
        share = min(HELD_OUT_SHARE, HELD_OUT / count)
        held_out = set(chance.sample(range(len(sizes)), max(round(share * len(sizes)), 1)))

    def training() -> Iterator[Section]:
        kept = (each for n, each in enumerate(chain(*data.texts)) if n not in held_out)
        return with_codes(kept, recipe.seed)

    topics, sample = Counter[str](), list[str]()
    for section in training():
        if section.topic:
            topics[section.topic] += 1
        if chance.random() * count < _VOCABULARY_SAMPLE:
            sample += filter(str.strip, chain(*section.pairs))
    if not sample:
        raise SetupError(f"{first.text.paths[0]} is too short to train on; give more text.")
    if first.section_columns and not 2 <= len(topics) <= MAX_TOPICS:
        raise SetupError(
            f"The headings in {first.text.paths[0]} give {len(topics):,} topics, and a model takes "
            f"2 to {MAX_TOPICS:,}; check --section-columns, and group the headings with --topics."
        )
    names = sorted(topics)
    if names:
        _log.info("sections: %s", "; ".join(f"{n:,} {name}" for name, n in topics.most_common(20)))
    pieces = SentencePieceProcessor(
        str(learn_vocabulary(sample, recipe.vocabulary, folder, threads))
    )
    dev = data.dev or (each for number, each in enumerate(first) if number in held_out)
    for name, sections, text in ("train", training(), first), ("dev", dev, data.dev or first):
        counts = write_examples(sections, pieces, names, recipe.max_words, folder / name)
        if not first.is_monolingual:
            _log.info("%s pairs: %s", name, "; ".join(f"{n:,} {why}" for why, n in counts.items()))
        if not (
            len(Examples.load(folder / name).topics) if text.is_monolingual else counts["kept"]
        ):
            raise SetupError(
                f"Nothing in {text.text.paths[0]} is usable for the {name} set; give sentences of "
                f"up to {recipe.max_words} words, one to a line, under known headings."
            )
    (folder / "found.json").write_text(json.dumps({"topics": names, "vocabulary": len(pieces)}))
