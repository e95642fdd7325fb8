"""A whole statistical model, in memory or mapped from a pack."""

from dataclasses import dataclass, field, replace
from typing import Any

from numpy.typing import NDArray

from dragoman.phrase.description import Description
from dragoman.phrase.language_model import LanguageModel, Ngrams, build_language_model
from dragoman.phrase.rule_table import RuleTable, RuleTableBuilder, rank_rules
from dragoman.phrase.vocabulary import Vocabulary, VocabularyBuilder


@dataclass(frozen=True)
class Model:
    description: Description
    vocabulary: Vocabulary
    table: RuleTable
    lm: LanguageModel
    ngrams: Ngrams
    extras: dict[str, NDArray[Any]] = field(default_factory=dict)  # kept in a pack by name
    digest: str = ""  # of a pack's content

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
