"""Linear prediction by the Levinson-Durbin recursion."""

from __future__ import annotations

import numpy as np

from polezero_fast.kernels.jit import kernel
from polezero_fast.kernels.lanes import block, buffer, maximum, minimum

# Keeps the recursion stable in float32 when a spectrum spans more than 60 dB
# (white-noise correction).
_WHITE_NOISE = 1e-6


@kernel
def levinson(autocorrelations: np.ndarray, polynomials: np.ndarray) -> None:
    """The prediction polynomials (1, a_1 .. a_m) for lags 0 to m."""
    order = polynomials.shape[1] - 1
    previous = buffer(order + 1)
    for n in range(len(polynomials)):
        r, a = block(autocorrelations, n), block(polynomials, n)
        a[0], error = 1, r[0] * (1 + _WHITE_NOISE)
        for m in range(1, order + 1):
            missed = r[m]
            for i in range(1, m):
                missed += a[i] * r[m - i]
                previous[i] = a[i]
            reflection = minimum(maximum(-missed / error, -0.99999), 0.99999)
            for i in range(1, m):
                a[i] += reflection * previous[m - i]
            a[m] = reflection
            error *= 1 - reflection * reflection
