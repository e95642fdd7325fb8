"""A sentence's translation options, and the best that each stretch of it could score."""

from typing import NamedTuple

import numpy as np

from dragoman.native.compiling import brief, inline
from dragoman.phrase import description as columns
from dragoman.phrase.arrays import Doubles, Floats, Ints, Longs, Record, Records, mix, offsets_of
from dragoman.phrase.description import Description
from dragoman.phrase.language_model import NO_HISTORY, LanguageModel, advance
from dragoman.phrase.model import Model
from dragoman.phrase.rule_table import RuleTable
from dragoman.phrase.search.scoring import CACHED, Costs, Problem
from dragoman.phrase.trie import NONE, child

PASS_THROUGH = -1  # in place of a rule

OPTION = np.dtype(
    [
        ("score", "f4"),
        ("estimate", "f4"),  # with a guess at what the context will add
        ("reordering", "f4", 6),  # weighted
        ("start", "i2"),
        ("end", "i2"),
        ("word", "i4"),  # the first, or -1 for none
        ("rest", "i8"),  # the others are `targets[rest:stop]`
        ("stop", "i8"),
        ("trace", "i4"),  # equal for options that the next phrase cannot tell apart
        ("rule", "i4"),
    ]
)
_CACHE_ENTRIES_PER_OPTION, _MOST_CACHE_ENTRIES = 8, 1 << 14


class Sentence(NamedTuple):
    """A source sentence as word numbers."""

    words: Ints  # numbered past the vocabulary where they are not in it
    passed: Ints  # what each becomes if it passes through


class Lookup(NamedTuple):
    """The weights and limits that turn rules into options."""

    limits: Longs  # by table
    reordering: Doubles
    unknown: float  # the score of passing a word through
    always_pass: bool
    lm: float


def lookup_of(description: Description) -> Lookup:
    weights = description.column_weights()
    return Lookup(
        limits=np.array([table.limit or 1 << 30 for table in description.tables]),
        reordering=weights[columns.REORDERING : columns.FIRST_TABLE].copy(),
        unknown=float(weights[columns.UNKNOWN_WORDS] + weights[columns.WORDS]),
        always_pass=description.dialect == "joshua",
        lm=float(weights[columns.LANGUAGE_MODEL]),
    )


def collect(model: Model, lookup: Lookup, costs: Costs, sentence: Sentence) -> Problem:
    length, table = len(sentence.words), model.table
    matches = np.zeros((length, min(table.longest_source, length), len(lookup.limits), 2), np.int64)
    count = _match(table, lookup.limits, sentence.words, matches)
    options = np.zeros(count + length + 2, OPTION)
    spans = np.zeros((*matches.shape[:2], 2), np.int32)
    _fill(table, model.lm, lookup, sentence.passed, matches, options, spans)
    entries = min(1 << (len(options) * _CACHE_ENTRIES_PER_OPTION).bit_length(), _MOST_CACHE_ENTRIES)
    cache = np.zeros(entries, CACHED)
    return Problem(costs, model.lm, table.rules.targets.values, length, options, spans, cache)


def matching_rules(table: RuleTable, tables: int, words: Ints) -> Longs:
    """Every rule for any stretch of these words."""
    matches = np.zeros((len(words), table.longest_source, tables, 2), np.int64)
    _match(table, np.full(tables, 1 << 30), words, matches)
    firsts, ends = matches.reshape(-1, 2).T
    offsets = offsets_of(ends - firsts)
    rules: Longs = np.repeat(firsts - offsets[:-1], ends - firsts) + np.arange(offsets[-1])
    return rules


@brief
def _match(table: RuleTable, limits: Longs, words: Ints, matches: Longs) -> int:
    """Finds the range of rules for each start, length and table."""
    total = 0
    for start in range(len(words)):
        for root in range(len(limits)):
            node = root
            for index in range(min(matches.shape[1], len(words) - start)):
                node = child(table.trie, node, words[start + index])
                if node == NONE:
                    break
                first = table.first_rules[node]
                count = min(table.first_rules[node + 1] - first, limits[root])
                matches[start, index, root, 0], matches[start, index, root, 1] = (
                    first,
                    first + count,
                )
                total += count
    return total


@inline
def _describe(table: RuleTable, lookup: Lookup, rule: int, option: Record) -> None:
    first, stop = table.rules.targets.offsets[rule], table.rules.targets.offsets[rule + 1]
    option["rule"], option["rest"], option["stop"] = rule, first + 1, stop
    option["word"] = table.rules.targets.values[first] if stop > first else -1
    option["score"], option["estimate"] = table.weighted[rule, 0], table.weighted[rule, 1]
    if len(table.rules.reordering):
        trace = mix(1, option["start"])
        for turn in range(6):
            option["reordering"][turn] = (
                lookup.reordering[turn] * table.rules.reordering[rule, turn]
            )
        for turn in range(3, 6):
            trace = mix(trace, int(option["reordering"][turn] * 1e7))
        option["trace"] = trace


@inline
def _keep_sorted(options: Records, first: int, newest: int) -> None:
    spare = len(options) - 1
    while newest > first and options[newest]["estimate"] > options[newest - 1]["estimate"]:
        options[spare] = options[newest]
        options[newest] = options[newest - 1]
        options[newest - 1] = options[spare]
        newest -= 1


@brief
def _fill(
    table: RuleTable,
    lm: LanguageModel,
    lookup: Lookup,
    passed: Ints,
    matches: Longs,
    options: Records,
    spans: Ints,
) -> None:
    count = 1
    for start in range(len(passed)):
        for index in range(matches.shape[1]):
            first = count
            for root in range(matches.shape[2]):
                for rule in range(matches[start, index, root, 0], matches[start, index, root, 1]):
                    options[count]["start"], options[count]["end"] = start, start + index + 1
                    _describe(table, lookup, rule, options[count])
                    _keep_sorted(options, first, count)
                    count += 1
            if index == 0 and (count == first or lookup.always_pass):
                option = options[count]
                option["start"], option["end"], option["word"] = start, start + 1, passed[start]
                option["rule"], option["score"] = PASS_THROUGH, lookup.unknown
                alone = advance(lm, NO_HISTORY, passed[start])[0]
                option["estimate"] = lookup.unknown + lookup.lm * alone
                _keep_sorted(options, first, count)
                count += 1
            spans[start, index, 0], spans[start, index, 1] = first, count


@inline
def estimate_futures(options: Records, spans: Ints, futures: Floats) -> None:
    """futures[start, end] is the best sum of estimates over the ways to cut up that stretch."""
    length = len(spans)
    for start in range(length - 1, -1, -1):
        for end in range(start + 1, length + 1):
            futures[start, end] = -np.inf
        for index in range(spans.shape[1]):
            if spans[start, index, 1] > spans[start, index, 0]:
                best, middle = options[spans[start, index, 0]]["estimate"], start + index + 1
                for end in range(middle, length + 1):
                    futures[start, end] = max(futures[start, end], best + futures[middle, end])
