"""`dragoman dict`: dictionaries from monolingual text."""

import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dragoman.base.errors import SetupError
from dragoman.cli.offline.training_commands import start_training, threads_option
from dragoman.cli.options import PATH, together
from dragoman.cli.output import writing
from dragoman.files.lines import is_regular

if TYPE_CHECKING:
    from dragoman.training.dictionary.pairs import Pair


_output = click.option("-o", "--output", metavar="FILE", default="-")
_file_output = click.option("-o", "--output", required=True, metavar="FILE")
_pack_output = click.option("-o", "--output", type=PATH, required=True, metavar="PACK")
_scores = click.option("--scores", is_flag=True, help="Add each pair's score as a third column.")
_min_score = click.option(
    "--min-score", type=click.FloatRange(0), default=0.0, help="Leave out pairs that score less."
)
_seeds = click.option(
    "--seed-dictionary", type=PATH, help="Known word pairs.  [default: words spelled alike]"
)
_sizes = click.option(
    "--top",
    "sizes",
    nargs=3,
    type=click.IntRange(0, 10**9),
    default=(50_000, 100_000, 100_000),
    show_default=True,
    help="How many 1-, 2- and 3-grams.",
)
_tokenizer = click.option(
    "--tokenizer",
    type=click.Choice(["words", "whitespace"]),
    default="words",
    show_default=True,
    help="`words` splits and lower-cases; `whitespace` takes tokenised text as it is.",
)
_text = together(
    click.argument("texts", nargs=-1, required=True, type=PATH),
    click.option("--language", required=True, metavar="LANGUAGE"),
    _tokenizer,
)
_languages = together(
    click.option("--from", "source", required=True, metavar="LANGUAGE"),
    click.option("--to", "target", required=True, metavar="LANGUAGE"),
)
_embedding = together(
    click.option(
        "--method", type=click.Choice(["word2vec", "fasttext"]), help="[default: word2vec]"
    ),
    click.option("--dimension", type=click.IntRange(1, 4096), help="[default: 200]"),
    click.option("--window", type=click.IntRange(1, 100), help="[default: 5]"),
    click.option("--epochs", type=click.IntRange(1, 10_000), help="[default: 10]"),
    click.option("--min-count", type=click.IntRange(1), help="Of a word.  [default: 3]"),
    click.option("--seed", type=click.IntRange(0, 2**32 - 1), help="[default: 0]"),
)


@click.group("dict")
def dictionary() -> None:
    """Make a dictionary without parallel text, and put it in a pack."""
    logging.getLogger("dragoman.training").setLevel(logging.INFO)


@dictionary.command()
@click.argument("source_text", type=PATH)
@click.argument("target_text", type=PATH)
@_languages
@_file_output
@_seeds
@click.option("--vectors", nargs=2, type=PATH, help="Existing ones, for the source and the target.")
@click.option("--work", type=PATH, help="Keep the steps here.  [default: FILE.work, removed]")
@click.option("-k", type=click.IntRange(1), help="Candidates to re-rank.  [default: 5000]")
@click.option("--weighted", is_flag=True, help="Weight words by their inverse frequency.")
@_sizes
@_tokenizer
@_embedding
@threads_option
def build(
    source_text: Path,
    target_text: Path,
    source: str,
    target: str,
    output: str,
    seed_dictionary: Path | None,
    vectors: tuple[Path, Path] | None,
    work: Path | None,
    **options: Any,
) -> None:
    """Run every step, from two languages' text to a dictionary with scores."""
    from dragoman.training.dictionary import pairs, recipe
    from dragoman.training.storage import work_folder

    given = (source_text, target_text), start_training(source, target), vectors or (None, None)
    first, second = (recipe.Monolingual(*side) for side in zip(*given, strict=True))
    own = {name: options.pop(name) for name in ("tokenizer", "sizes", "k", "weighted", "threads")}
    settings = recipe.RecipeSettings()
    settings = settings.but(embedding=settings.embedding.but(**options), **own)
    seeds = pairs.read_pairs(seed_dictionary, *given[1]) if seed_dictionary else None
    _require_apart([output], [source_text, target_text, seed_dictionary, *(vectors or ())])
    with work_folder(Path(output), work) as folder, writing(output) as file:
        found = recipe.build_dictionary(first, second, folder, seeds, settings)
        pairs.write_pairs(found, file, True)


@dictionary.command()
@_text
@_file_output
@_embedding
@threads_option
def embed(
    texts: tuple[Path, ...], language: str, tokenizer: Any, output: str, **settings: Any
) -> None:
    """Train word vectors on TEXTS, and write them as word2vec text."""
    from dragoman.base.languages import require_language
    from dragoman.training.dictionary import embedding
    from dragoman.training.dictionary.monolingual import open_text
    from dragoman.training.dictionary.vectors import write_vectors

    _require_apart([output], texts)
    with (
        writing(output) as file,
        open_text(texts, require_language(language), tokenizer) as text,
    ):
        write_vectors(embedding.embed(text, embedding.EmbeddingSettings().but(**settings)), file)


@dictionary.command("map")
@click.argument("source", type=PATH, metavar="SRC_EMB")
@click.argument("target", type=PATH, metavar="TGT_EMB")
@click.argument("outputs", nargs=2, metavar="SRC_OUT TGT_OUT")
@_seeds
@click.option("--test-dictionary", type=PATH, help="Word pairs to report precision at 1 on.")
@click.option("--rounds", type=click.IntRange(0), help="Of self-learning.  [default: 5]")
@click.option("--vocabulary", type=click.IntRange(1), help="Words to learn from.  [default: 15000]")
@threads_option
def map_command(
    source: Path,
    target: Path,
    outputs: tuple[str, str],
    seed_dictionary: Path | None,
    test_dictionary: Path | None,
    **options: Any,
) -> None:
    """Map two languages' vectors into one space."""
    from dragoman.training.dictionary import mapping
    from dragoman.training.dictionary.pairs import read_pairs
    from dragoman.training.dictionary.vectors import read_vectors, write_vectors

    _require_apart(outputs, [source, target, seed_dictionary, test_dictionary])
    seeds, test = (
        read_pairs(path) if path else None for path in (seed_dictionary, test_dictionary)
    )
    settings = mapping.MappingSettings().but(**options)
    with writing(outputs[0]) as first, writing(outputs[1]) as second:
        mapped = mapping.map_vectors(read_vectors(source), read_vectors(target), seeds, settings)
        if test is not None:
            right, covered, words = mapping.precision_at_1(*mapped, test, settings)
            figure = f"{right / covered:.2%} of {covered:,} covered words, out of {words:,}"
            print(f"Precision at 1: {figure}", file=sys.stderr)
        write_vectors(mapped[0], first)
        write_vectors(mapped[1], second)


@dictionary.command("ngrams")
@_text
@_output
@click.option("--probabilities", metavar="FILE", help="Also write every word's probability.")
@_sizes
@threads_option
def ngrams_command(
    texts: tuple[Path, ...],
    language: str,
    tokenizer: Any,
    output: str,
    probabilities: str | None,
    sizes: tuple[int, ...],
    threads: int | None,
) -> None:
    """List the commonest 1-, 2- and 3-grams of TEXTS, each with its probability."""
    from dragoman.base.languages import require_language
    from dragoman.training.dictionary import ngrams
    from dragoman.training.dictionary.monolingual import open_text

    _require_apart([output, probabilities], texts)
    with (
        writing(output) as file,
        open_text(texts, require_language(language), tokenizer) as text,
    ):
        ngrams.write_probabilities(ngrams.top_ngrams(text, sizes, threads), file)
        if probabilities:
            with writing(probabilities) as second:
                ngrams.write_probabilities(ngrams.word_probabilities(text), second)


@dictionary.command()
@click.argument("vectors", nargs=2, type=PATH, metavar="SRC_EMB TGT_EMB")
@click.argument("phrases", nargs=2, type=PATH, metavar="SRC_PHRASES TGT_PHRASES")
@click.argument("output", metavar="OUT")
@click.argument("k", type=click.IntRange(1), default=5000)
@click.option("--src_unigram_counts", type=PATH, help="token<TAB>probability, to weight words.")
@click.option("--trg_unigram_counts", type=PATH, help="The same, for the target.")
@click.option("--by-length", is_flag=True, help="Merge in a dictionary for each phrase length.")
@_scores
@threads_option
def induce(
    vectors: tuple[Path, Path],
    phrases: tuple[Path, Path],
    output: str,
    src_unigram_counts: Path | None,
    trg_unigram_counts: Path | None,
    scores: bool,
    **options: Any,
) -> None:
    """Pair the phrases that are each other's best match among K candidates (default 5000)."""
    from dragoman.training.dictionary import induction
    from dragoman.training.dictionary.pairs import write_pairs

    counts = src_unigram_counts, trg_unigram_counts
    _require_apart([output], [*vectors, *phrases, *counts])
    with writing(output) as file:
        source, target = map(induction.read_language, vectors, phrases, counts)
        write_pairs(induction.induce(source, target, **options), file, scores)


@dictionary.command()
@click.argument("dictionaries", nargs=-1, required=True, type=PATH)
@_output
def merge(dictionaries: tuple[Path, ...], output: str) -> None:
    """Add to the first dictionary each later pair of which neither side is present yet."""
    from dragoman.training.dictionary import pairs

    with writing(output) as file:
        pairs.write_pairs(pairs.merge(*map(pairs.read_pairs, dictionaries)), file, scores=True)


@dictionary.command()
@click.argument("model", type=PATH, metavar="PACK")
@click.argument("path", type=PATH, metavar="DICTIONARY")
@_pack_output
@_min_score
def extend(model: Path, path: Path, output: Path, min_score: float) -> None:
    """Add a dictionary's entries to a pack, for the words that it lacks."""
    from dragoman.phrase.formats import load_model
    from dragoman.phrase.formats.pack import require_room, write_pack
    from dragoman.training.dictionary.packing import extend_pack

    require_room(output)
    text = (loaded := load_model(model)).description.text
    languages = (text.source, text.target) if text else ()
    write_pack(extend_pack(loaded, _pairs(path, min_score, *languages)), output)


@dictionary.command()
@click.argument("path", type=PATH, metavar="DICTIONARY")
@click.argument("texts", nargs=-1, required=True, type=PATH, metavar="TARGET_TEXT...")
@_languages
@_pack_output
@_min_score
@click.option("--lm-order", type=click.IntRange(2, 10), help="[default: 5]")
@click.option("--memory", "memory_gb", type=click.FloatRange(1, 1e6), help="In GB.  [default: 5.5]")
@threads_option
def pack(
    path: Path,
    texts: tuple[Path, ...],
    source: str,
    target: str,
    output: Path,
    min_score: float,
    **settings: Any,
) -> None:
    """Make a pack from a dictionary alone, with a language model of the target text."""
    from dragoman.phrase.formats.pack import require_room, write_pack
    from dragoman.training.dictionary.packing import dictionary_pack
    from dragoman.training.phrase_model import TrainingSettings

    require_room(output)
    languages = start_training(source, target)
    pairs, chosen = _pairs(path, min_score, *languages), TrainingSettings().but(**settings)
    write_pack(dictionary_pack(pairs, *languages, texts, chosen), output)


def _pairs(path: Path, min_score: float, *languages: str) -> "list[Pair]":
    """A pair with no score is always kept."""
    from dragoman.training.dictionary.pairs import read_pairs

    if pairs := [
        p for p in read_pairs(path, *languages) if p.score is None or p.score >= min_score
    ]:
        return pairs
    raise SetupError(f"{path} has no pairs to use; give some, or lower --min-score.")


def _require_apart(outputs: Sequence[str | None], inputs: Sequence[Path | None]) -> None:
    """With this many paths in a row, one in the wrong place would cost hours of training."""
    taken = {os.path.realpath(path) for path in inputs if path}
    for output in filter(is_regular, filter(None, outputs)):
        if os.path.realpath(output) in taken:
            raise SetupError(f"{output} is given twice and would be overwritten; name a new file.")
        taken.add(os.path.realpath(output))
