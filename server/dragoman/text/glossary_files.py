"""Reads a glossary from CSV or TSV as spreadsheets save it, and writes one as TSV.

The columns are source, target and, optionally, kind. A header may name them in any order, or name
the first two by their languages; rows above a header are titles. A file with no header is refused
wherever it could mean two things.
"""

import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NoReturn

from dragoman.base.errors import SetupError
from dragoman.base.languages import is_language_code
from dragoman.files.lines import read_lines
from dragoman.files.tables import (
    Row,
    as_text,
    find_separator,
    from_text,
    rows_of,
    written_cell,
)
from dragoman.text.detection import Detector
from dragoman.text.headers import find_header
from dragoman.v1.translation_pb2 import GlossaryEntry

_KINDS = {"": False, "term": False, "keep": False, "query": True}
_SURE = 0.8  # of a column's language
_SAMPLE = 200  # rows


def read_glossary(path: Path, source: str = "", target: str = "") -> list[GlossaryEntry]:
    rows, columns = _table(path, source, target)
    entries: dict[tuple[str, bool], tuple[int, GlossaryEntry]] = {}
    for number, cells in rows:
        term, translation, kind = (
            unicodedata.normalize("NFC", from_text(cells[i])) if 0 <= i < len(cells) else ""
            for i in columns
        )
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


def glossary_as_tsv(entries: Iterable[tuple[str, str, bool]]) -> str:
    """Each entry is a source, a target, and whether it is for a whole query."""
    rows = [(source, target, "query" if whole else "term") for source, target, whole in entries]
    return "".join(
        "\t".join(written_cell(as_text(cell), "\t") for cell in row) + "\n"
        for row in [("source", "target", "kind"), *rows]
    )


def _table(path: Path, source: str, target: str) -> tuple[list[Row], list[int]]:
    """The rows of entries, and the places of their source, target and kind."""
    lines = list(read_lines(path))
    if next(filter(str.strip, lines), "").strip(' "').lower() in ("source", "term"):
        separator = "\t"  # one column, whose commas are part of its terms
        if not any(separator in line for line in lines):
            return rows_of(lines, separator)[1:], [0, -1, -1]
    rows = rows_of(lines, separator := find_separator(lines, path))
    columns, first = find_header(path, rows, source, target)
    width = len(rows[first - 1][1]) if first else 3
    for number, cells in rows[first:]:
        if cells[0].startswith("```"):
            raise SetupError(f"{path}, line {number}: this is a Markdown fence; delete the line.")
        if any(cells[width:]):
            cure = (
                "put quotes around a term that has the separator" if first else "add a header row"
            )
            raise SetupError(f"{path}, line {number}: there are {len(cells)} columns; {cure}.")
    if rows and not first:
        _refuse_doubt(path, lines, rows, separator)
        _refuse_swapped(path, rows, source, target)
    return rows[first:], columns


def _refuse_doubt(path: Path, lines: Sequence[str], rows: Sequence[Row], separator: str) -> None:
    """With no header, a title looks like a term to keep, and `Smith, Inc.` like a translation."""
    parted = [number for number, cells in rows if len(cells) > 1]
    if separator != "\t" and 0 < 2 * len(parted) <= len(rows):
        _refuse(path, parted[0], f"{separator!r} may be part of a term, in a list of one column")
    (number, cells), later = rows[0], rows[1:]
    term, translation = [*cells, ""][:2]
    is_alone = not any(cells[1:]) and any(any(each[1:]) for _, each in later)
    is_set_apart = bool(later) and not lines[number].strip(f"{separator} ")
    is_like_a_title = not any(map(str.isalpha, translation)) or f"{separator} " in lines[number - 1]
    if is_alone or term.startswith("# ") or (is_set_apart and is_like_a_title):
        _refuse(path, number, "this may be a title and not an entry")


def _refuse_swapped(path: Path, rows: Sequence[Row], source: str, target: str) -> None:
    """A single term says little about its language, so each column is judged as one text."""
    pair = [code if code != "auto" and is_language_code(code) else "" for code in (source, target)]
    if not any(pair):
        return
    source, target = (code or "en" for code in pair)  # the likeliest partner of any language
    detector = Detector([source, target])
    pairs = [cells[:2] for _, cells in rows if all(cells[:2]) and len({*cells[:2]}) == 2]
    if not pairs or len(detector.known) < 2:
        return
    columns = zip(*pairs[:: len(pairs) // _SAMPLE + 1], strict=True)
    left, right = (dict(detector.rank(" ".join(column))) for column in columns)
    if min(left.get(target, 0), right.get(source, 0)) > 0.5 and (
        max(left[target], right[source]) > _SURE
    ):
        _refuse(path, rows[0][0], f"the first column reads as {target} and the second as {source}")


def _refuse(path: Path, number: int, problem: str) -> NoReturn:
    raise SetupError(
        f"{path}, line {number}: {problem}; add a header row above the entries, such as "
        "`source,target`, or `source` for a list."
    )
