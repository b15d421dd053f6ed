"""`polezero compare`"""

from __future__ import annotations

from typing import Any

import click

from polezero_fast.cli import options
from polezero_fast.cli.messages import exit_if_left_out


@click.command()
@click.argument("model", metavar="REFERENCE_CORPUS_OR_MODEL")
@options.side("--known", "The known speaker's recordings.")
@options.side("--questioned", "The questioned speaker's recordings.")
@options.output("REPORT.html", "File for the report.")
@click.option("--note", default="", help="A line for the top of the report.")
@click.option("--labelled-by", metavar="TEXT", default="", help="Who or what made the annotations.")
@click.option("--sex", metavar="M|F", help="Of the reference speakers.  [default: from the case]")
@options.system(None)
@options.labels("as for train")
@options.conditions
@click.option("--seed", type=click.IntRange(0), metavar="N", help="For every random choice.")
@click.option("--save-model", metavar="MODEL", help="Keep the model that is built.")
@options.reading
@options.scheduler
@click.option("--known-tier", metavar="TIER", help="--tier for the known side alone.")
@click.option("--questioned-tier", metavar="TIER", help="--tier for the questioned side alone.")
@click.option("--known-channel", metavar="N", help="--channel for the known side alone.")
@click.option("--questioned-channel", metavar="N", help="--channel for the questioned side alone.")
def compare(
    model: str, known: tuple[str, ...], questioned: tuple[str, ...], output: str, **choices: Any
) -> None:
    """Report on one case: a likelihood ratio and its basis.

    Given a reference corpus, it builds and validates a model for this very case: the right sex,
    each side's conditions, and their amounts of speech. --sex to --save-model are for that.

    Outside what the model was validated on, the report gives the reason and no number, and the
    exit status is 1.
    """
    from polezero_fast.corpus.sources import is_corpus
    from polezero_fast.forensic.caveats import caveats
    from polezero_fast.report.case import compare as run

    case = run(model, known, questioned, output, progress=True, **choices)
    for caveat in caveats(case):
        click.echo(caveat, err=True)
    if case.log10_lr is None:
        raise click.ClickException(f"No likelihood ratio; see {output}. {' '.join(case.reasons)}")
    result = f"{output}: log10 likelihood ratio {case.log10_lr:.2f}"
    if case.log10_lr != case.unbounded_log10_lr:
        result += " (the bound of what the validation supports)"
    click.echo(f"{result}.")
    if case.model.left_out and is_corpus(model):
        exit_if_left_out(case.model.left_out)
