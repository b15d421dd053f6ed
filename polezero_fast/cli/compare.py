"""`polezero compare`"""

from __future__ import annotations

from typing import Any

import click

from polezero_fast.cli import options


@click.command()
@options.model
@options.side("--known", "The known speaker's recordings.")
@options.side("--questioned", "The questioned speaker's recordings.")
@options.output("REPORT.html", "File for the report.")
@click.option("--note", default="", help="A line for the top of the report.")
@options.reading
@click.option("--known-tier", metavar="TIER", help="--tier for the known side alone.")
@click.option("--questioned-tier", metavar="TIER", help="--tier for the questioned side alone.")
@click.option("--known-channel", metavar="N", help="--channel for the known side alone.")
@click.option("--questioned-channel", metavar="N", help="--channel for the questioned side alone.")
def compare(
    model: str, known: tuple[str, ...], questioned: tuple[str, ...], output: str, **choices: Any
) -> None:
    """Report on one case: a likelihood ratio and its basis.

    With too little speech, or a bandwidth unlike the model's, the report gives the reason and no
    number, and the exit status is 1.
    """
    from polezero_fast.report.case import compare as run

    case = run(model, known, questioned, output, **choices)
    if case.log10_lr is None:
        raise click.ClickException(f"No likelihood ratio; see {output}. {' '.join(case.reasons)}")
    bounded = " (the bound of what the validation supports)" * (
        case.log10_lr != case.unbounded_log10_lr
    )
    click.echo(f"{output}: log10 likelihood ratio {case.log10_lr:.2f}{bounded}.")
