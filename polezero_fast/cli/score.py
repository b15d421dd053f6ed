"""`polezero score`"""

from __future__ import annotations

from typing import Any

import click

from polezero_fast.cli import options


@click.command()
@options.model
@options.side("--enrol", "A corpus, or the file that `enrol` wrote.")
@options.side("--test", "A corpus.")
@options.output("SCORES.parquet", "File for the columns enrol, test, score and log10_lr.")
@click.option("--trials", metavar="CSV", help="Score only these pairs: columns enrol and test.")
@options.reading
def score(
    model: str, enrol: tuple[str, ...], test: tuple[str, ...], output: str, **choices: Any
) -> None:
    """Give likelihood ratios for many trials.

    Each side is pooled by speaker. A recording without a speaker stands alone.
    """
    from polezero_fast.verification.workflow import score_corpora

    table = score_corpora(model, enrol, test, output, progress=True, **choices)
    click.echo(f"{output}: {len(table):,} trials.")
