"""Prior-weighted logistic regression (Brümmer et al., 2007), by Newton's method."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

# The ridge, in units of one trial of the rarer class. It keeps separable scores finite.
RIDGE = 0.01
_LN10 = np.log(10)


class Regression(NamedTuple):
    """log10 LR = inputs @ weights + offset."""

    weights: np.ndarray
    offset: float


def regress(inputs: np.ndarray, target: np.ndarray, prior: float = 0.5) -> Regression:
    """Fit to inputs of shape (trials, columns), with the classes weighted as if by this prior."""
    rarer = min(np.count_nonzero(target), np.count_nonzero(~target))
    mass = np.where(target, prior / target.sum(), (1 - prior) / (~target).sum())
    centre = mass @ inputs
    spread = np.sqrt(mass @ (inputs - centre) ** 2) + 1e-9
    signed = np.column_stack([(inputs - centre) / spread, np.ones(len(inputs))])
    signed *= np.where(target, 1, -1)[:, None]
    ridge = np.r_[np.full(inputs.shape[1], RIDGE / rarer), 1e-12]

    def cost(w: np.ndarray) -> float:
        return float(mass @ np.logaddexp(0, -signed @ w) + ridge @ w**2 / 2)

    w = np.zeros(len(ridge))
    now = cost(w)
    for _ in range(100):  # Newton's method, halving any step that overshoots
        wrong = 0.5 - 0.5 * np.tanh(signed @ w / 2)
        gradient = ridge * w - (mass * wrong) @ signed
        hessian = signed.T * (mass * wrong * (1 - wrong)) @ signed + np.diag(ridge)
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < 1e-12:
            break
        while (after := cost(w - step)) > now:
            step /= 2
        w, now = w - step, after
    weights = w[:-1] / spread
    return Regression(
        weights / _LN10, float(w[-1] - weights @ centre - np.log(prior / (1 - prior))) / _LN10
    )
