"""What `dragoman translate` reads: lines, an HTML document, or the fields of records."""

import csv
import io
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from dragoman.base.errors import SetupError
from dragoman.files.json_lines import as_json_line, read_records
from dragoman.files.lines import count_lines, is_regular, name_of, read_lines, require_text
from dragoman.files.tables import SEPARATORS, find_separator, stated_separator

_HTML_PIECE = 20_000  # characters

_log = logging.getLogger(__name__)


class Item(NamedTuple):
    """One line or record of the input, with the texts in it that are to be translated."""

    texts: Sequence[str]
    # Of a record: gives it as a line again, with these values in the places of its texts.
    fill: Callable[[Sequence[Any]], str] | None = None


Items = tuple[Iterable[Item], int | None]  # with their number, if that can be known
_Place = tuple[Any, str | int]  # an object or a list, and where in it a text is


def read_texts(path: str, is_html: bool) -> Items:
    total = count_lines(path)
    if not is_html:
        return (Item([line]) for line in read_lines(path)), total
    from dragoman.text.html_blocks import pieces_of

    pieces = list(pieces_of("".join(f"{line}\n" for line in read_lines(path)), _HTML_PIECE))
    return [Item([piece]) for piece in pieces], len(pieces)


def read_fields(path: str, fields: Sequence[str], is_table: bool) -> Items:
    """A regular file's faults are found first."""
    read = partial(_rows if is_table else _objects, path, list(dict.fromkeys(fields)))
    total = sum(1 for _ in read(is_check=True)) if is_regular(path) else None
    return read(is_check=total is None), total


def refuse_columns(path: str) -> None:
    """The rows of a CSV file would lose their separators and quotes if they were translated."""
    first = next(filter(str.strip, read_lines(path)), "") if is_regular(path) else ""
    if any(map(first.count, SEPARATORS.replace("\t", ""))):
        raise SetupError(
            f"{path} seems to have columns; name those to translate with --field, or give it on "
            "the standard input if each line is one text."
        )


def _objects(path: str, fields: Sequence[str], is_check: bool) -> Iterator[Item]:
    absent, is_empty = dict.fromkeys(fields), True
    for line, record in read_records(path):
        if record is None:
            yield Item([""])
            continue
        places, is_empty = list[_Place](), False
        for field in fields:
            for holder, key in _find(record, field):
                if not isinstance(holder[key], str):
                    raise SetupError(f"{line} has something other than text in {field}; fix it.")
                places.append((holder, key))
                absent.pop(field, None)
        texts = [require_text(holder[key], line) for holder, key in places]
        yield Item(texts, partial(_filled, as_json_line, record, places))
    if is_check and absent and not is_empty:
        message = f"{name_of(path)} has no line with the field {' or '.join(absent)}"
        if len(absent) == len(fields):
            raise SetupError(f"{message}; name one with --field.")
        _log.warning("%s.", message)


def _find(value: Any, field: str) -> Iterator[_Place]:
    """As in Elasticsearch, a dot goes into an object, and a list stands for each of its items."""
    if isinstance(value, list):
        yield from chain.from_iterable(_find(each, field) for each in value)
    elif isinstance(value, dict):
        for key, inner in value.items():
            if field.startswith(f"{key}."):
                yield from _find(inner, field[len(key) + 1 :])
            elif key == field and isinstance(inner, list):
                yield from ((inner, n) for n, each in enumerate(inner) if each is not None)
            elif key == field and inner is not None:
                yield value, key


def _rows(path: str, fields: Sequence[str], is_check: bool) -> Iterator[Item]:
    """The first row names the columns, and so shows the separator."""
    lines, skipped = (f"{line}\n" for line in read_lines(path)), 0
    for header in lines:
        if header.strip(f"{SEPARATORS} \n") and not stated_separator(header):
            break
        skipped += 1
    else:
        return
    separator, columns = _columns(header, fields, path)
    width = len(_cells(header, separator))

    def as_line(cells: Sequence[Any]) -> str:
        written = [cell if isinstance(cell, str) else as_json_line(cell) for cell in cells]
        csv.writer(line := io.StringIO(), delimiter=separator).writerow(written)
        return line.getvalue().removesuffix("\r\n")

    reader = csv.reader(chain([header], lines), delimiter=separator, strict=True)
    try:
        for number, cells in enumerate(reader):
            if "".join(cells[width:]).strip():
                raise csv.Error(f"there are {len(cells)} cells under {width} names")
            if "".join(cells).strip():
                places: list[_Place] = [(cells, n) for n in columns if number and n < len(cells)]
                texts = [holder[key] for holder, key in places]
                yield Item(texts, partial(_filled, as_line, cells, places))
    except csv.Error as error:
        line = skipped + reader.line_num
        raise SetupError(f"{path}, line {line}: {error}; check its quotes.") from None


def _columns(header: str, fields: Sequence[str], path: str) -> tuple[str, list[int]]:
    wanted = {field.casefold() for field in fields}
    separator = find_separator([header[: csv.field_size_limit()]], path, fields)
    names = [name.strip().strip('"').casefold() for name in _cells(header, separator)]
    if wanted <= set(names):
        return separator, [n for n, name in enumerate(names) if name in wanted]
    raise SetupError(
        f"The first row of {path} does not name {' and '.join(fields)}; add a header, or choose "
        f"from {header.strip()[:200]!r} with --field."
    )


def _cells(header: str, separator: str) -> list[str]:
    return next(csv.reader([header[: csv.field_size_limit()]], delimiter=separator))


def _filled(
    write: Callable[[Any], str], record: Any, places: Sequence[_Place], values: Sequence[Any]
) -> str:
    for (holder, key), value in zip(places, values, strict=False):
        holder[key] = value
    return write(record)
