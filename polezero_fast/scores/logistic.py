"""Prior-weighted logistic regression (Brümmer et al., 2007), by Newton's method."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

# The ridge, in units of one trial of the rarer class. It keeps separable scores finite.
RIDGE = 0.01
_LN10 = np.log(10)
# With many trials, a fit to about this many of each class gives Newton's method its start.
_PILOT_TRIALS = 8000
_BLOCK = 16384  # trials that stay in the processor's cache


class Regression(NamedTuple):
    """log10 LR = inputs @ weights + offset."""

    weights: np.ndarray
    offset: float


def regress(inputs: np.ndarray, target: np.ndarray, prior: float = 0.5) -> Regression:
    """Fit to inputs of shape (trials, columns), with the classes weighted as if by this prior."""
    priors = prior, 1 - prior
    classes = [np.ones((inputs.shape[1] + 1, np.count_nonzero(k))) for k in (target, ~target)]
    for x, rows in zip(classes, (target, ~target), strict=True):
        for row, column in zip(x, inputs.T, strict=False):  # the last row stays 1, for the offset
            row[:] = column[rows]
    centre = np.dot(priors, [x[:-1].mean(axis=1) for x in classes])
    variance = np.zeros(len(centre))
    for p, x in zip(priors, classes, strict=True):
        x[:-1] -= centre[:, None]
        variance += p * np.einsum("ij,ij->i", x[:-1], x[:-1]) / x.shape[1]
    spread = np.sqrt(variance) + 1e-9
    for sign, x in zip((1, -1), classes, strict=True):
        x *= sign / np.r_[spread, 1][:, None]
    ridge = np.r_[np.full(len(spread), RIDGE / min(x.shape[1] for x in classes)), 1e-12]
    w = np.zeros(len(ridge))
    if len(inputs) > 5 * _PILOT_TRIALS:
        pilot = [x[:, :: 1 + x.shape[1] // _PILOT_TRIALS].copy() for x in classes]
        w = _newton(w, pilot, priors, ridge)
    w = _newton(w, classes, priors, ridge)
    weights = w[:-1] / spread
    return Regression(
        weights / _LN10, float(w[-1] - weights @ centre - np.log(prior / (1 - prior))) / _LN10
    )


def _newton(
    w: np.ndarray, classes: list[np.ndarray], priors: tuple[float, float], ridge: np.ndarray
) -> np.ndarray:
    """Each class is (inputs, trials), signed so that a positive ``w @ x`` is the right answer."""
    blocks = [
        (p / x.shape[1], x[:, first : first + _BLOCK])
        for p, x in zip(priors, classes, strict=True)
        for first in range(0, x.shape[1], _BLOCK)
    ]

    def at(w: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        cost, gradient, hessian = ridge @ w**2 / 2, ridge * w, np.diag(ridge)
        for mass, x in blocks:
            margin = w @ x
            odds = np.exp(-abs(margin))  # of the less likely answer, so it cannot overflow
            likelier = 1 / (1 + odds)
            other = odds * likelier
            cost -= mass * (np.log(likelier).sum() + np.minimum(margin, 0).sum())
            gradient -= mass * (x @ np.where(margin > 0, other, likelier))
            hessian += mass * (x * (other * likelier) @ x.T)
        return cost, gradient, hessian

    now = at(w)
    if now[0] > np.log(2):  # a start that is worse than none
        now = at(w := np.zeros(len(w)))
    for _ in range(100):
        cost, gradient, hessian = now
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < 1e-12:
            break
        while (now := at(w - step))[0] > cost:  # halve any step that overshoots
            step /= 2
        w = w - step
    return w
