"""`dragoman train neural` and `dragoman train classifier`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dragoman.base.errors import SetupError
from dragoman.cli.connection import Server, server_options
from dragoman.cli.offline.training_commands import (
    OneOrTwoDevFiles,
    corpus_options,
    parallel_texts,
    start_training,
    teaching,
    threads_option,
)
from dragoman.cli.options import PATH, Command, together

if TYPE_CHECKING:
    from dragoman.training.neural.recipe import Data
    from dragoman.training.storage import Workspace

_COLUMN = click.IntRange(1, 1000)


def _number(
    name: str, kind: type, default: object, meaning: str = ""
) -> Callable[[Command], Command]:
    return click.option(f"--{name}", type=kind, help=f"{meaning}  [default: {default}]".strip())


_network_options = together(
    click.option("-o", "--output", type=PATH, required=True, metavar="MODEL"),
    click.option("--work", type=PATH, help="Keep the run here.  [default: MODEL.work, removed]"),
    click.option("--topics", metavar="FILE|biography", help="Groups headings into topics."),
    click.option(
        "--architecture", type=click.Choice(["lstm", "gru", "transformer"]), help="[default: lstm]"
    ),
    _number("width", int, "256; transformer 192"),
    _number("embedding", int, "200; transformer 192"),
    _number("encoder-layers", int, "2; transformer 4"),
    _number("heads", int, 4, "Of attention."),
    _number("feed-forward", int, "none; transformer 768", "The inner width."),
    click.option("--bidirectional/--unidirectional", default=True, help="A recurrent encoder."),
    _number("vocabulary", int, 8000, "At most."),
    _number("batch-tokens", int, "256 to 4096, by the corpus's size"),
    _number("learning-rate", float, 0.008),
    _number("dropout", float, 0.2, "From the second pass, or later on a large corpus."),
    _number("seed", int, 0),
    _number("epochs", float, 20, "The most passes."),
    _number("minutes", float, "none", "The time budget."),
    _number("patience", int, 5, "Stop after this many validations with no gain."),
    click.option("--device", type=click.Choice(["auto", "cpu", "cuda"])),
    click.option("--precision", type=click.Choice(["auto", "float32", "bfloat16"])),
    threads_option,
)


@click.command(cls=OneOrTwoDevFiles)
@corpus_options
@click.option("--from", "source", required=True, metavar="LANGUAGE")
@click.option("--to", "target", required=True, metavar="LANGUAGE")
@click.option(
    "--section-columns",
    nargs=2,
    type=_COLUMN,
    help="The document's and the heading's. Makes the model read sections.",
)
@click.option("--labelled", multiple=True, type=PATH, help="More sections, with no translations.")
@click.option("--teacher", metavar="NAME_OR_PATH", help="Learn from its translations of CORPUS.")
@server_options(default=None)
@click.option("--beam", type=click.IntRange(1, 16), help="The teacher's.  [default: its own]")
@_number("decoder-layers", int, 2)
@_number("max-words", int, 50, "In a sentence.")
@_network_options
def neural(
    corpus: tuple[Path, ...],
    dev: tuple[Path, Path] | None,
    columns: tuple[int, int] | None,
    source: str,
    target: str,
    section_columns: tuple[int, int] | None,
    labelled: tuple[Path, ...],
    topics: str | None,
    teacher: str | None,
    server: Server | None,
    beam: int | None,
    **settings: Any,
) -> None:
    """Train a translator on CORPUS: two aligned files, a TSV or a TMX file.

    With --teacher or --server, CORPUS is one file of text in the source language.
    """
    from dragoman.training.distillation import teach
    from dragoman.training.neural.sections import SectionedText, monolingual_sections
    from dragoman.training.neural.topics import Topics

    is_taught = bool(teacher or server)
    if (labelled or topics) and not section_columns:
        raise click.UsageError("--labelled and --topics are for sections; give --section-columns.")
    if section_columns and not columns:
        raise click.UsageError("With --section-columns, name the two languages' --columns.")
    if is_taught and (len(corpus) > 1 or section_columns):
        raise click.UsageError("With a teacher, give one file of plain source text.")
    pair, grouping = start_training(source, target), Topics.read(topics) if topics else Topics()
    text, dev_text = parallel_texts(corpus, dev, pair, columns)

    def gather(workspace: "Workspace") -> "Data":
        from dragoman.training.neural.recipe import Data

        pairs = text
        if is_taught:
            with teaching(server, teacher, *pair, beam) as (translate, name):
                pairs = teach(workspace, corpus, *pair, translate, name)
        texts = [SectionedText(pairs, section_columns, grouping)]
        if columns and section_columns:
            layout = pair[0], columns[0], section_columns, grouping
            texts += [monolingual_sections(path, *layout) for path in labelled]
        return Data(texts, SectionedText(dev_text, section_columns, grouping) if dev_text else None)

    _train(gather, **settings)


@click.command()
@click.argument("sections", nargs=-1, required=True, type=PATH)
@click.option("--language", required=True)
@click.option("--dev", type=PATH, help="[default: held out]")
@click.option("--column", type=_COLUMN, help="The sentence's.  [default: 3]")
@click.option(
    "--section-columns",
    nargs=2,
    type=_COLUMN,
    help="The document's and the heading's.  [default: 1 2]",
)
@_network_options
def classifier(
    sections: tuple[Path, ...],
    language: str,
    dev: Path | None,
    column: int | None,
    section_columns: tuple[int, int] | None,
    topics: str | None,
    **settings: Any,
) -> None:
    """Learn the topics of SECTIONS: TSV files with a document, a heading and a sentence a row."""
    from dragoman.training.neural.recipe import Data
    from dragoman.training.neural.sections import monolingual_sections
    from dragoman.training.neural.topics import Topics

    language, _ = start_training(language, language)
    layout = language, column, section_columns, Topics.read(topics) if topics else Topics()
    texts = [monolingual_sections(path, *layout) for path in sections]
    data = Data(texts, monolingual_sections(dev, *layout) if dev else None)
    _train(lambda _: data, **settings)


def _train(
    gather: Callable[["Workspace"], "Data"], output: Path, work: Path | None, **settings: Any
) -> None:
    from pydantic import ValidationError

    from dragoman.neural.trained.description import Shape
    from dragoman.training.neural.model_folder import require_room
    from dragoman.training.neural.recipe import train_network
    from dragoman.training.neural.settings import Budget, Recipe
    from dragoman.training.storage import workspace_for

    def chosen(kind: Any) -> dict[str, Any]:
        return {key: settings[key] for key in kind.model_fields if settings.get(key) is not None}

    try:
        recipe = Recipe(shape=Shape(**chosen(Shape)), **chosen(Recipe))
        budget = Budget(**chosen(Budget))
    except ValidationError as error:
        fault = error.errors()[0]
        option = "".join(f"--{name}: ".replace("_", "-") for name in fault["loc"])
        raise SetupError(f"{option}{fault['msg'].removeprefix('Value error, ')}.") from None
    require_room(output)
    with workspace_for(output, work) as workspace:
        train_network(workspace, gather(workspace), output, recipe, budget)
