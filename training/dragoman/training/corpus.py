"""Tokenises, lower-cases and cleans a corpus into arrays of word numbers on disk."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tqdm import tqdm

from dragoman.base.errors import SetupError
from dragoman.files.lines import read_lines
from dragoman.phrase.arrays import Ints, Longs, Ragged, ragged
from dragoman.phrase.tokenizers import JOINER, mark_joins, word_pattern
from dragoman.phrase.vocabulary import VocabularyBuilder
from dragoman.training.parallel_text import ParallelText
from dragoman.training.storage import append_rows, mapped_rows

Item = TypeVar("Item")

_CHUNK_LINES = 50_000
MAX_RATIO = 9
HELD_OUT, HELD_OUT_SHARE = 1000, 0.05  # the most sentences that stand in for a dev set

_log = logging.getLogger(__name__)


class Corpus(NamedTuple):
    """A tokenised parallel corpus, as arrays of word numbers."""

    words: list[str]
    source: Ragged
    target: Ragged
    monolingual: Ragged  # for the language model: every target sentence, and any extra text
    usual_case: Ints  # for each word, the number of its commonest spelling within a sentence

    @classmethod
    def load(cls, folder: Path) -> "Corpus":
        source, target = mapped_rows(folder / "source"), mapped_rows(folder / "target")
        monolingual = mapped_rows(folder / "monolingual")
        words = json.loads((folder / "words.json").read_bytes())
        return cls(words, source, target, monolingual, np.load(folder / "usual_case.npy"))


class Numberer:
    """Turns lines into word numbers, tokenising each distinct run of characters only once."""

    def __init__(self, split: Callable[[str], Sequence[str]], words: VocabularyBuilder) -> None:
        self._numbers = lru_cache(1 << 19)(lambda run: tuple(map(words.add, split(run))))

    def __call__(self, lines: Sequence[str]) -> Ragged:
        runs = pc.utf8_split_whitespace(pa.array(lines, pa.large_string()))
        coded = runs.flatten().dictionary_encode()
        distinct = ragged(map(self._numbers, coded.dictionary.to_pylist()))
        tokens = distinct.take(coded.indices.to_numpy())
        return Ragged(tokens.values, tokens.offsets[runs.offsets.to_numpy()])


class Side:
    """Numbers one language's words in lower case, and counts how each is spelled."""

    def __init__(self, language: str, words: VocabularyBuilder, is_target: bool) -> None:
        find = word_pattern(language).findall
        self._words, self._spellings = words, VocabularyBuilder()
        self._lower: Ints = np.empty(0, np.int32)
        self._counts: Longs = np.empty(0, np.int64)
        self._number = Numberer(
            (lambda run: mark_joins(find(run.replace(JOINER, "")))) if is_target else find,
            self._spellings,
        )

    def __call__(self, lines: Sequence[str]) -> Ragged:
        spelled = self._number(lines)
        new = islice(self._spellings, len(self._lower), None)
        lower = self._words.add_all(word.lower().replace("’", "'") for word in new)
        self._lower = np.concatenate([self._lower, lower])
        inside = np.delete(spelled.values, spelled.offsets[:-1][spelled.lengths > 0])
        counts = np.bincount(inside, minlength=len(self._lower))
        self._counts = counts + np.pad(self._counts, (0, len(lower)))
        return Ragged(self._lower[spelled.values], spelled.offsets)

    def usual_case(self) -> Ints:
        """Adds the spellings to the vocabulary."""
        seen = np.flatnonzero(self._counts)
        by_count = seen[np.argsort(-self._counts[seen], kind="stable")]
        words, firsts = np.unique(self._lower[by_count], return_index=True)
        spellings = list(self._spellings)
        best = self._words.add_all(spellings[index] for index in by_count[firsts])
        usual = np.arange(len(self._words), dtype=np.int32)
        usual[words] = best
        return usual


def prepare_corpus(
    text: ParallelText,
    folder: Path,
    count: int | None = None,
    monolingual: Sequence[Path] = (),
    max_tokens: int = 100,
    held_out: Sequence[int] = (),
) -> dict[str, int]:
    """Writes what `Corpus.load` reads. Gives how many pairs were dropped, by reason.

    `held_out` has the numbers, from 0, of pairs to leave out.
    """
    words, first, kept = VocabularyBuilder(), 0, 0
    sides = Side(text.source, words, False), Side(text.target, words, True)
    dropped: dict[str, tuple[int, str]] = {}
    for pairs in chunks(tqdm(text, "Tokenising", count, unit=" pairs", disable=None, leave=False)):
        source, target = (side([pair[i] for pair in pairs]) for i, side in enumerate(sides))
        usable = ~np.isin(np.arange(first, first + len(pairs)), held_out)
        append_rows(
            folder / "monolingual", target.take(np.flatnonzero(usable & (target.lengths > 0)))
        )
        for reason, side, faulty in _faults(source, target, max_tokens):
            if len(rows := np.flatnonzero(faulty & usable)):
                before, place = dropped.get(reason, (0, text.place(side, first + rows[0] + 1)))
                dropped[reason], usable[rows] = (before + len(rows), place), False
        for name, numbered in ("source", source), ("target", target):
            append_rows(folder / name, numbered.take(np.flatnonzero(usable)))
        first, kept = first + len(pairs), kept + int(usable.sum())
    append_text(monolingual, sides[1], folder / "monolingual")
    _log.info("Kept %s of %s pairs", f"{kept:,}", f"{first:,}")
    for reason, (number, place) in dropped.items():
        _log.info("Dropped %s: %s (first at %s)", f"{number:,}", reason, place)
    if not kept:
        raise SetupError(f"No pair in {text.paths[0]} is usable; give one sentence to a line.")
    np.save(folder / "usual_case.npy", sides[1].usual_case())
    (folder / "words.json").write_text(json.dumps(list(words)))
    return {reason: number for reason, (number, _) in dropped.items()}


def append_text(
    paths: Sequence[Path], number: Callable[[Sequence[str]], Ragged], store: Path
) -> None:
    """Numbers the files' lines, and stores those that are not blank."""
    for path in paths:
        for lines in chunks(
            tqdm(read_lines(path), path.name, unit=" lines", disable=None, leave=False)
        ):
            rows = number(lines)
            append_rows(store, rows.take(np.flatnonzero(rows.lengths)))


def _faults(source: Ragged, target: Ragged, max_tokens: int) -> Iterator[tuple[str, int, Any]]:
    longer = np.maximum(source.lengths, target.lengths)
    shorter = np.minimum(source.lengths, target.lengths)
    yield "both sides empty", 0, longer == 0
    yield "empty source", 0, source.lengths == 0
    yield "empty target", 1, target.lengths == 0
    yield f"over {max_tokens} tokens", 0, longer > max_tokens
    yield f"one side over {MAX_RATIO} times as long", 0, longer > MAX_RATIO * shorter


def chunks(items: Iterable[Item], size: int = _CHUNK_LINES) -> Iterator[list[Item]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


def row_ranges(rows: Ragged, tokens: int) -> list[tuple[int, int]]:
    """Consecutive ranges of rows, each with about that many tokens."""
    cuts = rows.offsets.searchsorted(np.arange(0, rows.offsets[-1], tokens))
    edges = np.unique([0, *cuts, len(rows.offsets) - 1]).tolist()
    return list(pairwise(edges))


def rows_between(rows: Ragged, first: int, end: int) -> Ragged:
    offsets = rows.offsets[first : end + 1]
    return Ragged(rows.values[offsets[0] : offsets[-1]], offsets - offsets[0])
