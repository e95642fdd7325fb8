"""Refuses a flag that is given twice but takes one value. Click would keep the last in silence."""

from collections import Counter
from functools import partial

import click


def refuse_repeated_flags(command: click.Command) -> None:
    """Applies to the command and to every command under it."""
    parse = partial(type(command).parse_args, command)

    def parse_args(ctx: click.Context, args: list[str]) -> list[str]:
        *_, given = command.make_parser(ctx).parse_args(list(args))
        for flag, count in Counter(given).items():
            is_single = isinstance(flag, click.Option) and not (flag.multiple or flag.count)
            if count > 1 and is_single and not getattr(flag, "is_flag", False):
                name = max(flag.opts, key=len)
                problem = f"{name} is given {count} times, but takes one value"
                raise click.UsageError(
                    f"{problem}; give it once, or run the command for each.", ctx
                )
        return parse(ctx, args)

    command.parse_args = parse_args  # type: ignore[method-assign]
    for inner in getattr(command, "commands", {}).values():
        refuse_repeated_flags(inner)
