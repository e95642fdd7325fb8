"""CKY with cube pruning, for hierarchical rules (Chiang, 2007).

A dot is a match of the start of some rules' source side over a span. A finished span has groups
of items, one label each, best first. An item's score counts its first words as if nothing came
before them; those words stay in its state, to be scored again when something does.
"""

from typing import NamedTuple

import numpy as np

from dragoman.native.compiling import called, compiled, inline
from dragoman.phrase import description as columns
from dragoman.phrase.arrays import Doubles, Ints, Longs, Record, Records, mix, table_size
from dragoman.phrase.language_model import MAX_ORDER, NO_HISTORY, LanguageModel, advance
from dragoman.phrase.model import Model
from dragoman.phrase.rule_table import MAX_GAPS, RuleTable
from dragoman.phrase.search.heap import NONE, Heap, insert_in_order, new_heap, pop, push
from dragoman.phrase.search.options import Sentence, lookup_of
from dragoman.phrase.trie import child
from dragoman.phrase.vocabulary import BEGIN, label_symbol

ITEM = np.dtype(
    [
        ("score", "f8"),
        ("left_score", "f8"),  # what the first words were given
        ("rule", "i8"),  # or -1 - n, for a word passed through under the n-th unknown label
        ("last_rule", "i8"),
        ("start", "i4"),
        ("end", "i4"),
        ("label", "i4"),
        ("state", "i4"),
        ("next", "i4"),  # in its group
        ("sibling", "i4"),  # a worse way to the same state
        ("arity", "i2"),
        ("axis", "i2"),  # of its cube: only this one and later ones lead on from here
        ("left_count", "i2"),
        ("settled", "i2"),  # no later word can depend on what comes before this item
        ("left", "i4", MAX_ORDER - 1),
        ("tails", "i4", MAX_GAPS),
    ]
)
_DOT = np.dtype([("node", "i4"), ("table", "i4"), ("back", "i4"), ("item", "i4")])
_ITEMS, _DOTS, _GROUPS, _HEAP, _KEPT, _FULL = range(6)


class Grammar(NamedTuple):
    """All that the chart search reads of a model."""

    table: RuleTable
    lm: LanguageModel
    lm_weight: float
    limits: Longs  # by table, as are the spans
    max_spans: Longs
    unary_depth: int
    unknown_labels: Ints
    unknown_scores: Doubles
    goal: int


class _Chart(NamedTuple):
    sentence: Sentence
    pop_limit: int
    items: Records
    dots: Records
    heads: Ints  # each group's best item
    span_dots: Ints  # [start, end, 2]: a range of dots
    span_groups: Ints
    heap: Heap
    kept: Ints  # the distinct items of the round in progress
    seen: Ints  # a hash table, whose entries from earlier rounds count as empty
    counts: Longs


def grammar_of(model: Model) -> Grammar:
    description, lookup = model.description, lookup_of(model.description)
    names = [label for label, _ in description.unknown_labels] + [description.goal or ""]
    *labels, goal = [model.vocabulary.find(label_symbol(name)) or 0 for name in names]
    prices = np.array([value for _, value in description.unknown_labels])
    return Grammar(
        model.table,
        model.lm,
        lookup.lm,
        lookup.limits,
        np.array([table.max_span for table in description.tables]),
        description.unary_depth,
        np.array(labels, np.int32),
        lookup.unknown + prices * description.column_weights()[columns.UNKNOWN_LABELS],
        goal,
    )


def parse(grammar: Grammar, sentence: Sentence, pop_limit: int) -> tuple[Records, list[int]]:
    """The items, and those that are whole translations. The sentence has its <s> and </s>."""
    length, capacity = len(sentence.words), 1 << 14
    while True:
        dots, groups = np.zeros((2, length + 1, length + 1, 2), np.int32)
        heads, kept = np.empty((2, capacity), np.int32)
        chart = _Chart(
            sentence,
            pop_limit,
            np.empty(capacity + 1, ITEM),
            np.empty(capacity, _DOT),
            heads,
            dots,
            groups,
            new_heap(capacity),
            kept,
            np.full(table_size(capacity), NONE, np.int32),
            np.zeros(6, np.int64),
        )
        _run(grammar, chart)
        if not chart.counts[_FULL]:
            break
        capacity *= 4
    goals = []
    for item in heads[slice(*groups[0, length])].tolist():
        while item != NONE and chart.items[item]["label"] == grammar.goal:
            goals.append(item)
            item = int(chart.items[item]["next"])
    return chart.items, goals


@inline
def _take(chart: _Chart, kind: int) -> int:
    """The next free item or dot. Once they run out, the parse is abandoned for a larger one."""
    index: int = chart.counts[kind]
    if index == len(chart.dots) - 1:
        chart.counts[_FULL] = 1
    else:
        chart.counts[kind] += 1
    return index


@inline
def _append(grammar: Grammar, item: Record, word: int) -> float:
    """Puts a word at the end of an item, and gives its probability."""
    if word == BEGIN:
        item["state"] = grammar.lm.begin
        probability = 0.0
    else:
        probability, item["state"] = advance(grammar.lm, item["state"], word)
    if not item["settled"]:
        item["left"][item["left_count"]] = word
        item["left_count"] += 1
        item["left_score"] += probability
        item["settled"] = word == BEGIN or item["left_count"] >= grammar.lm.order - 1
    return probability


@called
def _build(grammar: Grammar, chart: _Chart, index: int) -> None:
    """Scores an item whose rule and tails are set."""
    item, targets = chart.items[index], grammar.table.rules.targets
    item["state"], item["left_count"], item["settled"], item["left_score"] = NO_HISTORY, 0, 0, 0
    item["sibling"], rule = NONE, item["rule"]
    if rule < 0:
        probability = _append(grammar, item, chart.sentence.passed[item["start"]])
        item["label"] = grammar.unknown_labels[-1 - rule]
        item["score"] = grammar.unknown_scores[-1 - rule] + grammar.lm_weight * probability
        return
    score, probability = np.float64(grammar.table.weighted[rule, 0]), 0.0
    for symbol in targets.values[targets.offsets[rule] : targets.offsets[rule + 1]]:
        if symbol >= 0:
            probability += _append(grammar, item, symbol)
            continue
        tail = chart.items[item["tails"][-1 - symbol]]
        score += tail["score"]
        probability -= tail["left_score"]
        for place in range(tail["left_count"]):
            probability += _append(grammar, item, tail["left"][place])
        if tail["settled"]:
            item["state"] = tail["state"]
    item["label"] = grammar.table.rules.labels[rule]
    item["score"] = score + grammar.lm_weight * probability


@inline
def _same_state(one: Record, other: Record) -> bool:
    same = one["label"] == other["label"] and one["state"] == other["state"]
    same = same and one["left_count"] == other["left_count"]
    for place in range(one["left_count"]):
        same = same and one["left"][place] == other["left"][place]
    return bool(same)


@called
def _accept(chart: _Chart, index: int, first: int) -> None:
    items, new = chart.items, chart.items[index]
    hashed, mask = mix(0, new["label"] << 32 | new["state"]), len(chart.seen) - 1
    for place in range(new["left_count"]):
        hashed = mix(hashed, new["left"][place])
    slot = hashed & mask
    while chart.seen[slot] >= first and not _same_state(items[chart.seen[slot]], new):
        slot = (slot + 1) & mask
    old = chart.seen[slot]
    if old < first:
        chart.seen[slot] = chart.kept[chart.counts[_KEPT]] = index
        chart.counts[_KEPT] += 1
        return
    others = items[old]["sibling"]
    if new["score"] > items[old]["score"]:
        items[-1] = items[old]
        items[old] = items[index]
        items[index] = items[-1]
    items[old]["sibling"], items[index]["sibling"] = index, others


@inline
def _queue(grammar: Grammar, chart: _Chart, index: int) -> None:
    _build(grammar, chart, index)
    push(chart.heap, chart.counts[_HEAP], chart.items[index]["score"], index)
    chart.counts[_HEAP] += 1


@inline
def _new_item(chart: _Chart, start: int, end: int, rule: int) -> int:
    index = _take(chart, _ITEMS)
    item = chart.items[index]
    item["start"], item["end"], item["rule"], item["arity"], item["axis"] = start, end, rule, 0, 0
    return index


@inline
def _seed(grammar: Grammar, chart: _Chart, dot: int, start: int, end: int, first: int) -> None:
    """Rules with no gaps are all taken. The others make a cube, whose corner is queued."""
    node, rules = chart.dots[dot]["node"], grammar.table.first_rules
    last = min(rules[node + 1], rules[node] + grammar.limits[chart.dots[dot]["table"]])
    arity, link = 0, dot
    while link != NONE:
        arity, link = arity + (chart.dots[link]["item"] != NONE), chart.dots[link]["back"]
    for rule in range(rules[node], last):
        index = _new_item(chart, start, end, rule)
        if chart.counts[_FULL]:
            return
        if arity == 0:
            _build(grammar, chart, index)
            _accept(chart, index, first)
            continue
        item = chart.items[index]
        item["arity"], item["last_rule"] = arity, last
        while dot != NONE:
            if chart.dots[dot]["item"] != NONE:
                arity -= 1
                item["tails"][arity] = chart.dots[dot]["item"]
            dot = chart.dots[dot]["back"]
        _queue(grammar, chart, index)
        return


@inline
def _queue_neighbours(grammar: Grammar, chart: _Chart, index: int) -> None:
    """Axis 0 is the rules, and the others are the tails."""
    item = chart.items[index]
    for axis in range(item["axis"], item["arity"] + 1):
        tail = chart.items[item["tails"][max(axis - 1, 0)]]["next"]
        if (item["rule"] + 1 == item["last_rule"]) if axis == 0 else (tail == NONE):
            continue
        neighbour = _take(chart, _ITEMS)
        if chart.counts[_FULL]:
            return
        chart.items[neighbour] = item
        chart.items[neighbour]["axis"] = axis
        if axis == 0:
            chart.items[neighbour]["rule"] += 1
        else:
            chart.items[neighbour]["tails"][axis - 1] = tail
        _queue(grammar, chart, neighbour)


@inline
def _complete(
    grammar: Grammar, chart: _Chart, start: int, end: int, first_dot: int, lexical: bool
) -> None:
    """One round: makes items from the newest dots, and groups them."""
    counts, first, first_group = chart.counts, chart.counts[_ITEMS], chart.counts[_GROUPS]
    counts[_HEAP] = counts[_KEPT] = 0
    if lexical and end == start + 1 and 0 < start < len(chart.sentence.words) - 1:
        for label in range(len(grammar.unknown_labels)):
            index = _new_item(chart, start, end, -1 - label)
            if not counts[_FULL]:
                _build(grammar, chart, index)
                _accept(chart, index, first)
    for dot in range(first_dot, counts[_DOTS]):
        _seed(grammar, chart, dot, start, end, first)
    for _ in range(chart.pop_limit):
        if counts[_HEAP] == 0 or counts[_FULL]:
            break
        index = np.int64(chart.heap.values[0])  # type: ignore[assignment]
        pop(chart.heap, counts[_HEAP])
        counts[_HEAP] -= 1
        _queue_neighbours(grammar, chart, index)
        _accept(chart, index, first)
    for item in chart.kept[: counts[_KEPT]][::-1]:
        group, label = first_group, chart.items[item]["label"]
        while group < counts[_GROUPS] and chart.items[chart.heads[group]]["label"] != label:
            group += 1
        if group == counts[_GROUPS]:
            chart.heads[group], counts[_GROUPS] = NONE, group + 1
        chart.heads[group] = insert_in_order(chart.items, chart.heads[group], item)


@inline
def _reaches(grammar: Grammar, table: int, start: int, end: int) -> bool:
    limit = grammar.max_spans[table]
    return bool(start == 0 if limit < 0 else end - start <= limit)


@inline
def _move_dot(
    grammar: Grammar, chart: _Chart, table: int, back: int, symbol: int, item: int
) -> None:
    node = child(grammar.table.trie, table if back == NONE else chart.dots[back]["node"], symbol)
    if node != NONE:
        dot = chart.dots[_take(chart, _DOTS)]
        dot["node"], dot["table"], dot["back"], dot["item"] = node, table, back, item


@inline
def _extend_dots(grammar: Grammar, chart: _Chart, start: int, end: int) -> None:
    """Over the span's last word, and over each shorter span that ends with it."""
    word = chart.sentence.words[end - 1]
    for table in range(len(grammar.limits)):
        if end == start + 1 and _reaches(grammar, table, start, end):
            _move_dot(grammar, chart, table, NONE, word, NONE)
    for middle in range(start + 1, end):
        for dot in range(chart.span_dots[start, middle, 0], chart.span_dots[start, middle, 1]):
            table = chart.dots[dot]["table"]
            if not _reaches(grammar, table, start, end):
                continue
            if middle == end - 1:
                _move_dot(grammar, chart, table, dot, word, NONE)
            for head in chart.heads[
                chart.span_groups[middle, end, 0] : chart.span_groups[middle, end, 1]
            ]:
                _move_dot(grammar, chart, table, dot, chart.items[head]["label"], head)


@compiled
def _run(grammar: Grammar, chart: _Chart) -> None:
    length, counts = len(chart.sentence.words), chart.counts
    for width in range(1, length + 1):
        for start in range(length - width + 1):
            end = start + width
            first_dot = chart.span_dots[start, end, 0] = counts[_DOTS]
            chart.span_groups[start, end, 0] = counts[_GROUPS]
            _extend_dots(grammar, chart, start, end)
            for depth in range(grammar.unary_depth + 1):  # later rounds apply unary rules
                first_group = counts[_GROUPS]
                _complete(grammar, chart, start, end, first_dot, depth == 0)
                first_dot = counts[_DOTS]
                for head in chart.heads[first_group : counts[_GROUPS]]:
                    for table in range(len(grammar.limits)):
                        if _reaches(grammar, table, start, end):
                            _move_dot(grammar, chart, table, NONE, chart.items[head]["label"], head)
            if counts[_FULL]:
                return
            chart.span_dots[start, end, 1] = counts[_DOTS]
            chart.span_groups[start, end, 1] = counts[_GROUPS]
