"""Everything about a model but its tables: features, weights, conventions, search settings.

Decoders measure a derivation in fixed columns. A feature is a named combination of those columns,
which is how each toolkit's signs and log bases are kept with one scoring core.
"""

import math
from collections.abc import Sequence
from itertools import islice
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from dragoman.base.errors import SetupError
from dragoman.phrase.arrays import Doubles

LANGUAGE_MODEL = 0  # log10
WORDS = 1
DISTORTION = 2  # source words jumped over
UNKNOWN_WORDS = 3
UNKNOWN_LABELS = 4  # the log probabilities of the labels that unknown words took
REORDERING = 5  # monotone, swap, discontinuous: against the phrase before, then the one after
FIRST_TABLE = 11  # for each table: how many of its rules were used, then their scores

LN_10 = math.log(10)
MAX_DISTORTION = 63
MAX_POP_LIMIT = 100_000

Terms = dict[int, float]  # the factor of each column
Search = Literal["stack", "monotone", "swap", "mcmc", "chart"]


class Frozen(BaseModel):
    """An immutable value, from which a changed copy can be made."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def but(self, **changes: object) -> Self:
        """A checked copy. A change to None is no change."""
        given = {name: value for name, value in changes.items() if value is not None}
        return type(self)(**dict(self) | given)


class Feature(Frozen):
    """One named feature of the log-linear model, with its weights."""

    name: str
    components: tuple[Terms, ...]
    weights: tuple[float, ...]
    tunable: bool = True


class Table(Frozen):
    """The limits and the number of scores of one rule table."""

    score_count: int
    limit: int = Field(default=20, ge=0)  # options used for each source phrase; 0 for all
    max_span: int = 0  # of a hierarchical rule; -1 for glue, which starts at the left edge


class SearchSettings(Frozen):
    """Which search a model uses, and how wide it is."""

    algorithm: Search = "stack"
    distortion_limit: int = Field(default=6, ge=0, le=MAX_DISTORTION)
    pop_limit: int = Field(default=1000, ge=1, le=MAX_POP_LIMIT)  # for each stack or chart cell
    beam_width: float = Field(default=1e30, gt=0)  # how far below a stack's best to search
    samples: int = Field(default=500, ge=1, le=10_000_000)
    burn_in: int = Field(default=50, ge=0)
    seed: int = Field(default=0, ge=0, lt=2**63)
    posterior_scale: float = Field(default=1.0, gt=0)  # p is proportional to exp(this * score)
    minimum_risk: bool = False


class TextSettings(Frozen):
    """A model's languages, and how its training text was tokenised."""

    source: str
    target: str
    tokenizer: Literal["moses", "whitespace", "words"]
    escaped: bool = False  # the tables have Moses' entities, such as &apos;


class Description(Frozen):
    """Everything about a model but its tables."""

    features: tuple[Feature, ...]
    tables: tuple[Table, ...]
    search: SearchSettings = SearchSettings()
    text: TextSettings | None = None
    # Joshua passes any word through at a price, charges for the jump to the sentence's end, and
    # limits only how far the coverage runs ahead, not each jump.
    dialect: Literal["moses", "joshua"] = "moses"
    log_base: float = math.e  # of the model score
    early_distortion: bool = False
    unknown_suffix: str = ""
    goal: str | None = None  # the start label, in a hierarchical model
    unknown_labels: tuple[tuple[str, float], ...] = ()
    unary_depth: int = 0  # the longest chain of unary rules to try

    def column_weights(self) -> Doubles:
        weights: Doubles = self.feature_matrix().T @ np.array(self.weights)
        return weights

    @property
    def weights(self) -> list[float]:
        return [weight for feature in self.features for weight in feature.weights]

    def with_weights(self, weights: Sequence[float]) -> Self:
        remaining = iter(weights)
        features = [f.but(weights=tuple(islice(remaining, len(f.weights)))) for f in self.features]
        return self.but(features=tuple(features))

    def feature_matrix(self) -> Doubles:
        """[components, columns]"""
        components = [terms for feature in self.features for terms in feature.components]
        matrix = np.zeros((len(components), table_columns(self.tables)[-1]))
        for row, terms in zip(matrix, components, strict=True):
            row[list(terms)] = list(terms.values())
        return matrix


def table_columns(tables: Sequence[Table]) -> list[int]:
    """Where each table's columns start, and where the last one's end."""
    columns = [FIRST_TABLE]
    for table in tables:
        columns.append(columns[-1] + 1 + table.score_count)
    return columns


def score_components(tables: Sequence[Table], index: int, factor: float = 1) -> tuple[Terms, ...]:
    columns = table_columns(tables)
    return tuple({column: factor} for column in range(columns[index] + 1, columns[index + 1]))


def distortion_limit(stated: int) -> int:
    """Negative means none, which is exact for sentences of up to MAX_DISTORTION words."""
    if stated > MAX_DISTORTION:
        raise SetupError(
            f"The distortion limit {stated} is too high; use {MAX_DISTORTION} or less."
        )
    return MAX_DISTORTION if stated < 0 else stated
