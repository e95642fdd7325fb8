"""A dictionary: pairs of phrases, their file, and the merging of several."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, TextIO

from dragoman.base.errors import SetupError
from dragoman.files.lines import read_lines, split_tokens
from dragoman.files.tables import (
    SEPARATORS,
    QuoteError,
    find_separator,
    split_records,
    stated_separator,
)
from dragoman.text.headers import find_header
from dragoman.training.parallel_text import unquoted


class Pair(NamedTuple):
    """A phrase and its translation, with a score if the file gave one."""

    source: str
    target: str
    score: float | None = None


def read_pairs(path: Path, source: str = "", target: str = "") -> list[Pair]:
    """Lines of `source<TAB>target`, each with a score or none. A repeated pair counts once.

    A file with no tab at all may be CSV, or have two words on each line as MUSE's and VecMap's do.
    A header may name the columns in any order, or by the two languages if those are given.
    """
    numbered = enumerate(read_lines(path), 1)
    lines = {n: x for n, x in numbered if x.strip() and not (n == 1 and stated_separator(x))}
    split, pairs = _splitter(list(lines.values()), path), dict[tuple[str, str], Pair]()
    rows = [(n, [" ".join(split_tokens(cell)) for cell in split(x)]) for n, x in lines.items()]
    rows = [(number, cells) for number, cells in rows if any(cells)]
    columns, first = find_header(path, rows[:1], source, target)
    if first and columns[1] >= 0:
        columns[2] = next((n for n, x in enumerate(rows[0][1]) if x.lower() == "score"), -1)
        if columns[2] < 0 and len(rows[0][1]) < 4 and sorted(columns[:2]) == [0, 1]:
            columns[2] = 2
    else:
        columns, first = [0, 1, 2], 0
    for number, cells in rows[first:]:
        left, right, score = (cells[n] if 0 <= n < len(cells) else "" for n in columns)
        if not (left and right) or (not first and any(cells[3:])):
            raise SetupError(
                f"{path}, line {number}: this is not a pair; "
                "write a source, a tab and a target, and at most a tab and a score."
            )
        value = read_number(score, f"{path}, line {number}") if score else None
        pairs.setdefault((left, right), Pair(left, right, value))
    return list(pairs.values())


def _splitter(lines: Sequence[str], path: Path) -> Callable[[str], Sequence[str]]:
    def at_tabs(line: str) -> list[str]:
        first, second, *rest = f"{line}\t".split("\t")
        is_token = first.startswith('" ')  # a quotation mark in a tokenised phrase
        return [*((first, second) if is_token else unquoted(first, second)), *rest]

    if any("\t" in line for line in lines):
        return at_tabs
    if any(all(each in line for line in lines) for each in SEPARATORS):
        separator = find_separator(lines, path)
        return lambda line: _cells(line, separator)
    return lambda line: words if len(words := split_tokens(line)) == 2 else [line]


def _cells(line: str, separator: str) -> list[str]:
    """A line whose quotes do not pair up is one cell, and so no pair."""
    try:
        return next(split_records([line], separator)).values
    except QuoteError:
        return [line]


def read_number(cell: str, place: str) -> float:
    try:
        number = float(re.sub("^0,", "0.", cell.strip().strip('"')))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise SetupError(f"{place}: {cell!r} is not a number of 0 or more; write it like 0.25.")
    return number


def write_pairs(pairs: Iterable[Pair], file: TextIO, scores: bool = False) -> None:
    for source, target, score in pairs:
        last = f"\t{score:.6g}" if scores and score is not None else ""
        file.write(f"{source}\t{target}{last}\n")


def merge(first: Sequence[Pair], *others: Iterable[Pair]) -> list[Pair]:
    """All of the first, then each later pair of which neither side is present yet."""
    merged = list(first)
    sources, targets = {pair.source for pair in first}, {pair.target for pair in first}
    for pairs in others:
        for pair in pairs:
            if pair.source not in sources and pair.target not in targets:
                merged.append(pair)
                sources.add(pair.source)
                targets.add(pair.target)
    return merged
