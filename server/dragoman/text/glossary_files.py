"""Reads a glossary from CSV or TSV as spreadsheets save it.

The columns are source, target and, optionally, kind. A header may name them in any order, or name
the first two by their languages; rows above a header are titles.
"""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from dragoman.pool.errors import SetupError
from dragoman.pool.text_files import read_lines
from dragoman.v1.translation_pb2 import GlossaryEntry

Row = tuple[int, list[str]]  # with its line

_SEPARATORS = "\t;,|"
_KINDS = {"": False, "term": False, "keep": False, "query": True}
_NAMES = [
    {"source", "source term", "term", "from", "original"},
    {"target", "target term", "translation", "to"},
    {"kind", "type"},
]
_ROWS_ABOVE_A_HEADER = 10


def read_glossary(path: Path, source: str = "", target: str = "") -> list[GlossaryEntry]:
    lines = [line + "\n" for line in read_lines(path)]
    rows = _rows(path, lines)
    columns, first = _header(rows, source, target)
    entries: dict[tuple[str, bool], tuple[int, GlossaryEntry]] = {}
    for number, cells in rows[first:]:
        if not first and any(cells[3:]):
            raise SetupError(
                f"{path}, line {number}: there are {len(cells)} columns; add a header row."
            )
        term, translation, kind = (cells[i] if 0 <= i < len(cells) else "" for i in columns)
        if not term or kind.lower() not in _KINDS:
            problem = (
                f"the kind is {kind!r}; use term, keep or query" if term else "the source is empty"
            )
            raise SetupError(f"{path}, line {number}: {problem}.")
        whole, kept = _KINDS[kind.lower()], kind.lower() == "keep"
        entry = GlossaryEntry(source=term, target="" if kept else translation, whole_query=whole)
        earlier, other = entries.setdefault(
            (term if term.isupper() else term.casefold(), whole), (number, entry)
        )
        if other.target != entry.target:
            raise SetupError(
                f"{path}, line {number}: {term} has another translation on line {earlier}; "
                "keep one."
            )
    if not entries:
        raise SetupError(f"{path} has no entries; give a source and a target on each row.")
    return [entry for _, entry in entries.values()]


def _rows(path: Path, lines: list[str]) -> list[Row]:
    """By the separator that parts the most rows."""
    separators = _SEPARATORS
    if lines and (stated := re.fullmatch(r'"?sep=(.)"?\n', lines[0])):  # Excel's own hint
        separators, lines[0] = stated[1], "\n"
    readings, fault = {}, ""
    for separator in separators:
        try:
            readings[separator] = list(_parse(lines, separator))
        except csv.Error as error:
            fault = fault or str(error)
    if not readings:
        raise SetupError(f"{path}, {fault}; check its quotes.")
    parted = {key: sum(len(cells) > 1 for _, cells in rows) for key, rows in readings.items()}
    best = [key for key, count in parted.items() if count == max(parted.values())]
    if not parted[best[0]] and fault:
        raise SetupError(f"{path}, {fault}; check its quotes.")
    if len(best) > 1 and parted[best[0]] and best[0] != "\t":
        raise SetupError(f"{path} could be separated by {best[0]} or {best[1]}; save it with tabs.")
    return readings[best[0]]


def _parse(lines: Sequence[str], separator: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            if any(cells := [" ".join(cell.split()) for cell in cells]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise csv.Error(f"line {reader.line_num}: {error}") from None


def _header(rows: Sequence[Row], *languages: str) -> tuple[list[int], int]:
    """The three columns' places, or -1, and the index of the first row of entries."""
    names = [
        each | _language_names(code) for each, code in zip(_NAMES, [*languages, ""], strict=True)
    ]
    for index, (_, cells) in enumerate(rows[:_ROWS_ABOVE_A_HEADER]):
        labels = [re.sub(r"[\W_]+", " ", cell.lower()).strip() for cell in cells]
        places = [
            next((i for i, label in enumerate(labels) if label in each), -1) for each in names
        ]
        if places[0] >= 0 and (places[1] >= 0 or labels == ["source"]):
            return places, index + 1
    return [0, 1, 2], 0


def _language_names(code: str) -> set[str]:
    from lingua import Language

    base = code.lower().partition("-")[0]
    names = {
        each.name.lower() for each in Language.all() if each.iso_code_639_1.name.lower() == base
    }
    return (names | {base, code.lower().replace("-", " ")}) - {""}
