"""The `dragoman` command and its options."""

import logging
import os
from typing import TYPE_CHECKING, Any

import click

from dragoman.base.errors import SetupError
from dragoman.base.extras import how_to_install
from dragoman.cli import admin_commands, model_commands
from dragoman.cli.offline import (
    dictionary_commands,
    neural_commands,
    phrase_commands,
    training_commands,
)
from dragoman.cli.options import config_option, languages_option, registry_option, together
from dragoman.cli.repeated_flags import refuse_repeated_flags
from dragoman.cli.translating import commands as translating_commands

if TYPE_CHECKING:
    from dragoman.runtime.settings import Settings

_models = together(
    languages_option("To serve with Firefox's models.  [default: en,de,es,fr,ro, unless --model]"),
    registry_option,
    click.option(
        "--model",
        "models",
        multiple=True,
        metavar="NAME_OR_PATH",
        help="A hub name, a model's folder or a pack.",
    ),
)
_redis = click.option("--redis", metavar="URL", help="Such as redis://localhost:6379/0.")
_host = click.option("--host", help="The address to listen on.  [default: 127.0.0.1]")
_port = click.option("--port", type=int, help="For gRPC.  [default: 50051]")
_http_port = click.option("--http-port", type=int, help="For LibreTranslate's API and a web page.")
_metrics_port = click.option(
    "--metrics-port", type=int, help="For Prometheus.  [default: 9464; none for a worker]"
)
_device = click.option("--device", metavar="auto|cpu|cuda")
_precision = click.option("--precision", metavar="auto|int8|float32|bfloat16")
_threads = click.option(
    "--threads", type=int, help="For each worker.  [default: the cores, up to 8]"
)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SetupError as error:
            raise click.ClickException(str(error)) from None
        except MemoryError:
            raise click.ClickException(
                "This ran out of memory; give it more, or smaller inputs or settings."
            ) from None
        except ModuleNotFoundError as error:
            is_training = ctx.invoked_subcommand in ("train", "distill", "dict")
            raise click.ClickException(how_to_install(error.name or "", is_training)) from None


@click.group(cls=_Commands)
@click.version_option(package_name="dragoman")
def main() -> None:
    """Dragoman, a translation service for search."""
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its errors reach us as exceptions
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")


@main.command()
@config_option
@_models
@_host
@_port
@_http_port
@_metrics_port
@_redis
@_device
@_precision
@_threads
def serve(**flags: Any) -> None:
    """Run a gateway and its workers."""
    from dragoman.runtime.processes import run_gateway

    run_gateway(_service_settings(flags), with_workers=True)


@main.command()
@config_option
@_host
@_port
@_http_port
@_metrics_port
@_redis
def gateway(**flags: Any) -> None:
    """Run a gateway to the workers on a Redis."""
    from dragoman.runtime.processes import run_gateway

    run_gateway(_service_settings(flags), with_workers=False)


@main.command()
@config_option
@_models
@_host
@_metrics_port
@_redis
@_device
@_precision
@_threads
@click.option("--supervised", is_flag=True, hidden=True)
def worker(supervised: bool, **flags: Any) -> None:
    """Run models for the gateways on a Redis."""
    from dragoman.runtime.processes import run_worker

    run_worker(_service_settings(flags), supervised)


for _command in (
    translating_commands.translate,
    translating_commands.query,
    translating_commands.classify,
    admin_commands.admin,
    model_commands.models,
    phrase_commands.decode,
    phrase_commands.score,
    phrase_commands.pack,
    training_commands.train,
    training_commands.distill,
    training_commands.align,
    training_commands.evaluate,
    dictionary_commands.dictionary,
):
    main.add_command(_command)
training_commands.train.add_command(neural_commands.neural)
training_commands.train.add_command(neural_commands.classifier)
refuse_repeated_flags(main)


def _service_settings(flags: dict[str, Any]) -> "Settings":
    from dragoman.runtime.settings import load_settings

    return load_settings(flags.pop("config"), flags)
