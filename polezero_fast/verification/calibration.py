"""From scores to log10 likelihood ratios, by prior-weighted logistic regression."""

from __future__ import annotations

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from polezero_fast.errors import PolezeroError

# The ridge, in units of one trial of the rarer class. It keeps separable scores finite.
RIDGE = 0.01
_LN10 = np.log(10)
# Speakers are left out in this many groups at most, and in fewer when trials are very many.
_MOST_GROUPS, _WORK = 60, 2e7


class Calibration(NamedTuple):
    """log10 LR = scores @ weights + offset. With several columns of scores, it fuses them."""

    weights: np.ndarray
    offset: float

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """For scores of shape (trials, columns)."""
        return scores @ self.weights + self.offset


def calibrate(scores: np.ndarray, target: np.ndarray, prior: float = 0.5) -> Calibration:
    """Fit to scores of shape (trials, columns), with the classes weighted as if by this prior."""
    rarer = min(np.count_nonzero(target), np.count_nonzero(~target))
    if not rarer:
        raise PolezeroError("Calibration needs same- and different-speaker trials. Add speakers.")
    shares = np.where(target, prior / target.sum(), (1 - prior) / (~target).sum())
    centre = shares @ scores
    spread = np.sqrt(shares @ (scores - centre) ** 2) + 1e-9
    signed = np.column_stack([(scores - centre) / spread, np.ones(len(scores))])
    signed *= np.where(target, 1, -1)[:, None]
    ridge = np.r_[np.full(scores.shape[1], RIDGE / rarer), 1e-12]

    def cost(w: np.ndarray) -> float:
        return float(shares @ np.logaddexp(0, -signed @ w) + ridge @ w**2 / 2)

    w = np.zeros(len(ridge))
    now = cost(w)
    for _ in range(100):  # Newton's method, halving any step that overshoots
        wrong = 0.5 - 0.5 * np.tanh(signed @ w / 2)
        gradient = ridge * w - (shares * wrong) @ signed
        hessian = signed.T * (shares * wrong * (1 - wrong)) @ signed + np.diag(ridge)
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < 1e-12:
            break
        while (after := cost(w - step)) > now:
            step /= 2
        w, now = w - step, after
    weights = w[:-1] / spread
    return Calibration(
        weights / _LN10, float(w[-1] - weights @ centre - np.log(prior / (1 - prior))) / _LN10
    )


def fused(scores: np.ndarray, known: np.ndarray, known_target: np.ndarray) -> np.ndarray:
    """Log10 LRs of trials, each calibrated on the known trials that have the scores it has."""
    log10_lr, present = np.full(len(scores), np.nan), np.isfinite(scores)
    for pattern in np.unique(present, axis=0):
        rows, usable = (present == pattern).all(axis=1), np.isfinite(known[:, pattern]).all(axis=1)
        if pattern.any():
            calibration = calibrate(known[usable][:, pattern], known_target[usable])
            log10_lr[rows] = calibration(scores[rows][:, pattern])
    return log10_lr


def cross_calibrated(scores: np.ndarray, enrol: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Log10 LRs of trials between numbered speakers, each calibrated without its own two."""
    groups = int(np.clip(np.sqrt(_WORK / len(scores)), 8, _MOST_GROUPS))
    left, right, target = enrol % groups, test % groups, enrol == test
    log10_lr = np.full(len(scores), np.nan)
    for a, b in combinations_with_replacement(np.unique(np.r_[left, right]), 2):
        rows = ((left == a) & (right == b)) | ((left == b) & (right == a))
        if rows.any():
            others = (left != a) & (left != b) & (right != a) & (right != b)
            log10_lr[rows] = fused(scores[rows], scores[others], target[others])
    return log10_lr


def elub(target: np.ndarray, nontarget: np.ndarray) -> tuple[float, float]:
    """The empirical lower and upper bounds on a log10 LR (Vergeer et al., 2016).

    They enclose the decision thresholds at which the LRs serve at least as well as no evidence,
    even after one more wholly misleading trial of each kind. Found to 0.01, rounded inward.
    """
    target, nontarget = np.sort(target), np.sort(nontarget)

    def bound(sign: int, furthest: float) -> float:
        thresholds = sign * np.arange(int(100 * max(furthest, 0)) + 1) / 100
        misses = (target.searchsorted(thresholds, "right") + 1) / (len(target) + 1)
        false_alarms = 1 - nontarget.searchsorted(thresholds, "right") / (len(nontarget) + 1)
        harmful = misses + 10**thresholds * false_alarms > np.minimum(1, 10**thresholds)
        return float(thresholds[max(np.r_[harmful, True].argmax() - 1, 0)])

    return bound(-1, -min(target[0], nontarget[0])), bound(1, max(target[-1], nontarget[-1]))
