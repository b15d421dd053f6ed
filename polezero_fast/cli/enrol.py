"""`polezero enrol`"""

from __future__ import annotations

from typing import Any

import click

from polezero_fast.cli import options
from polezero_fast.cli.messages import exit_if_left_out


@click.command()
@options.model
@options.corpus
@options.output("SPEAKERS", "File for the speaker models.")
@options.reading
@options.scheduler
def enrol(model: str, corpus: tuple[str, ...], output: str, **choices: Any) -> None:
    """Make speaker models to score against later."""
    from polezero_fast.verification.enrolment import enrol as run

    speakers = run(model, corpus, output, progress=True, **choices)
    click.echo(f"{output}: {len(speakers.names):,} speakers.")
    faulty = [(k, why) for k, why in zip(speakers.names, speakers.reasons, strict=True) if why]
    if faulty:
        click.echo("No ratio can be given for {:,} of them. {}: {}".format(len(faulty), *faulty[0]))
    exit_if_left_out(speakers.left_out)
