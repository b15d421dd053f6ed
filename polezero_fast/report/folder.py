"""The folder of results that ``evaluate`` or ``fuse`` writes."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from polezero_fast.plots.performance import PLOT_FILES
from polezero_fast.store import outputs
from polezero_fast.store.files import write_text

REPORT, METRICS, SCORES = "report.html", "metrics.json", "scores.parquet"


def check_results(
    folder: Path, template: str, others: Mapping[str, outputs.Kind], inputs: Sequence[object] = ()
) -> None:
    """Refuse, before any work, a folder where one of the results may not be written."""
    outputs.check_folder(folder)
    kinds = {SCORES: outputs.SCORES, REPORT: outputs.PAGES[template], METRICS: outputs.METRICS}
    for name, kind in {**kinds, **others}.items():
        outputs.check_output(folder / name, kind, inputs)
    if not _is_from_version_1(folder):
        for path in _plots(folder):
            outputs.check_output(path, outputs.PICTURE, inputs)


def write_metrics(folder: Path, summary: dict[str, Any]) -> None:
    """Write metrics.json. Call it before the plots are written."""
    outputs.check_output(folder / METRICS, outputs.METRICS)
    if _is_from_version_1(folder):
        for path in _plots(folder):
            path.unlink()
    write_text(folder / METRICS, json.dumps(summary, indent=1) + "\n")


def _plots(folder: Path) -> list[Path]:
    """Those that exist, for the first condition and for any other."""
    prefixes = ("", "[2-9]-", "[1-9][0-9]-")
    return [path for name in PLOT_FILES for one in prefixes for path in folder.glob(one + name)]


def _is_from_version_1(folder: Path) -> bool:
    """Such plots carry no mark, and are known as ours by the metrics beside them."""
    path = folder / METRICS
    return path.is_file() and b'"format_version": 1,' in path.read_bytes()[:100]
