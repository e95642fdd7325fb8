"""Phrase pairs and hierarchical rules, found by their source side in a trie."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dragoman.phrase.arrays import (
    Floats,
    Ints,
    Longs,
    Ragged,
    concatenate,
    frozen,
    hash_rows,
    offsets_of,
)
from dragoman.phrase.description import LANGUAGE_MODEL, WORDS, Description, table_columns
from dragoman.phrase.language_model import LanguageModel, estimate_phrases
from dragoman.phrase.trie import Trie, TrieBuilder

MAX_RULE_LENGTH = 255  # on either side, so that a link is two bytes
MAX_GAPS = 8


class Rules(NamedTuple):
    """Rules as flat arrays. In a target, the source side's first gap is -1, its second -2."""

    targets: Ragged
    scores: Floats  # [rules, scores]: natural logs, where they are probabilities
    links: Ragged  # uint8: a source and a target position, alternately
    reordering: Floats  # [rules, 6], or no rows
    labels: Ints  # each rule's left-hand side, or none

    def take(self, rows: Longs) -> "Rules":
        return Rules(
            self.targets.take(rows),
            self.scores[rows],
            self.links.take(rows),
            self.reordering[rows] if len(self.reordering) else self.reordering,
            self.labels[rows] if len(self.labels) else self.labels,
        )


class RuleTable(NamedTuple):
    """The rules, found by source in a trie.

    Root t of the trie is table t. A node's rules are adjacent, best estimate first.
    """

    trie: Trie
    first_rules: Longs  # [nodes + 1]
    rules: Rules
    tables: Ints  # [rules]
    weighted: Floats  # [rules, 2]: the score but for context; the same with a guess at the LM's
    longest_source: int

    def nodes(self) -> Ints:
        """Of each rule."""
        return np.repeat(np.arange(len(self.trie.nodes), dtype=np.int32), np.diff(self.first_rules))


class RuleTableBuilder:
    """Gathers rules, and sorts them into a table."""

    def __init__(self, table_count: int) -> None:
        self._trie = TrieBuilder(table_count)
        self._parts: list[tuple[int, Ints, Rules]] = []
        self._keys: list[tuple[Longs, Longs]] = []  # hashes of sources, and of whole pairs

    def add(self, table: int, sources: Ragged, rules: Rules, keyed: bool = False) -> None:
        """`keyed` rules can be given reordering scores by `set_reordering`."""
        self._parts.append((table, self._trie.add(table, sources), rules))
        if keyed:
            self._keys.append((pair_keys(sources, None), pair_keys(sources, rules.targets)))

    def set_reordering(self, keys: Longs, scores: Floats, by_target: bool) -> None:
        """A pair that is not listed scores 0 in every orientation, as in Moses."""
        order = np.argsort(keys)
        keys = keys[order]
        for index, (table, nodes, rules) in enumerate(self._parts):
            wanted = self._keys[index][by_target]
            places = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
            found = scores[order[places]] * (keys[places] == wanted)[:, None]
            self._parts[index] = table, nodes, rules._replace(reordering=found)
        self._keys.clear()

    def finish(self, description: Description, lm: LanguageModel) -> RuleTable:
        numbers, nodes, parts = zip(*self._parts, strict=True)
        self._parts.clear()
        width = max(part.scores.shape[1] for part in parts)
        rules = Rules(
            concatenate([part.targets for part in parts]),
            np.concatenate(
                [np.pad(p.scores, ((0, 0), (0, width - p.scores.shape[1]))) for p in parts]
            ),
            concatenate([part.links for part in parts]),
            np.concatenate([part.reordering for part in parts]),
            np.concatenate([part.labels for part in parts]),
        )
        del parts
        tables = np.repeat(np.array(numbers, np.int32), list(map(len, nodes)))
        return rank_rules(
            self._trie.finish(), np.concatenate(nodes), rules, tables, description, lm
        )


def rank_rules(
    trie: Trie, nodes: Ints, rules: Rules, tables: Ints, description: Description, lm: LanguageModel
) -> RuleTable:
    weights, columns = description.column_weights(), table_columns(description.tables)
    is_word = offsets_of(rules.targets.values >= 0)
    scores = np.diff(is_word[rules.targets.offsets]) * weights[WORDS]
    for table, (first, end) in enumerate(pairwise(columns)):
        own = rules.scores[:, : end - first - 1] @ weights[first + 1 : end].astype(np.float32)
        scores += np.where(tables == table, own + weights[first], 0)
    estimates = np.empty(len(nodes), np.float32)
    estimate_phrases(lm, frozen(rules.targets), estimates)
    weighted = np.stack([scores, scores + estimates * weights[LANGUAGE_MODEL]], 1, dtype=np.float32)
    order = np.lexsort((-weighted[:, 1], nodes))
    first_rules = offsets_of(np.bincount(nodes, minlength=len(trie.nodes)))
    longest = int(trie.depths().max())
    ranked: RuleTable = frozen(
        RuleTable(trie, first_rules, rules.take(order), tables[order], weighted[order], longest)
    )
    return ranked


def plain_rules(
    targets: Ragged, scores: Floats, links: Ragged, labels: Sequence[int] | Ints = ()
) -> Rules:
    return Rules(targets, scores, links, np.empty((0, 6), np.float32), np.asarray(labels, np.int32))


def pair_keys(sources: Ragged, targets: Ragged | None) -> Longs:
    keys = np.zeros(len(sources.offsets) - 1, np.int64)
    for side in (sources, targets) if targets else (sources,):
        hash_rows(side, keys)
    return keys
