"""From two languages' monolingual text to a dictionary, in steps that a later run picks up."""

import contextlib
import importlib.metadata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from dragoman.base.errors import SetupError
from dragoman.files.lines import count_lines, is_regular
from dragoman.phrase.description import Frozen
from dragoman.training.dictionary import ngrams
from dragoman.training.dictionary.embedding import EmbeddingSettings, embed
from dragoman.training.dictionary.induction import USUAL_K, Language, induce
from dragoman.training.dictionary.mapping import MappingSettings, map_vectors
from dragoman.training.dictionary.monolingual import TokenizerName, open_text
from dragoman.training.dictionary.pairs import Pair
from dragoman.training.dictionary.vectors import read_vectors, write_vectors
from dragoman.training.storage import Workspace, fingerprint


class Monolingual(NamedTuple):
    """The text of one language, and its vectors if they are given."""

    path: Path
    language: str
    vectors: Path | None = None  # to use in place of training some


class RecipeSettings(Frozen):
    """The settings of every step from monolingual text to a dictionary."""

    tokenizer: TokenizerName = "words"
    sizes: tuple[int, ...] = ngrams.USUAL_SIZES
    k: int = Field(default=USUAL_K, ge=1)
    weighted: bool = False  # by inverse frequency, which costs precision on Hansard
    embedding: EmbeddingSettings = EmbeddingSettings()
    threads: int | None = Field(default=None, ge=1)


def build_dictionary(
    source: Monolingual,
    target: Monolingual,
    work: Path,
    seeds: Sequence[Pair] | None = None,
    settings: RecipeSettings | None = None,
) -> list[Pair]:
    """Keeps each language's n-grams and vectors in the `work` folder."""
    settings = settings or RecipeSettings()
    for path in source.path, target.path:
        if not is_regular(path):
            raise SetupError(f"{path} is read more than once; give a file, not a pipe.")
        count_lines(path)
    given = [read_vectors(side.vectors) if side.vectors else None for side in (source, target)]
    with contextlib.closing(Workspace(work)) as workspace:
        folders = [_prepare(workspace, side, settings) for side in (source, target)]
    first, second = (
        vectors or read_vectors(folder / "vectors")
        for vectors, folder in zip(given, folders, strict=True)
    )
    mapped = map_vectors(first, second, seeds, MappingSettings(threads=settings.threads))
    languages = [
        Language(
            vectors,
            ngrams.read_phrases(folder / "phrases"),
            ngrams.read_probabilities(folder / "probabilities") if settings.weighted else None,
        )
        for vectors, folder in zip(mapped, folders, strict=True)
    ]
    return induce(languages[0], languages[1], settings.k, True, settings.threads)


def _prepare(workspace: Workspace, side: Monolingual, settings: RecipeSettings) -> Path:
    def work(folder: Path) -> None:
        with open_text([side.path], side.language, settings.tokenizer) as text:
            lists = {
                "phrases": ngrams.top_ngrams(text, settings.sizes, settings.threads),
                "probabilities": ngrams.word_probabilities(text),
            }
            for name, found in lists.items():
                with (folder / name).open("w", encoding="utf-8") as file:
                    ngrams.write_probabilities(found, file)
            if not side.vectors:
                with (folder / "vectors").open("w", encoding="utf-8") as file:
                    write_vectors(
                        embed(text, settings.embedding.but(threads=settings.threads)), file
                    )

    inputs = importlib.metadata.version("dragoman"), fingerprint(side.path), bool(side.vectors)
    chosen = settings.tokenizer, settings.sizes, settings.embedding
    return workspace.step(side.language, (inputs, chosen), work)
