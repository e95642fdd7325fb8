"""The probability of a given translation, summed over every segmentation and ordering."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dragoman.base.errors import SetupError
from dragoman.phrase import description as columns
from dragoman.phrase.decoder import Decoder
from dragoman.phrase.description import LN_10
from dragoman.phrase.language_model import sentence_probability
from dragoman.phrase.search.options import collect, lookup_of
from dragoman.phrase.search.scoring import costs_of

MAX_STEPS = 2_000_000  # the sum is exponential where words repeat


class Scores(NamedTuple):
    """A translation's log10 probabilities. The translation model's is minus infinity if it cannot
    yield the translation.
    """

    language_model: float
    translation_model: float


class _Match(NamedTuple):
    covers: int  # a bit for each source word
    end: int  # in the target
    log_probability: float


def score_translation(decoder: Decoder, source: Sequence[str], target: Sequence[str]) -> Scores:
    """A phrase pair's probability is the product of its scores, each raised to its weight.

    There is no table limit, distortion or penalty. An unknown word stands for itself at no cost.
    """
    if decoder.model.description.goal:
        raise SetupError("Only phrase-based models can score a translation; this is hierarchical.")
    if max(len(source), len(target)) > decoder.max_words:
        raise SetupError(f"A sentence has more than {decoder.max_words} words; split it.")
    words = decoder.numbered([*source, *target]).words
    matches = defaultdict(list)
    for start, match in _matches(decoder, source, words[len(source) :].tolist()):
        matches[start].append(match)
    language_model = sentence_probability(decoder.model.lm, words[len(source) :])
    return Scores(language_model, _sum(matches, len(source), len(target)) / LN_10)


def _matches(
    decoder: Decoder, source: Sequence[str], target: list[int]
) -> Iterator[tuple[int, _Match]]:
    if not source:
        return
    model, description = decoder.model, decoder.model.description
    lookup = lookup_of(description)
    lookup = lookup._replace(limits=np.full_like(lookup.limits, 1 << 30), always_pass=False)
    sentence = decoder.numbered(source)
    problem = collect(
        model,
        lookup,
        costs_of(description, decoder.settings),
        sentence._replace(passed=sentence.words),
    )
    weights = description.column_weights() * math.log(description.log_base)
    firsts = columns.table_columns(description.tables)
    options = problem.options[1 : problem.spans.max()]
    for option in options[np.isin(options["word"], [-1, *target])]:
        rule, value = int(option["rule"]), 0.0
        words = model.table.rules.targets.row(rule) if rule >= 0 else [int(option["word"])]
        if rule >= 0:
            table = model.table.tables[rule]
            own = weights[firsts[table] + 1 : firsts[table + 1]]
            value = float(model.table.rules.scores[rule, : len(own)] @ own)
        covers = (1 << int(option["end"])) - (1 << int(option["start"]))
        for start in range(len(target) - len(words) + 1):
            if target[start : start + len(words)] == words:
                yield start, _Match(covers, start + len(words), value)


def _sum(matches: dict[int, list[_Match]], source_length: int, target_length: int) -> float:
    """By the number of source words covered, over (target words written, coverage)."""
    # reachable[t] has the source words that some match from target position t on could cover.
    reachable = [0] * (target_length + 2)
    for start in range(target_length, -1, -1):
        reachable[start] = reachable[start + 1]
        for match in matches.get(start, ()):
            reachable[start] |= match.covers
    everything, steps = (1 << source_length) - 1, 0
    layers: list[dict[tuple[int, int], float]] = [{} for _ in range(source_length + 1)]
    layers[0][0, 0] = 0.0
    for layer in layers:
        for (written, covered), total in layer.items():
            steps += len(matches.get(written, ()))
            if steps > MAX_STEPS:
                raise SetupError(
                    f"Summing over this translation's alignments takes more than {MAX_STEPS:,} "
                    "steps; score shorter sentences."
                )
            for covers, end, value in matches.get(written, ()):
                if not covered & covers and covered | covers | reachable[end] == everything:
                    after, key = layers[(covered | covers).bit_count()], (end, covered | covers)
                    after[key] = _add_logs(after.get(key, -math.inf), total + value)
    return layers[-1].get((target_length, everything), -math.inf)


def _add_logs(a: float, b: float) -> float:
    return max(a, b) + math.log1p(math.exp(-abs(a - b)))
