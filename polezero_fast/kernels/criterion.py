"""The logarithmic criterion and its derivatives (paper 1, equations 6, 7, 10 and 11).

The residual is F_k = log|G_k| - log|B / A|. Its Jacobian has the columns -Re(z^l / B) for b_l
and Re(z^l / A) for a_l, so it is never stored: products with it are moments.
"""

from __future__ import annotations

import numpy as np

from polezero_fast.kernels.elementary import log
from polezero_fast.kernels.grid import (
    Grid,
    invert,
    moments,
    normal_equations,
    point_at,
    respond_model,
)
from polezero_fast.kernels.jit import inline, kernel, step
from polezero_fast.kernels.lanes import Buffer, Lanes, block, buffer, scalars, splat
from polezero_fast.kernels.linear import row_start

# An evaluated model holds so many values for each point: B, A, their inverse powers and log|B / A|.
EVALUATED = 7


@inline
def model_size(grid: Grid) -> int:
    """The room that ``evaluate`` needs."""
    return EVALUATED * 2 * len(grid.weights)


@step
def evaluate(grid: Grid, log_magnitude: Buffer, theta: Buffer, model: Buffer) -> Lanes:
    """Evaluate the model on the grid, and return the squared log-spectral error V = sum F^2."""
    count, weights, cost = 2 * len(grid.weights), scalars(grid.weights), splat(0)
    b, a, rest = model, model + 2 * count, model + 4 * count
    respond_model(grid, theta, b, a)
    for at in range(count):
        b_re, b_im, a_re, a_im = b[2 * at], b[2 * at + 1], a[2 * at], a[2 * at + 1]
        b_power, a_power = b_re * b_re + b_im * b_im + 1e-15, a_re * a_re + a_im * a_im + 1e-15
        over_both = 1 / (b_power * a_power)
        over_b, over_a = over_both * a_power, over_both * b_power
        level = 0.5 * log(b_power * over_a)
        rest[3 * at], rest[3 * at + 1], rest[3 * at + 2] = over_b, over_a, level
        residual = log_magnitude[point_at(grid, at)] - level
        cost += weights[at >> 1] * residual * residual
    return cost


@step
def half_gradient(grid: Grid, log_magnitude: Buffer, model: Buffer, gradient: Buffer) -> Lanes:
    """Fill in J^T F for an evaluated model and any log magnitude, and return V."""
    count, weights, cost = 2 * len(grid.weights), scalars(grid.weights), splat(0)
    b, a, rest = model, model + 2 * count, model + 4 * count
    u, v, sums = buffer(2 * count), buffer(2 * count), buffer(2 * grid.powers.shape[1])
    for at in range(count):
        residual = log_magnitude[point_at(grid, at)] - rest[3 * at + 2]
        cost += weights[at >> 1] * residual * residual
        over_b, over_a = residual * rest[3 * at], residual * rest[3 * at + 1]
        u[2 * at], u[2 * at + 1] = over_b * b[2 * at], over_b * b[2 * at + 1]
        v[2 * at], v[2 * at + 1] = over_a * a[2 * at], over_a * a[2 * at + 1]
    moments(grid.weighted_powers, u, grid.zeros, sums)
    for i in range(grid.zeros + 1):
        gradient[i] = -(sums[2 * i] + sums[2 * i + 1])
    moments(grid.weighted_powers, v, grid.poles, sums)
    for i in range(1, grid.poles + 1):
        gradient[grid.zeros + i] = sums[2 * i] + sums[2 * i + 1]
    return cost


@step
def gauss_newton(grid: Grid, theta: Buffer, damping: Lanes, matrix: Buffer) -> None:
    """Twice J^T J, less its Hankel part, with the diagonal raised by the share ``damping``.

    The Hankel part sums causal functions such as z^l / B^2 around the circle. While the roots
    lie inside it, all those sums vanish but the one for b_0.
    """
    size, count = grid.zeros + grid.poles + 1, 2 * len(grid.weights)
    b, a = buffer(2 * count), buffer(2 * count)
    respond_model(grid, theta, b, a)
    invert(b, count)
    invert(a, count)
    normal_equations(grid, b, a, matrix, buffer(size))
    matrix[0] += grid.points / (theta[0] * theta[0] + 1e-12)
    for i in range(size):
        matrix[row_start(i) + i] *= 1 + damping


@kernel
def log_responses(grid: Grid, thetas: np.ndarray, out: np.ndarray) -> None:
    """Write each model's log magnitude response, log|B / A|, on the grid."""
    count = 2 * len(grid.weights)
    b, a = buffer(2 * count), buffer(2 * count)
    for n in range(len(thetas)):
        respond_model(grid, block(thetas, n), b, a)
        for at in range(count):
            b_power = b[2 * at] * b[2 * at] + b[2 * at + 1] * b[2 * at + 1] + 1e-15
            a_power = a[2 * at] * a[2 * at] + a[2 * at + 1] * a[2 * at + 1] + 1e-15
            block(out, n)[point_at(grid, at)] = 0.5 * log(b_power / a_power)
