"""The `polezero` command. Each subcommand imports its library code only when it runs."""

from __future__ import annotations

import atexit
import gc
import logging
import os
import signal
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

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
        with suppress(ValueError):  # only the main thread may handle signals
            before = signal.signal(signal.SIGTERM, _interrupt)
            ctx.call_on_close(lambda: signal.signal(signal.SIGTERM, before))
        try:
            super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when a pager closes
        except (PolezeroError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException("Memory ran out. Try again with fewer --jobs.") from error
        except KeyboardInterrupt as interrupt:
            _stop(*interrupt.args)


def _interrupt(number: int, frame: object) -> NoReturn:
    """Unwind as Ctrl-C does, which removes scratch files and frees locks."""
    raise KeyboardInterrupt(number)


def _stop(number: int = signal.SIGINT) -> NoReturn:
    """End the worker processes, and exit without waiting for threads. Every write is atomic."""
    from multiprocessing import active_children

    for ignored in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ignored, signal.SIG_IGN)
    click.echo("\nStopped. `extract` and `align` resume when run again.", err=True)
    for worker in active_children():
        worker.kill()
    atexit._run_exitfuncs()  # or joblib's semaphores and folders would be reported as leaked
    os._exit(128 + number)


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
