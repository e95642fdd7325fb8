"""Pieces that many commands' options are made of."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

PATH = click.Path(path_type=Path)


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Several options as one decorator. The help lists them in this order."""

    def add(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add


config_option = click.option("--config", type=PATH, envvar="DRAGOMAN_CONFIG", help="A TOML file.")
registry_option = click.option(
    "--registry", metavar="URL_OR_FOLDER", help="Where models come from.  [default: Mozilla]"
)


def languages_option(meaning: str) -> Callable[[Command], Command]:
    return click.option("--languages", multiple=True, metavar="en,de,fr|all", help=meaning)
