"""`dragoman dict`: dictionaries from monolingual text."""

import click


@click.group("dict")
def dictionary() -> None:
    """Make a dictionary without parallel text."""
