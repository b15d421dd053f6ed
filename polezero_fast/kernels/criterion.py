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
from polezero_fast.kernels.jit import kernel, step
from polezero_fast.kernels.lanes import Buffer, Lanes, block, buffer, scalars, splat
from polezero_fast.kernels.linear import row_start


@step
def criterion(grid: Grid, log_magnitude: Buffer, theta: Buffer, gradient: Buffer) -> Lanes:
    """The squared log-spectral error V = sum F^2. Also fills in J^T F, half its gradient."""
    count, weights = 2 * len(grid.weights), scalars(grid.weights)
    b, a, sums = buffer(2 * count), buffer(2 * count), buffer(2 * grid.powers.shape[1])
    respond_model(grid, theta, b, a)
    cost = splat(0)
    for at in range(count):
        b_re, b_im, a_re, a_im = b[2 * at], b[2 * at + 1], a[2 * at], a[2 * at + 1]
        b_power, a_power = b_re * b_re + b_im * b_im + 1e-15, a_re * a_re + a_im * a_im + 1e-15
        over_both = 1 / (b_power * a_power)
        over_b, over_a = over_both * a_power, over_both * b_power
        residual = log_magnitude[point_at(grid, at)] - 0.5 * log(b_power * over_a)
        cost += weights[at >> 1] * residual * residual
        b[2 * at], b[2 * at + 1] = residual * over_b * b_re, residual * over_b * b_im
        a[2 * at], a[2 * at + 1] = residual * over_a * a_re, residual * over_a * a_im
    moments(grid.weighted_powers, b, grid.zeros, sums)
    for i in range(grid.zeros + 1):
        gradient[i] = -(sums[2 * i] + sums[2 * i + 1])
    moments(grid.weighted_powers, a, grid.poles, sums)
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
