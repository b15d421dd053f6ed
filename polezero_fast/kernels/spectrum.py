"""Windowed power spectra of frames, and the frames that have none worth fitting."""

from __future__ import annotations

import numpy as np

from polezero_fast.kernels import status
from polezero_fast.kernels.elementary import log
from polezero_fast.kernels.fourier import Fourier, fft, fft_bin
from polezero_fast.kernels.jit import kernel, step
from polezero_fast.kernels.lanes import (
    WIDTH,
    Buffer,
    Mask,
    block,
    buffer,
    lanes_at,
    maximum,
    minimum,
    scalars,
    splat,
    transpose,
    where,
)

# These thresholds were set by judgement: no comparison with other values is on record.
# A signal that swings by less than this share of its offset is a constant plus rounding error.
CONSTANT = 1e-5
# A tone leaves less than this share of its power outside the window's nearest side lobes.
TONE_LEAK = 5e-4
TONE_REACH = 4  # in steps of 1 / window length


@step
def is_tone(power: Buffer, bins: int, reach: float) -> Mask:
    """Whether nearly all the power lies within ``reach`` bins of the strongest."""
    top = top_bin = total = rest = splat(0)
    for k in range(bins):
        top_bin = where(power[k] > top, k, top_bin)
        top = maximum(power[k], top)
        total += power[k]
    for k in range(bins):
        rest += where(abs(top_bin - k) > reach, power[k], 0)
    return rest < TONE_LEAK * total


@kernel
def power_spectra(
    fourier: Fourier,
    samples: np.ndarray,
    starts: np.ndarray,
    window: np.ndarray,
    powers: np.ndarray,
    log_gains: np.ndarray,
    codes: np.ndarray,
) -> None:
    """Periodograms of the frames at ``starts``, less their DC and scaled to 1 peak to peak.

    The scale goes to ``log_gains``, so that nothing after this depends on the recording level.
    ``samples`` must go on for ``WIDTH`` past the last frame.
    """
    length, taper = len(window), scalars(window)
    x, area = buffer(2 * fourier.half + WIDTH), 0.0
    for t in range(length):
        area += taper[t]
    for n in range(len(powers)):
        for lane in range(WIDTH):
            frame = lanes_at(samples, starts[min(n * WIDTH + lane, len(starts) - 1)])
            for t in range(0, length, WIDTH):
                x[t + lane] = frame[t >> 4]
        for t in range(0, length, WIDTH):
            transpose(x + t)
        low = high = x[0]
        total = splat(0)
        for t in range(length):
            low, high, total = minimum(x[t], low), maximum(x[t], high), total + taper[t] * x[t]
        swing, mean = high - low, total / area
        finite = abs(mean) + swing < np.inf
        usable = finite & (swing > CONSTANT * abs(mean) + 1e-36)
        shrink = 1 / swing
        for t in range(length):
            x[t] = where(usable, (x[t] - mean) * shrink * taper[t], 0)
        for t in range(length, 2 * fourier.half):
            x[t] = 0
        fft(fourier, x)
        power = block(powers, n)
        for k in range(fourier.half + 1):
            re, im = fft_bin(fourier, x, k)
            power[k] = re * re + im * im + 1e-12
        tone = is_tone(power, fourier.half + 1, TONE_REACH * 2 * fourier.half / length)
        code = where(usable, where(tone, status.TONE, status.OK), status.SILENT)
        block(codes, n)[0] = where(finite, code, status.NOT_FINITE)
        block(log_gains, n)[0] = log(where(usable, swing, 1))
