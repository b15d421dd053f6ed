"""Power spectra summed into bands, and the fine structure that tells a voice from music."""

from __future__ import annotations

import numpy as np

from polezero_fast.kernels.jit import kernel
from polezero_fast.kernels.lanes import (
    block,
    buffer,
    maximum,
    minimum,
    scalars,
    splat,
    sqrt,
)

STRONGEST = 16  # bins, which two tones would fill
REACH = 6  # of the mean that the fine structure departs from, in bins each way


@kernel
def sum_bands(weights: np.ndarray, spans: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    """``weights @ values`` for each frame, where row i is zero outside ``range(*spans[i])``."""
    entries, bins = scalars(weights), weights.shape[1]
    for n in range(len(values)):
        x = block(values, n)
        for i in range(len(weights)):
            total = splat(0)
            for k in range(spans[i, 0], spans[i, 1]):
                total += entries[i * bins + k] * x[k]
            block(out, n)[i] = total


@kernel
def fine_structure(
    powers: np.ndarray,
    gains: np.ndarray,
    first: int,
    noise: np.ndarray,
    totals: np.ndarray,
    fine: np.ndarray,
) -> None:
    """Describe what stands above the ``noise`` in so many bins from ``first``.

    ``totals`` takes its power, then the part outside the ``STRONGEST`` bins. ``fine`` takes its
    compressed spectrum less the local mean, as a unit vector.
    """
    bins, floor = len(noise), scalars(noise)
    strongest, x = buffer(STRONGEST), buffer(bins + 2 * REACH) + REACH
    for n in range(len(powers)):
        power, gain, out = block(powers, n) + first, block(gains, n)[0], block(fine, n)
        total = rest = energy = splat(0)
        for j in range(STRONGEST):
            strongest[j] = 0
        for k in range(bins):
            x[k] = weaker = maximum(power[k] * gain - floor[k], 0) + 1e-20
            for j in range(STRONGEST):
                strongest[j], weaker = maximum(strongest[j], weaker), minimum(strongest[j], weaker)
            total, rest = total + x[k], rest + weaker
        block(totals, n)[0], block(totals, n)[1] = total, rest
        for k in range(bins):
            x[k] = sqrt(sqrt(x[k] / strongest[0] + 1e-4))
        for k in range(REACH):
            x[-1 - k], x[bins + k] = x[k], x[bins - 1 - k]
        for k in range(bins):
            local = splat(0)  # as differences, so that a flat spectrum gives exactly none
            for j in range(1, REACH + 1):
                local += (x[k] - x[k - j]) + (x[k] - x[k + j])
            out[k] = local * (1 / (2 * REACH + 1))
            energy += out[k] * out[k]
        shrink = 1 / (sqrt(energy) + 1e-9)
        for k in range(bins):
            out[k] *= shrink
