"""Scoring speakers against frames, with one speaker in each lane.

A speaker differs from the UBM in its means alone, so in each component its log density differs
by a term linear in the frame: p_s(x) / p(x) = sum_c posterior_c(x) exp(slope_sc . (x, 1)).
"""

from __future__ import annotations

import numpy as np

from polezero_fast.kernels.elementary import exp, log
from polezero_fast.kernels.jit import kernel
from polezero_fast.kernels.lanes import block, buffer, maximum, scalars, splat


@kernel
def sum_log_ratios(
    slopes: np.ndarray,
    frames: np.ndarray,
    components: np.ndarray,
    log_posteriors: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Sum each speaker's log ratio over the frames, which end in a column of ones.

    ``components`` and ``log_posteriors`` list, for each frame, the components that count.
    """
    size, kept = frames.shape[1], components.shape[1]
    values, terms, last = scalars(frames), buffer(kept + 3), kept - 1
    for n in range(len(slopes)):
        speakers, total = block(slopes, n), splat(0)
        for t in range(len(frames)):
            for j in range(0, kept, 4):  # four sums at once keep the multipliers busy
                row0 = speakers + size * components[t, j]
                row1 = speakers + size * components[t, min(j + 1, last)]
                row2 = speakers + size * components[t, min(j + 2, last)]
                row3 = speakers + size * components[t, min(j + 3, last)]
                sum0 = sum1 = sum2 = sum3 = splat(0)
                for d in range(size):
                    x = values[t * size + d]
                    sum0, sum1 = sum0 + row0[d] * x, sum1 + row1[d] * x
                    sum2, sum3 = sum2 + row2[d] * x, sum3 + row3[d] * x
                terms[j], terms[j + 1], terms[j + 2], terms[j + 3] = sum0, sum1, sum2, sum3
            top = splat(-np.inf)
            for j in range(kept):
                terms[j] += log_posteriors[t, j]
                top = maximum(terms[j], top)
            ratio = splat(0)
            for j in range(kept):
                ratio += exp(terms[j] - top)
            total += top + log(ratio)
        block(totals, n)[0] = total
