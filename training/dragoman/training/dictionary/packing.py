"""Puts a dictionary to use: as more entries in a pack, or as a pack of its own."""

import logging
import tempfile
from collections.abc import Container, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dragoman.base.errors import SetupError
from dragoman.base.parallel import usable_cores
from dragoman.phrase import word_table
from dragoman.phrase.arrays import Floats, ragged
from dragoman.phrase.description import (
    Description,
    Feature,
    SearchSettings,
    Table,
    TextSettings,
    score_components,
)
from dragoman.phrase.model import Model, assemble
from dragoman.phrase.plain_text import USUAL_CASE
from dragoman.phrase.rule_table import RuleTableBuilder, plain_rules
from dragoman.phrase.tokenizers import JOINER, join_marked
from dragoman.phrase.vocabulary import VocabularyBuilder
from dragoman.training import kneser_ney
from dragoman.training.corpus import Side
from dragoman.training.dictionary.entries import Entry, Tokens, entries_of
from dragoman.training.dictionary.monolingual import store_sentences
from dragoman.training.dictionary.pairs import Pair
from dragoman.training.phrase_model import TrainingSettings, moses_features
from dragoman.training.storage import Resources

_CHUNK_RULES = 1 << 20
_WORD_TABLE_COUNT = 1000  # what a word's shares are rounded to

_log = logging.getLogger(__name__)


def extend_pack(model: Model, pairs: Sequence[Pair]) -> Model:
    """With entries for the words that the model would pass through. Its own rules stay as they are.

    The new rules are scored like its usual best rule for one word.
    """
    if model.description.goal:
        raise SetupError("Only phrase-based packs take a dictionary, and this one is hierarchical.")
    table, words = model.table, model.vocabulary.words()
    single = np.flatnonzero((table.trie.depths() == 1) & (np.diff(table.first_rules) > 0))
    known = {words[word] for word in table.trie.nodes[single, 1]}
    entries = [each for each in entries_of(model, pairs) if not known.issuperset(each.source)]
    _log.info("Adding %s of %s pairs", f"{len(entries):,}", f"{len(pairs):,}")
    firsts = table.first_rules[single]
    usual = table.rules.take(firsts[table.tables[firsts] == 0])
    # An entry that shares its source with others loses in each score that counts for a rule.
    start, count = model.first_columns[0] + 1, model.description.tables[0].score_count
    rewarded = np.zeros(usual.scores.shape[1], bool)
    rewarded[:count] = model.description.column_weights()[start : start + count] > 0
    shares = np.log([each.share for each in entries])
    scores = _median(usual.scores) + np.outer(shares, rewarded)
    reordered = len(entries) if len(table.rules.reordering) else 0
    turns = np.tile(_median(usual.reordering), (reordered, 1))
    return _with_entries(model, entries, scores.astype(np.float32), turns)


def dictionary_pack(
    pairs: Sequence[Pair],
    source: str,
    target: str,
    monolingual: Sequence[Path],
    settings: TrainingSettings | None = None,
) -> Model:
    """The dictionary as a phrase table, with a language model of the target-language text."""
    settings, words = settings or TrainingSettings(), VocabularyBuilder()
    resources = Resources(settings.threads or usable_cores(), int(settings.memory_gb * 1e9))
    side = Side(target, words, True)
    with tempfile.TemporaryDirectory(prefix="dragoman-") as name:
        sentences = store_sentences(monolingual, side, Path(name, "sentences"))
        ngrams = kneser_ney.estimate(sentences, Path(name), resources, settings.lm_order)
    extras: dict[str, NDArray[Any]] = {
        USUAL_CASE: side.usual_case(),
        word_table.OFFSETS: np.zeros(1, np.int64),
        word_table.TARGETS: np.empty(0, np.int32),
        word_table.COUNTS: np.empty(0, np.int64),
    }
    rules, none = RuleTableBuilder(1), ragged([])
    rules.add(0, none, plain_rules(none, np.empty((0, 2), np.float32), ragged([], np.uint8)))
    empty = replace(assemble(_description(source, target), words, rules, ngrams), extras=extras)
    entries = entries_of(empty, pairs)
    entries += _punctuation(list(words), {each.source for each in entries})
    figures = [(each.share, each.score) for each in entries]
    scores = np.log(np.array(figures, np.float32).reshape(-1, 2))
    return _with_entries(empty, entries, scores, empty.table.rules.reordering)


def _punctuation(words: Sequence[str], listed: Container[Tokens]) -> list[Entry]:
    """A mark stands for itself, with each spacing that it has in the target text."""
    seen = [word for word in words if not any(map(str.isalnum, word))]
    forms = dict.fromkeys([*seen, *(JOINER + mark for mark in ".,!?:;)"), "(" + JOINER])
    entries = [Entry((form.strip(JOINER),), (form,), (form,), 1, 1) for form in forms]
    return [each for each in entries if each.source not in listed]


def _description(source: str, target: str) -> Description:
    """There is no parallel text to tune on, so the weights are fixed."""
    tables = (Table(score_count=2),)
    weights = {"KENLM": 0.5, "Distortion": 0.5, "WordPenalty": -1.5, "PhrasePenalty": 0}
    table = Feature(
        name="TranslationModel0", components=score_components(tables, 0), weights=(1, 1)
    )
    return Description(
        features=(*moses_features(weights, tables), table),
        tables=tables,
        search=SearchSettings(pop_limit=400),
        text=TextSettings(source=source, target=target, tokenizer="words"),
    )


def _median(rows: Floats) -> Floats:
    median: Floats = np.median(rows, 0) if len(rows) else np.zeros(rows.shape[1], np.float32)
    return median


def _with_entries(model: Model, entries: Sequence[Entry], scores: Floats, turns: Floats) -> Model:
    table, words = model.table, VocabularyBuilder()
    words.add_all(model.vocabulary.words())
    rules = RuleTableBuilder(len(model.description.tables))
    nodes, depths = table.nodes(), table.trie.depths()
    for index in range(len(model.description.tables)):
        rows = np.flatnonzero(table.tables == index)
        for chunk in np.split(rows, range(_CHUNK_RULES, len(rows), _CHUNK_RULES)):
            rules.add(index, table.trie.sequences(nodes[chunk], depths), table.rules.take(chunk))
    sources = ragged([*map(words.add, each.source)] for each in entries)
    targets = ragged([*map(words.add, each.target)] for each in entries)
    links = ragged(map(_links, entries), np.uint8)
    rules.add(0, sources, plain_rules(targets, scores, links)._replace(reordering=turns))
    extras = dict(model.extras)
    if word_table.OFFSETS in extras:
        extras |= _word_table(model, entries, words)
    if USUAL_CASE in extras:
        extras[USUAL_CASE] = _usual_case(model, entries, words)
    ranked = rules.finish(model.description, model.lm)
    return replace(model, vocabulary=words.finish(), table=ranked, extras=extras, digest="")


def _links(entry: Entry) -> list[int]:
    """A lone word is linked to the whole other side. How longer phrases correspond is not known."""
    sizes = len(entry.source), len(entry.target)
    links = product(*map(range, sizes)) if min(sizes) == 1 else ()
    return [position for link in links for position in link]


def _word_table(
    model: Model, entries: Sequence[Entry], words: VocabularyBuilder
) -> dict[str, NDArray[Any]]:
    """An entry for one word replaces that word's links, which were too stray to give a rule.

    A target phrase is one entry of the vocabulary.
    """
    added = [
        (
            words.add(each.source[0]),
            words.add(each.target[0] if len(each.target) == 1 else join_marked(each.target)),
            max(round(each.share * _WORD_TABLE_COUNT), 1),
        )
        for each in entries
        if len(each.source) == 1
    ]
    lengths = np.diff(model.extras[word_table.OFFSETS])
    owners = np.repeat(np.arange(len(lengths)), lengths)
    before = np.stack(
        [owners, model.extras[word_table.TARGETS], model.extras[word_table.COUNTS]], 1
    )
    new = np.array(added, np.int64).reshape(-1, 3)
    sources, targets, counts = np.concatenate([before[~np.isin(owners, new[:, 0])], new]).T
    return word_table.arrays_of(sources, targets, counts, len(words))


def _usual_case(model: Model, entries: Sequence[Entry], words: VocabularyBuilder) -> NDArray[Any]:
    """A target word that is new to the pack is written as the dictionary has it."""
    known = model.extras[USUAL_CASE]
    spellings = {
        words.add(token): words.add(written)
        for each in reversed(entries)
        for token, written in zip(each.target, each.written, strict=True)
        if words.add(token) >= len(known)
    }
    usual = np.concatenate([known, np.arange(len(known), len(words), dtype=np.int32)])
    usual[list(spellings)] = list(spellings.values())
    return usual
