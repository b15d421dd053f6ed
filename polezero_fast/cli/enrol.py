"""`polezero enrol`"""

from __future__ import annotations

from typing import Any

import click

from polezero_fast.cli import options


@click.command()
@options.model
@options.corpus
@options.output("SPEAKERS", "File for the speaker models.")
@options.reading
def enrol(model: str, corpus: tuple[str, ...], output: str, **choices: Any) -> None:
    """Make speaker models to score against later."""
    from polezero_fast.verification.workflow import enrol as run

    speakers = run(model, corpus, output, progress=True, **choices)
    click.echo(f"{output}: {len(speakers.names):,} speakers.")
