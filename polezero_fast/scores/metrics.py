"""How well likelihood ratios tell speakers apart, and how far they can be believed.

A *target* trial has one speaker on both sides, and a *non-target* trial two speakers. At a
threshold, a *miss* is a target below it and a *false alarm* a non-target at or above it.

``eer``, ``min_cllr`` and ``min_dcf`` measure discrimination. They use only the order of the scores,
so any scores will do in which higher means more alike. ``cllr`` and ``act_dcf`` measure calibration
too, and need log likelihood ratios to base 10: divide natural logarithms by ln 10. For all five,
lower is better. See Brümmer and du Preez (2006).
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from polezero_fast.arguments import checked
from polezero_fast.errors import PolezeroError
from polezero_fast.scores.resampling import speaker_draws, weighted_sums

NAMES = ("eer", "cllr", "min_cllr", "min_dcf", "act_dcf")
P_TARGET = 0.01

_LN10, _LN2 = np.log(10), np.log(2)
# Resampled error rates are counted at no more than this many of the target scores.
_MOST_THRESHOLDS = 1000


@checked
def eer(target: ArrayLike, nontarget: ArrayLike) -> float:
    """The equal error rate: the share of misses where it equals the share of false alarms.

    It is a fraction, from 0 for no errors to 0.5 for chance. It is read from the ROC's convex hull,
    so with few trials it is a little lower than an EER read from the ROC's steps.

    Args:
        target, nontarget: The scores of same-speaker trials, and of different-speaker trials.

    Example:
        >>> eer([1, 2, 3, -1], [0, -2, -3, -4])
        0.125
    """
    return Hull.of(target, nontarget).eer()


@checked
def cllr(target: ArrayLike, nontarget: ArrayLike) -> float:
    """The log-likelihood-ratio cost, in bits: the usual measure of a forensic system's validity.

    A ratio costs more the more strongly it points the wrong way, and the two kinds of trial count
    equally. 0 is perfect. Always answering "no evidence" costs 1, so a system above 1 misleads.

    Args:
        target, nontarget: The log10 LRs of same-speaker trials, and of different-speaker trials.

    Example:
        >>> cllr([0, 0], [0, 0, 0])
        1.0
    """
    return float(
        (_cost(checked_scores(target)).mean() + _cost(-checked_scores(nontarget)).mean()) / 2
    )


@checked
def min_cllr(target: ArrayLike, nontarget: ArrayLike) -> float:
    """Cllr after the best calibration of these very trials that keeps the order of their scores.

    What ``cllr`` has above it is lost to calibration. The arguments are as for ``eer``.
    """
    return Hull.of(target, nontarget).min_cllr()


@checked
def min_dcf(
    target: ArrayLike,
    nontarget: ArrayLike,
    p_target: float = P_TARGET,
    c_miss: float = 1.0,
    c_fa: float = 1.0,
) -> float:
    """NIST's normalised detection cost, at the threshold that is best for these very trials.

    The cost is ``c_miss * p_target * misses + c_fa * (1 - p_target) * false_alarms``, divided by
    the cost of always giving the safer answer. So 0 is perfect, and 1 is of no use.

    Args:
        target, nontarget: The scores of same-speaker trials, and of different-speaker trials.
        p_target: The prior probability of a target trial where the system will be used.
        c_miss, c_fa: What a miss costs, and what a false alarm costs.

    Example:
        >>> min_dcf([1, 2, 3, -1], [0, -2, -3, -4])
        0.25
    """
    return Hull.of(target, nontarget).min_dcf(*error_weights(p_target, c_miss, c_fa))


@checked
def act_dcf(
    target: ArrayLike,
    nontarget: ArrayLike,
    p_target: float = P_TARGET,
    c_miss: float = 1.0,
    c_fa: float = 1.0,
) -> float:
    """The actual detection cost: as ``min_dcf``, at the threshold that Bayes' rule sets beforehand.

    A trial is accepted if its likelihood ratio is at least ``c_fa * (1 - p_target)`` over
    ``c_miss * p_target``, which is 99 by default. Badly calibrated ratios can cost more than 1.
    The arguments are as for ``min_dcf``, but the scores must be log10 LRs.

    Example:
        >>> act_dcf([1, 2, 3, -1], [0, -2, -3, -4])
        0.5
    """
    weights = error_weights(p_target, c_miss, c_fa)
    classes = (checked_scores(target), True), (checked_scores(nontarget), False)
    return float(sum(_decision_costs(lrs, same, weights).mean() for lrs, same in classes))


def error_weights(p_target: float, c_miss: float, c_fa: float) -> tuple[float, float]:
    """What the miss rate and the false-alarm rate are multiplied by in a normalised cost."""
    if not (0 < p_target < 1 and 0 < c_miss < np.inf and 0 < c_fa < np.inf):
        raise PolezeroError(
            f"p_target, c_miss and c_fa cannot be {p_target}, {c_miss} and {c_fa}. "
            "Give a probability between 0 and 1, and costs above 0."
        )
    miss, false_alarm = c_miss * p_target, c_fa * (1 - p_target)
    return miss / min(miss, false_alarm), false_alarm / min(miss, false_alarm)


def figures(
    log10_lr: ArrayLike,
    enrol: ArrayLike,
    test: ArrayLike,
    *,
    target: ArrayLike | None = None,
    p_target: float = P_TARGET,
    c_miss: float = 1.0,
    c_fa: float = 1.0,
) -> dict[str, Any]:
    """All that a report says of one system, as plain values.

    Args:
        log10_lr: One for each trial. Trials with NaN are left out.
        enrol, test: The number of the speaker on each side of each trial.
        target: Whether each trial is a target, if that is not simply ``enrol == test``.
        p_target, c_miss, c_fa: As for ``min_dcf``.

    Returns:
        ``eer``, ``cllr``, ``min_cllr``, ``min_dcf`` and ``act_dcf``; ``intervals``, with the 95%
        interval of each; and the counts ``target_trials`` and ``nontarget_trials``.
    """
    lrs, left, right = np.asarray(log10_lr, float), np.asarray(enrol), np.asarray(test)
    same = left == right if target is None else np.asarray(target, bool)
    if not lrs.shape == left.shape == right.shape == same.shape:
        raise PolezeroError("log10_lr, enrol and test differ in shape. Give one of each a trial.")
    scored = ~np.isnan(lrs)
    lrs, left, right, same = lrs[scored], left[scored], right[scored], same[scored]
    classes = lrs[same], lrs[~same]
    hull = Hull.of(*classes)
    return {
        "eer": hull.eer(),
        "cllr": cllr(*classes),
        "min_cllr": hull.min_cllr(),
        "min_dcf": hull.min_dcf(*error_weights(p_target, c_miss, c_fa)),
        "act_dcf": act_dcf(*classes, p_target, c_miss, c_fa),
        "intervals": intervals(
            lrs, left, right, target=same, p_target=p_target, c_miss=c_miss, c_fa=c_fa
        ),
        "target_trials": len(classes[0]),
        "nontarget_trials": len(classes[1]),
    }


def intervals(
    log10_lr: np.ndarray,
    enrol: np.ndarray,
    test: np.ndarray,
    resamples: int = 400,
    seed: int = 0,
    *,
    target: np.ndarray | None = None,
    p_target: float = P_TARGET,
    c_miss: float = 1.0,
    c_fa: float = 1.0,
) -> dict[str, tuple[float, float]]:
    """How far each metric might move with other speakers: its 95% bootstrap interval.

    Speakers are drawn with replacement. Trials that share a speaker are not independent, so drawing
    trials would look too sure. The arguments are as for ``figures``, with no NaN.
    """
    names = np.union1d(enrol, test)
    left, right = names.searchsorted(enrol), names.searchsorted(test)
    same = left == right if target is None else target
    weights = error_weights(p_target, c_miss, c_fa)
    bins = _Bins(_thinned(np.sort(checked_scores(log10_lr[same]))))
    classes = []
    for rows, truth in ((same, True), (~same, False)):
        lrs = checked_scores(log10_lr[rows])
        costs = _cost(lrs if truth else -lrs), _decision_costs(lrs, truth, weights)
        classes.append((left[rows], right[rows], bins.places(lrs), bins.count, costs))
    found = []
    for draws in speaker_draws(len(names), resamples, seed):
        counts, totals = zip(*(weighted_sums(draws, *trials) for trials in classes), strict=True)
        for count, total in zip(np.stack(counts, 1), np.stack(totals, 1), strict=True):
            if (sizes := count.sum(axis=1, keepdims=True)).all():
                hull, (bits, cost) = Hull.pooled(*count), (total / sizes).sum(axis=0)
                found.append((hull.eer(), bits / 2, hull.min_cllr(), hull.min_dcf(*weights), cost))
    low, high = np.percentile(found, [2.5, 97.5], axis=0).tolist()
    return dict(zip(NAMES, zip(low, high, strict=True), strict=True))


class Hull(NamedTuple):
    """The convex hull of the ROC: the best trade-offs between misses and false alarms.

    Neighbouring scores are pooled into bins until the likelihood ratio rises from each bin to the
    next. The fields are each bin's share of all target trials, and of all non-target trials.
    """

    targets: np.ndarray
    nontargets: np.ndarray

    @classmethod
    def of(cls, target: ArrayLike, nontarget: ArrayLike) -> Hull:
        """From scores. Equal ones share a bin."""
        bins = _Bins(np.sort(checked_scores(target)))
        return cls.pooled(bins.sizes(bins.targets), bins.sizes(np.sort(checked_scores(nontarget))))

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

    def min_dcf(self, miss_weight: float, false_alarm_weight: float) -> float:
        """The lowest weighted sum of the two error rates, which always lies at a corner."""
        misses, false_alarms = self.rates()
        return float((miss_weight * misses + false_alarm_weight * false_alarms).min())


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


def _thinned(ordered: np.ndarray) -> np.ndarray:
    """Evenly spaced on a DET plot's scale, so that the tails keep their detail."""
    if len(ordered) <= _MOST_THRESHOLDS:
        return ordered
    from scipy.special import ndtr, ndtri

    reach = ndtri(1 / len(ordered))
    shares = ndtr(np.linspace(reach, -reach, _MOST_THRESHOLDS))
    return ordered[np.unique(np.r_[0, shares * len(ordered)].astype(int))]


def _decision_costs(log10_lr: np.ndarray, target: bool, weights: tuple[float, float]) -> np.ndarray:
    miss, false_alarm = weights
    accepted = log10_lr >= np.log10(false_alarm / miss)
    return np.where(accepted, 0.0, miss) if target else np.where(accepted, false_alarm, 0.0)


def _cost(log10_lr: np.ndarray) -> np.ndarray:
    return np.logaddexp(0, -_LN10 * log10_lr) / _LN2


def checked_scores(scores: ArrayLike) -> np.ndarray:
    """One class of scores as a flat array, which must not be empty or hold NaN."""
    array = np.asarray(scores, float).reshape(-1)
    if not len(array) or np.isnan(array).any():
        raise PolezeroError(
            "Metrics need both target and non-target scores, and no NaN among them."
        )
    return array
