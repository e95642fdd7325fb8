"""Tunes a pack's weights for lower-cased BLEU: decode, add to the pool, optimise, and again."""

import logging
import os
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from dragoman.phrase.arrays import Doubles, Longs, offsets_of
from dragoman.phrase.decoder import Decoder
from dragoman.phrase.description import Description
from dragoman.phrase.formats.pack import open_pack
from dragoman.phrase.model import Model
from dragoman.phrase.plain_text import PlainText
from dragoman.phrase.rule_table import rank_rules
from dragoman.phrase.search.options import matching_rules
from dragoman.phrase.tokenizers import join_marked
from dragoman.quality.scores import metrics, score_of, segment_statistics
from dragoman.training.corpus import chunks
from dragoman.training.mira import Pool, optimize
from dragoman.training.parallel_text import Pair

_N_BEST, _POP_LIMIT = 100, 200
_STATISTICS = 10

_log = logging.getLogger(__name__)


def tune(pack: Path, dev: Sequence[Pair], rounds: int, seed: int, threads: int) -> list[float]:
    """The weights that did best on the dev pairs, which may be the pack's own."""
    description = open_pack(pack).description
    tunable = np.array([each.tunable for each in description.features for _ in each.weights])
    weights, rng, bleu = np.array(description.weights), np.random.default_rng(seed), metrics()[0]
    pools = [np.empty((0, len(weights) + _STATISTICS)) for _ in dev]
    best = -1.0, weights
    # Processes, because n-best lists and BLEU are mostly Python.
    with Parallel(threads, initializer=_end_with, initargs=(os.getpid(),)) as parallel:
        for number in tqdm(range(rounds + 1), "Tuning", disable=None, leave=False):
            n_best = _N_BEST if number < rounds else 1
            parts = chunks(dev, -(-len(dev) // threads))
            decoded = parallel(
                delayed(_decode)(pack, weights.tolist(), part, n_best) for part in parts
            )
            lists = [each for part in decoded for each in part]
            score = score_of(bleu, np.sum([each[0, -_STATISTICS:] for each in lists], axis=0))
            _log.info("Dev BLEU after %d rounds: %.2f", number, score)
            best = max(best, (score, weights), key=lambda pair: pair[0])
            if number < rounds:
                pools = [_distinct(np.concatenate(pair)) for pair in zip(pools, lists, strict=True)]
                weights = weights.copy()
                weights[tunable] = optimize(_pool(pools, weights, tunable), weights[tunable], rng)
    tuned: list[float] = best[1].tolist()
    return tuned


def restricted(model: Model, sentences: Sequence[Sequence[str]], description: Description) -> Model:
    """With only the rules that these sentences can use, ranked by the description's weights."""
    table, numbered = model.table, Decoder(model).numbered
    used = np.unique(
        np.concatenate(
            [
                matching_rules(table, len(description.tables), numbered(each).words)
                for each in sentences
            ]
        )
    )
    nodes = (table.first_rules.searchsorted(used, "right") - 1).astype(np.int32)
    ranked = rank_rules(
        table.trie, nodes, table.rules.take(used), table.tables[used], description, model.lm
    )
    return replace(model, description=description, table=ranked, digest="")


def _end_with(parent: int) -> None:
    """Or the helpers of a killed run would stay, and hold the pack's memory."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _decode(pack: Path, weights: list[float], pairs: Sequence[Pair], n_best: int) -> list[Doubles]:
    """For each pair, its hypotheses' features and then their BLEU statistics."""
    model = open_pack(pack)
    settings = model.description.text
    assert settings
    text, bleu = PlainText(model, settings), metrics(settings.target, lowercase=True)[0]
    sources = [text.for_tables(text.split(source)) for source, _ in pairs]
    model = restricted(model, sources, model.description.with_weights(weights))
    decoder, lists = Decoder(model, model.description.search.but(pop_limit=_POP_LIMIT)), []
    for source, (_, reference) in zip(sources, pairs, strict=True):
        found = decoder.decode(source, n_best)
        outputs = [join_marked(each.words) for each in found]
        statistics = segment_statistics(bleu, outputs, reference.replace("’", "'"))
        lists.append(np.hstack([[each.feature_vector for each in found], statistics]))
    return lists


def _distinct(rows: Doubles) -> Doubles:
    _, firsts = np.unique(
        (rows @ np.sqrt(np.arange(2, rows.shape[1] + 2))).round(6), return_index=True
    )
    return rows[firsts]


def _pool(lists: Sequence[Doubles], weights: Doubles, tunable: Longs) -> Pool:
    rows = np.concatenate(lists)
    features = rows[:, :-_STATISTICS]
    return Pool(
        offsets_of(np.array(list(map(len, lists)))),
        np.ascontiguousarray(features[:, tunable]),
        features[:, ~tunable] @ weights[~tunable],
        np.ascontiguousarray(rows[:, -_STATISTICS:]),
    )
