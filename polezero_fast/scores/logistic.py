"""Prior-weighted logistic regression (Brümmer et al., 2007), by Newton's method."""

from __future__ import annotations

from collections.abc import Sequence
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


def regress(
    inputs: np.ndarray,
    target: np.ndarray,
    ridges: Sequence[float],
    prior: float = 0.5,
    weights: np.ndarray | None = None,
) -> Regression:
    """Fit to inputs of shape (trials, columns), with the classes weighted as if by this prior."""
    weights = np.ones(len(inputs)) if weights is None else weights
    totals = weights[target].sum(), weights[~target].sum()
    mass = weights * np.where(target, prior / totals[0], (1 - prior) / totals[1])
    signed = np.ones((inputs.shape[1] + 1, len(inputs)))  # the last row is for the offset
    signed[:-1] = inputs.T
    centre = signed[:-1] @ mass
    signed[:-1] -= centre[:, None]
    spread = np.sqrt(np.einsum("ij,ij,j->i", signed[:-1], signed[:-1], mass)) + 1e-9
    signed[:-1] /= spread[:, None]
    signed *= np.where(target, 1, -1)
    ridge = np.r_[np.divide(ridges, min(totals)), 1e-12]
    w = np.zeros(len(ridge))
    if len(inputs) > 5 * _PILOT_TRIALS:
        classes = map(np.flatnonzero, (target, ~target))
        few = [rows[:: 1 + len(rows) // _PILOT_TRIALS] for rows in classes]
        masses = [p * mass[k] / mass[k].sum() for p, k in zip((prior, 1 - prior), few, strict=True)]
        w = _newton(w, signed[:, np.concatenate(few)], np.concatenate(masses), ridge)
    w = _newton(w, signed, mass, ridge)
    slopes = w[:-1] / spread
    return Regression(
        slopes / _LN10, float(w[-1] - slopes @ centre - np.log(prior / (1 - prior))) / _LN10
    )


def _newton(w: np.ndarray, signed: np.ndarray, masses: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    """Each trial is a column, signed so that a positive ``w @ x`` is the right answer."""
    starts = range(0, len(masses), _BLOCK)
    blocks = [(masses[n : n + _BLOCK], signed[:, n : n + _BLOCK]) for n in starts]

    def at(w: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        cost, gradient, hessian = ridge @ w**2 / 2, ridge * w, np.diag(ridge)
        for mass, x in blocks:
            margin = w @ x
            odds = np.exp(-abs(margin))  # of the less likely answer, so it cannot overflow
            likelier = 1 / (1 + odds)
            other = odds * likelier
            cost -= mass @ (np.log(likelier) + np.minimum(margin, 0))
            gradient -= x @ (mass * np.where(margin > 0, other, likelier))
            hessian += x * (mass * other * likelier) @ x.T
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
