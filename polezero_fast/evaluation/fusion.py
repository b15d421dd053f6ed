"""Calibrating and fusing tables of scores, and measuring that on speakers who are left out."""

from __future__ import annotations

import json
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from polezero_fast.errors import PolezeroError
from polezero_fast.features.arrow import as_arrow, nullable
from polezero_fast.gmm.mixture import one_blas_thread
from polezero_fast.scores import metrics
from polezero_fast.scores.calibration import calibrate, cross_calibrated
from polezero_fast.scores.files.cells import Coded
from polezero_fast.scores.files.headerless import SCORE_LAYOUTS, TRIAL_LAYOUTS
from polezero_fast.scores.files.join import Joined, join
from polezero_fast.scores.files.systems import FUSION, ScoreColumn, systems_in
from polezero_fast.scores.files.tables import Table, read_table
from polezero_fast.scores.files.truth import Truth, truth_of
from polezero_fast.scores.stored import Calibrated, StoredCalibration
from polezero_fast.store.files import METADATA_KEY, FilePath

logger = logging.getLogger(__name__)

# Two speakers are left out, and it takes two more to give both kinds of trial.
FEWEST_SPEAKERS, FEW_SPEAKERS = 4, 30


@dataclass(frozen=True, eq=False)
class Fusion:
    """Cross-validated ratios, and the calibration on all trials.

    Attributes:
        sources: Where each system's scores came from.
        log10_lrs: For each of ``truth.rows``, by system. The fusion, if any, is last.
    """

    sources: dict[str, dict[str, str | None]]
    joined: Joined
    truth: Truth
    log10_lrs: dict[str, np.ndarray]
    stored: StoredCalibration

    def curves(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """The target and the non-target log10 LRs of each system."""
        target = self.truth.target
        return {
            name: (lrs[~np.isnan(lrs) & target], lrs[~np.isnan(lrs) & ~target])
            for name, lrs in self.log10_lrs.items()
        }

    def summary(self, **costs: float) -> dict[str, Any]:
        """Metrics, counts and cautions, as plain values. ``costs`` are as for ``min_dcf``."""
        joined, truth = self.joined, self.truth
        reasons = Counter(joined.reason.take(truth.rows[joined.withheld[truth.rows]]).tolist())
        summary = {
            "detection_cost": costs,
            "key_from": truth.key_from,
            "speakers_from": truth.speakers_from,
            "target_speakers": _target_speakers(truth),
            "trials": len(truth.rows),
            "trials_without_key": len(joined.key) - len(truth.rows),
            "listed_without_score": joined.unscored,
            "key_conflicts": truth.conflicts,
            "withheld": dict(reasons.most_common()),
            "systems": {
                name: {"system": name, **self.sources.get(name, {})}
                | metrics.figures(lrs, truth.enrol, truth.test, target=truth.target, **costs)
                for name, lrs in self.log10_lrs.items()
            },
        }
        return summary | {"cautions": _cautions(summary)}

    def table(self) -> pa.Table:
        """A row for each trial whose answer is known."""
        *alone, last = self.log10_lrs
        table = _table(self.joined, self.truth.rows, self.log10_lrs[last], self.truth.target)
        for name in alone:
            table = table.append_column(f"log10_lr_{name}", nullable(self.log10_lrs[name]))
        return table


def run_fusion(
    paths: Sequence[FilePath],
    *,
    trials: FilePath | None = None,
    systems: Sequence[str] = (),
    columns: Sequence[str] = (),
    condition: str | None = None,
) -> Fusion:
    """Read, join, and calibrate each system and their fusion. ``fuse`` describes the arguments."""
    found = _chosen(systems_in(_read(paths), columns, condition), systems)
    joined = join(found, None if trials is None else read_table(trials, TRIAL_LAYOUTS))
    files = ", ".join(map(str, [*paths, trials] if trials else paths))
    truth = truth_of(joined, files)
    if (speakers := _target_speakers(truth)) < FEWEST_SPEAKERS or truth.target.all():
        raise PolezeroError(
            f"{files}: there are {np.count_nonzero(~truth.target):,} non-target trials, and target "
            f"trials of {speakers} speakers. Leaving speakers out takes both kinds, of at least "
            f"{FEWEST_SPEAKERS}. Add speakers, and check that the key marks targets with 1."
        )
    scores = _usable_scores(joined)[truth.rows]
    inputs = {system.name: scores[:, [n]] for n, system in enumerate(found)}
    if len(found) > 1:
        inputs[FUSION] = scores
    with one_blas_thread():
        log10_lrs = {name: _validated(name, own, truth, files) for name, own in inputs.items()}
        calibration = calibrate(scores, truth.target)
    calibrated = [
        Calibrated(system.name, system.column, float(np.nanmin(own)), float(np.nanmax(own)))
        for system, own in zip(found, scores.T, strict=True)
    ]
    sources = {system.name: system.source() for system in found}
    return Fusion(sources, joined, truth, log10_lrs, StoredCalibration(calibrated, calibration))


def applied(
    stored: StoredCalibration, paths: Sequence[FilePath], condition: str | None = None
) -> pa.Table:
    """The calibrated ratios of new trials, which need no key."""
    tables = _read(paths)
    columns = dict.fromkeys(system.column for system in stored.systems)
    present = [name for name in columns if any(name in table.columns for table in tables)]
    if not any("condition" in table.columns for table in tables):
        condition = None
    joined = join(stored.matched(systems_in(tables, present, condition)))
    scores = _usable_scores(joined)
    log10_lr = stored.calibration.log10_lr(scores)
    if partial := np.count_nonzero(np.isnan(scores).any(axis=1) & ~np.isnan(log10_lr)):
        logger.warning("%d new trials lack a system's score, and rest on the others.", partial)
    target = joined.key == 1 if joined.key.min() >= 0 else None
    table = _table(joined, np.arange(len(scores)), log10_lr, target)
    return table.replace_schema_metadata(
        {METADATA_KEY: json.dumps({"calibration": stored.to_dict()})}
    )


def _read(paths: Sequence[FilePath]) -> list[Table]:
    if not paths:
        raise PolezeroError("There is no table of scores. Give one or more.")
    real = [Path(path).resolve() for path in paths]
    if repeated := [path for n, path in enumerate(paths) if real[n] in real[:n]]:
        raise PolezeroError(f"{repeated[0]} is given twice. Give each table once.")
    return [read_table(path, SCORE_LAYOUTS) for path in paths]


def _chosen(found: list[ScoreColumn], names: Sequence[str]) -> list[ScoreColumn]:
    by_name = {system.name: system for system in found}
    if unknown := [name for name in names if name not in by_name]:
        raise PolezeroError(
            f"No system is called {unknown[0]!r}. Choose from {', '.join(by_name)}."
        )
    return [system for system in found if not names or system.name in names]


def _usable_scores(joined: Joined) -> np.ndarray:
    """What made one system withhold a ratio lies in the recordings, so it holds for them all."""
    return np.where(joined.withheld[:, None], np.nan, joined.scores)


def _target_speakers(truth: Truth) -> int:
    return len(np.unique(truth.enrol[truth.target]))


def _validated(name: str, scores: np.ndarray, truth: Truth, files: str) -> np.ndarray:
    too_few = PolezeroError(
        f"{files}: {name} has too few target or non-target trials, with a score and no reason to "
        "withhold it, to calibrate with speakers left out. Add speakers, or choose with --systems."
    )
    try:
        log10_lr = cross_calibrated(scores, truth.enrol, truth.test, target=truth.target)
    except PolezeroError as error:
        raise too_few from error
    if len(np.unique(truth.target[~np.isnan(log10_lr)])) < 2:
        raise too_few
    return log10_lr


def _table(
    joined: Joined, rows: np.ndarray, log10_lr: np.ndarray, target: np.ndarray | None
) -> pa.Table:
    reason = joined.reason.take(rows)
    unexplained = np.isnan(log10_lr) & (reason.codes == 0)
    reason = Coded(
        [*reason.values, "No calibrated system scored this trial."],
        np.where(unexplained, len(reason.values), reason.codes),
    )
    columns = {
        "enrol": joined.enrol.take(rows).arrow(),
        "test": joined.test.take(rows).arrow(),
        "log10_lr": nullable(log10_lr),
        "reason": reason.arrow(),
        "enrol_speaker": joined.enrol_speaker.take(rows).arrow(),
        "test_speaker": joined.test_speaker.take(rows).arrow(),
    }
    if target is not None:
        columns["target"] = as_arrow(target.view(np.uint8)).cast(pa.bool_())
    return pa.table(columns)


def _cautions(summary: dict[str, Any]) -> list[str]:
    counts = {row["target_trials"] + row["nontarget_trials"] for row in summary["systems"].values()}
    withheld, speakers = sum(summary["withheld"].values()), summary["target_speakers"]
    unscored = summary["trials"] - withheld - max(counts) + summary["listed_without_score"]
    possible = {
        "There is no key, so a trial is taken for a target where its two names are equal. If the "
        "names are recordings and not speakers, these figures are wrong: give a key.": (
            summary["key_from"] == "names"
        ),
        f"Only {speakers} speakers have target trials. A calibration for real work needs "
        f"{FEW_SPEAKERS} or more.": speakers < FEW_SPEAKERS,
        f"In {summary['key_conflicts']:,} trials the key disagrees with the speakers, as given or "
        "as the other trials imply. The key was believed: check it.": summary["key_conflicts"],
        f"{withheld:,} trials have a reason to withhold their ratio. They get none here, and are "
        "left out of the calibration and of every figure.": withheld,
        f"{summary['trials_without_key']:,} scored trials are not in the key, and are left "
        "out.": summary["trials_without_key"],
        f"{unscored:,} trials in the key have no score, and are left out.": unscored,
        "The systems scored different trials, so their figures are not strictly comparable. The "
        "fusion gives each trial a ratio from the systems that scored it.": len(counts) > 1,
    }
    return [caution for caution, holds in possible.items() if holds]
