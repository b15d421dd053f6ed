"""`polezero plot`"""

from __future__ import annotations

from typing import Any

import click

from polezero_fast.cli import options
from polezero_fast.cli.messages import exit_if_left_out
from polezero_fast.plots.names import PLOT_KINDS


@click.command()
@options.corpus
@options.output("FILE", "A .png, .svg or .pdf file.")
@click.option(
    "--kind",
    type=click.Choice(PLOT_KINDS),
    help="[default: spectrogram for one recording, speakers for several]",
)
@click.option("--recording", metavar="NAME", help="The one to show, if the corpus has several.")
@click.option("--speaker", metavar="NAME", help="The one whose tokens to show.")
@click.option("--start", "start_s", type=float, metavar="S", help="Of the spectrogram.")
@click.option("--end", "end_s", type=float, metavar="S", help="[default: 3 s after the start]")
@click.option("--time", "time_s", type=float, metavar="S", help="Of the frame or z-plane.")
@options.labels("all")
@options.reading
@options.analysis
def plot(corpus: tuple[str, ...], output: str, **choices: Any) -> None:
    """Draw a spectrogram, a frame, a z-plane, speakers, a vowel space or a mean murmur.

    With --labels, a picture of one recording shows its longest such segment.
    """
    from polezero_fast.plots.files import plot as run

    left_out = run(corpus, output, **choices)
    click.echo(f"Wrote {output}")
    exit_if_left_out(left_out)
