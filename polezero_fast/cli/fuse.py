"""`polezero fuse`"""

from __future__ import annotations

from typing import Any

import click

from polezero_fast.cli import options


@click.command()
@click.argument("scores", nargs=-1, required=True)
@options.output("DIR", "Folder for the report, metrics, ratios, calibration and plots.")
@click.option(
    "--trials",
    "--key",
    metavar="LIST",
    help="Use these trials and their key: CSV, or Kaldi's, VoxCeleb's or NIST's form.",
)
@click.option(
    "--apply",
    metavar="SCORES",
    multiple=True,
    help="New trials to give ratios, in applied.parquet. Repeat it for each table, in order.",
)
@click.option(
    "--calibration",
    metavar="JSON",
    help="Only apply an earlier run's calibration.json to SCORES. -o is then CSV or Parquet.",
)
@click.option("--systems", metavar="A,B", help="Use only these.  [default: all]")
@click.option("--columns", metavar="A,B", help="Those that hold scores.  [default: score]")
@click.option("--condition", metavar="NAME", help="Of `evaluate`'s table.  [default: its first]")
@click.option("--p-target", type=float, metavar="P", help="Prior in the DCF.  [default: 0.01]")
@click.option("--c-miss", type=float, metavar="C", help="Cost of a miss.  [default: 1]")
@click.option("--c-fa", type=float, metavar="C", help="Cost of a false alarm.  [default: 1]")
def fuse(scores: tuple[str, ...], output: str, calibration: str | None, **choices: Any) -> None:
    """Calibrate and fuse scores from any systems.

    SCORES are CSV or Parquet tables with the columns enrol, test and score, or Kaldi's score files.
    A column `target` in any of them, or --trials, says which trials have one speaker. Each trial is
    calibrated without its own speakers.
    """
    from polezero_fast.report import fusion

    given = {name: value for name, value in choices.items() if value not in (None, ())}
    if calibration is not None:
        if extra := sorted(given.keys() - {"condition"}):
            raise click.UsageError(f"--{extra[0].replace('_', '-')} cannot go with --calibration.")
        table = fusion.apply_calibration(calibration, scores, output, **given)
        click.echo(f"{output}: {len(table):,} trials.")
        return
    click.echo(_figures(fusion.fuse(scores, output, **given)["systems"]))
    applied = ", applied.parquet" if "apply" in given else ""
    click.echo(
        f"Wrote report.html, metrics.json, scores.parquet{applied}, calibration.json and plots "
        f"in {output}"
    )


def _figures(systems: dict[str, dict[str, Any]]) -> str:
    width = max(map(len, systems)) + 2
    lines = [f"{'':{width}}    EER   Cllr  min Cllr  minDCF  actDCF"]
    lines += [
        f"{name:{width}}{row['eer']:7.2%}{row['cllr']:7.3f}{row['min_cllr']:10.3f}"
        f"{row['min_dcf']:8.3f}{row['act_dcf']:8.3f}"
        for name, row in systems.items()
    ]
    return "\n".join(lines)
