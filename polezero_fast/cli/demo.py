"""`polezero demo`"""

from __future__ import annotations

import click

from polezero_fast.cli import options


@click.command()
@options.output("DIR", "Folder for the demo.", default="demo", show_default=True)
def demo(output: str) -> None:
    """Run the whole chain on synthetic speakers."""
    from polezero_fast.demonstration import demo as run

    click.echo(f"Open {run(output)}. Beside it are case.html, spectrogram.png and tokens.csv.")
