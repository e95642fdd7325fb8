"""p(target word | source word) with counts, which a trained pack keeps for query expansion."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dragoman.phrase.arrays import Longs, offsets_of
from dragoman.phrase.model import Model
from dragoman.phrase.tokenizers import JOINER

# The pack's extra arrays. Source word w has entries offsets[w] to offsets[w + 1], commonest first.
OFFSETS, TARGETS, COUNTS = "word_table.offsets", "word_table.targets", "word_table.counts"


class WordTranslation(NamedTuple):
    """One translation of a word, with its probability and count."""

    word: str
    probability: float
    links: int  # how often the two were aligned


def arrays_of(sources: Longs, targets: Longs, counts: Longs, words: int) -> dict[str, NDArray[Any]]:
    """The table by its arrays' names, from one entry for each pair of words."""
    order = np.lexsort((-counts, sources))
    return {
        OFFSETS: offsets_of(np.bincount(sources, minlength=words)),
        TARGETS: targets[order].astype(np.int32),
        COUNTS: counts[order],
    }


def translations_of(model: Model, word: str, most: int | None = None) -> list[WordTranslation]:
    """Best first. `word` is as in the tables. A pack that was converted has none."""
    index, offsets = model.vocabulary.find(word), model.extras.get(OFFSETS)
    if index is None or offsets is None or index + 1 >= len(offsets):
        return []
    entries = slice(offsets[index], offsets[index + 1])
    targets, counts = (model.extras[name][entries][:most].tolist() for name in (TARGETS, COUNTS))
    total = model.extras[COUNTS][entries].sum().item()
    return [
        WordTranslation(model.word(target).strip(JOINER), count / total, count)
        for target, count in zip(targets, counts, strict=True)
    ]
