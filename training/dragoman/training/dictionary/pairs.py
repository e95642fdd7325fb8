"""A dictionary: pairs of phrases, their file, and the merging of several."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, TextIO

from dragoman.pool.errors import SetupError
from dragoman.pool.text_files import read_lines, split_tokens
from dragoman.training.parallel_text import unquoted

_OTHER_SEPARATORS = ",;|"


class Pair(NamedTuple):
    source: str
    target: str
    score: float | None = None


def read_pairs(path: Path) -> list[Pair]:
    """Lines of `source<TAB>target`, each with a score or none. A repeated pair counts once.

    A file with no tab at all may have two words on each line, as MUSE's and VecMap's do.
    """
    lines = {number: line for number, line in enumerate(read_lines(path), 1) if line.strip()}
    spaced = not any("\t" in line for line in lines.values()) and not any(
        all(separator in line for line in lines.values()) for separator in _OTHER_SEPARATORS
    )
    pairs: dict[tuple[str, str], Pair] = {}
    for number, line in lines.items():
        cells = split_tokens(line) if spaced else line.rstrip("\t ").split("\t")
        sides = [" ".join(split_tokens(side)) for side in unquoted(*[*cells, ""][:2])]
        if not all(sides) or len(cells) > (2 if spaced else 3):
            raise SetupError(
                f"{path}, line {number}: this is not a pair; "
                "write a source, a tab and a target, and at most a tab and a score."
            )
        if pairs or [side.lower() for side in sides] != ["source", "target"]:
            score = read_number(cells[2], f"{path}, line {number}") if cells[2:] else None
            pairs.setdefault((sides[0], sides[1]), Pair(sides[0], sides[1], score))
    return list(pairs.values())


def read_number(cell: str, place: str) -> float:
    try:
        number = float(cell.strip().strip('"'))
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
