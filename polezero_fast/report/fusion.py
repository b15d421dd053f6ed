"""A fusion: from tables of scores to a report, metrics, ratios and a calibration."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from polezero_fast.arguments import checked
from polezero_fast.errors import PolezeroError
from polezero_fast.evaluation.fusion import applied, run_fusion
from polezero_fast.plots.performance import det_and_tippett, write_plots
from polezero_fast.report.folder import REPORT, SCORES, check_results, write_metrics
from polezero_fast.report.pages import write_page
from polezero_fast.scores.metrics import P_TARGET, error_weights
from polezero_fast.scores.stored import StoredCalibration
from polezero_fast.store import outputs
from polezero_fast.store.files import FilePath, stamp
from polezero_fast.store.scores import check_scores_output, write_scores

logger = logging.getLogger(__name__)

Paths = FilePath | Sequence[FilePath]

_CALIBRATION, _APPLIED = "calibration.json", "applied.parquet"


@checked
def fuse(
    scores: Paths,
    output: FilePath,
    *,
    trials: FilePath | None = None,
    apply: Paths = (),
    systems: str | Sequence[str] | None = None,
    columns: str | Sequence[str] | None = None,
    condition: str | None = None,
    p_target: float = P_TARGET,
    c_miss: float = 1.0,
    c_fa: float = 1.0,
    note: str = "",
) -> dict[str, Any]:
    """Calibrate and fuse scores from any systems, with each trial's speakers left out.

    This writes report.html, metrics.json, scores.parquet, calibration.json, and the DET and Tippett
    plots as SVG and PNG.

    Args:
        scores: Tables with ``enrol``, ``test`` and scores: CSV, Parquet or Kaldi's.
        output: A folder.
        trials: A trial list. Only its trials are used, and its key says which are targets.
        apply: The same systems' tables for new trials, whose ratios go into applied.parquet.
        systems: The names of those to use. By default, all.
        columns: Those that hold scores, where their names do not show it.
        condition: The one to use, of a table from ``evaluate``. By default, its first.
        p_target, c_miss, c_fa: As for ``metrics.min_dcf``.
        note: A line for the top of the report.

    Returns:
        What metrics.json holds. ``["systems"][name]`` is as from ``metrics.figures``, for each
        system and, if there are several, for ``"fusion"``.
    """
    folder, tables, new = Path(output), _paths(scores), _paths(apply)
    error_weights(p_target, c_miss, c_fa)  # refuses bad costs before the work
    others = {_CALIBRATION: outputs.CALIBRATION} | ({_APPLIED: outputs.SCORES} if new else {})
    check_results(folder, "fusion.html", others, [*tables, *new, trials])
    fusion = run_fusion(
        tables, trials=trials, systems=_names(systems), columns=_names(columns), condition=condition
    )
    new_ratios = applied(fusion.stored, new, condition) if new else None
    summary = stamp("metrics")
    summary |= {"note": note, "trial_list": str(trials) if trials else None}
    summary |= fusion.summary(p_target=p_target, c_miss=c_miss, c_fa=c_fa)
    for caution in summary["cautions"]:
        logger.warning("%s", caution)
    fusion.stored.save(folder / _CALIBRATION)
    write_scores(folder / SCORES, fusion.table())
    if new_ratios is not None:
        write_scores(folder / _APPLIED, new_ratios)
    elif (folder / _APPLIED).exists():
        logger.warning("%s is from an earlier run, and its calibration.", folder / _APPLIED)
    write_metrics(folder, summary)
    curves = fusion.curves()
    write_plots(curves, folder)
    write_page(
        folder / REPORT,
        "fusion.html",
        figure=det_and_tippett(curves),
        calibration=fusion.stored.to_dict(),
        **summary,
    )
    return summary


@checked
def apply_calibration(
    calibration: FilePath,
    scores: Paths,
    output: FilePath | None = None,
    *,
    condition: str | None = None,
) -> pa.Table:
    """Give likelihood ratios to new trials, with the calibration that ``fuse`` stored.

    Args:
        calibration: Its calibration.json.
        scores: Tables of the same systems, under the same names or in the same order.
        output: A CSV or Parquet file to write, if any.
        condition: As for ``fuse``.

    Returns:
        A row for each trial, with ``enrol``, ``test``, ``log10_lr`` and ``reason``.
    """
    if output is not None:
        check_scores_output(output, [calibration, *_paths(scores)])
    table = applied(StoredCalibration.load(calibration), _paths(scores), condition)
    if output is not None:
        write_scores(output, table)
    return table


def _paths(given: Paths) -> list[FilePath]:
    paths = [given] if isinstance(given, str | os.PathLike) else given
    if not isinstance(paths, Sequence) or not all(isinstance(p, str | os.PathLike) for p in paths):
        raise PolezeroError("Give the paths of tables. For scores in memory, use pz.calibrate.")
    return list(paths)


def _names(given: str | Sequence[str] | None) -> list[str]:
    return [name.strip() for name in (given.split(",") if isinstance(given, str) else given or ())]
