"""Polynomials on the grid w_k = pi (k + 1/2) / K, and sums over it.

The grid pairs up as z and -z, where a polynomial is its even part plus or minus its odd part.
That halves every sum. A function on the grid is stored pair by pair, as four lane values:
Re f(z), Im f(z), Re f(-z), Im f(-z). Here z stands for the papers' z^-1 = exp(-jw).

The parameters theta = (b_0 .. b_n, a_1 .. a_m) are those of paper 1, equation 3.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from polezero_fast.kernels.jit import inline, step
from polezero_fast.kernels.lanes import Buffer, buffer, scalars, splat
from polezero_fast.kernels.linear import row_start


class Grid(NamedTuple):
    """The size of a fit, and its tables."""

    points: int
    zeros: int
    poles: int
    weights: np.ndarray  # (pairs,): 1, or 1/2 for the middle of an odd grid, its own partner
    powers: np.ndarray  # (pairs, lags, 2): Re z^l, Im z^l
    weighted_powers: np.ndarray  # the same, times the weights
    weighted_cosines: np.ndarray  # Re z^l twice, to sum two real functions at once
    hilbert: np.ndarray  # (points, points): log magnitude to minimum phase


def frequencies(points: int) -> np.ndarray:
    """The grid's frequencies, in radians per sample."""
    return np.pi * (np.arange(points) + 0.5) / points


@lru_cache(maxsize=8)
def make_grid(points: int, zeros: int, poles: int) -> Grid:
    """Tables for fitting this many zeros and poles at this many frequencies."""
    w = frequencies(points)
    weights = np.where(np.arange((points + 1) // 2) < points // 2, 1, 0.5)
    lags = np.arange(max(zeros, poles) // 4 * 4 + 4)
    z = np.exp(-1j * np.outer(w[: len(weights)], lags))
    powers = np.stack([z.real, z.imag], axis=-1)
    weighted = powers * weights[:, None, None]
    # log G = sum c_n z^n is causal, so its real part gives the c_n and they its imaginary part.
    angles = np.outer(w, np.arange(points))
    hilbert = -np.sin(angles) @ np.cos(angles).T * (2 / points)
    tables = weights, powers, weighted, weighted[..., [0, 0]], hilbert
    return Grid(points, zeros, poles, *(np.ascontiguousarray(t, np.float32) for t in tables))


@inline
def point_at(grid: Grid, at: int) -> int:
    """The index k of the grid frequency whose value is stored at place ``at`` among the pairs."""
    return grid.points - 1 - (at >> 1) if at & 1 else at >> 1


@step
def respond(powers: np.ndarray, tail: Buffer, order: int, constant: Buffer, out: Buffer) -> None:
    """The polynomial constant[0] + tail[0] z + ... + tail[order - 1] z^order on the grid."""
    pairs, lags, _ = powers.shape
    table = scalars(powers)
    for k in range(pairs):
        at = 2 * k * lags + 2
        even_re, even_im, odd_re, odd_im = constant[0], splat(0), splat(0), splat(0)
        for i in range(order >> 1):
            odd_re += tail[2 * i] * table[at + 4 * i]
            odd_im += tail[2 * i] * table[at + 4 * i + 1]
            even_re += tail[2 * i + 1] * table[at + 4 * i + 2]
            even_im += tail[2 * i + 1] * table[at + 4 * i + 3]
        if order & 1:
            odd_re += tail[order - 1] * table[at + 2 * order - 2]
            odd_im += tail[order - 1] * table[at + 2 * order - 1]
        out[4 * k], out[4 * k + 1] = even_re + odd_re, even_im + odd_im
        out[4 * k + 2], out[4 * k + 3] = even_re - odd_re, even_im - odd_im


@inline
def respond_model(grid: Grid, theta: Buffer, b: Buffer, a: Buffer) -> None:
    """Evaluate the numerator B and the denominator A on the grid."""
    one = buffer(1)
    one[0] = 1
    respond(grid.powers, theta + 1, grid.zeros, theta, b)
    respond(grid.powers, theta + (grid.zeros + 1), grid.poles, one, a)


@step
def moments(powers: np.ndarray, f: Buffer, order: int, out: Buffer) -> None:
    """out[2l] = sum Re z^l Re f and out[2l + 1] = sum Im z^l Im f, for l up to the order.

    Their sum is sum Re(z^l conj f), and their difference sum Re(z^l f). Overwrites f, and
    fills ``out`` to a multiple of four lags.
    """
    pairs, lags, _ = powers.shape
    table = scalars(powers)
    for k in range(pairs):
        re, im, partner_re, partner_im = f[4 * k], f[4 * k + 1], f[4 * k + 2], f[4 * k + 3]
        f[4 * k], f[4 * k + 1] = re + partner_re, im + partner_im
        f[4 * k + 2], f[4 * k + 3] = re - partner_re, im - partner_im
    for lag in range(0, order + 1, 4):
        re0 = im0 = re1 = im1 = re2 = im2 = re3 = im3 = splat(0)
        for k in range(pairs):
            at = 2 * (k * lags + lag)
            re0 += f[4 * k] * table[at]
            re2 += f[4 * k] * table[at + 4]
            im0 += f[4 * k + 1] * table[at + 1]
            im2 += f[4 * k + 1] * table[at + 5]
            re1 += f[4 * k + 2] * table[at + 2]
            re3 += f[4 * k + 2] * table[at + 6]
            im1 += f[4 * k + 3] * table[at + 3]
            im3 += f[4 * k + 3] * table[at + 7]
        sums = out + 2 * lag
        sums[0], sums[1], sums[2], sums[3] = re0, im0, re1, im1
        sums[4], sums[5], sums[6], sums[7] = re2, im2, re3, im3


@step
def normal_equations(grid: Grid, u: Buffer, v: Buffer, matrix: Buffer, right: Buffer) -> None:
    """The normal equations of min sum |u B - v A|^2 over theta. Overwrites u and v.

    Each block of the matrix is Toeplitz, so a few moments give it all.
    """
    zeros, poles, lags = grid.zeros, grid.poles, grid.powers.shape[1]
    for k in range(2 * len(grid.weights)):
        u_re, u_im, v_re, v_im = u[2 * k], u[2 * k + 1], v[2 * k], v[2 * k + 1]
        u[2 * k], u[2 * k + 1] = u_re * u_re + u_im * u_im, v_re * v_re + v_im * v_im
        v[2 * k], v[2 * k + 1] = v_re * u_re + v_im * u_im, v_im * u_re - v_re * u_im
    own, cross = buffer(2 * lags), buffer(2 * lags)
    moments(grid.weighted_cosines, u, max(zeros, poles), own)
    moments(grid.weighted_powers, v, max(zeros, poles), cross)
    for i in range(zeros + 1):
        right[i] = cross[2 * i] + cross[2 * i + 1]
        row = matrix + row_start(i)
        for j in range(i + 1):
            row[j] = own[2 * (i - j)]
    for i in range(1, poles + 1):
        right[zeros + i] = -own[2 * i + 1]
        row = matrix + row_start(zeros + i)
        for j in range(min(i, zeros + 1)):
            row[j] = cross[2 * (i - j) + 1] - cross[2 * (i - j)]
        for j in range(i, zeros + 1):
            row[j] = -cross[2 * (j - i) + 1] - cross[2 * (j - i)]
        for j in range(1, i + 1):
            row[zeros + j] = own[2 * (i - j) + 1]


@inline
def invert(f: Buffer, count: int) -> None:
    """Replace each of ``count`` complex values by its reciprocal."""
    for k in range(count):
        inverse = 1 / (f[2 * k] * f[2 * k] + f[2 * k + 1] * f[2 * k + 1] + 1e-12)
        f[2 * k], f[2 * k + 1] = f[2 * k] * inverse, -f[2 * k + 1] * inverse
