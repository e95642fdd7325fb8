"""`dragoman models`: lists, fetches and removes Firefox's models."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from dragoman.base.errors import SetupError
from dragoman.cli.options import PATH, config_option, languages_option, registry_option


@click.group()
def models() -> None:
    """Firefox's models: what can be had, and what is on this machine."""


@models.command("list")
@languages_option("[default: all]")
@registry_option
@config_option
def list_models(config: Path | None, **flags: Any) -> None:
    """List the best released model for each direction, with its published quality on FLORES."""
    from dragoman.models.folder import ModelFolder
    from dragoman.models.registry import Registry, UnreadableRegistryError
    from dragoman.models.selection import ALL, Wanted
    from dragoman.runtime.settings import load_settings

    settings, folder = load_settings(config, flags), ModelFolder()
    here = {direction: each.release for direction, each in folder.pinned().items()}
    try:
        offered = Registry(settings.registry, index_seconds=10).index.releases
    except UnreadableRegistryError as error:
        if not (offered := folder.catalogue()) and not here:
            raise
        click.echo(f"{error} This is what it offered when it was last read.", err=True)
    languages = settings.languages if flags["languages"] else [ALL]
    rows = [["direction", "size", "MB", "licence", "BLEU", "COMET", "here"]]
    for direction, release in sorted((offered | here).items()):
        if Wanted(languages, languages).includes(release):
            hashes = {
                x.files.model.uncompressed_hash for x in (release, offered.get(direction, release))
            }
            state = "no" if direction not in here else "yes" if len(hashes) == 1 else "outdated"
            megabytes = f"{release.files.model.uncompressed_size / 1e6:.0f}"
            scores = [_rounded(release.score(metric)) for metric in ("bleu", "comet22")]
            rows.append(
                [direction, release.architecture, megabytes, release.license, *scores, state]
            )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


@models.command()
@languages_option("[default: those of the settings, or else update what is here]")
@click.option("--into", type=PATH, metavar="FOLDER", help="Make a folder for --registry to serve.")
@registry_option
@config_option
def pull(config: Path | None, into: Path | None, **flags: Any) -> None:
    """Fetch the models for some languages, or update them to the registry's best."""
    from dragoman.models.folder import ModelFolder
    from dragoman.models.registry import Registry
    from dragoman.models.selection import DEFAULT_LANGUAGES, Wanted, wanted_releases
    from dragoman.runtime.engines import check_model
    from dragoman.runtime.settings import load_settings

    settings, folder = load_settings(config, flags), ModelFolder(into)
    registry, before = Registry(settings.registry), folder.pinned()
    offered = registry.index.releases
    if settings.languages or not before:
        languages = settings.languages or DEFAULT_LANGUAGES
        releases = wanted_releases(Wanted(languages, languages), offered, registry.place)
    else:
        releases = [offered[direction] for direction in before if direction in offered]
    for release in releases:
        model = folder.fetch(registry, release, partial(check_model, pack=into is None))
        if (old := before.get(release.direction)) is None:
            click.echo(f"Fetched {release.name}.")
        elif old.paths != model.paths:
            click.echo(f"Updated {release.name}; workers use it from their next start.")
        else:
            click.echo(f"{release.name} is up to date.")


@models.command()
@click.argument("directions", nargs=-1, metavar="[DIRECTION]...")
@languages_option("Remove the models from and into these, apart from English.")
@click.option("--from-folder", type=PATH, metavar="FOLDER", help="One that `pull --into` made.")
def remove(
    directions: tuple[str, ...], languages: tuple[str, ...], from_folder: Path | None
) -> None:
    """Delete models from this machine, by DIRECTION, such as de-en, or by language."""
    from dragoman.models.folder import ModelFolder
    from dragoman.models.selection import Wanted
    from dragoman.runtime.engines import forget_model
    from dragoman.runtime.settings import load_settings

    if not (directions or languages):
        raise click.UsageError("Name a DIRECTION, such as de-en, or give --languages.")
    folder = ModelFolder(from_folder)
    here, chosen = folder.pinned(), [each.removeprefix("firefox-") for each in directions]
    if languages:
        codes = load_settings(None, {"languages": languages}).languages
        chosen += [d for d, each in here.items() if Wanted(codes, codes).includes(each.release)]
    if not chosen or not set(chosen) <= set(here):
        raise SetupError("No such model is here; `dragoman models list` shows those that are.")
    for direction in dict.fromkeys(chosen):
        forget_model(here[direction])
        folder.remove(direction)
        click.echo(f"Removed {here[direction].release.name}.")


def _rounded(score: float | None) -> str:
    return "-" if score is None else f"{score:.3g}"
