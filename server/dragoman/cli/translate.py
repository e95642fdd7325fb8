"""The work of `dragoman translate`."""

import json
import sys
from collections.abc import Iterable, Iterator
from typing import TextIO

from tqdm import tqdm

from dragoman.client import Result


def write_translations(
    answers: Iterable[tuple[int, Result]],
    output: TextIO,
    as_json: bool,
    total: int | None,
    bar: bool,
) -> int:
    """Writes a line for each answer, in order, blank for a failed one. Gives how many failed."""
    failures = 0
    progress = tqdm(_in_order(answers), total=total, unit=" lines", disable=None if bar else True)
    for number, result in enumerate(progress, 1):
        if result.error or result.marks:
            failures += result.error is not None
            note = result.error or f"marked {', '.join(result.marks)}"
            tqdm.write(f"Line {number}: {note}", sys.stderr)
        print(_json(result) if as_json else "" if result.error else result.text, file=output)
    return failures


def _in_order(answers: Iterable[tuple[int, Result]]) -> Iterator[Result]:
    early: dict[int, Result] = {}
    due = 0
    for number, result in answers:
        early[number] = result
        while due in early:
            yield early.pop(due)
            due += 1


def _json(result: Result) -> str:
    if error := result.error:
        record = {"error": {"code": error.code.name, "reason": error.reason, "message": str(error)}}
        return json.dumps(record)
    fields = {
        "text": result.text,
        "engine": result.engine,
        "model": result.model,
        "model_version": result.model_version,
        "cached": result.cached,
        "fallback": result.fallback,
        "unknown_words": result.unknown_words,
        "marks": result.marks,
        "hypotheses": [hypothesis._asdict() for hypothesis in result.hypotheses],
    }
    return json.dumps(fields, ensure_ascii=False)
