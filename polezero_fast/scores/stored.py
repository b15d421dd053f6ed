"""A calibration of named systems as a JSON file, and its use on new scores."""

from __future__ import annotations

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from polezero_fast.errors import PolezeroError
from polezero_fast.scores.calibration import Calibration
from polezero_fast.scores.files.systems import ScoreColumn
from polezero_fast.scores.logistic import Regression
from polezero_fast.store.files import FilePath, check_stamp, stamp, write_text

logger = logging.getLogger(__name__)

_MOST_BYTES = 2**26


class Calibrated(NamedTuple):
    """A system, the column that its scores came from, and their range."""

    name: str
    column: str
    lowest: float
    highest: float


@dataclass(frozen=True)
class StoredCalibration:
    """A calibration, and the system that each of its columns stands for."""

    systems: list[Calibrated]
    calibration: Calibration

    def to_dict(self) -> dict[str, Any]:
        """Plain values: a log10 LR is ``offset`` plus the scores times ``weights``."""
        return {
            "systems": [system._asdict() for system in self.systems],
            "regressions": [
                {"systems": list(subset), "weights": weights.tolist(), "offset": offset}
                for subset, (weights, offset) in self.calibration.regressions.items()
            ],
        }

    def save(self, path: FilePath) -> None:
        """Write JSON with a format version."""
        write_text(path, json.dumps(stamp("calibration") | self.to_dict(), indent=1) + "\n")

    @classmethod
    def load(cls, path: FilePath) -> StoredCalibration:
        """Read what ``save`` wrote."""
        try:
            with Path(path).open("rb") as file:
                stored = json.loads(file.read(_MOST_BYTES))
            check_stamp(stored, "calibration", path)
            systems = [
                Calibrated(
                    str(s["name"]), str(s["column"]), float(s["lowest"]), float(s["highest"])
                )
                for s in stored["systems"]
            ]
            regressions = dict(_regression(r, len(systems)) for r in stored["regressions"])
        except PolezeroError:
            raise
        except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
            raise PolezeroError(
                f"{path} is missing, damaged or not a calibration. "
                "Give the calibration.json that `fuse` wrote."
            ) from error
        return cls(systems, Calibration(len(systems), regressions))

    def matched(self, systems: Sequence[ScoreColumn]) -> list[ScoreColumn]:
        """New scores in the calibrated order: by name if all are there, and otherwise as given."""
        names, by_name = [s.name for s in self.systems], {s.name: s for s in systems}
        if by_name.keys() >= set(names):
            systems = [by_name[name] for name in names]
        elif len(systems) != len(names) or any(
            s.name != name and s.name in names for s, name in zip(systems, names, strict=True)
        ):
            raise PolezeroError(
                f"The calibration is of {', '.join(names)}, and the new scores are of "
                f"{', '.join(by_name)}. Give the same systems, in the same order."
            )
        for new, old in zip(systems, self.systems, strict=True):
            _check_alike(new, old)
        return list(systems)


def _regression(stored: dict[str, Any], systems: int) -> tuple[tuple[int, ...], Regression]:
    subset, weights = tuple(stored["systems"]), np.array(stored["weights"], float)
    valid = all(isinstance(n, int) and 0 <= n < systems for n in subset)
    offset = float(stored["offset"])
    if not (valid and weights.shape == (len(subset),) and np.isfinite([*weights, offset]).all()):
        raise ValueError(stored)
    return subset, Regression(weights, offset)


def _check_alike(new: ScoreColumn, old: Calibrated) -> None:
    if new.column != old.column and "log10_lr" in (new.column, old.column):
        raise PolezeroError(
            f"{old.name} was calibrated on the column {old.column}, and {new.table.path} gives "
            f"{new.column}. Give scores of the same kind."
        )
    if new.name != old.name:
        logger.info("Taking %s as new scores of %s.", new.name, old.name)
    # A few new scores always fall just outside. Far outside, they are probably another system's.
    margin = 0.1 * (old.highest - old.lowest)
    if far := np.count_nonzero(
        (new.scores < old.lowest - margin) | (new.scores > old.highest + margin)
    ):
        logger.warning(
            "%s: %d of %d scores lie well outside the %.3g to %.3g on which %s was calibrated, "
            "so their ratios are not validated. Check that it is the same system.",
            *(new.table.path, far, len(new.scores), old.lowest, old.highest, old.name),
        )
