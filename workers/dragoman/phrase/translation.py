"""One translation of a tokenised sentence, with what its derivation says about it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from dragoman.native.compiling import brief
from dragoman.phrase import description as columns
from dragoman.phrase.arrays import Doubles, Floats, Longs
from dragoman.phrase.language_model import sentence_probability
from dragoman.phrase.model import Model
from dragoman.phrase.rule_table import RuleTable
from dragoman.phrase.search.k_best import Derivation
from dragoman.phrase.search.scoring import Costs, cover, distortion, orientation
from dragoman.phrase.vocabulary import BEGIN, END

_JOSHUA_ESCAPES = {"[": "-lsb-", "]": "-rsb-", "|": "-pipe-"}
_TO_JOSHUA = str.maketrans(_JOSHUA_ESCAPES)


def as_in_tables(model: Model, token: str) -> str:
    return token.translate(_TO_JOSHUA) if model.description.dialect == "joshua" else token


class Phrase(NamedTuple):
    """One applied rule. Ends are exclusive, and a hierarchical rule's spans include its gaps."""

    source_start: int
    source_end: int
    target_start: int
    target_end: int
    rule: int  # negative for a word that passed through
    links: Sequence[tuple[int, int]]  # source and target positions in the sentence


@dataclass(frozen=True)
class Translation:
    """One translation of a tokenised sentence, whose details are derived on demand."""

    model: Model
    source: Sequence[str]
    score: float
    word_ids: Sequence[int]  # with <s> and </s>, from a chart
    derive: Callable[[], Derivation]  # put off, since most callers want only the words
    probability: float | None = None  # its share of the samples, from `mcmc`

    @classmethod
    def of(
        cls,
        model: Model,
        source: Sequence[str],
        found: Derivation,
        probability: float | None = None,
    ) -> Self:
        return cls(model, source, found.score, found.words, lambda: found, probability)

    @cached_property
    def words(self) -> list[str]:
        vocabulary, description = self.model.vocabulary, self.model.description
        size, suffix = vocabulary.size, description.unknown_suffix
        words = [
            self.model.word(word) if word < size else self.source[word - size] + suffix
            for word in self._inner_ids
        ]
        if description.dialect == "joshua":
            for character, escape in _JOSHUA_ESCAPES.items():
                words = [word.replace(escape, character) for word in words]
        return words

    @property
    def unknown(self) -> list[int]:
        """The source positions of the words that passed through."""
        shift = bool(self.model.description.goal)  # a chart counts <s> as a word
        return sorted(max(start - shift, 0) for rule, start, _ in self._applied if rule < 0)

    @property
    def links(self) -> list[tuple[int, int]]:
        return sorted(link for phrase in self.phrases for link in phrase.links)

    @cached_property
    def phrases(self) -> list[Phrase]:
        """In target order; a hierarchical rule comes before the rules in its gaps."""
        shift = 1 if self.model.description.goal else 0  # a chart counts <s> as a word
        phrases, pending = [], [(self.derive(), -shift)]
        while pending:
            derivation, position = pending.pop()
            targets = []
            for symbol in derivation.edge.target:
                targets.append(position)
                if symbol < 0:
                    pending.append((derivation.children[-1 - symbol], position))
                position += 1 if symbol >= 0 else len(derivation.children[-1 - symbol].words)
            if derivation.edge.rule is not None:
                phrases.append(self._phrase(derivation, [*targets, position], shift))
        phrases.reverse()  # for ties, which only empty phrases make
        return sorted(phrases, key=lambda p: (p.target_start, -p.target_end * shift))

    @property
    def features(self) -> dict[str, list[float]]:
        values = iter(self.feature_vector.tolist())
        features = self.model.description.features
        return {each.name: [next(values) for _ in each.components] for each in features}

    @cached_property
    def feature_vector(self) -> Doubles:
        """Measured afresh from the derivation; its weighted sum is the score."""
        model, description = self.model, self.model.description
        applied, measured = self._applied, np.zeros(model.first_columns[-1])
        measured[columns.WORDS] = len(self.word_ids)
        words = np.array(self._inner_ids, np.int32)
        measured[columns.LANGUAGE_MODEL] = sentence_probability(model.lm, words)
        steps = np.array(applied[::-1], np.int64).reshape(-1, 3)
        _measure_rules(model.table, model.first_columns, steps, measured)
        if description.goal:
            labels = description.unknown_labels
            measured[columns.UNKNOWN_LABELS] = sum(
                labels[-1 - r][1] for r, _, _ in applied if r < 0
            )
        else:
            costs = Costs(
                0.0, 0.0, 0, description.early_distortion, description.dialect == "joshua", False
            )
            _measure_order(costs, model.table.rules.reordering, steps, measured)
        return model.feature_matrix @ measured

    @cached_property
    def _applied(self) -> list[tuple[int, int, int]]:
        """Each rule with its source span, the last phrase first."""
        applied, pending = [], [self.derive()]
        while pending:
            _, _, edge, children = pending.pop()
            if edge.rule is not None:
                applied.append((edge.rule, edge.start, edge.end))
            pending += children
        return applied

    @cached_property
    def _inner_ids(self) -> list[int]:
        return [word for word in self.word_ids if word not in (BEGIN, END)]

    def _phrase(self, derivation: Derivation, targets: list[int], shift: int) -> Phrase:
        """`targets` has the position of each symbol of the edge's target, and then its end."""
        edge, rule = derivation.edge, derivation.edge.rule or 0
        sources = list(range(edge.start - shift, edge.end - shift))
        if shift:  # a gap is one symbol of the rule
            for child in derivation.children:
                inside = range(child.edge.start + 1 - shift, child.edge.end - shift)
                sources = [position for position in sources if position not in inside]
        else:  # the edge's target starts with the phrases before it
            targets = targets[1:]
        pairs = self.model.table.rules.links.row(rule) if rule >= 0 else []
        if not pairs and len(sources) == len(targets) - 1 == 1 and edge.target[-1] > END:
            pairs = [0, 0]
        links = [(sources[s], targets[t]) for s, t in zip(pairs[::2], pairs[1::2], strict=True)]
        source_end = min(edge.end - shift, len(self.source))
        target_end = min(targets[-1], len(self._inner_ids)) if shift else targets[-1]
        return Phrase(
            max(edge.start - shift, 0), source_end, max(targets[0], 0), target_end, rule, links
        )


@brief
def _measure_rules(table: RuleTable, first_columns: Longs, steps: Longs, into: Doubles) -> None:
    """Each step is a rule, and the start and end of its source span."""
    for rule in steps[:, 0]:
        if rule < 0:
            into[columns.UNKNOWN_WORDS] += 1
            continue
        first, end = first_columns[table.tables[rule]], first_columns[table.tables[rule] + 1]
        into[first] += 1
        for column in range(first + 1, end):
            into[column] += table.rules.scores[rule, column - first - 1]


@brief
def _measure_order(costs: Costs, reordering: Floats, steps: Longs, into: Doubles) -> None:
    covered, gap, last_rule, last_start, last_end = 0, 0, -1, 0, 0
    for index in range(len(steps)):
        rule, start, end = steps[index, 0], steps[index, 1], steps[index, 2]
        into[columns.DISTORTION] += distortion(costs, gap, last_end, start, end)
        turn = orientation(last_start, last_end, start, end)
        if len(reordering) and rule >= 0:
            into[columns.REORDERING + turn] += reordering[rule, turn]
        if len(reordering) and last_rule >= 0:
            into[columns.REORDERING + 3 + turn] += reordering[last_rule, 3 + turn]
        covered, gap = cover(covered, gap, start, end)
        last_rule, last_start, last_end = rule, start, end
    if costs.joshua:
        into[columns.DISTORTION] += gap - last_end
