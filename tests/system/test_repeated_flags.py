"""No command drops a repeated flag in silence."""

import click
import pytest
from click.testing import CliRunner

from dragoman.cli.main import main


def single_flags(command, path=()):
    for name, inner in getattr(command, "commands", {}).items():
        yield from single_flags(inner, (*path, name))
    for flag in command.params:
        if isinstance(flag, click.Option) and not (flag.multiple or flag.is_flag):
            yield pytest.param(path, flag, id=" ".join([*path, flag.opts[-1]]))


@pytest.mark.parametrize(("path", "flag"), list(single_flags(main)))
def test_a_second_value_is_refused(path, flag):
    words = [flag.opts[0], *"1" * flag.nargs, flag.opts[-1], *"2" * flag.nargs]
    result = CliRunner().invoke(main, [*path, *words])
    assert (result.exit_code, "is given 2 times" in result.output) == (2, True)
