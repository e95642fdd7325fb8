"""`dragoman admin`: manages a running service."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dragoman.cli.connection import Server, connect, read_entries, server_options
from dragoman.cli.options import PATH, together
from dragoman.cli.output import writing

if TYPE_CHECKING:
    from dragoman.v1.translation_pb2 import Canary

_running = server_options(default="localhost:50051")
_MOST_PAIRS = 12


@click.group()
def admin() -> None:
    """Manage a running service."""


@admin.command()
@_running
def models(server: Server) -> None:
    """List each live model's name, version, engine, workers, pairs, and those that it answers."""
    with connect(server) as client:
        for each in client.list_models():
            answered = "all" if len(each.answers) == len(each.pairs) else _listed(each.answers)
            facts = each.name, each.version, each.engine, each.worker_count, _listed(each.pairs)
            click.echo("\t".join([*map(str, facts), f"answers {answered or 'none'}"]))


@admin.group()
def route() -> None:
    """Which model answers a language pair."""


_pair = together(
    click.option("--from", "source_language_code", required=True, metavar="LANGUAGE"),
    click.option("--to", "target_language_code", required=True, metavar="LANGUAGE"),
)


@route.command("list")
@_running
def list_routes(server: Server) -> None:
    """List the routes that are set, and whether their models have workers."""
    from dragoman.v1.translation_pb2 import ListRoutesRequest

    with connect(server) as client:
        routes, live = client.call("ListRoutes", ListRoutesRequest()).routes, client.list_models()
    for each in routes:
        is_live = any(m.name == each.model and each.model_version in ("", m.version) for m in live)
        pair = f"{each.source_language_code} to {each.target_language_code}"
        state = "live" if is_live else "no workers"
        click.echo(f"{pair}\t{each.model}\t{each.model_version or 'any version'}\t{state}")


@route.command("set")
@click.argument("model")
@_pair
@click.option("--version", "model_version", default="", help="[default: the one served longest]")
@_running
def set_route(server: Server, **fields: str) -> None:
    """Make MODEL answer a pair, on every gateway."""
    from dragoman.v1.translation_pb2 import PutRouteRequest, Route

    with connect(server) as client:
        client.call("PutRoute", PutRouteRequest(route=Route(**fields)))
    click.echo(
        "{model} now answers {source_language_code} to {target_language_code}.".format(**fields)
    )


@route.command("clear")
@_pair
@_running
def clear_route(server: Server, **pair: str) -> None:
    """Give a pair back to the model that has served longest."""
    from dragoman.v1.translation_pb2 import DeleteRouteRequest

    with connect(server) as client:
        client.call("DeleteRoute", DeleteRouteRequest(**pair))


@admin.group()
def cache() -> None:
    """The cache of translations."""


@cache.command()
@_running
def purge(server: Server) -> None:
    """Forget every cached translation, in Redis and in every gateway."""
    with connect(server) as client:
        client.purge_cache()
    click.echo("The cache is purged.")


@admin.group()
def glossary() -> None:
    """Stored glossaries."""


@glossary.command()
@click.argument("name")
@click.argument("file", type=PATH)
@click.option("--from", "source", default="", metavar="LANGUAGE", help="[default: any]")
@click.option("--to", "target", default="", metavar="LANGUAGE", help="[default: any]")
@_running
def put(name: str, file: Path, source: str, target: str, server: Server) -> None:
    """Store a CSV or TSV file, in place of any glossary of that name."""
    entries = read_entries(file, source, target)
    with connect(server) as client:
        client.put_glossary(name, entries, source=source, target=target)
    click.echo(f"Stored {len(entries)} entries as {name}.")


@glossary.command()
@click.argument("name")
@_running
def get(name: str, server: Server) -> None:
    """Write a glossary as TSV, which `put` reads back."""
    from dragoman.text.glossary_files import glossary_as_tsv

    with connect(server) as client, writing("-") as output:
        entries = client.get_glossary(name).entries
        output.write(glossary_as_tsv((x.source, x.target, x.whole_query) for x in entries))


@glossary.command("list")
@_running
def list_glossaries(server: Server) -> None:
    """List each glossary's name, pair and number of entries."""
    with connect(server) as client:
        for each in client.list_glossaries():
            click.echo(
                f"{each.name}\t{each.source or 'any'} to {each.target or 'any'}\t{each.entry_count}"
            )


@glossary.command()
@click.argument("name")
@_running
def delete(name: str, server: Server) -> None:
    """Delete a glossary."""
    with connect(server) as client:
        client.delete_glossary(name)


@admin.group()
def baseline() -> None:
    """The canaries, and the baselines that they are compared with."""


@baseline.command("list")
@click.option("--worst", is_flag=True, help="Also show the sentences that got worse.")
@_running
def list_baselines(worst: bool, server: Server) -> None:
    """Show each canary's latest BLEU beside its baseline."""
    from dragoman.v1.translation_pb2 import ListCanariesRequest

    with connect(server) as client:
        canaries = client.call("ListCanaries", ListCanariesRequest()).canaries
    for canary in canaries:
        click.echo(_describe(canary))
        if not worst:
            continue
        for each in canary.regressions:
            for side in "source", "reference", "baseline", "latest":
                click.echo(f"    {side:10} {getattr(each, side)}")
            click.echo()
    if not canaries:
        click.echo("No canary has run yet.", err=True)


@baseline.command()
@click.option("--set", "reference_set", default="", metavar="NAME", help="[default: all]")
@click.option("--from", "source_language_code", default="", metavar="LANGUAGE")
@click.option("--to", "target_language_code", default="", metavar="LANGUAGE")
@click.option("--engine", type=click.Choice(["neural", "phrase"]))
@_running
def accept(engine: str | None, server: Server, **which: str) -> None:
    """Make the latest runs the baselines."""
    from dragoman.v1.translation_pb2 import AcceptBaselineRequest

    request = AcceptBaselineRequest(**which, engine=engine and f"ENGINE_{engine.upper()}")
    with connect(server) as client:
        for canary in client.call("AcceptBaseline", request).canaries:
            click.echo(f"Accepted {_describe(canary)}")


@admin.command()
@click.argument("file", default="-")
@_running
def backup(file: str, server: Server) -> None:
    """Write every tenant's glossaries, the baselines and the routes to FILE."""
    from dragoman.cli.backups import write_backup

    with connect(server) as client, writing(file) as output:
        count = write_backup(client, output)
    click.echo(f"Saved {count} records.", err=True)


@admin.command()
@click.argument("file", default="-")
@_running
def restore(file: str, server: Server) -> None:
    """Store what a backup holds, in place of records of the same names. Others stay."""
    from dragoman.cli.backups import read_backup, restore_records

    records = read_backup(file)
    with connect(server) as client:
        restore_records(client, records)
    click.echo(f"Restored {len(records)} records.")


def _listed(pairs: Sequence[tuple[str, str]]) -> str:
    if len(pairs) > _MOST_PAIRS:
        return f"{len(pairs):,} pairs"
    return ", ".join(f"{source} to {target}" for source, target in pairs)


def _describe(canary: "Canary") -> str:
    from dragoman.v1.translation_pb2 import Engine

    new, old = canary.latest, canary.baseline
    engine = Engine.Name(new.engine).removeprefix("ENGINE_").lower()
    return (
        f"{new.reference_set}, {new.source_language_code} to {new.target_language_code}, {engine}: "
        f"BLEU {new.bleu:.2f} ({new.model} {new.model_version}), "
        f"baseline {old.bleu:.2f} ({old.model} {old.model_version}), "
        f"difference {canary.difference:+.2f} "
        f"[{canary.difference_low:+.2f}, {canary.difference_high:+.2f}]"
    )
