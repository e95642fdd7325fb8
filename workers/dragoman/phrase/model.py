"""A whole statistical model, in memory or mapped from a pack."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dragoman.phrase.arrays import Doubles, Longs
from dragoman.phrase.description import Description, table_columns
from dragoman.phrase.language_model import LanguageModel, Ngrams, build_language_model
from dragoman.phrase.rule_table import RuleTable, RuleTableBuilder, rank_rules
from dragoman.phrase.vocabulary import Vocabulary, VocabularyBuilder

_WORDS_REMEMBERED = 1 << 16


@dataclass(frozen=True)
class Model:
    """A statistical model: its description, vocabulary, rule table and language model."""

    description: Description
    vocabulary: Vocabulary
    table: RuleTable
    lm: LanguageModel
    ngrams: Ngrams
    extras: dict[str, NDArray[Any]] = field(default_factory=dict)  # kept in a pack by name
    digest: str = ""  # of a pack's content

    @cached_property
    def word(self) -> Callable[[int], str]:
        return lru_cache(_WORDS_REMEMBERED)(self.vocabulary.word)

    @cached_property
    def feature_matrix(self) -> Doubles:
        return self.description.feature_matrix()

    @cached_property
    def first_columns(self) -> Longs:
        return np.array(table_columns(self.description.tables))

    def reweighted(self, description: Description) -> "Model":
        table = self.table
        table = rank_rules(
            table.trie, table.nodes(), table.rules, table.tables, description, self.lm
        )
        return replace(self, description=description, table=table, digest="")


def assemble(
    description: Description, words: VocabularyBuilder, rules: RuleTableBuilder, ngrams: Ngrams
) -> Model:
    lm = build_language_model(ngrams)
    return Model(description, words.finish(), rules.finish(description, lm), lm, ngrams)
