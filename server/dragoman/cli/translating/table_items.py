"""The rows of a CSV or TSV file, as items that change nothing but the cells of named columns."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from dragoman.base.errors import SetupError
from dragoman.cli.translating.item import Item
from dragoman.files.json_lines import as_json_line
from dragoman.files.lines import BOM, is_regular, read_lines, read_written_lines
from dragoman.files.tables import (
    SEPARATORS,
    QuoteError,
    Record,
    as_text,
    cell_value,
    find_separator,
    is_plain_tsv,
    split_records,
    stated_separator,
    written_cell,
)


def refuse_columns(path: str) -> None:
    """Every column of a table would be translated, and its rows lose their separators."""
    first = next(filter(str.strip, read_lines(path)), "") if is_regular(path) else ""
    if any(map(first.count, "\t" if ".tsv" in path.lower() else SEPARATORS)):
        raise SetupError(
            f"{path} seems to have columns; name those to translate with --field, or give it on "
            "the standard input if each line is one text."
        )


def table_items(path: str, fields: Sequence[str]) -> Iterator[Item]:
    """The first row names the columns, and so shows the separator. Empty rows are left out."""
    held = None if is_regular(path) else list(read_written_lines(path))

    def lines() -> Iterator[str]:
        for number, line in enumerate(read_written_lines(path) if held is None else held):
            line = line if number else line.removeprefix(BOM)
            yield "\n" if stated_separator(line) and not number else line

    first = next(iter(read_written_lines(path) if held is None else held), "")
    before = first if stated_separator(first.removeprefix(BOM)) else BOM * first.startswith(BOM)
    if (header := next((x for x in lines() if x.strip(f'{SEPARATORS} "\r\n')), None)) is None:
        return
    stated = stated_separator(before.removeprefix(BOM))
    separator = stated or find_separator([header.rstrip("\r\n")], path, fields)
    records = split_records(lines(), separator, is_plain_tsv(lines(), separator))
    try:
        yield from _items(records, separator, fields, path, before)
    except QuoteError as error:
        raise SetupError(f"{path}, {error}; check its quotes.") from None


def _items(
    records: Iterable[Record], separator: str, fields: Sequence[str], path: str, before: str
) -> Iterator[Item]:
    filled = (record for record in records if "".join(record.values).strip())
    if (header := next(filled, None)) is None:
        return
    names = [name.strip().casefold() for name in header.values]
    wanted, written = {field.casefold() for field in fields}, separator.join(header.cells)
    if not wanted <= set(names):
        raise SetupError(
            f"The first row of {path} does not name {' and '.join(fields)}; add a header, or "
            f"choose from {written.strip()[:200]!r} with --field."
        )
    yield Item([], lambda _: written, before, header.ending or "\n")
    for record in filled:
        if "".join((values := record.values)[len(names) :]).strip():
            raise SetupError(
                f"{path}, line {record.line}: there are {len(values)} cells under {len(names)} "
                "names; check its quotes."
            )
        columns = [index for index, name in enumerate(names[: len(values)]) if name in wanted]
        fill = partial(_filled, record.cells, columns, separator)
        yield Item([values[index] for index in columns], fill, "", record.ending or header.ending)


def _filled(
    cells: Sequence[str], columns: Sequence[int], separator: str, values: Sequence[Any]
) -> str:
    row = list(cells)
    for index, value in zip(columns, values, strict=False):
        old, new = (
            cell_value(cells[index]),
            value if isinstance(value, str) else as_json_line(value),
        )
        if new != old:
            is_new_start = new[:1] != old[:1]  # which could turn text into a formula
            row[index] = written_cell(
                as_text(new) if is_new_start else new, separator, cells[index]
            )
    return separator.join(row)
