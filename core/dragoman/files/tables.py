"""Reads CSV or TSV as spreadsheets save it, and writes one cell of it.

The standard library's reader gives only the cells' values. A table that is written back needs
each cell as it was spelled, so that those which do not change keep every byte.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from dragoman.base.errors import SetupError
from dragoman.files.lines import read_lines

Row = tuple[int, list[str]]  # with its line

SEPARATORS = "\t;,|"
_INSIDE_QUOTES = r'[^"]*+(?:""[^"]*+)*+'
_QUOTED = re.compile(rf' *"({_INSIDE_QUOTES})" *')
_OPENING, _CLOSING = re.compile(' *"'), re.compile(rf'{_INSIDE_QUOTES}" *')
_FORMULA = re.compile(r"'*[=+@-]")  # with the apostrophes that keep it from being one


class QuoteError(ValueError):
    """A quoted cell that does not end where a cell can. Its message starts with the line."""


class Record(NamedTuple):
    """One row of a table, as it is written in the file."""

    line: int  # its last
    cells: list[str]  # with their quotes
    ending: str

    @property
    def values(self) -> list[str]:
        return list(map(cell_value, self.cells))


def read_rows(path: Path) -> list[Row]:
    """The rows that are not empty, with the white space in each cell made single spaces."""
    lines = list(read_lines(path))
    return rows_of(lines, find_separator(lines, path))


def rows_of(lines: Sequence[str], separator: str) -> list[Row]:
    hint = bool(lines and stated_separator(lines[0]))
    ended = ["\n"] * hint + [f"{line}\n" for line in lines[hint:]]
    try:
        records = list(split_records(ended, separator, is_plain_tsv(ended, separator)))
    except QuoteError:
        if separator != "\t" or not all("\t" in line for line in ended if line.strip()):
            raise
        records = list(split_records(ended, separator, is_plain=True))  # as `paste` writes it
    rows = ((each.line, [" ".join(value.split()) for value in each.values]) for each in records)
    return [(number, cells) for number, cells in rows if any(cells)]


def find_separator(lines: Sequence[str], path: str | Path, names: Collection[str] = ()) -> str:
    """The separator that Excel's hint states, or else the one that parts the most rows.

    Where a header has to hold some `names`, a separator that reveals them comes before any other.
    """
    stated = stated_separator(lines[0]) if lines else ""
    readings, fault = {}, ""
    for separator in stated or SEPARATORS:
        try:
            readings[separator] = rows_of(lines, separator)
        except QuoteError as error:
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
    return found[1] if (found := re.fullmatch(r'"?sep=(.)"?[\r\n]*', line)) else ""


def is_plain_tsv(lines: Iterable[str], separator: str) -> bool:
    """Whether every line has the same number of tabs, so that no quote can enclose one."""
    if separator != "\t":
        return False
    counts = {line.count("\t") for line in lines if line.strip() and not stated_separator(line)}
    return len(counts) == 1 and counts != {0}


def split_records(lines: Iterable[str], separator: str, is_plain: bool = False) -> Iterator[Record]:
    """The lines have their endings. In a plain table each is one row, whatever its quotes."""
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        body = line.rstrip("\r\n")
        if is_plain or '"' not in body:
            yield Record(number, body.split(separator), line[len(body) :])
        else:
            yield _quoted_record(number, line, numbered, separator)


def _quoted_record(
    number: int, line: str, following: Iterator[tuple[int, str]], separator: str
) -> Record:
    cells, start = [], 0
    while True:
        earlier, position = [], start  # the cell's lines before this one
        if opening := _OPENING.match(line, start):
            position = opening.end()
            while not (closing := _CLOSING.match(line, position)):
                earlier.append(line[start:])
                if (found := next(following, None)) is None:
                    raise QuoteError(f"line {number}: unexpected end of data")
                (number, line), start, position = found, 0, 0
            position = closing.end()
        body = len(line.rstrip("\r\n"))
        end = stop if (stop := line.find(separator, position, body)) >= 0 else body
        if opening and end > position and (earlier or separator != "\t"):
            raise QuoteError(f"line {number}: {separator!r} expected after a closing quote")
        cells.append("".join([*earlier, line[start:end]]))
        if stop < 0:
            return Record(number, cells, line[body:])
        start = end + 1


def cell_value(written: str) -> str:
    return quoted[1].replace('""', '"') if (quoted := _QUOTED.fullmatch(written)) else written


def written_cell(value: str, separator: str, like: str = "") -> str:
    """In quotes if it needs them, or if the cell that it replaces had them."""
    special = f"{separator}\r\n" if separator == "\t" else f'{separator}\r\n"'
    is_bare = not (_QUOTED.fullmatch(like) or _OPENING.match(value))
    if is_bare and not any(each in value for each in special):
        return value
    return '"' + value.replace('"', '""') + '"'


def as_text(value: str) -> str:
    """With an apostrophe before it, if a spreadsheet would take it for a formula."""
    return f"'{value}" if _FORMULA.match(value) else value


def from_text(value: str) -> str:
    """Undoes `as_text`."""
    return value.removeprefix("'") if _FORMULA.match(value) else value
