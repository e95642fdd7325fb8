"""The work of `dragoman translate`: items go through a stream, and come out in order."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from tqdm import tqdm

from dragoman.base.parallel import ReorderBuffer
from dragoman.cli.translating.item import Item
from dragoman.client import Client, Result
from dragoman.files.json_lines import as_json_line


def translate_items(
    client: Client, items: Iterable[Item], **options: Any
) -> Iterator[tuple[Item, list[Result]]]:
    """Gives each item with the results for its texts, in the order of the input."""
    texts = ((item, text) for item in items for text in item.texts or [""])
    numbered = (((number, item), text) for number, (item, text) in enumerate(texts))
    buffer, results = ReorderBuffer[tuple[Item, Result]](), []
    for (number, item), result in client.translate_stream(numbered, **options):
        for owner, due in buffer.add(number, (item, result)):
            results.append(due)
            if len(results) >= len(owner.texts):
                yield owner, results
                results = []


def write_translations(
    answers: Iterable[tuple[Item, list[Result]]],
    output: TextIO,
    as_json: bool,
    unit: str,
    **bar: Any,
) -> int:
    """A failed line is left blank, and a failed field or piece as it was. Gives how many failed."""
    failures = 0
    for number, (item, results) in enumerate(tqdm(answers, unit=f" {unit}s", **bar), 1):
        for result in results:
            failures += result.error is not None
            if note := note_on(result):
                tqdm.write(f"{unit.title()} {number}: {note}", sys.stderr)
        if item.fill:
            pairs = zip(item.texts, results, strict=False)
            text = item.fill(
                [x if r.error else as_dict(r) if as_json else r.text for x, r in pairs]
            )
        elif as_json:
            item, text = Item([]), as_json_line(as_dict(results[0]))
        elif results[0].error:
            text = "" if item.ending else item.texts[0]
        else:
            text = results[0].text
        output.write(item.before + text[item.skipped :] + item.ending)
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
