"""The unit in which `dragoman translate` reads its input and writes its output."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple


class Item(NamedTuple):
    """One line or record of the input, with the texts in it that are to be translated."""

    texts: Sequence[str]
    # Of a record: gives it as a line again, with these values in the places of its texts.
    fill: Callable[[Sequence[Any]], str] | None = None
    before: str = ""  # what the file has before its first item, such as a byte order mark
    ending: str = "\n"  # as in the input; a piece of a document has none
    skipped: int = 0  # characters at the start of a piece and its translation that are only context
