"""`polezero extract`"""

from __future__ import annotations

import shlex
from collections import Counter
from typing import Any

import click

from polezero_fast.cli import options
from polezero_fast.features.settings import KINDS

_FAILURES_SHOWN = 10
_PROBLEM_WORDS = {
    "no_match": "Recordings with no matching label",
    "empty_segment": "Segments that gave no frame",
    "no_labels": "Recordings measured without their labels",
    "no_nasals": "Recordings whose annotation has no /n/ or /m/",
    "several_speakers": "Recordings of several speakers, measured without labels",
    "failed": "Failed recordings",
}


def _shard(context: click.Context, parameter: click.Parameter, text: str) -> tuple[int, int]:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal()):
        raise click.BadParameter("Write it as I/N, such as 3/10.")
    return int(index), int(count)


@click.command()
@options.corpus
@options.output("DIR", "Folder for the Parquet dataset.")
@options.labels("every frame")
@options.reading
@click.option("--features", metavar="A,B", help=f"From {', '.join(KINDS)}.  [default: polezero]")
@options.analysis
@click.option(
    "--for",
    "for_model",
    metavar="MODEL",
    help="Store what this speaker model needs, so that it can score without the audio.",
)
@options.scheduler
@click.option(
    "--shard",
    metavar="I/N",
    default="1/1",
    callback=_shard,
    help="Do share I of N, counted from 1.",
)
def extract(corpus: tuple[str, ...], output: str, **choices: Any) -> None:
    """Measure a corpus into a Parquet dataset.

    Run the same command again to finish a stopped run, or to take in changed files.
    The exit status is 1 if any recording failed; all others are still measured.
    """
    from polezero_fast.extraction import extract_corpus

    summary = extract_corpus(corpus, output, progress=True, **choices)
    measured = summary.recordings - len({problem.recording for problem in summary.failed})
    click.echo(f"{output}: {summary.frames:,} frames from {measured:,} recordings.")
    kinds = Counter(problem.kind for problem in summary.problems)
    counts = {
        "Frames kept from an earlier run": summary.kept_frames,
        "Recordings removed, since the corpus no longer has them": summary.removed,
        **{words: kinds[kind] for kind, words in _PROBLEM_WORDS.items()},
    }
    for words, count in counts.items():
        if count:
            click.echo(f"{words}: {count:,}")
    for problem in summary.failed[:_FAILURES_SHOWN]:
        click.echo(f"  {problem.reason}", err=True)
    if summary.problems:
        click.echo(
            f"To list them: polezero export {shlex.quote(output)} --per problem -o problems.csv"
        )
    if not summary.whole:
        click.echo("Other shards have still to finish.")
    if summary.failed:
        raise SystemExit(1)
