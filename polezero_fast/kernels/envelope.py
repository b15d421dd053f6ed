"""The spectral envelope: a curve through the peaks near multiples of f0 (paper 1, section 2)."""

from __future__ import annotations

import numpy as np

from polezero_fast.kernels.elementary import log
from polezero_fast.kernels.jit import kernel, step
from polezero_fast.kernels.lanes import (
    Buffer,
    Lanes,
    block,
    buffer,
    floor,
    maximum,
    minimum,
    splat,
    where,
)
from polezero_fast.kernels.resample import PASSBAND

# These constants were set by judgement: no comparison with other values is on record.
# An unvoiced frame has no harmonics: it takes the highest peak in each band of this width.
UNVOICED_SPACING_HZ = 150
# What a bin must gain, in nepers, to be chosen a whole f0 from where its harmonic is due.
OFF_CENTRE = 4.0
# The fit magnifies rounding error in its spare roots. Levels are rounded to this step (0.14 dB),
# so that a change of gain, which alters only their last bits, nearly always gives the same fit.
LEVEL_STEP = 1 / 64


@step
def pick_peaks(level: Buffer, last_bin: int, spacing: Lanes, is_peak: Buffer) -> None:
    """Mark the best bin of each harmonic's band with 1, and all others with 0."""
    centre, best, best_bin = spacing, splat(-np.inf), splat(-1)
    penalty = OFF_CENTRE / (spacing * spacing)
    for k in range(1, last_bin + 1):
        offset = k - centre
        merit = level[k] - penalty * offset * offset
        wins = (merit > best) & (2 * k > spacing)
        best, best_bin = where(wins, merit, best), where(wins, k, best_bin)
        closes = offset + 1 > 0.5 * spacing
        if k == last_bin:
            closes = offset > 0.15 * spacing
        is_peak[k] = where(closes, best_bin, -1)
        # Half-way to the peak that was found, so that an error in f0 does not add up.
        centre = where(closes, 0.5 * (centre + best_bin) + spacing, centre)
        best = where(closes, -np.inf, best)
    chosen = splat(-1)
    for k in range(last_bin, 0, -1):
        chosen = where(is_peak[k] >= 0, is_peak[k], chosen)
        is_peak[k] = where(chosen == k, 1, 0)


@step
def join_peaks(
    position: Buffer, height: Buffer, is_peak: Buffer, bins: int, out: Buffer, points: int
) -> None:
    """A cubic Hermite curve through the marked peaks, level beyond the first and the last.

    Lanes have their peaks in different bins, so two sweeps carry each point's four neighbours
    to it, in place of an index.
    """
    far = 1e4
    ahead = buffer(4 * points)
    x2, x3, y2, y3 = splat(far), splat(2 * far), splat(0), splat(0)
    k = bins - 1
    for point in range(points - 1, -1, -1):
        while 2 * k * points > (2 * point + 1) * bins:
            peak = is_peak[k] > 0
            x3, y3 = where(peak, x2, x3), where(peak, y2, y3)
            x2, y2 = where(peak, position[k], x2), where(peak, height[k], y2)
            k -= 1
        saved = ahead + 4 * point
        saved[0], saved[1], saved[2], saved[3] = x2, y2, x3, y3
    x0, x1, y0, y1 = splat(-2 * far), splat(-far), splat(0), splat(0)
    k = 1
    for point in range(points):
        while 2 * k * points <= (2 * point + 1) * bins:
            peak = is_peak[k] > 0
            x0, y0 = where(peak, x1, x0), where(peak, y1, y0)
            x1, y1 = where(peak, position[k], x1), where(peak, height[k], y1)
            k += 1
        saved = ahead + 4 * point
        x2, y2, x3, y3 = saved[0], saved[1], saved[2], saved[3]
        width, rise = maximum(x2 - x1, 1), y2 - y1
        t = minimum(maximum(((point + 0.5) * bins / points - x1) / width, 0), 1)
        slope1 = where(x0 < 0, 0, (y2 - y0) * width / (x2 - x0))
        slope2 = where(x3 >= far, 0, (y3 - y1) * width / (x3 - x1))
        curve = y1 + t * (rise + (1 - t) * ((1 - t) * (slope1 - rise) - t * (slope2 - rise)))
        out[point] = where(x1 < 0, y2, where(x2 >= far, y1, curve))


@kernel
def envelopes(
    powers: np.ndarray, f0s: np.ndarray, rate: float, out: np.ndarray, means: np.ndarray
) -> None:
    """Estimate each frame's log envelope by interpolating its harmonic peaks.

    ``out`` takes it on the fit's grid, less its mean, which goes to ``means``.
    """
    bins, points = powers.shape[1] - 1, out.shape[1]
    last_bin = int(PASSBAND * bins)  # above it lies the roll-off, which would use up zeros
    level, is_peak, position, height = buffer(bins), buffer(bins), buffer(bins), buffer(bins)
    for n in range(len(powers)):
        power, f0, envelope = block(powers, n), block(f0s, n)[0], block(out, n)
        for k in range(last_bin + 2):
            level[k] = 0.5 * log(power[k])
        for k in range(1, last_bin + 1):  # the vertex of a parabola through three bins
            before, here, after = level[k - 1], level[k], level[k + 1]
            summit = (here > before) & (here >= after)
            shift = where(summit, 0.5 * (after - before) / (2 * here - before - after), 0)
            position[k], height[k] = k + shift, here + minimum(0.25 * (after - before) * shift, 0.1)
        for k in range(last_bin + 1, bins):
            is_peak[k] = position[k] = height[k] = 0
        spacing = where(f0 > 0, f0, UNVOICED_SPACING_HZ) * (2 * bins / rate)
        pick_peaks(level, last_bin, spacing, is_peak)
        join_peaks(position, height, is_peak, bins, envelope, points)
        total = splat(0)
        for point in range(points):
            total += envelope[point]
        mean = total / points
        for point in range(points):
            envelope[point] = LEVEL_STEP * floor((envelope[point] - mean) / LEVEL_STEP + 0.5)
        block(means, n)[0] = mean


@kernel
def cell_levels(powers: np.ndarray, edges: np.ndarray, means: np.ndarray, out: np.ndarray) -> None:
    """The log RMS magnitude of the bins between each two ``edges``, less the envelope's mean."""
    for n in range(len(out)):
        power = block(powers, n)
        for cell in range(out.shape[1]):
            first, stop = edges[cell], max(edges[cell + 1], edges[cell] + 1)
            total = splat(0)
            for k in range(first, stop):
                total += power[k]
            level = 0.5 * log(total * (1 / (stop - first))) - block(means, n)[0]
            block(out, n)[cell] = LEVEL_STEP * floor(level / LEVEL_STEP + 0.5)
