"""`polezero export`"""

from __future__ import annotations

from typing import Any

import click

from polezero_fast.cli import options
from polezero_fast.cli.messages import exit_if_left_out
from polezero_fast.export.names import EXPORT_ROWS


def _points(context: click.Context, parameter: click.Parameter, text: str) -> list[float]:
    try:
        return [float(point) for point in text.replace("%", "").split(",")]
    except ValueError:
        raise click.BadParameter("Write percentages, such as 20,50,80.") from None


@click.command()
@options.corpus
@options.output("PATH", "A .csv file or, with --praat, a folder.")
@click.option(
    "--per",
    type=click.Choice(EXPORT_ROWS),
    default="frame",
    show_default=True,
    help="What a row is.",
)
@click.option(
    "--points",
    metavar="A,B",
    default="20,50,80",
    show_default=True,
    callback=_points,
    help="Percentages of each token's duration at which to give values.",
)
@click.option("--praat", is_flag=True, help="Write Praat Formant files, for poles and for zeros.")
@options.labels("all")
@options.reading
@options.analysis
def export(corpus: tuple[str, ...], output: str, **choices: Any) -> None:
    """Write features as CSV or Praat files.

    A token's row has its context, its estimates with standard errors, its medians and its values
    at chosen points. A speaker's row pools the estimates for one label. A problem's row
    has a failed file, or a segment that gave no frame.
    """
    from polezero_fast.export.tables import export as run

    left_out = run(corpus, output, **choices)
    click.echo(f"Wrote {output}")
    exit_if_left_out(left_out)
