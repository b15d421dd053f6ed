"""Arguments and options that several commands share."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import click

from polezero_fast.features.settings import EFFORTS, PRESETS, ROOT_RULES, WINDOWS
from polezero_fast.verification.names import USUAL_SYSTEMS

Decorator = Callable[[Any], Any]

corpus = click.argument("corpus", nargs=-1, required=True)
model = click.argument("model")
jobs = click.option("-j", "--jobs", type=int, metavar="N", help="Workers.  [default: all cores]")
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Measure on this Dask cluster.")
channel = click.option("--channel", metavar="N", help="Channel to use, counted from 1.")
seed = click.option(
    "--seed", type=click.IntRange(0), metavar="N", default=0, help="For every random choice."
)
narrowband = click.option(
    "--narrowband", is_flag=True, help="Use nothing above 4 kHz, as for telephone audio."
)
tier = click.option("--tier", help="Name or number of the tier that holds the phones.")
speaker_folder = click.option(
    "--speaker-folder",
    type=int,
    metavar="LEVEL",
    help="Take the speaker from a folder's name: 1 is the folder that holds the file.",
)
annotations = click.option(
    "--annotations",
    metavar="PATH",
    help="A folder of annotations, or one CTM, MLF or CSV file, if not beside the audio.",
)


def _ceiling(context: click.Context, parameter: click.Parameter, text: str | None) -> Any:
    if text is None or text.lower() == "auto":
        return text
    if not text.isdecimal():
        raise click.BadParameter("Write a whole number of Hz, or auto.")
    return int(text)


def together(*decorators: Decorator) -> Decorator:
    """Several options as one."""
    return lambda command: reduce(lambda done, add: add(done), reversed(decorators), command)


conditions = together(
    click.option(
        "--enrol-condition",
        metavar="NAME",
        help="The manifest's `condition` for the enrolled side.",
    ),
    click.option("--test-condition", metavar="NAME", help="The one for the test side."),
)
reading = together(tier, channel, speaker_folder, annotations, jobs)
analysis = together(
    click.option("--preset", type=click.Choice(list(PRESETS)), help="A paper's exact set-up."),
    click.option(
        "--ceiling",
        "ceiling_hz",
        callback=_ceiling,
        metavar="HZ",
        help="Top of the band, or `auto` to choose one for each speaker.  [default: 4000]",
    ),
    click.option("--poles", type=int, metavar="N", help="Order of A(z).  [default: 11]"),
    click.option("--zeros", type=int, metavar="N", help="Order of B(z).  [default: 11]"),
    click.option(
        "--window", "window_s", type=float, metavar="S", help="Frame length.  [default: 0.04]"
    ),
    click.option("--hop", "hop_s", type=float, metavar="S", help="Frame step.  [default: 0.002]"),
    click.option("--taper", "window", type=click.Choice(WINDOWS), help="[default: hann]"),
    click.option("--effort", type=click.Choice(EFFORTS), help="Of the fit.  [default: normal]"),
    click.option(
        "--roots",
        type=click.Choice(ROOT_RULES),
        help="Report the vocal tract's resonances (the default), or every complex root.",
    ),
    click.option(
        "--track/--no-track",
        default=None,
        help="Steady tracks (the default), or each frame fitted alone as in the papers.",
    ),
)


def system(default: str | None) -> Decorator:
    """``--system``. The library checks the name, against its table of recipes."""
    meaning = f"Such as {', '.join(USUAL_SYSTEMS)}.  [default: polezero]"
    return click.option("--system", metavar="NAME", default=default, help=meaning)


def output(metavar: str, meaning: str, **details: Any) -> Decorator:
    """``-o``, which is required unless it has a default."""
    required = "default" not in details
    return click.option(
        "-o", "--output", metavar=metavar, help=meaning, required=required, **details
    )


def labels(default: str) -> Decorator:
    """``--labels``, and what happens without it."""
    meaning = f"Labels to analyse, such as N,M or 'AH*'. Case matters.  [default: {default}]"
    return click.option("--labels", metavar="A,B", help=meaning)


def side(name: str, meaning: str) -> Decorator:
    """One side of a comparison."""
    meaning += " Repeat it for several paths."
    return click.option(name, metavar="CORPUS", multiple=True, required=True, help=meaning)
