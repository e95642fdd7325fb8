"""One numbering for a model's source words, target words and nonterminal labels."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dragoman.phrase.arrays import Ints, Longs, Ragged, offsets_of

UNKNOWN, BEGIN, END = range(3)
_RESERVED = "<unk>", "<s>", "</s>"


def label_symbol(label: str) -> str:
    """A label's entry. No word has a space in it, so no input can pass for a label."""
    return f" {label}"


class Vocabulary(NamedTuple):
    """A model's words and their numbers, as flat arrays that open at once from a pack."""

    spellings: Ragged  # UTF-8
    hashes: Longs  # sorted
    ids: Ints  # in the order of the hashes

    @property
    def size(self) -> int:
        return len(self.ids)

    def word(self, index: int) -> str:
        values, offsets = self.spellings
        return values[offsets[index] : offsets[index + 1]].tobytes().decode()

    def words(self) -> list[str]:
        text, offsets = self.spellings.values.tobytes(), self.spellings.offsets.tolist()
        return [text[start:end].decode() for start, end in pairwise(offsets)]

    def find(self, word: str) -> int | None:
        wanted = zlib.crc32(word.encode())
        place = int(self.hashes.searchsorted(wanted))
        while place < len(self.ids) and self.hashes[place] == wanted:
            if self.word(index := int(self.ids[place])) == word:
                return index
            place += 1
        return None


class VocabularyBuilder:
    """Numbers words as they are met."""

    def __init__(self) -> None:
        self._ids = {word: index for index, word in enumerate(_RESERVED)}

    def __len__(self) -> int:
        return len(self._ids)

    def __iter__(self) -> Iterator[str]:
        return iter(self._ids)

    def add(self, word: str) -> int:
        return self._ids.setdefault(word, len(self._ids))

    def add_all(self, words: Iterable[str]) -> Ints:
        return np.fromiter(map(self.add, words), np.int32)

    def finish(self) -> Vocabulary:
        return vocabulary_of(list(self._ids))


def vocabulary_of(words: Sequence[str]) -> Vocabulary:
    encoded = [word.encode() for word in words]
    offsets = offsets_of(np.fromiter(map(len, encoded), np.int64))
    hashes = np.fromiter(map(zlib.crc32, encoded), np.int64)
    order = np.argsort(hashes, kind="stable").astype(np.int32)
    spellings = Ragged(np.frombuffer(b"".join(encoded), np.uint8), offsets)
    return Vocabulary(spellings, hashes[order], order)
