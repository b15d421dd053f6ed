"""Arguments and options that several commands share."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any

import click

Decorator = Callable[[Any], Any]

corpus = click.argument("corpus", nargs=-1, required=True)
model = click.argument("model")
jobs = click.option("-j", "--jobs", type=int, metavar="N", help="Workers.  [default: all cores]")
channel = click.option("--channel", metavar="N", help="Channel to use, counted from 1.")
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
    help="A folder of annotations, or one CTM or CSV file, where they are not beside the audio.",
)


def together(*decorators: Decorator) -> Decorator:
    """Several options as one."""
    return lambda command: reduce(lambda done, add: add(done), reversed(decorators), command)


reading = together(tier, channel, speaker_folder, annotations, jobs)


def output(metavar: str, meaning: str, **details: Any) -> Decorator:
    """``-o``, which is required unless it has a default."""
    required = "default" not in details
    return click.option("-o", "--output", metavar=metavar, help=meaning, required=required, **details)


def labels(default: str) -> Decorator:
    """``--labels``, and what happens without it."""
    meaning = f"Labels to analyse, such as N,M or 'AH*'. Case matters.  [default: {default}]"
    return click.option("--labels", metavar="A,B", help=meaning)


def side(name: str, meaning: str) -> Decorator:
    """One side of a comparison."""
    meaning += " Repeat it for several paths."
    return click.option(name, metavar="CORPUS", multiple=True, required=True, help=meaning)
