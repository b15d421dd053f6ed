"""From scores to log10 likelihood ratios: calibration of one system, and fusion of several.

Training, evaluation and ``fuse`` all calibrate here, so what is validated is what is used.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement

import numpy as np
from numpy.typing import ArrayLike

from polezero_fast.arguments import checked
from polezero_fast.errors import PolezeroError
from polezero_fast.scores.logistic import RIDGE, Regression, regress

Subset = tuple[int, ...]  # columns of the scores

MAX_SYSTEMS = 64
# Up to this many systems, every subset is fitted. Beyond it, the subsets that the trials have.
_ALL_SUBSETS_UP_TO = 6
# Speakers are left out in this many groups at most, and in fewer when trials are very many.
_MOST_GROUPS, _WORK = 60, 2e7
# Half of this many speakers calibrate about as well as all, so four groups are then enough.
_MANY_SPEAKERS = 400
# Quality measures are many, and must earn their weight from few speakers. In trials, as RIDGE.
_QUALITY_RIDGE = 0.3


@dataclass(frozen=True)
class Calibration:
    """Logistic regressions from scores to log10 likelihood ratios.

    Attributes:
        systems: How many columns of scores it takes.
        regressions: One for each subset of those columns, so that a trial which lacks a score is
            calibrated on the others.
    """

    systems: int
    regressions: dict[Subset, Regression]

    @checked
    def log10_lr(self, scores: ArrayLike, quality: np.ndarray | None = None) -> np.ndarray:
        """The log10 likelihood ratio of each trial, or NaN where it has no score.

        Args:
            scores: Shape ``(trials,)`` or ``(trials, systems)``, with NaN where one is missing.
            quality: Needed if, and only if, ``calibrate`` was given it.
        """
        return self.terms(scores, quality).sum(axis=1)

    def terms(self, scores: ArrayLike, quality: np.ndarray | None = None) -> np.ndarray:
        """What each system adds to each log10 likelihood ratio, and last the offset."""
        table = _as_table(scores, self.systems)
        terms, waiting = np.full((len(table), self.systems + 1), np.nan), np.ones(len(table), bool)
        measures = np.empty((len(table), 0)) if quality is None else quality
        for subset in sorted(self.regressions, key=len, reverse=True):
            rows = np.flatnonzero(waiting & _has(table, subset))
            weights, offset = self.regressions[subset]
            own, slopes, offsets = np.split(
                weights, [len(subset), (len(weights) + len(subset)) // 2]
            )
            if len(slopes) != measures.shape[1]:
                raise PolezeroError("Give the quality measures that were calibrated, or none.")
            gains = own + (measures[rows] @ slopes)[:, None] / len(subset)
            terms[rows], waiting[rows] = 0, False
            terms[rows, -1] = offset + measures[rows] @ offsets
            terms[rows[:, None], subset] = gains * table[rows[:, None], subset]
        return terms


@checked
def calibrate(
    scores: ArrayLike,
    target: ArrayLike,
    *,
    prior: float = 0.5,
    quality: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> Calibration:
    """Learn to turn one system's scores, or several systems' together, into likelihood ratios.

    This is linear logistic regression (Brümmer et al., 2007). To measure how well it does, apply
    it to trials of other speakers.

    Args:
        scores: Shape ``(trials,)`` or ``(trials, systems)``, with NaN where one is missing.
        target: For each trial, whether both sides are one speaker.
        prior: The weight of the target trials in the fit. The ratios are free of it.
        quality: Shape ``(trials, measures)``, each about 0 for a usual trial. The scores' weight
            and the offset then vary linearly with these quality measures (Mandasari et al., 2013).
        weights: How much of an independent trial each one is. By default, 1.

    Example:
        >>> calibration = calibrate([2.1, 0.4, 1.5, 0.6, -1.0, -0.3], [1, 1, 1, 0, 0, 0])
        >>> calibration.log10_lr([2.0, -1.0]) > 0
        array([ True, False])
    """
    table, truth = _as_table(scores), np.asarray(target)
    if truth.shape != (len(table),) or not np.isin(truth, (0, 1)).all():
        raise PolezeroError(f"target must hold True or False for each of the {len(table)} trials.")
    if not 0 < prior < 1:
        raise PolezeroError(f"prior cannot be {prior}. Give a probability between 0 and 1.")
    columns = range(table.shape[1])
    subsets: Iterable[Subset] = (s for n in columns for s in combinations(columns, n + 1))
    if len(columns) > _ALL_SUBSETS_UP_TO:
        subsets = {*_subsets_in(table), *((n,) for n in columns)}
    return _fitted(table, truth.astype(bool), quality, weights, subsets, prior)


def cross_calibrated(
    scores: np.ndarray,
    enrol: np.ndarray,
    test: np.ndarray,
    quality: np.ndarray | None = None,
    *,
    target: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """Log10 LRs of trials between numbered speakers, each calibrated without its own two.

    A trial is a target if its speakers are the same, unless ``target`` says which are.
    """
    table = _as_table(scores)
    target = enrol == test if target is None else target
    fewest = 4 if len(np.unique(enrol[target])) >= _MANY_SPEAKERS else 8
    groups = int(np.clip(np.sqrt(_WORK / len(table)), fewest, _MOST_GROUPS))
    left, right = ((side % groups).astype(np.min_scalar_type(groups)) for side in (enrol, test))
    log10_lr = np.full(len(table), np.nan)
    for a, b in combinations_with_replacement(np.union1d(left, right), 2):
        rows = np.flatnonzero(((left == a) & (right == b)) | ((left == b) & (right == a)))
        if subsets := _subsets_in(table[rows]):
            others = np.flatnonzero((left != a) & (left != b) & (right != a) & (right != b))
            known = table.take(others, axis=0), target[others]
            calibration = _fitted(*known, _at(quality, others), _at(weights, others), subsets)
            log10_lr[rows] = calibration.log10_lr(table[rows], _at(quality, rows))
    return log10_lr


def _fitted(
    table: np.ndarray,
    target: np.ndarray,
    quality: np.ndarray | None,
    weights: np.ndarray | None,
    subsets: Iterable[Subset],
    prior: float = 0.5,
) -> Calibration:
    regressions = {}
    for subset in sorted(subsets):
        rows = np.flatnonzero(_has(table, subset))
        if 0 < np.count_nonzero(target[rows]) < len(rows):
            inputs = table.take(rows, axis=0)[:, subset]
            ridges = [RIDGE] * len(subset)
            if quality is not None:
                measures = quality[rows]
                inputs = np.hstack([inputs, inputs.mean(axis=1)[:, None] * measures, measures])
                ridges += [_QUALITY_RIDGE] * 2 * measures.shape[1]
            regressions[subset] = regress(inputs, target[rows], ridges, prior, _at(weights, rows))
    if not regressions:
        raise PolezeroError("Calibration needs same- and different-speaker trials. Add speakers.")
    return Calibration(table.shape[1], regressions)


def _at(values: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if values is None else values[rows]


def _has(table: np.ndarray, subset: Subset) -> np.ndarray:
    return ~np.isnan(table[:, subset]).any(axis=1)


def _subsets_in(table: np.ndarray) -> list[Subset]:
    columns = range(table.shape[1])
    patterns = np.zeros(len(table), np.uint64)  # a bit for each system that has a score
    for n in columns:
        patterns[~np.isnan(table[:, n])] |= np.uint64(1 << n)
    return [tuple(n for n in columns if p >> n & 1) for p in np.unique(patterns).tolist() if p]


def _as_table(scores: ArrayLike, systems: int | None = None) -> np.ndarray:
    table = np.asarray(scores)
    if table.ndim < 2:
        table = table.reshape(-1, 1)
    if table.ndim != 2 or table.dtype.kind not in "fiu" or not 0 < table.shape[1] <= MAX_SYSTEMS:
        raise PolezeroError(
            f"The scores are {table.dtype} of shape {table.shape}. Give numbers of shape "
            f"(trials,) or (trials, systems), for up to {MAX_SYSTEMS} systems."
        )
    if systems not in (None, table.shape[1]):
        raise PolezeroError(
            f"The scores are of {table.shape[1]} systems, and {systems} were calibrated. "
            "Give a column for each."
        )
    if np.isinf(table).any():
        raise PolezeroError("A score is infinite. Clip it, or give NaN where there is none.")
    return table.astype(float, copy=False)
