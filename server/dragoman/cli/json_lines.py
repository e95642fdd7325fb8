"""Reads JSON Lines."""

import json
from collections.abc import Iterator
from typing import Any

from dragoman.pool.errors import SetupError
from dragoman.pool.text_files import read_lines


def read_records(path: str) -> Iterator[tuple[str, Any]]:
    """Each line's place, for a message, and its value. A blank line gives None."""
    for number, line in enumerate(read_lines(path), 1):
        place = f"{'The input' if path == '-' else path}, line {number},"
        try:
            yield place, json.loads(line) if line.strip() else None
        except (ValueError, RecursionError) as error:
            raise SetupError(f"{place} is not JSON ({error}); correct it.") from None
