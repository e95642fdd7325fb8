"""`dragoman train`, `distill`, `align` and `evaluate`."""

import contextlib
import json
import logging
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dragoman.base.errors import SetupError
from dragoman.cli.connection import Server, connect, server_options
from dragoman.cli.options import PATH, together
from dragoman.cli.output import writing
from dragoman.files.lines import read_lines, require_equal_lengths

if TYPE_CHECKING:
    from dragoman.training.distillation import Teacher
    from dragoman.training.parallel_text import ParallelText

threads_option = click.option("--threads", type=click.IntRange(1, 256), help="[default: the cores]")

corpus_options = together(
    click.argument("corpus", nargs=-1, required=True, type=PATH),
    click.option("--dev", nargs=2, type=PATH, metavar="FILE [FILE]", help="[default: held out]"),
    click.option("--columns", nargs=2, type=click.IntRange(1, 1000), help="Of a TSV, from 1."),
)
_training_options = together(
    click.option("--from", "source", required=True, metavar="LANGUAGE"),
    click.option("--to", "target", required=True, metavar="LANGUAGE"),
    click.option("-o", "--output", type=PATH, required=True, metavar="PACK"),
    click.option("--work", type=PATH, help="Keep the steps here.  [default: PACK.work, removed]"),
    click.option(
        "--memory", "memory_gb", type=click.FloatRange(1, 1e6), help="In GB.  [default: 5.5]"
    ),
    click.option(
        "--max-tokens", type=click.IntRange(1, 255), help="In a sentence.  [default: 100]"
    ),
    click.option("--max-phrase-length", type=click.IntRange(1, 15), help="[default: 6]"),
    click.option("--lm-order", type=click.IntRange(2, 10), help="[default: 5]"),
    click.option("--tuning-rounds", type=click.IntRange(0), help="[default: 6]"),
    click.option("--seed", type=click.IntRange(0), help="[default: 0]"),
    threads_option,
)


class OneOrTwoDevFiles(click.Command):
    """Click's options take a fixed number of values, so a lone file is given twice."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "--dev" in args[:-1]:
            first = args.index("--dev") + 1
            if [*args, "-"][first + 1].startswith("-"):
                args.insert(first, args[first])
        return super().parse_args(ctx, args)


@click.group()
def train() -> None:
    """Train a model on your own text."""


@train.command(cls=OneOrTwoDevFiles)
@corpus_options
@click.option("--monolingual", multiple=True, type=PATH, help="More target-language text.")
@_training_options
def phrase(
    corpus: tuple[Path, ...],
    dev: tuple[Path, Path] | None,
    monolingual: tuple[Path, ...],
    columns: tuple[int, int] | None,
    source: str,
    target: str,
    output: Path,
    work: Path | None,
    **settings: Any,
) -> None:
    """Make a tuned pack from CORPUS: two aligned files, a TSV or a TMX file."""
    from dragoman.training.phrase_model import TrainingSettings, train_phrase_model

    text, dev_text = parallel_texts(corpus, dev, start_training(source, target), columns)
    chosen = TrainingSettings().but(**settings)
    train_phrase_model(text, output, dev_text, monolingual, chosen, work)


@click.command()
@click.argument("texts", nargs=-1, required=True, type=PATH)
@click.option("--model", metavar="NAME_OR_PATH", help="The teacher.  [default: google-t5/t5-small]")
@server_options(default=None)
@click.option("--beam", type=click.IntRange(1, 16), default=1, show_default=True)
@_training_options
def distill(
    texts: tuple[Path, ...],
    model: str | None,
    server: Server | None,
    beam: int,
    source: str,
    target: str,
    output: Path,
    work: Path | None,
    **settings: Any,
) -> None:
    """Make a pack from a neural model's translations of TEXTS, such as documents or a query log."""
    from dragoman.training import distillation
    from dragoman.training.phrase_model import TrainingSettings

    source, target = start_training(source, target)
    with teaching(server, model, source, target, beam) as (teacher, name):
        chosen = TrainingSettings().but(**settings)
        distillation.distill(texts, source, target, teacher, name, output, chosen, work)


@click.command()
@click.argument("source")
@click.argument("target")
@click.option("-o", "--output", metavar="FILE", default="-")
@click.option("--gold", type=PATH, help="Links for the first pairs, to report the error rate.")
@threads_option
def align(source: str, target: str, output: str, gold: Path | None, threads: int | None) -> None:
    """Write the word links, source-target from 0, of two files of tokenised lines."""
    from dragoman.phrase.arrays import Ragged
    from dragoman.phrase.formats import spelling
    from dragoman.training.alignment import aligner
    from dragoman.training.alignment.files import compare, link_pairs, read_gold, read_tokenised

    sides = read_tokenised(source, target)
    golds = read_gold(gold, *sides) if gold else []
    found: list[list[tuple[int, int]]] = []

    def write(links: Ragged) -> None:
        file.write(spelling.join([spelling.links(links)], ""))
        if len(found) < len(golds):
            found.extend(link_pairs(links))

    with writing(output) as file:
        aligner.align(*sides, write, threads)
    if golds:
        figures = compare(found, golds)
        print("AER {:.2%}, precision {:.2%}, recall {:.2%}".format(*figures), file=sys.stderr)


@click.command()
@click.argument("hypotheses")
@click.argument("references", nargs=-1, required=True)
@click.option("--baseline", metavar="FILE", help="Another system's output, for a paired test.")
@click.option(
    "--to", "target", default="", metavar="LANGUAGE", help="Needed for zh, ja, ko and th."
)
@click.option("--lowercase", is_flag=True)
@click.option("--json", "as_json", is_flag=True)
def evaluate(
    hypotheses: str,
    references: tuple[str, ...],
    baseline: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Score translations by BLEU and chrF, with 95% bootstrap intervals."""
    from dragoman.quality import scores

    names = [baseline, hypotheses] if baseline else [hypotheses]
    texts = {name: list(read_lines(name)) for name in [*names, *references]}
    for name, lines in texts.items():
        require_equal_lengths(hypotheses, name, len(texts[hypotheses]), len(lines))
    if not any(map(str.strip, texts[references[0]])):
        raise SetupError(f"{references[0]} is empty; give the reference translations.")
    options["target"] = options["target"].lower().replace("_", "-")
    systems, truths = ([texts[name] for name in each] for each in (names, references))
    for name, found in zip(names, scores.evaluate(systems, truths, **options), strict=True):
        for score in found:
            test = "" if score.p_value is None else f", p = {score.p_value:.4f}"
            interval = f"({score.mean:.2f} ± {score.margin:.2f}{test})"
            line = f"{name}: {score.metric} {score.value:.2f} {interval}  {score.signature}"
            click.echo(json.dumps({"system": name, **score._asdict()}) if as_json else line)


def start_training(source: str, target: str) -> tuple[str, str]:
    from dragoman.base.languages import require_language

    logging.getLogger("dragoman.training").setLevel(logging.INFO)
    return require_language(source), require_language(target)


def parallel_texts(
    corpus: tuple[Path, ...],
    dev: tuple[Path, Path] | None,
    pair: tuple[str, str],
    columns: tuple[int, int] | None,
) -> tuple["ParallelText", "ParallelText | None"]:
    from dragoman.training.parallel_text import ParallelText

    if len(corpus) > 2:
        raise click.UsageError("Give two aligned files, or one TSV or TMX file.")
    dev_text = ParallelText(tuple(dict.fromkeys(dev)), *pair, columns) if dev else None
    return ParallelText(corpus, *pair, columns), dev_text


@contextlib.contextmanager
def teaching(
    server: Server | None, model: str | None, source: str, target: str, beam: int | None
) -> Iterator[tuple["Teacher", str]]:
    """A teacher, and a name that changes with anything that changes its translations."""
    options: dict[str, Any] = {"source": source, "target": target, "beam_size": beam}
    options |= {"model": server and model, "engine": "neural", "priority": "bulk", "no_store": True}
    with connect(server, None, model, pair=(source, [target])) as client:

        def teacher(sentences: list[str]) -> list[str]:
            results = client.translate(sentences, **options)
            return ["" if result.error or result.marks else result.text for result in results]

        yield teacher, f"{client.translate([''], **options)[0].model_version} {beam}"
