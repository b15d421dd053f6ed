"""The weighted linear least-squares start (Kobayashi and Imai; paper 1, section 2)."""

from __future__ import annotations

import numpy as np

from polezero_fast.kernels.elementary import cos_sin, exp
from polezero_fast.kernels.grid import Grid, invert, normal_equations, point_at, respond
from polezero_fast.kernels.jit import kernel, step
from polezero_fast.kernels.lanes import Buffer, block, buffer, splat, sqrt, where
from polezero_fast.kernels.linear import factorise, multiply, row_start, solve

# In float32 the normal equations of a few frames in a hundred are singular. This share of the
# diagonal, pulling toward the previous pass, keeps most solvable. A lane that still fails loses
# that pass and is damped harder. The value was set by judgement.
DAMPING = 5e-6


@step
def minimum_phase(grid: Grid, log_magnitude: Buffer, target: Buffer) -> None:
    """The minimum-phase response G with this magnitude, by the Hilbert transform of its log."""
    phase = buffer(grid.points)
    multiply(grid.hilbert, log_magnitude, phase)
    for at in range(2 * len(grid.weights)):
        k = point_at(grid, at)
        sign = -1 if at & 1 else 1  # -z lies at w - pi, where G is the conjugate of G at pi - w
        cos, sin = cos_sin(phase[k])
        magnitude = exp(log_magnitude[k])
        target[2 * at], target[2 * at + 1] = magnitude * cos, sign * magnitude * sin


@kernel
def start(grid: Grid, log_magnitudes: np.ndarray, passes: int, thetas: np.ndarray) -> None:
    """Minimise sum W |B - A G|^2 with W = 1 / |G|, then iterate with W = 1 / |B|^2.

    The first weights favour neither peaks nor valleys. The later ones make each term
    |1 - A G / B|^2: to first order, the squared log error.
    """
    size, count = grid.zeros + grid.poles + 1, 2 * len(grid.weights)
    target, u, v = buffer(2 * count), buffer(2 * count), buffer(2 * count)
    matrix, solution = buffer(row_start(size)), buffer(size)
    for n in range(len(thetas)):
        theta = block(thetas, n)
        minimum_phase(grid, block(log_magnitudes, n), target)
        for i in range(size):
            theta[i] = 1 if i == 0 else 0
        damping = splat(DAMPING)
        for k in range(count):
            power = target[2 * k] * target[2 * k] + target[2 * k + 1] * target[2 * k + 1]
            u[2 * k], u[2 * k + 1] = 1 / sqrt(sqrt(power)), 0
        for done in range(passes):
            if done:
                respond(grid.powers, theta + 1, grid.zeros, theta, u)
                invert(u, count)
            for k in range(count):
                g_re, g_im = target[2 * k], target[2 * k + 1]
                v[2 * k] = g_re * u[2 * k] - g_im * u[2 * k + 1]
                v[2 * k + 1] = g_re * u[2 * k + 1] + g_im * u[2 * k]
            normal_equations(grid, u, v, matrix, solution)
            for i in range(size):
                pull = damping * matrix[row_start(i) + i]
                matrix[row_start(i) + i] += pull
                solution[i] += pull * theta[i]
            solvable = factorise(matrix, size)
            solve(matrix, solution, size)
            damping = where(solvable, damping, 8 * damping)
            for i in range(size):
                theta[i] = where(solvable, solution[i], theta[i])
