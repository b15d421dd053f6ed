"""EER, Cllr and minimum Cllr of log10 likelihood ratios (Brümmer and du Preez, 2006)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from polezero_fast.errors import PolezeroError

_LN10, _LN2 = np.log(10), np.log(2)


def eer(target: ArrayLike, nontarget: ArrayLike) -> float:
    """The equal error rate of the ROC's convex hull, as a fraction.

    Example:
        >>> eer([1, 2, 3, -1], [0, -2, -3, -4])
        0.125
    """
    return Hull.of(target, nontarget).eer()


def cllr(target: ArrayLike, nontarget: ArrayLike) -> float:
    """The log-likelihood-ratio cost in bits: 0 is perfect, and always answering 1 costs 1."""
    return float((_cost(_checked(target)).mean() + _cost(-_checked(nontarget)).mean()) / 2)


def min_cllr(target: ArrayLike, nontarget: ArrayLike) -> float:
    """Cllr after the best calibration that keeps the order of the scores."""
    return Hull.of(target, nontarget).min_cllr()


class Hull(NamedTuple):
    """Shares of all targets and of all non-targets, in bins of rising likelihood ratio."""

    targets: np.ndarray
    nontargets: np.ndarray

    @classmethod
    def of(cls, target: ArrayLike, nontarget: ArrayLike) -> Hull:
        """From scores. Equal ones share a bin."""
        bins = _Bins(np.sort(_checked(target)))
        return cls.pooled(bins.sizes(bins.targets), bins.sizes(np.sort(_checked(nontarget))))

    @classmethod
    def pooled(cls, targets: np.ndarray, nontargets: np.ndarray) -> Hull:
        """From counts in bins of rising score, by pooling adjacent violators."""
        from scipy.optimize import isotonic_regression

        used = targets + nontargets > 0
        targets, nontargets = targets[used] / targets.sum(), nontargets[used] / nontargets.sum()
        both = targets + nontargets
        starts = isotonic_regression(targets / both, weights=both).blocks[:-1]
        return cls(np.add.reduceat(targets, starts), np.add.reduceat(nontargets, starts))

    def rates(self) -> tuple[np.ndarray, np.ndarray]:
        """Miss and false-alarm rates at the hull's corners."""
        return np.r_[0, self.targets.cumsum()], np.r_[self.nontargets[::-1].cumsum()[::-1], 0]

    def eer(self) -> float:
        """Where the hull crosses the diagonal."""
        misses, false_alarms = self.rates()
        return float(np.interp(0, misses - false_alarms, misses))

    def min_cllr(self) -> float:
        """Cllr when each bin answers with its own ratio of shares."""
        shares = np.array([self.targets, self.nontargets])
        return float((shares * np.log2(shares.sum(axis=0) / np.maximum(shares, 1e-300))).sum() / 2)


def intervals(
    log10_lr: np.ndarray, enrol: np.ndarray, test: np.ndarray, resamples: int = 400, seed: int = 0
) -> dict[str, tuple[float, float]]:
    """95% intervals of the three metrics, from resampling speakers with replacement.

    Trials that share a speaker are not independent, so resampling trials would look too sure.
    ``enrol`` and ``test`` name the speaker on each side of each trial.
    """
    names, numbers = np.unique(np.r_[enrol, test], return_inverse=True)
    (left, right), rng = numbers.reshape(2, -1), np.random.default_rng(seed)
    same = left == right
    bins = _Bins(np.sort(_checked(log10_lr[same])))
    places, costs = bins.places(log10_lr), _cost(np.where(same, log10_lr, -log10_lr))
    found = []
    for _ in range(resamples):
        drawn = rng.multinomial(len(names), np.full(len(names), 1 / len(names)))
        sides = drawn[left] * same, drawn[left] * drawn[right] * ~same
        if all(weights.any() for weights in sides):
            hull = Hull.pooled(*(np.bincount(places, weights, bins.count) for weights in sides))
            cost = sum(np.average(costs, weights=weights) for weights in sides) / 2
            found.append((hull.eer(), cost, hull.min_cllr()))
    low, high = np.percentile(found, [2.5, 97.5], axis=0).tolist()
    return dict(zip(("eer", "cllr", "min_cllr"), zip(low, high, strict=True), strict=True))


class _Bins:
    """One bin for each distinct target score, and one for each gap around them."""

    def __init__(self, sorted_targets: np.ndarray) -> None:
        self.targets = sorted_targets
        self._values = sorted_targets[np.r_[True, sorted_targets[1:] != sorted_targets[:-1]]]
        self.count = 2 * len(self._values) + 1

    def sizes(self, sorted_scores: np.ndarray) -> np.ndarray:
        edges = np.empty(self.count + 1, np.int32 if len(sorted_scores) < 2**31 else np.int64)
        edges[0], edges[-1] = 0, len(sorted_scores)
        edges[1:-1:2] = sorted_scores.searchsorted(self._values, "left")
        edges[2:-1:2] = sorted_scores.searchsorted(self._values, "right")
        return np.diff(edges)

    def places(self, scores: np.ndarray) -> np.ndarray:
        return self._values.searchsorted(scores, "left") + self._values.searchsorted(
            scores, "right"
        )


def _cost(log10_lr: np.ndarray) -> np.ndarray:
    return np.logaddexp(0, -_LN10 * log10_lr) / _LN2


def _checked(scores: ArrayLike) -> np.ndarray:
    array = np.asarray(scores, float).reshape(-1)
    if not len(array) or np.isnan(array).any():
        raise PolezeroError(
            "Metrics need both target and non-target scores, and no NaN among them."
        )
    return array
