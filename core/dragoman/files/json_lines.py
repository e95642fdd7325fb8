"""Reads and writes JSON Lines. A number keeps all of its digits."""

from collections.abc import Iterator
from typing import Any

import simplejson

from dragoman.base.errors import SetupError
from dragoman.files.lines import name_of, read_lines


def read_records(path: str) -> Iterator[tuple[str, dict[str, Any] | None]]:
    """Each line's place, for a message, and its object. A blank line gives None."""
    for number, line in enumerate(read_lines(path), 1):
        place = f"{name_of(path)}, line {number},"
        if not line.strip():
            yield place, None
            continue
        if not line.lstrip().startswith("{"):
            hint = " (`jq -c '.[]'` unpacks a list)" * line.lstrip().startswith("[")
            raise SetupError(f"{place} is not a JSON object; give one on each line{hint}.")
        try:
            record = simplejson.loads(line, use_decimal=True, allow_nan=True)
        except (ValueError, ArithmeticError, RecursionError) as error:
            raise SetupError(
                f"{place} is not JSON ({error}); give one whole object on each line."
            ) from None
        yield place, record


def as_json_line(record: object) -> str:
    line = simplejson.dumps(record, ensure_ascii=False, allow_nan=True)
    return line.encode(errors="backslashreplace").decode()  # half a surrogate pair stays an escape
