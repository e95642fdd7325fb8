"""One language's text as word numbers on disk, split alike for its vectors and its n-grams."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from dragoman.base.errors import SetupError
from dragoman.phrase.arrays import Longs, Ragged
from dragoman.phrase.vocabulary import VocabularyBuilder
from dragoman.training.corpus import Numberer, Side, append_text
from dragoman.training.storage import mapped_rows

# `words` splits and lower-cases as training does; `whitespace` takes tokenised text as it is.
TokenizerName = Literal["words", "whitespace"]


class Text(NamedTuple):
    """A tokenised monolingual corpus, as word numbers."""

    words: list[str]
    counts: Longs  # by word
    sentences: Ragged
    folder: Path  # for scratch files; it goes when the text is closed


@contextlib.contextmanager
def open_text(
    paths: Sequence[Path], language: str, tokenizer: TokenizerName = "words"
) -> Iterator[Text]:
    words = VocabularyBuilder()
    number = Side(language, words, False) if tokenizer == "words" else Numberer(str.split, words)
    with tempfile.TemporaryDirectory(prefix="dragoman-") as name:
        sentences = store_sentences(paths, number, Path(name, "sentences"))
        counts = np.zeros(len(words), np.int64)
        np.add.at(counts, sentences.values, 1)
        yield Text(list(words), counts, sentences, Path(name))


def store_sentences(
    paths: Sequence[Path], number: Callable[[Sequence[str]], Ragged], store: Path
) -> Ragged:
    append_text(paths, number, store)
    sentences = mapped_rows(store)
    if not len(sentences.values):
        raise SetupError(f"{paths[0]} has no words; give a file of text.")
    return sentences
