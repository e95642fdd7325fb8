"""Trains skip-gram vectors, word2vec's or fastText's, with gensim."""

from functools import partial
from typing import Any, Literal

import numpy as np
from pydantic import Field
from tqdm import tqdm

from dragoman.base.errors import SetupError
from dragoman.base.parallel import usable_cores
from dragoman.phrase.description import Frozen
from dragoman.phrase.formats import spelling
from dragoman.training.corpus import row_ranges, rows_between
from dragoman.training.dictionary.blas import blas_threads
from dragoman.training.dictionary.monolingual import Text
from dragoman.training.dictionary.vectors import Vectors

_CHUNK_TOKENS = 1 << 20
# Words commoner than this share are thinned out, unless a small text has few of them to spare.
_SAMPLE, _LEAST_THINNED = 1e-4, 500
_MOST_BUCKETS, _BUCKETS_PER_WORD = 2_000_000, 20  # for fastText's character n-grams


class EmbeddingSettings(Frozen):
    """How word vectors are trained."""

    method: Literal["word2vec", "fasttext"] = "word2vec"
    dimension: int = Field(default=200, ge=1)
    window: int = Field(default=5, ge=1)
    epochs: int = Field(default=10, ge=1)
    min_count: int = Field(default=3, ge=1)
    seed: int = Field(default=0, ge=0, lt=2**32)  # a run repeats exactly only on one thread
    threads: int | None = Field(default=None, ge=1)


def embed(text: Text, settings: EmbeddingSettings | None = None) -> Vectors:
    from gensim.models import FastText, Word2Vec
    from gensim.models.callbacks import CallbackAny2Vec

    settings = settings or EmbeddingSettings()
    if (size := int(np.sum(text.counts >= settings.min_count))) < 2:
        raise SetupError(
            f"Fewer than two words occur {settings.min_count} times; "
            "give more text, or lower --min-count."
        )
    tokenised, speller = text.folder / "tokenised", spelling.Speller(text.words)
    with tokenised.open("w", encoding="utf-8") as file:
        for rows in row_ranges(text.sentences, _CHUNK_TOKENS):
            file.write(spelling.join([speller.phrases(rows_between(text.sentences, *rows))], ""))

    class Progress(CallbackAny2Vec):  # type: ignore[misc]
        def on_epoch_end(self, model: Any) -> None:
            progress.update()

    buckets = min(size * _BUCKETS_PER_WORD, _MOST_BUCKETS)
    train = Word2Vec if settings.method == "word2vec" else partial(FastText, bucket=buckets)
    with (
        tqdm(desc="Embedding", total=settings.epochs, unit=" epochs", disable=None) as progress,
        blas_threads(1),
    ):
        trained = train(
            corpus_file=str(tokenised),
            sg=1,
            negative=10,
            sample=min(max(_SAMPLE, _LEAST_THINNED / len(text.sentences.values)), 0.5),
            vector_size=settings.dimension,
            window=settings.window,
            epochs=settings.epochs,
            min_count=settings.min_count,
            seed=settings.seed,
            workers=settings.threads or usable_cores(),
            callbacks=[Progress()],
        ).wv
    return Vectors(trained.index_to_key, trained.vectors)
