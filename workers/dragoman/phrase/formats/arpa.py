"""Language models in the ARPA format."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow.compute as pc

from dragoman.base.errors import SetupError
from dragoman.phrase.arrays import Floats, Ints
from dragoman.phrase.formats.columns import Lines, read_columns, split
from dragoman.phrase.formats.spelling import Speller, join, numbers
from dragoman.phrase.language_model import MAX_ORDER, Ngrams, collect_ngrams
from dragoman.phrase.vocabulary import UNKNOWN, VocabularyBuilder

_LOWEST = -100.0  # stands for minus infinity
_CHUNK = 1 << 18


def read_arpa(path: Path, words: VocabularyBuilder, max_order: int = MAX_ORDER) -> Ngrams:
    if path.is_file() and np.fromfile(path, np.uint8, 7).tobytes() == b"mmap lm":
        raise SetupError(f"{path} is in KenLM's binary format; give the ARPA file instead.")
    return collect_ngrams(_ngrams(path, words, max_order))


def _ngrams(
    path: Path, words: VocabularyBuilder, max_order: int
) -> Iterator[tuple[Ints, Floats, Floats]]:
    promised: dict[int, int] = {}
    found: dict[int, int] = {}
    section = None
    for heading, lines in _sections(path):
        section = heading or section
        if section == "\\data\\":
            promised |= _counts(lines)
        elif section and (match := re.fullmatch(r"\\(\d+)-grams:", section)) and len(lines):
            order = int(match[1])
            found[order] = found.get(order, 0) + len(lines)
            if order <= max_order:
                yield _parse(lines, order, words)
    if not promised:
        raise SetupError(f"{path} has no \\data\\ section; give a language model in ARPA format.")
    for order in sorted(promised | found):
        if (count := found.get(order, 0)) != promised.get(order, 0):
            raise SetupError(
                f"{path} has {count} {order}-grams but its header says {promised.get(order, 0)}; "
                "copy or build it again."
            )


def _sections(path: Path) -> Iterator[tuple[str | None, Lines]]:
    """Runs of lines, each with the heading just above it, if there is one."""
    for lines in read_columns(path):
        headings = np.flatnonzero(pc.starts_with(lines.text, "\\").to_numpy(zero_copy_only=False))
        for above, end in pairwise([-1, *headings.tolist(), len(lines)]):
            yield lines.text[above].as_py().lower() if above >= 0 else None, lines[above + 1 : end]


def _counts(lines: Lines) -> Iterator[tuple[int, int]]:
    for row, text in enumerate(lines.text.to_pylist()):
        match = re.fullmatch(r"(?i)ngram\s+(\d+)\s*=\s*(\d+)", text)
        if not match:
            lines.fail(row, "expected a count, as in `ngram 1=500`")
        if int(match[1]) > MAX_ORDER:
            lines.fail(row, f"the highest order supported is {MAX_ORDER}")
        yield int(match[1]), int(match[2])


def _parse(lines: Lines, order: int, words: VocabularyBuilder) -> tuple[Ints, Floats, Floats]:
    tokens = split(lines.text)
    spare = tokens.lengths - order - 1
    lines.require((spare == 0) | (spare == 1), f"expected a probability and {order} words")
    # A line with no back-off weight reads its probability twice.
    figures = lines.floats(tokens.at(np.stack([0 * spare, spare * (order + 1)], 1))).reshape(-1, 2)
    lines.require((figures < np.inf).all(axis=1), "a figure is infinite")
    probabilities, backoffs = np.maximum(figures, _LOWEST).astype(np.float32).T
    ids = tokens.at(np.arange(1, order + 1)[None]).encode(
        lambda word: UNKNOWN if word == "<UNK>" else words.add(word)
    )
    return ids.values.reshape(-1, order), probabilities, backoffs * spare.astype(np.float32)


def write_arpa(ngrams: Ngrams, words: Sequence[str], file: TextIO) -> None:
    depths, speller = ngrams.trie.depths(), Speller(words)
    counts = np.bincount(depths)[1:]
    file.write("\\data\\\n")
    file.writelines(f"ngram {order}={count}\n" for order, count in enumerate(counts, 1))
    for order in range(1, len(counts) + 1):
        file.write(f"\n\\{order}-grams:\n")
        nodes = np.flatnonzero(depths == order).astype(np.int32)
        for chunk in np.split(nodes, range(_CHUNK, len(nodes), _CHUNK)):
            fields = [
                numbers(ngrams.probabilities[chunk]),
                speller.phrases(ngrams.trie.sequences(chunk, depths)),
            ]
            if order < len(counts):
                fields.append(numbers(ngrams.backoffs[chunk]))
            file.write(join(fields, "\t"))
    file.write("\n\\end\\\n")
