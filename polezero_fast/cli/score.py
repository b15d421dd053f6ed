"""`polezero score`"""

from __future__ import annotations

from typing import Any

import click

from polezero_fast.cli import options
from polezero_fast.cli.messages import exit_if_left_out


@click.command()
@options.model
@options.side("--enrol", "A corpus, or the file that `enrol` wrote.")
@options.side("--test", "A corpus.")
@options.output("SCORES", "A .parquet or .csv file: enrol, test, score, log10_lr and reason.")
@click.option(
    "--trials", metavar="FILE", help="Score only these pairs: a CSV, Kaldi, VoxCeleb or NIST list."
)
@options.reading
@options.scheduler
def score(
    model: str, enrol: tuple[str, ...], test: tuple[str, ...], output: str, **choices: Any
) -> None:
    """Give likelihood ratios for many trials.

    Each side is pooled by speaker. A recording without a speaker stands alone. Outside what the
    model was validated on, log10_lr is null and reason says what will work.
    """
    from pyarrow.compute import invert

    from polezero_fast.features.arrow import as_numpy
    from polezero_fast.scores import metrics
    from polezero_fast.store.scores import left_out
    from polezero_fast.verification.scoring import score_corpora

    table = score_corpora(model, enrol, test, output, progress=True, **choices)
    click.echo(f"{output}: {len(table):,} trials.")
    if reasons := table["reason"].drop_null():
        click.echo(f"No ratio for {len(reasons):,} of them. The first: {reasons[0]}")
    if "target" in table.schema.names:
        keyed = table.select(["log10_lr", "target"]).drop_null()
        lrs = [
            as_numpy(keyed["log10_lr"].filter(k))
            for k in (keyed["target"], invert(keyed["target"]))
        ]
        if all(map(len, lrs)):
            click.echo(
                f"By the key: EER {metrics.eer(*lrs):.1%}, Cllr {metrics.cllr(*lrs):.2f}, minDCF "
                f"{metrics.min_dcf(lrs[0], lrs[1]):.2f}, actDCF "
                f"{metrics.act_dcf(lrs[0], lrs[1]):.2f}. `polezero fuse` reports on them."
            )
    exit_if_left_out(left_out(table))
