"""Polyphase resampling on the recording's own sample grid.

Each output depends on its neighbourhood alone, with the same rounding wherever a chunk begins.
A block-FFT resampler cannot promise that, and smears NaN and rounding noise into silence.
"""

from __future__ import annotations

from functools import lru_cache
from math import ceil, gcd
from typing import NamedTuple

import numpy as np

from polezero_fast.kernels.jit import kernel
from polezero_fast.kernels.lanes import WIDTH, lanes_at, total
from polezero_fast.kernels.linear import dot

# How far the filter reaches to each side, in output samples. With a Kaiser window of this shape
# it is flat up to 0.92 of the new Nyquist frequency, and what aliases below that is 80 dB down.
REACH = 32
PASSBAND = 0.92
_KAISER_BETA = 8.0


class Resampler(NamedTuple):
    """A polyphase filter. Output sample i lies at input position i * down / up."""

    up: int
    down: int
    taps: np.ndarray  # (up, a multiple of WIDTH)


@lru_cache(maxsize=8)
def make_resampler(source_rate: int, target_rate: int) -> Resampler:
    """Design a Kaiser-windowed sinc filter for resampling to a lower rate."""
    common = gcd(source_rate, target_rate)
    up, down = target_rate // common, source_rate // common
    length = WIDTH * ceil(2 * REACH * down / up / WIDTH)
    taps = np.empty((up, length), np.float32)
    for phase in range(up):
        distance = (np.arange(length) - (length // 2 - 1) - phase / up) * up / down
        inside = np.maximum(1 - (distance / REACH) ** 2, 0)
        row = np.where(inside > 0, np.sinc(distance) * np.i0(_KAISER_BETA * np.sqrt(inside)), 0)
        taps[phase] = row / row.sum()
    return Resampler(up, down, taps)


@kernel
def resample(resampler: Resampler, samples: np.ndarray, phase: int, out: np.ndarray) -> None:
    """Fill ``out``, starting at this phase with the filter's first tap on ``samples[0]``."""
    up, down, length = resampler.up, resampler.down, resampler.taps.shape[1]
    whole, part, first = down // up, down % up, 0
    for i in range(len(out)):
        taps = lanes_at(resampler.taps, phase * length)
        out[i] = total(dot(taps, lanes_at(samples, first), length // WIDTH))
        first, phase = first + whole, phase + part
        if phase >= up:
            first, phase = first + 1, phase - up
