"""Aligns two files of tokenised lines, and compares links with gold ones."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from dragoman.base.errors import SetupError
from dragoman.files.lines import read_lines, require_equal_lengths, split_tokens
from dragoman.phrase.arrays import Ragged, concatenate, ragged
from dragoman.phrase.vocabulary import VocabularyBuilder
from dragoman.training.alignment.aligner import MAX_TOKENS
from dragoman.training.corpus import chunks

Links = set[tuple[int, int]]


class Gold(NamedTuple):
    """The sure and the possible links of a reference alignment."""

    sure: Links
    possible: Links  # with the sure ones


class Agreement(NamedTuple):
    """How well an alignment matches the reference."""

    error_rate: float
    precision: float
    recall: float


def read_tokenised(source: str, target: str) -> tuple[Ragged, Ragged]:
    """Case is ignored."""
    words, sides = VocabularyBuilder(), []

    def numbers(line: str) -> list[int]:
        return list(map(words.add, split_tokens(line.lower())))

    for path in source, target:
        parts = [ragged(map(numbers, lines)) for lines in chunks(read_lines(path))]
        sides.append(side := concatenate(parts or [ragged([])]))
        if side.lengths.max(initial=0) > MAX_TOKENS:
            line = side.lengths.argmax() + 1
            raise SetupError(
                f"{path}, line {line}, has over {MAX_TOKENS} tokens; split or drop it."
            )
    require_equal_lengths(source, target, *(len(side.lengths) for side in sides))
    return sides[0], sides[1]


def read_gold(path: Path, source: Ragged, target: Ragged) -> list[Gold]:
    """For the first pairs: `i-j` is a sure link and `i?j` a possible one, source first, from 0."""
    golds, lengths = [], list(zip(source.lengths, target.lengths, strict=True))
    for index, line in enumerate(read_lines(path)):
        golds.append(gold := Gold(set(), set()))
        for link in line.split():
            match = re.fullmatch(r"([0-9]+)([-?p])([0-9]+)", link)
            pair = (int(match[1]), int(match[3])) if match else (MAX_TOKENS, MAX_TOKENS)
            if (
                not match
                or index >= len(lengths)
                or not all(map(int.__lt__, pair, map(int, lengths[index])))
            ):
                raise SetupError(
                    f"{path}, line {index + 1}: {link} is not a link within that pair; write "
                    "source-target positions from 0, as in 0-1."
                )
            gold.possible.add(pair)
            gold.sure.update([pair] if match[2] == "-" else [])
    if not any(gold.sure for gold in golds):
        raise SetupError(f"{path} has no sure link; write them as in 0-1.")
    return golds


def link_pairs(links: Ragged) -> list[list[tuple[int, int]]]:
    rows = map(links.row, range(len(links.offsets) - 1))
    return [list(zip(row[::2], row[1::2], strict=True)) for row in rows]


def compare(found: Sequence[Sequence[tuple[int, int]]], golds: Sequence[Gold]) -> Agreement:
    """The alignment error rate of Och and Ney (2003)."""
    pairs = list(zip(map(set, found), golds, strict=False))
    ours, sure = sum(len(links) for links, _ in pairs), sum(len(gold.sure) for _, gold in pairs)
    in_sure = sum(len(links & gold.sure) for links, gold in pairs)
    in_possible = sum(len(links & gold.possible) for links, gold in pairs)
    return Agreement(
        1 - (in_sure + in_possible) / (ours + sure), in_possible / max(ours, 1), in_sure / sure
    )
