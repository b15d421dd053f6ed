"""The `polezero` command. Each subcommand imports its library code only when it runs."""

from __future__ import annotations

import gc
import logging
import os
from importlib import import_module

import click

from polezero_fast import __version__
from polezero_fast.errors import PolezeroError

# Each is the function of that name in the module of that name, in the order of a user's work.
COMMANDS = (
    "align", "extract", "plot", "export", "train", "enrol", "score", "compare", "evaluate",
    "fuse", "demo",
)  # fmt: skip


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(import_module(f"polezero_fast.cli.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> None:
        logger = logging.getLogger("polezero_fast")
        logger.handlers = [_Notices()]
        logger.setLevel(logging.INFO)
        try:
            super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when a pager closes
        except (PolezeroError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except KeyboardInterrupt:
            click.echo("\nStopped. `extract` and `align` resume when run again.", err=True)
            os._exit(130)  # without waiting for workers; every file that we write is atomic


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(record.getMessage(), err=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="polezero")
def main() -> None:
    """Measure formants and anti-formants, and compare speakers with them.

    A CORPUS is audio files, folders, a manifest CSV with a `path` column, a Kaldi data folder,
    or a dataset that `extract` wrote. Annotations lie beside the audio under the same stem.
    """
    gc.set_threshold(100_000)  # importing Numba makes many objects, and no garbage
