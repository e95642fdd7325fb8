"""`dragoman decode`, `score` and `pack`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from dragoman.base.errors import SetupError
from dragoman.cli.options import PATH
from dragoman.cli.output import writing
from dragoman.files.lines import count_lines, read_aligned, read_lines, split_tokens

_model = click.option(
    "--model", type=PATH, required=True, help="A pack, moses.ini, Joshua config or bare table."
)
_lm = click.option("--lm", type=PATH, help="An ARPA file, for a bare table.")
_output = click.option("-o", "--output", metavar="FILE", default="-")
_search = click.option(
    "--search",
    "algorithm",
    type=click.Choice(["stack", "monotone", "swap", "mcmc", "chart"]),
    help="[default: the model's own]",
)
_pop_limit = click.option(
    "--pop-limit", type=click.IntRange(1, 100_000), help="Hypotheses for each stack or cell."
)
_distortion_limit = click.option("--distortion-limit", type=click.IntRange(0, 63))


@click.command()
@_model
@_lm
@click.option("-i", "--input", "input_path", metavar="FILE", default="-")
@_output
@_search
@click.option("--n-best", type=click.IntRange(1, 100_000), help="Write Moses' n-best format.")
@click.option("--spans", is_flag=True, help="Add phrase spans to the n-best format.")
@click.option("--links", is_flag=True, help="Add word alignments to the n-best format.")
@click.option("--scores", is_flag=True, help="Write the model score before each translation.")
@click.option("--mark-unknown", is_flag=True, help="Write UNK before each word passed through.")
@click.option("--threads", type=click.IntRange(1, 256), help="[default: the cores]")
@_pop_limit
@_distortion_limit
@click.option("--beam-width", type=click.FloatRange(0, 1e30, min_open=True), help="In model score.")
@click.option("--samples", type=click.IntRange(1, 10**7), help="For mcmc.  [default: 500]")
@click.option("--burn-in", type=click.IntRange(0, 10**7), help="For mcmc.  [default: 50]")
@click.option("--seed", type=click.IntRange(0, 2**63 - 1), help="For mcmc.  [default: 0]")
@click.option(
    "--posterior-scale", type=click.FloatRange(0, 1e6, min_open=True), help="For mcmc: sharpens it."
)
@click.option("--minimum-risk", is_flag=True, default=None, help="For mcmc: pick by expected BLEU.")
def decode(
    model: Path,
    lm: Path | None,
    input_path: str,
    output: str,
    n_best: int | None,
    spans: bool,
    links: bool,
    scores: bool,
    mark_unknown: bool,
    threads: int | None,
    **search: Any,
) -> None:
    """Translate tokenised lines with a statistical model."""
    from tqdm import tqdm

    from dragoman.base.parallel import run_in_order
    from dragoman.phrase.decoder import Decoder
    from dragoman.phrase.formats import load_model
    from dragoman.phrase.formats.n_best import n_best_line

    total, loaded = count_lines(input_path), load_model(model, lm)
    decoder = Decoder(loaded, loaded.description.search.but(**search))

    def translate(numbered: tuple[int, str]) -> str:
        number, line = numbered
        with _on_line(number + 1):
            found = decoder.decode(split_tokens(line), n_best or 1)
        if n_best or spans or links:
            return "\n".join(n_best_line(number, each, spans, links) for each in found)
        passed = {p.target_start for p in found[0].phrases if p.rule < 0} if mark_unknown else ()
        words = ["UNK" * (i in passed) + word for i, word in enumerate(found[0].words)]
        return " ".join([f"{found[0].score:.4f}"] * scores + words)

    def write(result: str) -> None:
        file.write(result + "\n")
        progress.update()

    with (
        writing(output) as file,
        tqdm(total=total, unit=" lines", disable=file.isatty() or None) as progress,
    ):
        run_in_order(translate, enumerate(read_lines(input_path)), write, threads)


@click.command()
@click.argument("source")
@click.argument("translations")
@_model
@_lm
@_output
def score(source: str, translations: str, model: Path, lm: Path | None, output: str) -> None:
    """Score tokenised translations, summing over all their alignments.

    Each line gives log10 of the whole, of the language model and of the translation model.
    """
    from dragoman.phrase.decoder import Decoder
    from dragoman.phrase.formats import load_model
    from dragoman.phrase.marginal import score_translation

    pairs, decoder, total = read_aligned(source, translations), Decoder(load_model(model, lm)), 0.0
    with writing(output) as file:
        for number, pair in enumerate(pairs, 1):
            with _on_line(number):
                scores = score_translation(decoder, *map(split_tokens, pair))
            total += sum(scores)
            print(*(f"{value:.6f}" for value in (sum(scores), *scores)), sep="\t", file=file)
    print(f"Total: {total:.6f}", file=sys.stderr)


@click.group()
def pack() -> None:
    """Make and export packs, the stored form of a statistical model."""


@pack.command()
@click.argument("model", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, metavar="PACK")
@click.option("--from", "source", required=True, metavar="LANGUAGE")
@click.option("--to", "target", required=True, metavar="LANGUAGE")
@click.option(
    "--tokenizer",
    type=click.Choice(["moses", "whitespace"]),
    default="moses",
    show_default=True,
    help="How the model's training text was split.",
)
@_lm
@_search
@_pop_limit
@_distortion_limit
def convert(
    model: Path,
    output: Path,
    source: str,
    target: str,
    tokenizer: Any,
    lm: Path | None,
    **search: Any,
) -> None:
    """Make a pack from a moses.ini, a Joshua config or a bare table."""
    from dragoman.base.languages import require_language
    from dragoman.phrase.decoder import Decoder
    from dragoman.phrase.description import TextSettings
    from dragoman.phrase.formats import load_model
    from dragoman.phrase.formats.pack import require_room, write_pack
    from dragoman.phrase.plain_text import has_entities

    source, target = require_language(source), require_language(target)
    require_room(output)
    loaded = load_model(model, lm)
    escaped = has_entities(loaded.vocabulary)
    text = TextSettings(source=source, target=target, tokenizer=tokenizer, escaped=escaped)
    description = loaded.description.but(text=text, search=loaded.description.search.but(**search))
    write_pack(Decoder(replace(loaded, description=description)).model, output)


@pack.command()
@click.argument("model", type=PATH, metavar="PACK")
@click.option("-o", "--output", type=PATH, required=True, metavar="FOLDER")
def export(model: Path, output: Path) -> None:
    """Write a pack as moses.ini, its tables and its ARPA language model."""
    from dragoman.phrase.formats import load_model
    from dragoman.phrase.formats.moses_export import export_moses

    export_moses(load_model(model), output)


@contextmanager
def _on_line(number: int) -> Iterator[None]:
    try:
        yield
    except SetupError as error:
        raise SetupError(f"Line {number}: {error}") from None
