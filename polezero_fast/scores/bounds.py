"""How strong a likelihood ratio a set of validation trials can support."""

from __future__ import annotations

import numpy as np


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
