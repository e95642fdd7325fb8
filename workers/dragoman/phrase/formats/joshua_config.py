"""Reads an Apache Joshua config, in its older or newer syntax, and the files that it names."""

import logging
import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dragoman.base.errors import SetupError
from dragoman.phrase import description as columns
from dragoman.phrase.arrays import offsets_of
from dragoman.phrase.description import Description, Feature, SearchSettings, Table, Terms
from dragoman.phrase.formats.arpa import read_arpa
from dragoman.phrase.formats.config_lines import ConfigLine, config_lines
from dragoman.phrase.formats.tables import default_glue, read_grammar, read_phrase_table
from dragoman.phrase.language_model import Ngrams, no_ngrams
from dragoman.phrase.model import Model, assemble
from dragoman.phrase.rule_table import RuleTableBuilder
from dragoman.phrase.vocabulary import VocabularyBuilder, label_symbol

_LANGUAGE_MODELS = "languagemodel", "stateminimizinglanguagemodel"
_PARAMETERS = {
    **{kind: {"lmtype", "lmorder", "lmfile", "minimizing"} for kind in _LANGUAGE_MODELS},
    "wordpenalty": {"value"},
    "phrasepenalty": {"owner"},
    "oovpenalty": set[str](),
    "distortion": set[str](),
    **{kind: {"owner", "maxspan", "path", "maxsourcelen"} for kind in ("thrax", "hiero", "moses")},
}
_DEFAULTS = {
    "search": "cky",
    "poplimit": "100",
    "reorderinglimit": "8",
    "numtranslationoptions": "20",
    "markoovs": "false",
    "defaultnonterminal": "X",
    "goalsymbol": "GOAL",
    "oovlist": "",
}
# How one run prints and how many threads it uses: here those are for the command line to say.
_RUN_KEYS = {
    *("topn", "outputformat", "useuniquenbest", "usetreenbest", "includealignindex", "threads"),
    *("numparalleldecoders", "v", "amortize", "cachedrulessize", "nodotchart", "serverport"),
}
_MAX_UNARY_DEPTH = 8
# Our pops queue fewer neighbours than Joshua's, so it takes more of them to search as widely.
_POPS_FOR_EACH_OF_JOSHUAS = 10

_log = logging.getLogger(__name__)


class _Function(NamedTuple):
    line: ConfigLine
    kind: str
    parameters: dict[str, str]

    def required(self, key: str) -> str:
        if key not in self.parameters:
            self.line.fail(f"expected a value for -{key}")
        return self.parameters[key]


class _Config:
    def __init__(self, path: Path) -> None:
        self.settings = {key: (ConfigLine(path, 0, ""), value) for key, value in _DEFAULTS.items()}
        self.grammars: list[_Function] = []
        self.functions: list[_Function] = []
        self.weights: dict[str, tuple[ConfigLine, float]] = {}
        unused = []
        for line in config_lines(path):
            name, equals, value = (part.strip() for part in line.text.partition("="))
            if not equals:
                self._add_weight(line)
            elif _normal(name) in _RUN_KEYS:
                unused.append(name)
            else:
                self._add_setting(line, name, value)
        if unused:
            _log.warning("%s: %s: left to the command line.", path, ", ".join(unused))
        if not self.grammars:
            raise SetupError(f"{path} has no line `tm = …`; add the grammar or phrase table.")

    def whole(self, key: str, lowest: int = 0) -> int:
        line, value = self.settings[key]
        return line.whole(value, lowest)

    def label(self, key: str) -> str:
        return self.settings[key][1].strip("[]")

    def _add_setting(self, line: ConfigLine, name: str, value: str) -> None:
        key, parts = _normal(name), value.split()
        if key == "tm":
            if len(parts) == 4 and not parts[1].startswith("-"):
                value = "{} -owner {} -maxspan {} -path {}".format(*parts)
            self.grammars.append(_function(line, value, ("thrax", "hiero", "moses")))
        elif key in ("lm", "featurefunction"):
            if key == "lm" and len(parts) != 6:
                line.fail("expected `lm = TYPE ORDER LEFT_STATE RIGHT_STATE CEILING FILE`")
            if key == "lm":
                value = f"LanguageModel -lm_order {parts[1]} -lm_file {parts[5]}"
            self.functions.append(_function(line, value, tuple(_PARAMETERS)[:-3]))
        elif key == "weightsfile":
            for weight in config_lines(line.path(value)):
                self._add_weight(weight)
        elif key in _DEFAULTS:
            self.settings[key] = line, value
        else:
            line.unsupported(f"the setting {name}")

    def _add_weight(self, line: ConfigLine) -> None:
        parts = line.text.split()
        if len(parts) != 2:
            line.fail("expected `KEY = VALUE`, or a feature's name and its weight")
        self.weights[parts[0]] = line, line.real(parts[1])


def read_joshua_config(path: Path) -> Model:
    config, words = _Config(path), VocabularyBuilder()
    line, search = config.settings["search"]
    if search not in ("cky", "stack"):
        line.unsupported(f"the search {search}")
    hierarchical = search == "cky"
    ngrams = _ngrams(config, words)
    rules, owners, tables, unary = _grammars(config, words, hierarchical)
    line, marked = config.settings["markoovs"]
    unknown_labels = _unknown_labels(config) if hierarchical else ()
    for label in config.label("goalsymbol"), *(label for label, _ in unknown_labels):
        words.add(label_symbol(label))
    pops = config.whole("poplimit") * _POPS_FOR_EACH_OF_JOSHUAS
    description = Description(
        features=_features(config, owners, tables, hierarchical),
        tables=tables,
        search=SearchSettings(
            algorithm="chart" if hierarchical else "stack",
            distortion_limit=columns.distortion_limit(config.whole("reorderinglimit", -1)),
            pop_limit=min(pops or columns.MAX_POP_LIMIT, columns.MAX_POP_LIMIT),
        ),
        dialect="joshua",
        unknown_suffix="_OOV" if line.truth(marked) else "",
        goal=config.label("goalsymbol") if hierarchical else None,
        unknown_labels=unknown_labels,
        unary_depth=min(unary, _MAX_UNARY_DEPTH),
    )
    return assemble(description, words, rules, ngrams)


def _normal(key: str) -> str:
    return re.sub("[-_]", "", key).lower()


def _function(line: ConfigLine, text: str, kinds: tuple[str, ...]) -> _Function:
    name, *parts = text.split() or [""]
    if (kind := name.lower()) not in kinds:
        line.unsupported(name or "a line with no value")
    for key in parts[::2]:
        if _normal(key) not in _PARAMETERS[kind] or len(parts) % 2:
            line.unsupported(f"{key} in {name}" if len(parts) % 2 == 0 else " ".join(parts))
    return _Function(line, kind, dict(zip(map(_normal, parts[::2]), parts[1::2], strict=True)))


def _ngrams(config: _Config, words: VocabularyBuilder) -> Ngrams:
    models = [each for each in config.functions if each.kind in _LANGUAGE_MODELS]
    if len(models) > 1:
        models[1].line.unsupported("a second language model")
    if not models:
        return no_ngrams()
    line, required = models[0].line, models[0].required
    return read_arpa(line.path(required("lmfile")), words, line.whole(required("lmorder"), 1))


def _grammars(
    config: _Config, words: VocabularyBuilder, hierarchical: bool
) -> tuple[RuleTableBuilder, list[str], tuple[Table, ...], int]:
    """The rules, each table's owner, the tables, and how many labels unary rules can make."""
    owners = [grammar.required("owner") for grammar in config.grammars]
    needs_glue = hierarchical and "glue" not in owners
    rules, tables, unary = RuleTableBuilder(len(owners) + needs_glue), [], set[int]()
    limit, label = config.whole("numtranslationoptions"), config.label("defaultnonterminal")
    for index, grammar in enumerate(config.grammars):
        path = grammar.line.path(grammar.required("path"))
        is_phrases = grammar.kind == "moses"
        for sources, part in (
            read_phrase_table(path, words, None) if is_phrases else read_grammar(path, words)
        ):
            has_gap = np.diff(offsets_of(part.targets.values < 0)[part.targets.offsets]) > 0
            if has_gap.any() and not hierarchical:
                grammar.line.unsupported("a grammar with gaps under `search = stack`")
            if is_phrases and hierarchical:
                part = part._replace(
                    labels=np.full(len(has_gap), words.add(label_symbol(label)), "i4")
                )
            if hierarchical:
                unary.update(part.labels[has_gap & (sources.lengths == 1)].tolist())
            rules.add(
                index, sources, part if hierarchical else part._replace(labels=part.labels[:0])
            )
        span = grammar.line.whole(grammar.required("maxspan"), -1)
        tables.append(Table(score_count=part.scores.shape[1], limit=limit, max_span=span))
    if needs_glue:
        rules.add(len(owners), *default_glue(words, config.label("goalsymbol"), label))
        owners.append("glue")
        tables.append(Table(score_count=1, max_span=-1))
    return rules, owners, tuple(tables), len(unary)


def _unknown_labels(config: _Config) -> tuple[tuple[str, float], ...]:
    line, listed = config.settings["oovlist"]
    if not listed:
        return ((config.label("defaultnonterminal"), -100.0),)
    parts = listed.split()
    if len(parts) == 1:
        parts = [part for each in config_lines(line.path(listed)) for part in each.text.split()]
    if len(parts) % 2 or not all(line.real(value) > 0 for value in parts[1::2]):
        line.fail("expected labels, each followed by a probability above 0")
    pairs = zip(parts[::2], parts[1::2], strict=True)
    return tuple((label.strip("[]"), math.log(float(value))) for label, value in pairs)


def _features(
    config: _Config, owners: list[str], tables: tuple[Table, ...], hierarchical: bool
) -> tuple[Feature, ...]:
    named: dict[str, Terms] = {}
    for index, owner in enumerate(owners):
        for number, terms in enumerate(columns.score_components(tables, index)):
            named.setdefault(f"tm_{owner}_{number}", {}).update(terms)
    for line, kind, parameters in config.functions:
        if kind == "wordpenalty":
            value = line.real(parameters["value"]) if "value" in parameters else -1 / columns.LN_10
            named["WordPenalty"] = {columns.WORDS: value}
        elif kind == "oovpenalty":
            unlabelled = {columns.UNKNOWN_WORDS: -100.0}
            named["OOVPenalty"] = {columns.UNKNOWN_LABELS: 1.0} if hierarchical else unlabelled
        elif kind == "phrasepenalty":
            counts = zip(columns.table_columns(tables), owners, strict=False)
            owner = parameters.get("owner", "pt")
            named["PhrasePenalty"] = {column: 1.0 for column, each in counts if each == owner}
        elif kind == "distortion":
            named["Distortion"] = {columns.DISTORTION: -1.0}
        else:
            named["lm_0"] = {columns.LANGUAGE_MODEL: 1.0}
    for name, (line, _) in config.weights.items():
        if name not in named:
            _log.warning("%s: the weight %s has no feature.", line.place, name)
    if missing := [name for name in named if name not in config.weights]:
        _log.warning("No weight is given for %s; Joshua takes that as 0.", ", ".join(missing))
    weights = {name: weight for name, (_, weight) in config.weights.items()}
    return tuple(
        Feature(name=name, components=(terms,), weights=(weights.get(name, 0.0),))
        for name, terms in named.items()
    )
