"""A table of `source ||| target ||| log10 p` with no config.

Its model score is log10 of the table's probability times the language model's. Reordering and
unknown words are free.
"""

from pathlib import Path

from dragoman.phrase import description as columns
from dragoman.phrase.description import LN_10, Description, Feature, SearchSettings, Table
from dragoman.phrase.formats.arpa import read_arpa
from dragoman.phrase.formats.tables import read_phrase_table
from dragoman.phrase.language_model import no_ngrams
from dragoman.phrase.model import Model, assemble
from dragoman.phrase.rule_table import RuleTableBuilder
from dragoman.phrase.vocabulary import VocabularyBuilder


def read_bare_table(path: Path, language_model: Path | None) -> Model:
    words, rules, tables = VocabularyBuilder(), RuleTableBuilder(1), (Table(score_count=1),)
    ngrams = read_arpa(language_model, words) if language_model else no_ngrams()
    for sources, part in read_phrase_table(path, words, 1, lambda _, scores: scores * LN_10):
        rules.add(0, sources, part)
    features = (
        Feature(name="LM", components=({columns.LANGUAGE_MODEL: 1},), weights=(1,)),
        Feature(name="TM", components=columns.score_components(tables, 0, 1 / LN_10), weights=(1,)),
    )
    search = SearchSettings(distortion_limit=columns.MAX_DISTORTION, posterior_scale=LN_10)
    description = Description(features=features, tables=tables, search=search, log_base=10)
    return assemble(description, words, rules, ngrams)
