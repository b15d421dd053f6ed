"""The amplitudes of single harmonics, for measures of voice quality and nasality."""

from __future__ import annotations

import numpy as np

from polezero_fast.kernels.elementary import log
from polezero_fast.kernels.jit import kernel
from polezero_fast.kernels.lanes import any_lane, block, buffer, gather, maximum, splat, where


@kernel
def strongest_peaks(powers: np.ndarray, bands: np.ndarray, out: np.ndarray) -> None:
    """The highest spectral peak in each band: its position, then its log magnitude.

    ``bands`` holds each band's first and last position, in bins. Without a peak, both are NaN.
    """
    bins = powers.shape[1]
    summits = buffer(bins)
    for n in range(len(out)):
        power, edges, found = block(powers, n), block(bands, n), block(out, n)
        for k in range(1, bins - 1):
            summits[k] = where((power[k] > power[k - 1]) & (power[k] >= power[k + 1]), power[k], 0)
        for band in range(0, bands.shape[1], 2):
            low, high, best, at = edges[band], edges[band + 1], splat(0), splat(1)
            for k in range(1, bins - 1):
                wins = (summits[k] > best) & (low <= k) & (high >= k)
                best, at = where(wins, summits[k], best), where(wins, k, at)
                if not k & 15 and not any_lane(high > k):
                    break
            # The vertex of a parabola through three bins. A harmonic's peak is never sharper.
            before, after = log(gather(power, at - 1)), log(gather(power, at + 1))
            here = log(gather(power, at))
            shift = 0.5 * (after - before) / maximum(2 * here - before - after, 1e-6)
            found[band] = where(best > 0, at + shift, np.nan)
            found[band + 1] = where(best > 0, 0.5 * here + 0.125 * (after - before) * shift, np.nan)
