"""Roots of polynomials by Aberth's iteration, as frequencies and bandwidths."""

from __future__ import annotations

from math import cos, pi, sin

import numpy as np

from polezero_fast.kernels.elementary import angle_of, log
from polezero_fast.kernels.jit import kernel, step
from polezero_fast.kernels.lanes import (
    Buffer,
    Mask,
    any_lane,
    block,
    buffer,
    maximum,
    splat,
    where,
)

# These limits were set by judgement.
MAX_SWEEPS = 60
# Convergence is cubic, so the error left after a step this short is far shorter still.
SETTLED_STEP = 2e-3
# Roots nearer than this to the real axis are real.
REAL_AXIS = 2e-3
# Marks an empty place in a list of frequencies, and sorts last.
NO_ROOT = 1e9


@step
def aberth(monic: Buffer, order: int, re: Buffer, im: Buffer) -> Mask:
    """Roots of x^order + monic[0] x^(order - 1) + ..., from the guesses in re and im.

    Returns the lanes that did not settle. One that has settled is frozen.
    """
    moving = splat(0) == 0
    for _ in range(MAX_SWEEPS):
        unsettled = splat(0) == 1
        for i in range(order):
            x, y = re[i], im[i]
            p_re, p_im, slope_re, slope_im = splat(1), splat(0), splat(0), splat(0)
            pull_re = pull_im = splat(0)  # the sum of 1 / (this root - another)
            # Horner's rule, scaled down at each step so that a far root cannot overflow it.
            shrink, shrunk = 1 / maximum(maximum(abs(x), abs(y)), 1), splat(1)
            u, v = shrink * x, shrink * y
            for j in range(order):
                slope_re, slope_im = (
                    p_re + slope_re * u - slope_im * v,
                    p_im + slope_re * v + slope_im * u,
                )
                shrunk *= shrink
                p_re, p_im = shrunk * monic[j] + p_re * u - p_im * v, p_re * v + p_im * u
                dx, dy = x - re[j], y - im[j]
                inverse = 1 / (1e-20 + dx * dx + dy * dy)
                pull_re += dx * inverse
                pull_im -= dy * inverse
            d_re = shrink * slope_re - p_re * pull_re + p_im * pull_im
            d_im = shrink * slope_im - p_re * pull_im - p_im * pull_re
            inverse = 1 / (1e-36 + d_re * d_re + d_im * d_im)
            dx, dy = (p_re * d_re + p_im * d_im) * inverse, (p_im * d_re - p_re * d_im) * inverse
            re[i], im[i] = where(moving, x - dx, x), where(moving, y - dy, y)
            unsettled = unsettled | ~((abs(dx) + abs(dy)) * shrink < SETTLED_STEP)
        moving = moving & unsettled
        if not any_lane(moving):
            break
    return moving


@step
def sort_by_frequency(hz: Buffer, bandwidth: Buffer, count: int) -> None:
    """Insertion sort with a fixed order of comparisons, the same in every lane."""
    for i in range(1, count):
        for j in range(i, 0, -1):
            swap = hz[j] < hz[j - 1]
            for values in (hz, bandwidth):
                low, high = values[j - 1], values[j]
                values[j - 1], values[j] = where(swap, high, low), where(swap, low, high)


@step
def reflect(polynomial: Buffer, order: int, re: Buffer, im: Buffer) -> None:
    """Move each root r outside the unit circle to 1 / conj(r), keeping the magnitude response."""
    imaginary = buffer(order + 1)
    for j in range(order + 1):
        imaginary[j] = 0
    for i in range(order):
        x, y = re[i], im[i]
        outside = x * x + y * y > 1
        if not any_lane(outside):
            continue
        # Divide by (t - r) from the constant term up, which is the stable way for a large root,
        # and multiply by (conj(r) t - 1).
        inverse = 1 / (x * x + y * y)
        last_re = last_im = splat(0)
        for j in range(order, -1, -1):
            d_re, d_im = last_re - polynomial[j], last_im - imaginary[j]
            q_re, q_im = (d_re * x + d_im * y) * inverse, (d_im * x - d_re * y) * inverse
            if j == 0:
                q_re = q_im = splat(0)
            polynomial[j] = where(outside, last_re * x + last_im * y - q_re, polynomial[j])
            imaginary[j] = where(outside, last_im * x - last_re * y - q_im, imaginary[j])
            last_re, last_im = q_re, q_im


@kernel
def resonances(polynomials: np.ndarray, rate: float, out: np.ndarray, failed: np.ndarray) -> None:
    """The complex roots of each polynomial, which is made minimum-phase in place.

    ``out`` takes order // 2 ascending frequencies, then as many bandwidths. ``failed`` is set to
    1 where the roots did not settle.
    """
    order = polynomials.shape[1] - 1
    re, im, hz, bandwidth = buffer(order), buffer(order), buffer(order), buffer(order)
    monic, guess_re, guess_im = buffer(order), buffer(order), buffer(order)
    for i in range(order):
        angle = 2 * pi * (i + 0.3) / order  # asymmetric, so that a pair can part as two reals
        guess_re[i], guess_im[i] = 0.85 * cos(angle), 0.85 * sin(angle)
    for n in range(len(polynomials)):
        polynomial = block(polynomials, n)
        for i in range(order):
            monic[i], re[i], im[i] = polynomial[i + 1] / polynomial[0], guess_re[i], guess_im[i]
        block(failed, n)[0] = where(aberth(monic, order, re, im), 1, block(failed, n)[0])
        reflect(polynomial, order, re, im)
        for i in range(order):
            hz[i] = where(im[i] > REAL_AXIS, angle_of(re[i], im[i]) * (rate / (2 * pi)), NO_ROOT)
            bandwidth[i] = abs(log(re[i] * re[i] + im[i] * im[i] + 1e-30)) * (rate / (2 * pi))
        sort_by_frequency(hz, bandwidth, order)
        for i in range(order // 2):
            block(out, n)[i], block(out, n)[order // 2 + i] = hz[i], bandwidth[i]
