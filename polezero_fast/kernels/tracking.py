"""Tracking: each column takes the root nearest to what it holds in the frames around."""

from __future__ import annotations

import numpy as np

from polezero_fast.kernels.jit import kernel

# A root further from its track than both of these is another root. Both were set by judgement.
JUMP_HZ, JUMP_SHARE = 150, 0.15


@kernel
def running_median(values: np.ndarray, reach: int, ordered: np.ndarray, out: np.ndarray) -> None:
    """The median within ``reach`` of each value; NaN where over half of them are NaN."""
    count = 0
    for t in range(-reach, len(values)):
        if t - reach > 0 and values[t - reach - 1] == values[t - reach - 1]:
            count -= 1
            for i in range(count):
                ordered[i] = ordered[i + 1] if ordered[i] >= values[t - reach - 1] else ordered[i]
        if t + reach < len(values) and values[t + reach] == values[t + reach]:
            ordered[count] = np.inf
            for i in range(count, 0, -1):
                ordered[i] = max(ordered[i - 1], min(ordered[i], values[t + reach]))
            ordered[0] = min(ordered[0], values[t + reach])
            count += 1
        if t >= 0:
            span = min(t + reach + 1, len(values)) - max(t - reach, 0)
            out[t] = ordered[count // 2] if 2 * count >= span else np.nan


@kernel
def follow(guides: np.ndarray, candidates: np.ndarray, out: np.ndarray) -> None:
    """Give each track, from the lowest up, its nearest unused candidate.

    ``guides`` is (tracks, frames). The others alternate rows of frequencies and bandwidths.
    """
    for t in range(guides.shape[1]):
        unused = 0
        for track in range(len(guides)):
            guide = guides[track, t]
            nearest, distance = -1, max(JUMP_HZ, JUMP_SHARE * guide)
            for i in range(unused, len(candidates) // 2):
                if abs(candidates[2 * i, t] - guide) < distance:
                    nearest, distance = i, abs(candidates[2 * i, t] - guide)
            for row in range(2):
                found = np.nan if nearest < 0 else candidates[2 * nearest + row, t]
                out[2 * track + row, t] = found
            unused = max(unused, nearest + 1)
