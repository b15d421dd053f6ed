"""BFGS with step halving (paper 1, equations 8 and 9), without divergence between lanes.

Each step evaluates every lane's trial point. A lane that improved moves there and takes the
BFGS update; one that did not halves its step. H^-1 is kept as the Gauss-Newton matrix that it
started from and the list of updates since, which is cheaper to apply than to multiply out.
"""

from __future__ import annotations

import numpy as np

from polezero_fast.kernels.criterion import evaluate, gauss_newton, half_gradient, model_size
from polezero_fast.kernels.grid import Grid
from polezero_fast.kernels.jit import kernel, step
from polezero_fast.kernels.lanes import Buffer, block, buffer, minimum, splat, where
from polezero_fast.kernels.linear import dot, factorise, row_start, solve

# The share by which the diagonal of the first H is raised (Marquardt damping); set by judgement.
DAMPING = 1e-6
# More for a group, whose one step has no second chance. Set by judgement.
GROUP_DAMPING = 3e-5


@step
def apply_inverse_hessian(
    factor: Buffer, updates: Buffer, count: int, x: Buffer, size: int
) -> None:
    """Replace x by H^-1 x, by the two-loop recursion of L-BFGS.

    An update is the step s, the change of gradient q, and 1 / s.q.
    """
    alphas = buffer(count)
    for t in range(count - 1, -1, -1):
        s = updates + t * (2 * size + 1)
        q = s + size
        alpha = q[size] * dot(s, x, size)
        alphas[t] = alpha
        for i in range(size):
            x[i] -= alpha * q[i]
    solve(factor, x, size)
    for i in range(size):
        x[i] *= 2  # gauss_newton gives twice the matrix
    for t in range(count):
        s = updates + t * (2 * size + 1)
        q = s + size
        correction = alphas[t] - q[size] * dot(q, x, size)
        for i in range(size):
            x[i] += correction * s[i]


@kernel
def refine(
    grid: Grid,
    log_magnitudes: np.ndarray,
    rounds: int,
    steps: int,
    thetas: np.ndarray,
    costs: np.ndarray,
) -> None:
    """Improve ``thetas`` in place by BFGS, restarted each round from the Gauss-Newton matrix."""
    size = grid.zeros + grid.poles + 1
    factor, updates = buffer(row_start(size)), buffer(steps * (2 * size + 1))
    gradient, direction = buffer(size), buffer(size)
    trial, trial_gradient, model = buffer(size), buffer(size), buffer(model_size(grid))
    for n in range(len(thetas)):
        theta, log_magnitude = block(thetas, n), block(log_magnitudes, n)
        cost = evaluate(grid, log_magnitude, theta, model)
        half_gradient(grid, log_magnitude, model, gradient)
        alpha, damping = splat(1), splat(DAMPING)
        for rounds_left in range(rounds - 1, -1, -1):
            gauss_newton(grid, theta, damping, factor)
            damping = where(factorise(factor, size), damping, 16 * damping)
            for t in range(steps):
                for i in range(size):
                    direction[i] = gradient[i]
                apply_inverse_hessian(factor, updates, t, direction, size)
                for i in range(size):
                    trial[i] = theta[i] - alpha * direction[i]
                trial_cost = evaluate(grid, log_magnitude, trial, model)
                if rounds_left or t + 1 < steps:
                    half_gradient(grid, log_magnitude, model, trial_gradient)
                better = trial_cost < cost
                s = updates + t * (2 * size + 1)
                q = s + size
                for i in range(size):
                    s[i] = where(better, trial[i] - theta[i], 0)
                    q[i] = where(better, trial_gradient[i] - gradient[i], 0)
                    theta[i] = where(better, trial[i], theta[i])
                    gradient[i] = where(better, trial_gradient[i], gradient[i])
                curvature = dot(s, q, size)
                q[size] = where(curvature > 1e-12, 1 / curvature, 0)
                cost = where(better, trial_cost, cost)
                alpha = where(better, minimum(2 * alpha, 1), 0.5 * alpha)
        block(costs, n)[0] = cost


@kernel
def refine_groups(
    grid: Grid,
    log_magnitudes: np.ndarray,
    keys: int,
    steps: int,
    thetas: np.ndarray,
    costs: np.ndarray,
) -> None:
    """Fit each further member of a group from its key frame's model, by Gauss-Newton steps.

    The first ``keys`` blocks are fitted already, and their matrices serve their whole groups.
    """
    size = grid.zeros + grid.poles + 1
    factor, gradient = buffer(row_start(size)), buffer(size)
    trial, trial_gradient = buffer(size), buffer(size)
    start, model = buffer(model_size(grid)), buffer(model_size(grid))
    for n in range(keys):
        gauss_newton(grid, block(thetas, n), splat(GROUP_DAMPING), factor)
        factorise(factor, size)
        evaluate(grid, block(log_magnitudes, n), block(thetas, n), start)
        for member in range(n + keys, len(thetas), keys):
            theta, log_magnitude = block(thetas, member), block(log_magnitudes, member)
            for i in range(size):
                theta[i] = block(thetas, n)[i]
            cost, alpha = half_gradient(grid, log_magnitude, start, gradient), splat(1)
            for left in range(steps - 1, -1, -1):
                for i in range(size):
                    trial[i] = gradient[i]
                apply_inverse_hessian(factor, factor, 0, trial, size)
                for i in range(size):
                    trial[i] = theta[i] - alpha * trial[i]
                trial_cost = evaluate(grid, log_magnitude, trial, model)
                if left:
                    half_gradient(grid, log_magnitude, model, trial_gradient)
                better = trial_cost < cost
                for i in range(size):
                    theta[i] = where(better, trial[i], theta[i])
                    gradient[i] = where(better, trial_gradient[i], gradient[i])
                cost, alpha = where(better, trial_cost, cost), where(better, alpha, 0.5 * alpha)
            block(costs, member)[0] = cost
