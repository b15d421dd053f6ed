"""`polezero align`"""

from __future__ import annotations

from typing import Any

import click

from polezero_fast.cli import options


@click.command()
@options.corpus
@options.output("DIR", "Folder for the TextGrids.  [default: beside the audio]", default=None)
@options.channel
@options.jobs
def align(corpus: tuple[str, ...], output: str | None, **choices: Any) -> None:
    """Label the phones of English recordings.

    Writes a TextGrid with the tiers `words` and `phones` (ARPAbet) for each recording. A transcript
    beside the audio (.txt or .lab) is aligned; without one, or where it does not fit, the speech is
    recognised. An existing annotation is never overwritten.
    """
    from polezero_fast.pipeline.align_run import align as run

    outcome = run(corpus, output, progress=True, **choices)
    click.echo(
        f"TextGrids written: {len(outcome.written):,}. Annotations kept: {len(outcome.kept):,}."
    )
    if output:
        click.echo(f"Give other commands --annotations {output} to use them.")
    for reason in outcome.failed:
        click.echo(f"Failed: {reason}", err=True)
    if outcome.failed:
        raise SystemExit(1)
