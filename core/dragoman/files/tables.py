"""Reads CSV or TSV as spreadsheets save it."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from dragoman.base.errors import SetupError
from dragoman.files.lines import read_lines

Row = tuple[int, list[str]]  # with its line

SEPARATORS = "\t;,|"


def read_rows(path: Path) -> list[Row]:
    lines = [line + "\n" for line in read_lines(path)]
    separator = find_separator(lines, path)
    return _read(_without_hint(lines), separator)


def find_separator(lines: Sequence[str], path: str | Path, names: Collection[str] = ()) -> str:
    """The separator that Excel's hint states, or else the one that parts the most rows.

    Where a header has to hold some `names`, a separator that reveals them comes before any other.
    """
    stated = stated_separator(lines[0]) if lines else ""
    readings, fault = {}, ""
    for separator in stated or SEPARATORS:
        try:
            readings[separator] = _read(_without_hint(lines), separator)
        except csv.Error as error:
            fault = fault or str(error)
    wanted = {name.casefold() for name in names}
    for separator, rows in readings.items():
        if (
            wanted
            and rows
            and len(cells := rows[0][1]) > 1
            and wanted <= {*map(str.casefold, cells)}
        ):
            return separator
    parted = {key: sum(len(cells) > 1 for _, cells in rows) for key, rows in readings.items()}
    most = max(parted.values(), default=0)
    if not most and fault:
        raise SetupError(f"{path}, {fault}; check its quotes.")
    best = [separator for separator, count in parted.items() if count == most]
    if len(best) > 1 and most and best[0] != "\t":
        raise SetupError(f"{path} could be separated by {best[0]} or {best[1]}; save it with tabs.")
    return best[0]


def stated_separator(line: str) -> str:
    """Excel's own hint, if the line is one."""
    return found[1] if (found := re.fullmatch(r'"?sep=(.)"?\n?', line)) else ""


def _without_hint(lines: Sequence[str]) -> Sequence[str]:
    return ["\n", *lines[1:]] if lines and stated_separator(lines[0]) else lines


def _read(lines: Sequence[str], separator: str) -> list[Row]:
    try:
        return list(_parse(lines, separator))
    except csv.Error:
        if separator == "\t" and all("\t" in line for line in lines if line.strip()):
            return list(_parse(lines, separator, csv.QUOTE_NONE))  # as `paste` writes it
        raise


def _parse(lines: Sequence[str], separator: str, quoting: Any = csv.QUOTE_MINIMAL) -> Iterator[Row]:
    reader = csv.reader(
        lines, delimiter=separator, skipinitialspace=True, strict=True, quoting=quoting
    )
    try:
        for cells in reader:
            if any(cells := [" ".join(cell.split()) for cell in cells]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise csv.Error(f"line {reader.line_num}: {error}") from None
