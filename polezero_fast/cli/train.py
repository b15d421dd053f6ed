"""`polezero train`"""

from __future__ import annotations

from typing import Any

import click

from polezero_fast.cli import options
from polezero_fast.cli.messages import exit_if_left_out


@click.command()
@options.corpus
@options.output("MODEL", "File for the model.")
@options.system("polezero")
@options.labels("all speech; N for the papers' systems")
@options.conditions
@click.option(
    "--enrol-like",
    metavar="CORPUS",
    multiple=True,
    help="Bring the reference's enrolled side to the band, noise and room of these recordings.",
)
@click.option("--test-like", metavar="CORPUS", multiple=True, help="Likewise for its test side.")
@options.narrowband
@click.option("--components", type=int, metavar="N", help="Gaussians in the UBM.")
@click.option("--relevance", type=float, metavar="R", help="Relevance factor of MAP adaptation.")
@click.option("--map-iterations", type=int, metavar="N", help="Passes of MAP adaptation.")
@options.seed
@options.reading
@options.scheduler
def train(corpus: tuple[str, ...], output: str, **choices: Any) -> None:
    """Build a calibrated model from reference speakers.

    The corpus must name its speakers: in a manifest, or with --speaker-folder. With `session` and
    `sex` columns, calibration uses trials across sessions and within one sex, as it should.
    """
    from polezero_fast.scores import metrics
    from polezero_fast.verification.training import train as run

    model = run(corpus, output, progress=True, **choices)
    lrs, reference = model.validation_lrs(), model.reference
    click.echo(
        f"{output}: {model.system.name} on {', '.join(model.labels)}, {model.system.band}, from "
        f"{len(reference['speakers'])} speakers and {reference['seconds'] / 60:,.1f} minutes."
    )
    for side, simulated in zip(("enrolled", "test"), reference["simulated"], strict=True):
        if simulated:
            click.echo(f"Simulated on the {side} side: {simulated}.")
    click.echo(
        f"Cross-validation: EER {metrics.eer(*lrs):.1%}, Cllr {metrics.cllr(*lrs):.2f}, on "
        f"{len(lrs[0]):,} speakers and {len(lrs[1]):,} pairs."
    )
    if reference["same_session"]:
        click.echo(
            f"Speakers with one known session, which flatters this: {reference['same_session']}"
        )
    exit_if_left_out(model.left_out)
