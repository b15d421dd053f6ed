"""A pole-zero fit in frequencies and bandwidths, by Gauss-Newton with a Gaussian prior on each.

The log magnitude is modelled as a sum of second-order sections, some poles and the rest zeros,
plus a few smooth curves for the source and for all that lies above the band. Inside, frequencies
are shares of the ceiling. Parameters come in pairs, a section's frequency and its log bandwidth.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polezero_fast.kernels.elementary import exp, log
from polezero_fast.kernels.jit import kernel, step
from polezero_fast.kernels.lanes import (
    Buffer,
    any_lane,
    block,
    buffer,
    maximum,
    minimum,
    scalars,
    splat,
    sqrt,
    where,
)
from polezero_fast.kernels.linear import dot, factorise, row_start, solve

# No step moves a frequency, or a log bandwidth, by more than this.
_LONGEST_STEPS = (0.03, 0.6)
# Steps before the last go this share of the way, which keeps a weak section from swinging.
_DAMPING = 0.7


class SectionModel(NamedTuple):
    """What all fits of a batch share."""

    ceiling_hz: float
    poles: int  # how many of the sections, from the first
    hz: np.ndarray  # (points,): where the envelope's first points lie, as shares of the ceiling
    curves: np.ndarray  # (curves, points)
    curve_precisions: np.ndarray


@step
def _linearise(
    model: SectionModel, sign: Buffer, theta: Buffer, sections: int, weights: Buffer, rows: Buffer
) -> None:
    """Write the weighted Jacobian's rows for the sections, and after the curves', the model."""
    points, curves = len(model.hz), len(model.curves)
    hz, table = scalars(model.hz), scalars(model.curves)
    fitted, zeros = rows + (2 * sections + curves) * points, buffer(points)
    for k in range(points):
        fitted[k] = zeros[k] = 1
    for i in range(sections):
        centre, half = theta[2 * i], 0.5 * exp(theta[2 * i + 1])
        square, by_hz, by_width = half * half, rows + 2 * i * points, rows + (2 * i + 1) * points
        is_pole, is_zero = sign[i] > 0, sign[i] < 0
        for k in range(points):
            near, far = hz[k] - centre, hz[k] + centre
            p, q = near * near + square, far * far + square
            power = p * q
            scale = sign[i] * weights[k] / power
            by_hz[k], by_width[k] = (near * q - far * p) * scale, -square * (p + q) * scale
            fitted[k] = where(is_pole, fitted[k] * power, fitted[k])
            zeros[k] = where(is_zero, zeros[k] * power, zeros[k])
    for k in range(points):
        fitted[k] = 0.5 * log(zeros[k] / fitted[k])
    for j in range(curves):
        for k in range(points):
            rows[(2 * sections + j) * points + k] = table[j * points + k] * weights[k]
            fitted[k] += table[j * points + k] * theta[2 * sections + j]


@step
def _normal_matrix(rows: Buffer, size: int, points: int, precision: Buffer, out: Buffer) -> None:
    """J^T J, two rows by two, with the prior's precision on the diagonal. ``size`` is even."""
    for i in range(0, size, 2):
        a, b = rows + i * points, rows + (i + 1) * points
        upper, lower = out + row_start(i), out + row_start(i + 1)
        for j in range(0, i + 1, 2):
            c, d = rows + j * points, rows + (j + 1) * points
            ac = ad = bc = bd = splat(0)
            for k in range(points):
                ac, ad, bc, bd = (
                    ac + a[k] * c[k],
                    ad + a[k] * d[k],
                    bc + b[k] * c[k],
                    bd + b[k] * d[k],
                )
            upper[j], lower[j], lower[j + 1] = ac, bc, bd
            if j < i:
                upper[j + 1] = ad
        upper[i], lower[i + 1] = upper[i] + precision[i], lower[i + 1] + precision[i + 1]


@kernel
def fit_sections(
    model: SectionModel,
    envelopes: np.ndarray,
    f0s: np.ndarray,
    noises: np.ndarray,
    priors: np.ndarray,
    steps: int,
    out: np.ndarray,
    errors: np.ndarray,
) -> None:
    """Fit the envelope of each key frame, and take the last step again for each of its group.

    ``priors`` holds each section's frequency in Hz and log bandwidth, then the inverses of their
    standard deviations. If the first of those is 0, the section is absent. ``noises`` is the
    envelope's standard deviation about the true model.

    ``out`` takes each section's frequency and bandwidth. Like ``envelopes``, it holds the key
    frames' blocks and then those of each further member. Unless it is empty, ``errors`` takes
    each frequency's standard error, then the RMS residual.
    """
    points, curves, most = len(model.hz), len(model.curves), priors.shape[1] // 4
    top = model.ceiling_hz
    room = 2 * most + curves
    rows, factor = buffer((room + 1) * points), buffer(row_start(room))
    mean, precision, theta, move = buffer(room), buffer(room), buffer(room), buffer(room)
    sign, weights, residual = buffer(most), buffer(points), buffer(points)
    for n in range(len(priors)):
        # Sections that no lane has are left out. They would add exact zeros, and change nothing.
        count = 0
        for i in range(most):
            prior, at = block(priors, n) + 4 * i, 2 * count
            present = prior[2] > 0
            if any_lane(present):
                sign[count] = where(present, 1 if i < model.poles else -1, 0)
                mean[at] = where(present, prior[0] / top, 0.5)
                mean[at + 1] = where(present, prior[1] - np.log(top), 0)
                precision[at] = where(present, (top * top) * prior[2] * prior[2], 1)
                precision[at + 1] = where(present, prior[3] * prior[3], 1)
                count += 1
        size = 2 * count + curves
        for j in range(curves):
            mean[2 * count + j], precision[2 * count + j] = 0, model.curve_precisions[j]
        for i in range(size):
            theta[i] = mean[i]
        f0, used, fitted = block(f0s, n)[0] / top, splat(0), rows + size * points
        for k in range(points):  # beyond the outermost harmonics, the envelope is made up
            inside = (0.9 * f0 < model.hz[k]) & (0.5 * f0 < model.hz[-1] - model.hz[k] + 1e-6)
            weights[k], used = where(inside, 1 / block(noises, n)[0], 0), used + where(inside, 1, 0)
        for left in range(steps - 1, -1, -1):
            _linearise(model, sign, theta, count, weights, rows)
            _normal_matrix(rows, size, points, precision, factor)
            definite = factorise(factor, size)
            for member in range(n, n + 1 if left else len(out), len(priors)):
                for k in range(points):
                    residual[k] = (block(envelopes, member)[k] - fitted[k]) * weights[k]
                for i in range(size):
                    pull = precision[i] * (mean[i] - theta[i])
                    move[i] = dot(rows + i * points, residual, points) + pull
                solve(factor, move, size)
                for i in range(size):
                    longest = _LONGEST_STEPS[i & 1] if i < 2 * count else np.inf
                    length = minimum(maximum(move[i], -longest), longest)
                    move[i] = theta[i] + where(definite, length, 0) * (_DAMPING if left else 1)
                if left:
                    for i in range(size):
                        theta[i] = move[i]
                else:
                    for i in range(count):
                        move[2 * i], move[2 * i + 1] = top * move[2 * i], top * exp(move[2 * i + 1])
                    _expand(move, block(priors, n), most, 2, block(out, member))
        if len(errors):
            for i in range(count):
                for j in range(size):
                    move[j] = 1 if j == 2 * i else 0
                solve(factor, move, size)
                theta[i] = top * sqrt(move[2 * i])
            _expand(theta, block(priors, n), most, 1, block(errors, n))
            block(errors, n)[most] = (
                sqrt(dot(residual, residual, points) / used) * block(noises, n)[0]
            )


@step
def _expand(packed: Buffer, priors: Buffer, most: int, each: int, out: Buffer) -> None:
    """Put ``each`` values of every section back in its own place, with NaN for an absent one."""
    count = 0
    for i in range(most):
        present = priors[4 * i + 2] > 0
        for j in range(each):
            out[each * i + j] = where(present, packed[each * count + j], np.nan)
        count += any_lane(present)
