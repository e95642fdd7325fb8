"""Reads a glossary from CSV or TSV as spreadsheets save it.

The columns are source, target and, optionally, kind. A header may name them in any order, or name
the first two by their languages; rows above a header are titles.
"""

from pathlib import Path

from dragoman.base.errors import SetupError
from dragoman.files.tables import read_rows
from dragoman.text.headers import find_header
from dragoman.v1.translation_pb2 import GlossaryEntry

_KINDS = {"": False, "term": False, "keep": False, "query": True}


def read_glossary(path: Path, source: str = "", target: str = "") -> list[GlossaryEntry]:
    rows = read_rows(path)
    columns, first = find_header(rows, source, target)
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
