"""A real FFT with one frame in each lane.

A library FFT would need the frames turned out of the lanes and back, and takes longer than all
the other steps before the fit together.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from polezero_fast.kernels.jit import inline, step
from polezero_fast.kernels.lanes import Buffer, Lanes, scalars


class Fourier(NamedTuple):
    """Tables for a transform of ``2 * half`` real values."""

    half: int
    turns: np.ndarray  # (2 * half, 2): exp(-j pi k / half)
    bit_reversed: np.ndarray  # (half + 1,), wrapping around at the end


@lru_cache(maxsize=8)
def make_fourier(size: int) -> Fourier:
    """Tables for a size that is a power of two."""
    turns = np.exp(-2j * np.pi * np.arange(size) / size).astype(np.complex64).view(np.float32)
    order = np.zeros(1, np.intp)
    while len(order) < size // 2:
        order = np.concatenate([2 * order, 2 * order + 1])
    return Fourier(size // 2, turns.reshape(-1, 2), np.append(order, 0))


@inline
def _store_turned(x: Buffer, re: Lanes, im: Lanes, cos: float, sin: float) -> None:
    x[0], x[1] = re * cos - im * sin, re * sin + im * cos


@step
def fft(fourier: Fourier, x: Buffer) -> None:
    """Transform real values in place, as half as many complex ones. Read it with ``fft_bin``."""
    turns, span = scalars(fourier.turns), fourier.half
    while span >= 4:  # two radix-2 decimations in frequency at once
        quarter, stride = span >> 2, 4 * fourier.half // span
        for first in range(0, fourier.half, span):
            for j in range(quarter):
                a = x + 2 * (first + j)
                b, c, d, t = a + 2 * quarter, a + 4 * quarter, a + 6 * quarter, j * stride
                p_re, p_im, m_re, m_im = a[0] + c[0], a[1] + c[1], a[0] - c[0], a[1] - c[1]
                q_re, q_im, n_re, n_im = b[0] + d[0], b[1] + d[1], b[0] - d[0], b[1] - d[1]
                a[0], a[1] = p_re + q_re, p_im + q_im
                _store_turned(b, p_re - q_re, p_im - q_im, turns[2 * t], turns[2 * t + 1])
                _store_turned(c, m_re + n_im, m_im - n_re, turns[t], turns[t + 1])
                _store_turned(d, m_re - n_im, m_im + n_re, turns[3 * t], turns[3 * t + 1])
        span = quarter
    if span == 2:
        for first in range(0, 2 * fourier.half, 4):
            a = x + first
            a[0], a[1], a[2], a[3] = a[0] + a[2], a[1] + a[3], a[0] - a[2], a[1] - a[3]


@inline
def fft_bin(fourier: Fourier, x: Buffer, k: int) -> tuple[Lanes, Lanes]:
    """Bin k, from 0 to ``half``, of the real transform."""
    turns = scalars(fourier.turns)
    p = x + 2 * fourier.bit_reversed[np.uintp(k)]
    q = x + 2 * fourier.bit_reversed[np.uintp(fourier.half - k)]
    odd_re, odd_im, cos, sin = p[1] + q[1], q[0] - p[0], turns[2 * k], turns[2 * k + 1]
    return (
        0.5 * (p[0] + q[0] + odd_re * cos - odd_im * sin),
        0.5 * (p[1] - q[1] + odd_re * sin + odd_im * cos),
    )
