"""The `dragoman` command and its options."""

import contextlib
import logging
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dragoman.cli import files, phrase_commands, training_commands
from dragoman.cli.connection import connect
from dragoman.pool.errors import SetupError
from dragoman.pool.text_files import count_lines, read_lines, require_text

if TYPE_CHECKING:
    from dragoman.cli.settings import Settings

_config = click.option(
    "--config", type=click.Path(path_type=Path), envvar="DRAGOMAN_CONFIG", help="A TOML file."
)
_models = click.option(
    "--model",
    "models",
    multiple=True,
    metavar="NAME_OR_PATH",
    help="A hub name, a checkpoint folder or a pack.  [default: google-t5/t5-small]",
)
_redis = click.option("--redis", metavar="URL", help="Such as redis://localhost:6379/0.")
_host = click.option("--host", help="The address to listen on.  [default: 127.0.0.1]")
_port = click.option("--port", type=int, help="For gRPC.  [default: 50051]")
_metrics_port = click.option(
    "--metrics-port", type=int, help="For Prometheus.  [default: 9464; none for a worker]"
)
_device = click.option("--device", metavar="auto|cpu|cuda")
_precision = click.option("--precision", metavar="auto|int8|float32|bfloat16")
_threads = click.option(
    "--threads", type=int, help="For each model.  [default: the cores, up to 8]"
)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SetupError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands)
@click.version_option(package_name="dragoman")
def main() -> None:
    """Dragoman, a translation service for search."""
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its errors reach us as exceptions
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")


@main.command()
@_config
@_models
@_host
@_port
@_metrics_port
@_redis
@_device
@_precision
@_threads
def serve(**flags: Any) -> None:
    """Run a gateway and a worker for each model."""
    from dragoman.cli.processes import run_gateway

    run_gateway(_service_settings(flags), with_workers=True)


@main.command()
@_config
@_host
@_port
@_metrics_port
@_redis
def gateway(**flags: Any) -> None:
    """Run a gateway to the workers on a Redis."""
    from dragoman.cli.processes import run_gateway

    run_gateway(_service_settings(flags), with_workers=False)


@main.command()
@_config
@_models
@_host
@_metrics_port
@_redis
@_device
@_precision
@_threads
@click.option("--supervised", is_flag=True, hidden=True)
def worker(supervised: bool, **flags: Any) -> None:
    """Run one model for the gateways on a Redis."""
    from dragoman.cli.processes import run_worker

    run_worker(_service_settings(flags), supervised)


@main.command()
@click.argument("texts", nargs=-1, metavar="[TEXT]...")
@click.option("-i", "--input", "input_path", metavar="FILE", help="UTF-8, one text a line.")
@click.option("-o", "--output", "output_path", metavar="FILE", default="-")
@click.option("--from", "source", required=True, metavar="LANGUAGE")
@click.option("--to", "target", required=True, metavar="LANGUAGE")
@click.option("--server", metavar="HOST:PORT", help="Use a running gateway.")
@click.option("--model", metavar="NAME_OR_PATH", help="With --server, the name of a served model.")
@click.option("--beam", "beam_size", type=click.IntRange(1, 16), help="[default: 4]")
@click.option(
    "--n-best", type=click.IntRange(1, 16), help="List scored hypotheses; implies --json."
)
@click.option("--engine", type=click.Choice(["neural", "phrase", "auto"]))
@click.option("--no-store", is_flag=True, help="Keep the text out of the cache.")
@click.option("--json", "as_json", is_flag=True, help="Write one JSON object a line.")
@_config
def translate(
    texts: tuple[str, ...],
    input_path: str | None,
    output_path: str,
    server: str | None,
    as_json: bool,
    config: Path | None,
    **options: Any,
) -> None:
    """Translate each TEXT, or each line of a file or of the standard input."""
    from dragoman.cli.translate import write_translations

    if texts and input_path:
        raise click.UsageError("Give either TEXT or --input, not both.")
    path = input_path or "-"
    given = [require_text(text, "An argument") for text in texts]
    total = len(given) or count_lines(path)
    with contextlib.ExitStack() as stack:
        output = stack.enter_context(files.writing(output_path))
        model = None if server else options.pop("model")
        client = stack.enter_context(connect(server, config, model))
        client.translate([], **options)  # a bad pair or option fails here, and only once
        lines = enumerate(given or read_lines(path))
        answers = client.translate_stream(
            lines, priority="interactive" if given else "bulk", **options
        )
        as_json = as_json or options["n_best"] is not None
        failures = write_translations(
            answers, output, as_json, total, bar=not (given or output.isatty())
        )
    if failures:
        sys.exit(1)


for _command in (
    phrase_commands.decode,
    phrase_commands.score,
    phrase_commands.pack,
    training_commands.train,
    training_commands.distill,
    training_commands.align,
    training_commands.evaluate,
):
    main.add_command(_command)


@main.group()
def admin() -> None:
    """Manage a running service."""


@admin.group()
def cache() -> None:
    """The cache of translations."""


@cache.command()
@click.option("--server", metavar="HOST:PORT", default="localhost:50051", show_default=True)
def purge(server: str) -> None:
    """Forget every cached translation, in Redis and in every gateway."""
    with connect(server) as client:
        client.purge_cache()
    click.echo("The cache is purged.")


def _service_settings(flags: dict[str, Any]) -> "Settings":
    from dragoman.cli.settings import load_settings

    logging.getLogger("dragoman").setLevel(logging.INFO)
    return load_settings(flags.pop("config"), flags)
