"""Text as the network reads it: rows of token numbers on disk, grouped into sections."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dragoman.neural.trained.description import END, WINDOW
from dragoman.phrase.arrays import Ints, Longs, Ragged, offsets_of, ragged
from dragoman.training.corpus import MAX_RATIO, chunks
from dragoman.training.parallel_text import Pair
from dragoman.training.storage import append, append_rows, mapped, mapped_rows

NO_TOPIC = -1


class Section(NamedTuple):
    """The sentence pairs of one section.

    A plain corpus has one pair in each. A sentence with no translation has a blank one.
    """

    pairs: Sequence[Pair]
    topic: str | None = None


class Examples(NamedTuple):
    """The tokenised training data, mapped from disk."""

    source: Ragged  # each row ends with END
    target: Ragged  # likewise, or is empty where the source is only context
    starts: Longs  # [sections + 1]: each section's first row
    topics: Ints  # [sections]

    @classmethod
    def load(cls, folder: Path) -> "Examples":
        sides = mapped_rows(folder / "source"), mapped_rows(folder / "target")
        starts = offsets_of(mapped(folder / "sizes", np.int32))
        return cls(*sides, starts, mapped(folder / "topics", np.int32))


def write_examples(
    sections: Iterable[Section], pieces: Any, topics: Sequence[str], max_words: int, folder: Path
) -> Counter[str]:
    """Gives how many pairs were kept, and how many were dropped for each reason."""
    counts, numbers = Counter[str](), {topic: number for number, topic in enumerate(topics)}
    folder.mkdir()
    for some in chunks(sections, 10_000):
        pairs = [pair for section in some for pair in section.pairs]
        source, target = (_encode(pieces, side) for side in zip(*pairs, strict=True))
        words = np.array([max(len(left.split()), len(right.split())) for left, right in pairs])
        longer = np.maximum(source.lengths, target.lengths)
        shorter = np.minimum(source.lengths, target.lengths)
        usable = np.ones(len(pairs), bool)
        for reason, faulty in {
            "a side is empty": shorter == 1,
            f"over {max_words} words": words > max_words,
            f"{WINDOW} tokens or more": longer == WINDOW,
            f"one side over {MAX_RATIO} times as long": longer > MAX_RATIO * shorter,
        }.items():
            counts[reason] += int((faulty & usable).sum())
            usable &= ~faulty
        counts["kept"] += int(usable.sum())
        sizes = np.array([len(section.pairs) for section in some], np.int32)
        labels = np.array([numbers.get(each.topic or "", NO_TOPIC) for each in some], np.int32)
        # With topics, a section teaches by its label, and every sentence of it is context.
        useful = (np.add.reduceat(usable, offsets_of(sizes)[:-1]) > 0) | (labels != NO_TOPIC)
        rows = np.flatnonzero(useful.repeat(sizes))
        target = Ragged(
            target.values[usable.repeat(target.lengths)], offsets_of(target.lengths * usable)
        )
        append_rows(folder / "source", source.take(rows))
        append_rows(folder / "target", target.take(rows))
        append(folder / "sizes", sizes[useful])
        append(folder / "topics", labels[useful])
    return +counts


def _encode(pieces: Any, lines: Sequence[str]) -> Ragged:
    return ragged([*row[: WINDOW - 1], END] for row in pieces.encode(list(lines)))
