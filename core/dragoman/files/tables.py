"""Reads CSV or TSV as spreadsheets save it."""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from dragoman.base.errors import SetupError
from dragoman.files.lines import read_lines

Row = tuple[int, list[str]]  # with its line

SEPARATORS = "\t;,|"


def read_rows(path: Path) -> list[Row]:
    """By the separator that parts the most rows."""
    lines, separators = [line + "\n" for line in read_lines(path)], SEPARATORS
    if lines and (stated := stated_separator(lines[0])):
        separators, lines[0] = stated, "\n"
    readings, fault = {}, ""
    for separator in separators:
        try:
            readings[separator] = list(_parse(lines, separator))
        except csv.Error as error:
            fault = fault or str(error)
            if separator == "\t" and all("\t" in line for line in lines if line.strip()):
                readings[separator] = list(_parse(lines, separator, csv.QUOTE_NONE))  # as by paste
    if not readings:
        raise SetupError(f"{path}, {fault}; check its quotes.")
    parted = {key: sum(len(cells) > 1 for _, cells in rows) for key, rows in readings.items()}
    best = [key for key, count in parted.items() if count == max(parted.values())]
    if not parted[best[0]] and fault:
        raise SetupError(f"{path}, {fault}; check its quotes.")
    if len(best) > 1 and parted[best[0]] and best[0] != "\t":
        raise SetupError(f"{path} could be separated by {best[0]} or {best[1]}; save it with tabs.")
    return readings[best[0]]


def stated_separator(line: str) -> str:
    """Excel's own hint, if the line is one."""
    return found[1] if (found := re.fullmatch(r'"?sep=(.)"?\n?', line)) else ""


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
