"""What `dragoman translate` reads: lines, a document, or the fields of records."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

from dragoman.base.errors import SetupError
from dragoman.cli.translating.item import Item
from dragoman.cli.translating.table_items import table_items
from dragoman.files.json_lines import as_json_line, read_records
from dragoman.files.lines import (
    BOM,
    count_lines,
    is_regular,
    name_of,
    read_lines,
    read_written_lines,
    require_text,
)

_HTML_PIECE = 20_000  # characters
_DECLARED_ENCODING = re.compile(
    r"""(<meta\b[^<>]{0,500}?\bcharset\s{0,9}=|<\?xml\b[^<>]{0,500}?\bencoding\s{0,9}=)"""
    r"""(\s{0,9}["']?)(?!utf-?8\b)[\w.:-]+""",
    re.IGNORECASE,
)

_log = logging.getLogger(__name__)

Items = tuple[Iterable[Item], int | None]  # with their number, if that can be known
_Place = tuple[Any, str | int]  # an object or a list, and where in it a text is


def read_texts(path: str, format: str, is_table: bool = False, whole: bool = False) -> Items:
    """Each line of plain text is an item. A file of HTML or Markdown is one document.

    A page comes in pieces, so that it may have any size, unless it is wanted `whole`.
    A table of one column keeps its byte order mark and line endings, which spreadsheets need.
    """
    if format == "text":
        lines = _written_lines(path) if is_table else (Item([line]) for line in read_lines(path))
        return lines, count_lines(path)
    written = "".join(read_written_lines(path))
    document = written.removeprefix(BOM)
    if format == "html":  # the output is UTF-8, so a page must not go on declaring anything else
        document = _DECLARED_ENCODING.sub(r"\1\2utf-8", document)
    is_cut = format == "html" and not whole
    items = list(_page_pieces(document)) if is_cut else [Item([document], ending="")]
    items[0] = items[0]._replace(before=BOM * written.startswith(BOM))
    return items, len(items)


def read_fields(path: str, fields: Sequence[str], is_table: bool) -> Items:
    """A regular file's faults are found first."""

    def read(is_check: bool) -> Iterator[Item]:
        unique = list(dict.fromkeys(fields))
        return table_items(path, unique) if is_table else _objects(path, unique, is_check)

    total = sum(1 for _ in read(is_check=True)) if is_regular(path) else None
    return read(is_check=total is None), total


def _page_pieces(page: str) -> Iterator[Item]:
    """Sentences that touch stay in one piece, since the service decides what goes between them."""
    from dragoman.text.pieces import html_pieces

    run = []
    for piece in filter(None, html_pieces(page, "en", _HTML_PIECE)):
        run.append(piece)
        if not piece.touches_next:
            text = run[0].context + "".join(each.text for each in run)
            yield Item([text], ending="", skipped=len(run[0].context))
            run = []


def _written_lines(path: str) -> Iterator[Item]:
    ending = "\n"  # a last line that has none gets that of the line before
    for number, line in enumerate(read_written_lines(path)):
        before = BOM if not number and line.startswith(BOM) else ""
        text = line.rstrip("\r\n")
        ending = line[len(text) :] or ending
        yield Item([text.removeprefix(before)], None, before, ending)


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
        yield Item(texts, partial(_filled, record, places))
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


def _filled(record: Any, places: Sequence[_Place], values: Sequence[Any]) -> str:
    for (holder, key), value in zip(places, values, strict=False):
        holder[key] = value
    return as_json_line(record)
