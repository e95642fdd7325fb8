"""`dragoman translate`, `classify` and `query`."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import click

from dragoman.cli.connection import connect, read_entries, server_options
from dragoman.cli.options import PATH, config_option, registry_option, together
from dragoman.cli.output import writing
from dragoman.files.lines import require_text

_service_options = together(
    server_options(default=None),
    click.option(
        "--model",
        "models",
        multiple=True,
        metavar="NAME_OR_PATH",
        help="To load here; with --server, the name of a served one.",
    ),
    click.option("--no-store", is_flag=True, help="Keep the text out of the cache."),
    registry_option,
    config_option,
)
_request_options = together(
    click.option("--from", "source", default="auto", show_default=True, metavar="LANGUAGE"),
    _service_options,
    click.option("--engine", type=click.Choice(["neural", "phrase", "auto"])),
    click.option(
        "--beam", "beam_size", type=click.IntRange(1, 16), help="[default: the model's own]"
    ),
    click.option("--n-best", type=click.IntRange(1, 16), help="How many hypotheses to give."),
    click.option("--glossary", "glossaries", multiple=True, metavar="NAME", help="A stored one."),
    click.option("--glossary-file", type=PATH, help="A CSV or TSV file, for this run."),
)


def _format(html: bool, markdown: bool, suffixes: set[str]) -> str:
    """A flag comes before the file's ending."""
    if html and markdown:
        raise click.UsageError("Give either --html or --markdown, not both.")
    if html or (not markdown and suffixes & {".html", ".htm", ".xhtml"}):
        return "html"
    return "markdown" if markdown or suffixes & {".md", ".markdown"} else "text"


def _connect(options: dict[str, Any], *targets: str) -> Any:
    """Takes out of the options what is not for the request."""
    server, models, config = (options.pop(name) for name in ("server", "models", "config"))
    if server and len(models) > 1:
        raise click.UsageError("With --server, give at most one --model.")
    if path := options.pop("glossary_file", None):
        entries, *others = (read_entries(path, options["source"], each) for each in targets)
        if any(each != entries for each in others):
            raise click.UsageError("--glossary-file has a column for each language; give one --to.")
        options["glossary_entries"] = entries
    options["model"] = models[0] if server and models else None
    pair = options.get("source", "auto"), targets
    return connect(server, config, *models, pair=pair, registry=options.pop("registry"))


@click.command()
@click.argument("texts", nargs=-1, metavar="[TEXT]...")
@click.option("-i", "--input", "input_path", metavar="FILE", help="UTF-8, one text a line.")
@click.option("-o", "--output", "output_path", metavar="FILE", default="-")
@click.option("--to", "target", required=True, metavar="LANGUAGE")
@_request_options
@click.option("--html", is_flag=True, help="The texts are HTML, and a file is one document.")
@click.option("--markdown", is_flag=True, help="The same for Markdown.")
@click.option("--jsonl", is_flag=True, help="Each line is a JSON object; so are those of *.jsonl.")
@click.option(
    "--field",
    "fields",
    multiple=True,
    help="To translate, in JSON Lines, *.csv or *.tsv.  [default: text]",
)
@click.option("--sections", is_flag=True, help="Each line is a JSON object with sections.")
@click.option("--align", is_flag=True, help="Give word alignments; implies --json.")
@click.option("--json", "as_json", is_flag=True, help="Write whole results, as --n-best does.")
def translate(
    texts: tuple[str, ...],
    input_path: str | None,
    output_path: str,
    html: bool,
    markdown: bool,
    jsonl: bool,
    fields: tuple[str, ...],
    sections: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Translate each TEXT, or a file, or the standard input."""
    from dragoman.cli.translating.item import Item
    from dragoman.cli.translating.items import read_fields, read_texts
    from dragoman.cli.translating.results import translate_items, write_translations
    from dragoman.cli.translating.section_files import (
        holds_sections,
        read_documents,
        write_documents,
    )
    from dragoman.cli.translating.table_items import refuse_columns

    if texts and input_path:
        raise click.UsageError("Give either TEXT or --input, not both.")
    suffixes = {suffix.lower() for suffix in Path(input_path or "").suffixes}
    path, jsonl = input_path or "-", jsonl or bool(suffixes & {".jsonl", ".ndjson", ".json"})
    if sections and (texts or fields):
        raise click.UsageError("--sections reads whole documents; give no TEXT or --field.")
    sections = sections or (jsonl and not fields and holds_sections(path))
    fields = fields or (("text",) if jsonl else ())
    options["format"] = form = _format(html, markdown, suffixes)
    as_json = as_json or options["align"] or options["n_best"] is not None
    is_table = not jsonl and bool(suffixes & {".csv", ".tsv"})
    items: Any
    if sections:
        items, total = read_documents(path)
    elif texts:
        items, total = [Item([require_text(text, "An argument")]) for text in texts], len(texts)
    elif fields:
        items, total = read_fields(path, fields, is_table)
    else:
        if is_table:
            refuse_columns(path)
        items, total = read_texts(path, form, is_table, whole=as_json)
    with writing(output_path) as output, _connect(options, options["target"]) as client:
        client.translate([], **options)  # a bad pair or option fails here, and only once
        bar = {"total": total, "disable": bool(texts) or output.isatty() or None}
        if sections:
            answer = partial(client.translate_sections, **options)
            failures = write_documents(items, answer, output, as_json, **bar)
        else:
            priority = "interactive" if texts else "bulk"
            answers = translate_items(client, items, priority=priority, **options)
            unit = "line" if form == "text" or texts or fields else "piece"
            failures = write_translations(answers, output, as_json, unit, **bar)
    if failures:
        sys.exit(1)


@click.command()
@click.option("-i", "--input", "input_path", metavar="FILE", default="-", help="JSON Lines.")
@click.option("-o", "--output", "output_path", metavar="FILE", default="-")
@click.option("--language", required=True)
@_service_options
def classify(input_path: str, output_path: str, **options: Any) -> None:
    """Add a topic to each section of each document."""
    from dragoman.cli.translating.section_files import read_documents, write_documents
    from dragoman.client import Section

    documents, total = read_documents(input_path)
    with writing(output_path) as output, _connect(options) as client:

        def answer(sections: list[list[str]]) -> list[Section]:
            return [Section((), topic) for topic in client.classify_sections(sections, **options)]

        bar = {"total": total, "disable": output.isatty() or None}
        failures = write_documents(documents, answer, output, False, **bar)
    if failures:
        sys.exit(1)


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("text")
@click.option(
    "--to", "targets", required=True, multiple=True, metavar="LANGUAGE", help="One or more."
)
@_request_options
@click.option(
    "--syntax", type=click.Choice(["plain", "lucene"]), default="plain", show_default=True
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["json", "lucene", "elasticsearch"]),
    default="json",
    show_default=True,
)
@click.option(
    "--policy",
    type=click.Choice(["first", "only", "all"]),
    default="all",
    show_default=True,
    help="The user's language first, or only, or all alike.",
)
@click.option("--keyword-field", "keyword_fields", multiple=True, help="A field not to translate.")
@click.option(
    "--field", "named", multiple=True, metavar="LANGUAGE=FIELD", help="A field to search."
)
def query(
    text: str,
    targets: tuple[str, ...],
    form: str,
    policy: Any,
    named: tuple[str, ...],
    **options: Any,
) -> None:
    """Translate a search query, with weighted alternatives."""
    from dragoman.cli.translating.results import plain
    from dragoman.files.json_lines import as_json_line

    fields: dict[str, list[str]] = {}
    for language, _, field in (each.partition("=") for each in named):
        if not (language and field):
            raise click.UsageError("Give --field a language and a name, as in de=title_de.")
        fields.setdefault(language, []).append(field)
    languages = [code for each in targets for code in each.split(",")]
    with _connect(options, *languages) as client:
        result = client.translate_query(
            require_text(text, "The query"), target=languages, **options
        )
    if form == "lucene":
        click.echo(result.lucene(policy, fields or None))
    elif form == "elasticsearch":
        click.echo(as_json_line({"query": result.elasticsearch(policy, fields or None)}))
    else:
        click.echo(as_json_line(plain(vars(result))))
