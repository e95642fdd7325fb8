"""One translation of a tokenised sentence, with what its derivation says about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dragoman.phrase import description as columns
from dragoman.phrase.arrays import Doubles
from dragoman.phrase.language_model import sentence_probability
from dragoman.phrase.model import Model
from dragoman.phrase.search.k_best import Derivation
from dragoman.phrase.search.scoring import costs_of, measure_order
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
    model: Model
    source: Sequence[str]
    derivation: Derivation
    probability: float | None = None  # its share of the samples, from `mcmc`

    @property
    def score(self) -> float:
        return self.derivation.score

    @cached_property
    def words(self) -> list[str]:
        vocabulary, description = self.model.vocabulary, self.model.description
        size, suffix = vocabulary.size, description.unknown_suffix
        words = [
            vocabulary.word(word) if word < size else self.source[word - size] + suffix
            for word in self._word_ids
        ]
        if description.dialect == "joshua":
            for character, escape in _JOSHUA_ESCAPES.items():
                words = [word.replace(escape, character) for word in words]
        return words

    @property
    def unknown(self) -> list[int]:
        """The source positions of the words that passed through."""
        return [phrase.source_start for phrase in self.phrases if phrase.rule < 0]

    @property
    def links(self) -> list[tuple[int, int]]:
        return sorted(link for phrase in self.phrases for link in phrase.links)

    @cached_property
    def phrases(self) -> list[Phrase]:
        """In target order; a hierarchical rule comes before the rules in its gaps."""
        shift = 1 if self.model.description.goal else 0  # a chart counts <s> as a word
        phrases, pending = [], [(self.derivation, -shift)]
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
        firsts, rules = columns.table_columns(description.tables), model.table.rules
        measured = np.zeros(firsts[-1])
        measured[columns.LANGUAGE_MODEL] = sentence_probability(
            model.lm, np.array(self._word_ids, np.int32)
        )
        measured[columns.WORDS] = len(self.derivation.words)
        applied = np.array([phrase[:5] for phrase in self.phrases], np.int64).reshape(-1, 5)
        known, passed = applied[applied[:, 4] >= 0, 4], applied[applied[:, 4] < 0, 4]
        measured[columns.UNKNOWN_WORDS] = len(passed)
        for index, table in enumerate(description.tables):
            scores = rules.scores[known[model.table.tables[known] == index], : table.score_count]
            measured[firsts[index] : firsts[index + 1]] = len(scores), *scores.sum(0, np.float64)
        if description.goal:
            prices = [description.unknown_labels[-1 - rule][1] for rule in passed]
            measured[columns.UNKNOWN_LABELS] = sum(prices)
        else:
            reordering = np.zeros((len(applied), 6))
            if len(rules.reordering):
                reordering[applied[:, 4] >= 0] = rules.reordering[known]
            costs = costs_of(description, description.search)
            measure_order(costs, len(self.source), applied, reordering, measured)
        return description.feature_matrix() @ measured

    @cached_property
    def _word_ids(self) -> list[int]:
        return [word for word in self.derivation.words if word not in (BEGIN, END)]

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
        target_end = min(targets[-1], len(self._word_ids)) if shift else targets[-1]
        return Phrase(
            max(edge.start - shift, 0), source_end, max(targets[0], 0), target_end, rule, links
        )
