"""The work of `dragoman translate`: lines, JSON Lines or one HTML document, through a stream."""

import json
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TextIO

from tqdm import tqdm

from dragoman.cli.json_lines import read_records
from dragoman.client import Client, Result
from dragoman.pool.errors import SetupError
from dragoman.pool.text_files import count_lines, read_lines, require_text

_HTML_PIECE = 20_000  # characters


@dataclass(frozen=True)
class Item:
    texts: list[str]
    record: dict[str, Any] | None = None  # a line of JSON, whose fields hold the texts
    fields: tuple[str, ...] = ()


def read_items(
    texts: tuple[str, ...], path: str, is_html: bool, fields: tuple[str, ...]
) -> tuple[Iterable[Item], int | None]:
    """The items, and their number if that can be known. A regular file's faults are found first."""
    if texts:
        return [Item([require_text(text, "An argument")]) for text in texts], len(texts)
    total = count_lines(path)
    if fields:
        for _ in _records(path, fields) if total else ():
            pass
        return _records(path, fields), total
    if not is_html:
        return (Item([line]) for line in read_lines(path)), total
    from dragoman.text.html_blocks import pieces_of

    pieces = [
        Item([piece])
        for piece in pieces_of("".join(f"{line}\n" for line in read_lines(path)), _HTML_PIECE)
    ]
    return pieces, len(pieces)


def _records(path: str, fields: tuple[str, ...]) -> Iterator[Item]:
    found = place = None
    for place, record in read_records(path):
        if record is None:
            yield Item([""])
            continue
        present = tuple(
            each for each in fields if isinstance(record, dict) and record.get(each) is not None
        )
        if not isinstance(record, dict) or not all(
            isinstance(record[each], str) for each in present
        ):
            raise SetupError(f"{place} has no object with text in {', '.join(fields)}; fix it.")
        found = found or bool(present)
        yield Item(
            [require_text(record[each], place) for each in present] or [""],
            record,
            present,
        )
    if place and not found:
        name = "the input" if path == "-" else path
        raise SetupError(
            f"No line of {name} has the field {' or '.join(fields)}; name one with --field."
        )


def translate_items(
    client: Client, items: Iterable[Item], **options: Any
) -> Iterator[tuple[Item, list[Result]]]:
    """In order."""
    texts = (
        ((number, item, place), text)
        for number, item in enumerate(items)
        for place, text in enumerate(item.texts)
    )
    early: dict[int, tuple[Item, dict[int, Result]]] = {}
    due = 0
    for (number, item, place), result in client.translate_stream(texts, **options):
        early.setdefault(number, (item, {}))[1][place] = result
        while due in early and len(early[due][1]) == len(early[due][0].texts):
            item, results = early.pop(due)
            yield item, [results[place] for place in sorted(results)]
            due += 1


def write_translations(
    answers: Iterable[tuple[Item, list[Result]]],
    output: TextIO,
    as_json: bool,
    end: str,
    **bar: Any,
) -> int:
    """A failed line is left blank, and a failed field or piece as it was. Gives how many failed."""
    failures, unit = 0, "line" if end else "piece"
    for number, (item, results) in enumerate(tqdm(answers, unit=f" {unit}s", **bar), 1):
        for result in results:
            failures += result.error is not None
            if note := note_on(result):
                tqdm.write(f"{unit.title()} {number}: {note}", sys.stderr)
        if item.record is not None:
            done = {
                name: as_dict(r) if as_json else r.text
                for name, r in zip(item.fields, results, strict=False)
                if not r.error
            }
            text = json.dumps(item.record | done, ensure_ascii=False)
        elif as_json:
            text = json.dumps(as_dict(results[0]), ensure_ascii=False) + "\n" * (not end)
        else:
            text = ("" if end else item.texts[0]) if results[0].error else results[0].text
        output.write(text + end)
    return failures


def note_on(result: Result) -> str:
    """What a person should hear about it, if anything."""
    marks = ", ".join(mark for mark in result.marks if mark != "unknown_word")
    return str(result.error or (marks and f"marked {marks}"))


def as_dict(result: Result) -> dict[str, Any]:
    if error := result.error:
        return {"error": {"code": error.code.name, "reason": error.reason, "message": str(error)}}
    fields = {name.lstrip("_"): plain(value) for name, value in vars(result).items()}
    del fields["error"]
    return fields


def plain(value: Any) -> Any:
    """As JSON would have it, with names for the fields of named tuples."""
    if isinstance(value, Result):
        return as_dict(value)
    if hasattr(value, "_asdict") or isinstance(value, dict):
        return {
            name: plain(each)
            for name, each in (value if isinstance(value, dict) else value._asdict()).items()
        }
    return list(map(plain, value)) if isinstance(value, tuple) else value
