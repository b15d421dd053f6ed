"""f0 and voicing of each frame, from the autocorrelation of its flattened spectrum."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polezero_fast.kernels.fourier import Fourier, fft, fft_bin
from polezero_fast.kernels.jit import kernel
from polezero_fast.kernels.lanes import block, buffer, scalars, splat, sqrt, where

# These constants were set by judgement: no comparison with other values is on record.
FLOOR_HZ, CEILING_HZ = 60, 550
VOICING = 0.33  # the normalised autocorrelation above which a frame is voiced
_CORNER_HZ = 1300  # above it, jitter blurs the harmonics


class Pitch(NamedTuple):
    """Tables for the autocorrelation pitch search, for one window and sample rate."""

    rate: float
    longest: int  # the longest period searched, in samples
    emphasis: np.ndarray  # by bin
    untaper: np.ndarray  # by lag: offsets the window's own autocorrelation


def make_pitch(fourier: Fourier, window: np.ndarray, rate: int) -> Pitch:
    """Build the pitch search's tables for frames under this window."""
    size = 2 * fourier.half
    hz = np.fft.rfftfreq(size, 1 / rate)
    emphasis = 1 / (1 + (hz / _CORNER_HZ) ** 4)
    own = np.fft.irfft(abs(np.fft.rfft(window, size)))
    longest = min(int(rate / FLOOR_HZ), int(0.45 * len(window)))
    # Undoing only half of the taper handicaps long lags, so a period beats its own multiples.
    untaper = np.sqrt(own[0] / own[: longest + 2])
    return Pitch(float(rate), longest, emphasis.astype(np.float32), untaper.astype(np.float32))


@kernel
def find_f0(fourier: Fourier, pitch: Pitch, powers: np.ndarray, out: np.ndarray) -> None:
    """Write f0 in Hz (0 where unvoiced) and the strength of its periodicity."""
    half = fourier.half
    x, r = buffer(2 * half + 1), buffer(pitch.longest + 2)
    emphasis, untaper = scalars(pitch.emphasis), scalars(pitch.untaper)
    for n in range(len(powers)):
        power = block(powers, n)
        for k in range(half + 1):
            # The root of the power keeps one strong harmonic from outvoting the others.
            x[k] = x[2 * half - k] = sqrt(power[k]) * emphasis[k]
        fft(fourier, x)
        norm = 1 / fft_bin(fourier, x, 0)[0]
        for lag in range(1, pitch.longest + 2):
            r[lag] = fft_bin(fourier, x, lag)[0] * norm * untaper[lag]
        period, strength = splat(1), splat(0)
        dipped = splat(0) == 1  # rumble stays correlated at every lag; a voice does not
        for lag in range(2, pitch.longest + 1):
            before, here, after = r[lag - 1], r[lag], r[lag + 1]
            shift = 0.5 * (after - before) / (2 * here - before - after)
            height = here + 0.25 * (after - before) * shift
            dipped = dipped | (before < 0)
            wins = dipped & (here > before) & (here >= after) & (height > strength)
            period, strength = where(wins, lag + shift, period), where(wins, height, strength)
        f0 = pitch.rate / period
        block(out, n)[0] = where((strength > VOICING) & (f0 < CEILING_HZ), f0, 0)
        block(out, n)[1] = strength
