"""`polezero evaluate`"""

from __future__ import annotations

from typing import Any

import click

from polezero_fast.cli import options
from polezero_fast.cli.messages import exit_if_left_out
from polezero_fast.verification.names import PROTOCOLS, SIMULATED_SIDES, USUAL_SYSTEMS


@click.command()
@options.corpus
@options.output("DIR", "Folder for report.html, metrics.json and scores.parquet.")
@click.option("--systems", metavar="A,B", help=f"From {', '.join(USUAL_SYSTEMS)}.")
@click.option("--protocol", type=click.Choice(PROTOCOLS), default="paper1", show_default=True)
@options.labels("as for train, or N,M for paper2")
@options.conditions
@click.option(
    "--simulate",
    metavar="CHANNEL",
    multiple=True,
    help="Also test through gsm, g711, alaw, amr, telephone, microphone, room:RT60_S, or noise, "
    "pink, brown or babble with :SNR_DB; or several joined by +. Repeatable.",
)
@click.option(
    "--simulate-on",
    type=click.Choice(SIMULATED_SIDES),
    default="test",
    show_default=True,
    help="The side that goes through it.",
)
@options.narrowband
@options.seed
@options.reading
@options.scheduler
def evaluate(corpus: tuple[str, ...], output: str, **choices: Any) -> None:
    """Run a speaker-verification experiment.

    paper1 trains UBMs on 30 speakers and tests the rest. paper2 adds development speakers, /m/ and
    fusion. mismatch is paper1 across the manifest's two conditions or, without them, through
    simulated channels.
    """
    from polezero_fast.report.evaluation import evaluate as run

    summary = run(corpus, output, **choices)
    systems = summary["systems"]
    width = max(map(len, systems)) + 2
    click.echo(f"{'':{width}}   EER   Cllr  min Cllr")
    for name, row in systems.items():
        click.echo(f"{name:{width}}{row['eer']:6.1%}{row['cllr']:7.3f}{row['min_cllr']:10.3f}")
    click.echo(f"Wrote report.html, metrics.json, scores.parquet and plots in {output}")
    exit_if_left_out(summary["left_out"])
