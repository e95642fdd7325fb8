"""From a parallel corpus to a tuned pack, in steps that a later run picks up."""

import importlib.metadata
import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from pydantic import Field

from dragoman.base.errors import SetupError
from dragoman.base.parallel import usable_cores
from dragoman.files.lines import count_lines
from dragoman.phrase import description as columns
from dragoman.phrase import word_table
from dragoman.phrase.description import (
    Description,
    Feature,
    Frozen,
    SearchSettings,
    Table,
    TextSettings,
)
from dragoman.phrase.formats.moses_ini import moses_terms
from dragoman.phrase.formats.pack import open_pack, require_room, write_pack
from dragoman.phrase.language_model import MAX_ORDER, Ngrams, build_language_model
from dragoman.phrase.model import Model
from dragoman.phrase.plain_text import USUAL_CASE
from dragoman.phrase.rule_table import RuleTableBuilder
from dragoman.phrase.tokenizers import word_pattern
from dragoman.phrase.trie import Trie
from dragoman.phrase.vocabulary import vocabulary_of
from dragoman.training import extraction, kneser_ney
from dragoman.training.alignment.aligner import align
from dragoman.training.corpus import HELD_OUT, HELD_OUT_SHARE, Corpus, prepare_corpus
from dragoman.training.parallel_text import Pair, ParallelText
from dragoman.training.phrase_scores import SCORE_COUNT, read_rules, score_phrases
from dragoman.training.storage import (
    Resources,
    Workspace,
    append_rows,
    fingerprint,
    mapped,
    mapped_rows,
    workspace_for,
)
from dragoman.training.tuning import tune
from dragoman.training.word_counts import count_words

_BYTES_PER_PAIR = 330  # at the peak of building a pack, with its share of the language model
_SMALLEST_DEV = 20

_log = logging.getLogger(__name__)


class TrainingSettings(Frozen):
    """The settings of a phrase model's training."""

    max_tokens: int = Field(default=100, ge=1, le=extraction.MAX_TOKENS)
    max_phrase_length: int = Field(default=6, ge=1, le=extraction.MAX_PHRASE_LENGTH)
    lm_order: int = Field(default=5, ge=2, le=MAX_ORDER)
    tuning_rounds: int = Field(default=6, ge=0)
    seed: int = Field(default=0, ge=0)
    memory_gb: float = Field(default=5.5, ge=1)
    threads: int | None = Field(default=None, ge=1)


def train_phrase_model(
    text: ParallelText,
    output: Path,
    dev: ParallelText | None = None,
    monolingual: Sequence[Path] = (),
    settings: TrainingSettings | None = None,
    work: Path | None = None,
) -> None:
    """With no `dev`, some pairs are held out to tune on. A `work` folder that is given is kept."""
    require_room(output)
    with workspace_for(output, work) as workspace:
        run_steps(workspace, text, output, dev, monolingual, settings or TrainingSettings())


def run_steps(
    workspace: Workspace,
    text: ParallelText,
    output: Path,
    dev: ParallelText | None,
    monolingual: Sequence[Path],
    settings: TrainingSettings,
) -> None:
    resources = Resources(settings.threads or usable_cores(), int(settings.memory_gb * 1e9))
    count, step = text.check(), workspace.step
    for path in monolingual:
        count_lines(path)
    held_out, pairs = _dev_pairs(text, count, dev, settings)

    files = fingerprint(*text.paths, *monolingual), text.source, text.target, text.columns
    inputs = importlib.metadata.version("dragoman"), files, settings.max_tokens, held_out
    prepared = step(
        "corpus",
        inputs,
        lambda out: prepare_corpus(text, out, count, monolingual, settings.max_tokens, held_out),
    )
    corpus = Corpus.load(prepared)

    def link(folder: Path) -> None:
        align(
            corpus.source,
            corpus.target,
            lambda rows: append_rows(folder / "links", rows),
            resources.threads,
        )
        count_words(corpus, mapped_rows(folder / "links", np.int16), folder)

    linked = step("alignment", prepared.name, link)
    lexical = (mapped(linked / f"{side}.lexical", np.float32) for side in ("source", "target"))
    aligned = extraction.Aligned(
        corpus.source, corpus.target, mapped_rows(linked / "links", np.int16), *lexical
    )
    limits = {
        "max_length": settings.max_phrase_length,
        "max_pairs": resources.memory_bytes // _BYTES_PER_PAIR,
    }
    scored = step(
        "phrases",
        (linked.name, limits),
        lambda out: score_phrases(aligned, out, resources, **limits),
    )

    def count_ngrams(folder: Path) -> None:
        (nodes, slots), *figures = kneser_ney.estimate(
            corpus.monolingual, folder, resources, settings.lm_order
        )
        np.savez(folder / "ngrams.npz", nodes, slots, *figures)

    counted = step("language-model", (prepared.name, settings.lm_order), count_ngrams)
    description = _default_description(text.source, text.target)
    untuned = (
        step(
            "untuned",
            (scored.name, counted.name),
            lambda out: write_pack(
                _assemble(description, corpus, aligned, linked, scored, counted), out / "pack"
            ),
        )
        / "pack"
    )

    def find_weights(folder: Path) -> None:
        rounds, seed = settings.tuning_rounds, settings.seed
        weights = (
            tune(untuned, pairs, rounds, seed, resources.threads) if pairs else description.weights
        )
        (folder / "weights.json").write_text(json.dumps(weights))

    tuned = step(
        "tuning", (untuned.parent.name, pairs, settings.tuning_rounds, settings.seed), find_weights
    )
    weights = json.loads((tuned / "weights.json").read_text())
    write_pack(open_pack(untuned).reweighted(description.with_weights(weights)), output)


def _dev_pairs(
    text: ParallelText, count: int, dev: ParallelText | None, settings: TrainingSettings
) -> tuple[list[int], list[Pair]]:
    """The numbers of the pairs held out of training, and the pairs to tune on."""
    held_out: list[int] = []
    if dev is not None:
        dev.check()
    if not settings.tuning_rounds:
        return [], []
    if dev is None:
        size = min(HELD_OUT, int(count * HELD_OUT_SHARE))
        if size < _SMALLEST_DEV:
            _log.warning("There are too few pairs to hold some out, so the weights are not tuned.")
            return [], []
        held_out = sorted(
            np.random.default_rng(settings.seed).choice(count, size, replace=False).tolist()
        )
    chosen, split = set(held_out), word_pattern(text.source).findall
    pairs = list(dev) if dev else [pair for number, pair in enumerate(text) if number in chosen]
    return held_out, [
        p for p in pairs if p[1].strip() and 0 < len(split(p[0])) <= settings.max_tokens
    ]


def moses_features(weights: Mapping[str, float], tables: tuple[Table, ...]) -> list[Feature]:
    """Those with one weight, by kind, and then the fixed penalty for an unknown word."""
    return [
        Feature(
            name=f"{kind}0",
            components=(moses_terms(kind, tables),),
            weights=(weight,),
            tunable=kind in weights,
        )
        for kind, weight in {**weights, "UnknownWordPenalty": 1}.items()
    ]


def _default_description(source: str, target: str) -> Description:
    """Moses' features and default weights, and three more scores that start at 0."""
    tables = (Table(score_count=SCORE_COUNT),)
    weights = {"KENLM": 0.5, "Distortion": 0.3, "WordPenalty": -1, "PhrasePenalty": 0.2}
    features = moses_features(weights, tables)
    turns = tuple({column: 1.0} for column in range(columns.REORDERING, columns.FIRST_TABLE))
    scores = columns.score_components(tables, 0)
    features += [
        Feature(name="LexicalReordering0", components=turns, weights=(0.3,) * 6),
        Feature(name="TranslationModel0", components=scores, weights=(0.2,) * 4 + (0,) * 3),
    ]
    text = TextSettings(source=source, target=target, tokenizer="words")
    return Description(
        features=tuple(features), tables=tables, search=SearchSettings(pop_limit=400), text=text
    )


def _assemble(
    description: Description,
    corpus: Corpus,
    aligned: extraction.Aligned,
    linked: Path,
    scored: Path,
    counted: Path,
) -> Model:
    with np.load(counted / "ngrams.npz") as saved:
        nodes, slots, probabilities, backoffs = saved.values()
    ngrams = Ngrams(Trie(nodes, slots), probabilities, backoffs)
    lm, rules = build_language_model(ngrams), RuleTableBuilder(1)
    if not (scored / "pairs").exists():
        raise SetupError("No words could be aligned; check that the two sides correspond.")
    for sources, part in read_rules(aligned, scored):
        rules.add(0, sources, part)
    names = word_table.OFFSETS, word_table.TARGETS, word_table.COUNTS
    extras = {name: np.load(linked / f"{name}.npy") for name in names} | {
        USUAL_CASE: corpus.usual_case
    }
    return Model(
        description, vocabulary_of(corpus.words), rules.finish(description, lm), lm, ngrams, extras
    )
