"""Reads a moses.ini and the files that it names."""

import logging
import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dragoman.base.errors import SetupError
from dragoman.phrase import description as columns
from dragoman.phrase.description import Description, Feature, SearchSettings, Table, Terms
from dragoman.phrase.formats.arpa import read_arpa
from dragoman.phrase.formats.config_lines import ConfigLine, config_lines
from dragoman.phrase.formats.tables import read_phrase_table, read_reordering_table
from dragoman.phrase.language_model import no_ngrams
from dragoman.phrase.model import Model, assemble
from dragoman.phrase.rule_table import RuleTableBuilder
from dragoman.phrase.vocabulary import VocabularyBuilder

_LANGUAGE_MODELS = "KENLM", "SRILM", "IRSTLM"
_PHRASE_TABLE, _REORDERING = "PhraseDictionaryMemory", "LexicalReordering"
_COMMON = {"name", "num-features", "tuneable", "factor", "input-factor", "output-factor"}
_PARAMETERS = {
    **{kind: {"path", "order", "lazyken", "load"} for kind in _LANGUAGE_MODELS},
    _PHRASE_TABLE: {"path", "table-limit"},
    _REORDERING: {"path", "type"},
    **{
        kind: set[str]()
        for kind in ("Distortion", "WordPenalty", "PhrasePenalty", "UnknownWordPenalty")
    },
}
_MODEL_SECTIONS = {"feature", "weight", "mapping", "input-factors", "output-factors"}
_SEARCH_SECTIONS = {
    *("distortion-limit", "early-distortion-cost", "search-algorithm", "stack"),
    *("cube-pruning-pop-limit", "beam-threshold", "inputtype"),
}
# How one run prints and how many threads it uses: here those are for the command line to say.
_RUN_SECTIONS = {
    *("n-best-list", "include-segmentation-in-n-best", "print-alignment-info-in-n-best"),
    *("print-alignment-info", "report-segmentation", "threads", "verbose", "v"),
}
_POPS_FOR_EACH_KEPT = 10  # stands in for Moses' plain beam search, which has no pop limit

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Function:
    line: ConfigLine
    kind: str
    name: str
    parameters: dict[str, str]

    def required(self, key: str) -> str:
        if key not in self.parameters:
            self.line.fail(f"{self.kind} needs {key}=")
        return self.parameters[key]

    @property
    def path(self) -> Path:
        return self.line.path(self.required("path"))


def read_moses_ini(path: Path) -> Model:
    sections = _sections(path)
    functions = _functions(sections["feature"])
    phrase_tables = [each for each in functions if each.kind == _PHRASE_TABLE]
    if not phrase_tables:
        raise SetupError(f"{path} has no {_PHRASE_TABLE} under [feature]; add the phrase table.")
    _check_plain_text(sections, len(phrase_tables))
    tables = tuple(
        Table(
            score_count=each.line.whole(each.required("num-features"), 1),
            limit=each.line.whole(each.parameters.get("table-limit", "20")),
        )
        for each in phrase_tables
    )
    early = sections.get("early-distortion-cost")
    description = Description(
        features=_features(functions, sections["weight"], tables),
        tables=tables,
        search=_search(sections),
        early_distortion=early is not None and all(line.truth(line.text) for line in early),
    )
    lm, reordering = (
        _at_most_one(functions, *_LANGUAGE_MODELS),
        _at_most_one(functions, _REORDERING),
    )
    words, rules = VocabularyBuilder(), RuleTableBuilder(len(tables))
    ngrams = read_arpa(lm.path, words) if lm else no_ngrams()
    for index, (function, table) in enumerate(zip(phrase_tables, tables, strict=True)):
        for sources, part in read_phrase_table(function.path, words, table.score_count):
            rules.add(index, sources, part, keyed=reordering is not None)
    if reordering:
        groups, by_target = _orientations(reordering)
        keys, given = read_reordering_table(reordering.path, words, len(groups), by_target)
        scores = np.zeros((len(keys), 6), np.float32)
        for index, group in enumerate(groups):
            scores[:, group] = given[:, [index]]
        rules.set_reordering(keys, scores, by_target)
    return assemble(description, words, rules, ngrams)


def _sections(path: Path) -> dict[str, list[ConfigLine]]:
    sections: dict[str, list[ConfigLine]] = {"feature": [], "weight": []}
    current = None
    for line in config_lines(path):
        if line.text.startswith("[") and line.text.endswith("]"):
            name = line.text[1:-1].strip().lower()
            if name in _RUN_SECTIONS:
                _log.warning("%s: [%s] is left to the command line.", line.place, name)
            elif name not in _MODEL_SECTIONS | _SEARCH_SECTIONS:
                line.unsupported(f"[{name}]")
            current = sections.setdefault(name, [])
        elif current is None:
            line.fail("expected a section such as [feature]")
        else:
            current.append(line)
    return sections


def _functions(lines: list[ConfigLine]) -> list[_Function]:
    functions, seen = [], Counter[str]()
    for line in lines:
        kind, *pairs = line.text.split()
        if kind in ("PhraseDictionaryCompact", "PhraseDictionaryOnDisk", "ProbingPT"):
            line.fail(
                f"the feature {kind} is not supported; give the text table that it was made from, "
                "as PhraseDictionaryMemory"
            )
        if kind not in _PARAMETERS:
            line.unsupported(f"the feature {kind}")
        parameters = {key: value for key, _, value in (pair.partition("=") for pair in pairs)}
        for key, value in parameters.items():
            if key not in _COMMON | _PARAMETERS[kind] or (key.endswith("factor") and value != "0"):
                line.unsupported(f"{key}={value} in {kind}")
        name = parameters.get("name", f"{kind}{seen[kind]}")
        seen[kind] += "name" not in parameters
        functions.append(_Function(line, kind, name, parameters))
    return functions


def _at_most_one(functions: list[_Function], *kinds: str) -> _Function | None:
    found = [each for each in functions if each.kind in kinds]
    if len(found) > 1:
        found[1].line.unsupported(f"a second {found[1].kind}")
    return found[0] if found else None


def _check_plain_text(sections: dict[str, list[ConfigLine]], tables: int) -> None:
    """One factor, plain sentences, and each table a decoding path of its own."""
    for name in "input-factors", "output-factors", "inputtype":
        for line in sections.get(name, ()):
            if line.text != "0":
                line.unsupported(f"{line.text} under [{name}]")
    mapping = sections.get("mapping", [])
    for index, line in enumerate(mapping):
        step = line.text.split()
        if ["0", *step][-3:] != [str(index), "T", str(index)] or len(mapping) != tables:
            line.unsupported("a mapping other than one translation step for each table")


def _orientations(function: _Function) -> tuple[list[list[int]], bool]:
    """For each of the table's scores, the orientations that it covers; and if targets matter."""
    parts = set(function.required("type").split("-")) - {"wbe", "phrase", "allff"}
    known = {"msd", "monotonicity", "bidirectional", "unidirectional", "backward", "forward"}
    if parts - known - {"f", "fe"} or len(parts & {"msd", "monotonicity"}) != 1:
        function.line.unsupported(f"the reordering type {function.parameters['type']}")
    groups = [[0], [1], [2]] if "msd" in parts else [[0], [1, 2]]
    firsts = [0, 3] if "bidirectional" in parts else [3] if "forward" in parts else [0]
    return [
        [first + each for each in group] for first in firsts for group in groups
    ], "f" not in parts


def _components(function: _Function, tables: tuple[Table, ...], index: int) -> tuple[Terms, ...]:
    if function.kind == _PHRASE_TABLE:
        return columns.score_components(tables, index)
    if function.kind == _REORDERING:
        groups = _orientations(function)[0]
        return tuple({columns.REORDERING + each: 1.0 for each in group} for group in groups)
    return (moses_terms(function.kind, tables),)


def moses_terms(kind: str, tables: tuple[Table, ...]) -> Terms:
    """Moses' signs and log base, for the features that have one value."""
    phrases = [columns.UNKNOWN_WORDS, *columns.table_columns(tables)[:-1]]
    return {
        "Distortion": {columns.DISTORTION: -1.0},
        "WordPenalty": {columns.WORDS: -1.0},
        "PhrasePenalty": dict.fromkeys(phrases, 1.0),
        "UnknownWordPenalty": {columns.UNKNOWN_WORDS: -100.0},
    }.get(kind, {columns.LANGUAGE_MODEL: columns.LN_10})


def _features(
    functions: list[_Function], lines: list[ConfigLine], tables: tuple[Table, ...]
) -> tuple[Feature, ...]:
    given = {}
    for line in lines:
        name, _, values = line.text.partition("=")
        if name.strip() not in {function.name for function in functions}:
            _log.warning("%s: the weight %s has no feature.", line.place, name)
        given[name.strip()] = line, tuple(map(line.real, values.split()))
    features, seen = [], Counter[str]()
    for function in functions:
        components = _components(function, tables, seen[function.kind])
        seen[function.kind] += 1
        usual = str(function.kind != "UnknownWordPenalty")
        tunable = function.line.truth(function.parameters.get("tuneable", usual))
        line, weights = given.get(function.name, (function.line, () if tunable else (1.0,)))
        if len(weights) != len(components):
            line.fail(f"{function.name} needs {len(components)} weights and has {len(weights)}")
        features.append(
            Feature(name=function.name, components=components, weights=weights, tunable=tunable)
        )
    return tuple(features)


def _search(sections: dict[str, list[ConfigLine]]) -> SearchSettings:
    def value(name: str, default: int, lowest: int) -> int:
        lines = sections.get(name)
        return lines[-1].whole(lines[-1].text, lowest) if lines else default

    algorithm, limit = value("search-algorithm", 0, 0), value("distortion-limit", -1, -1)
    if algorithm > 1:
        sections["search-algorithm"][-1].unsupported(f"search algorithm {algorithm}")
    pops = value("stack", 200, 1) * _POPS_FOR_EACH_KEPT
    if algorithm:
        pops = value("cube-pruning-pop-limit", 1000, 1)
    settings = SearchSettings(
        distortion_limit=columns.distortion_limit(limit),
        pop_limit=min(pops, columns.MAX_POP_LIMIT),
    )
    for line in sections.get("beam-threshold", ()):
        if not 0 <= (threshold := line.real(line.text)) < 1:
            line.fail("the beam threshold must be at least 0 and below 1")
        settings = settings.but(beam_width=-math.log(threshold) if threshold else None)
    return settings
