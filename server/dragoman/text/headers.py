"""Finds the header of a table whose columns are a source, a target and perhaps a kind."""

import re
from collections.abc import Sequence

from dragoman.base.languages import base_language
from dragoman.files.tables import Row
from dragoman.text.detection import language_name

_NAMES = [
    {"source", "source term", "term", "from", "original"},
    {"target", "target term", "translation", "to", "reference"},
    {"kind", "type"},
]
_ROWS_ABOVE_A_HEADER = 10


def find_header(rows: Sequence[Row], *languages: str) -> tuple[list[int], int]:
    """The places of the source, the target and the kind, or -1; and the first row after it."""
    names = [
        each | _language_names(code) for each, code in zip(_NAMES, [*languages, ""], strict=True)
    ]
    for index, (_, cells) in enumerate(rows[:_ROWS_ABOVE_A_HEADER]):
        labels = [re.sub(r"[\W_]+", " ", cell.lower()).strip() for cell in cells]
        places = [
            next((i for i, label in enumerate(labels) if label in each), -1) for each in names
        ]
        if places[0] >= 0 and (places[1] >= 0 or labels == ["source"]):
            return places, index + 1
    return [0, 1, 2], 0


def _language_names(code: str) -> set[str]:
    base = base_language(code)
    return {language_name(base).lower(), base, code.lower().replace("-", " ")} - {""}
