"""Keeping each plain root in one column through a segment."""

from __future__ import annotations

import numpy as np

from polezero_fast.features.settings import Settings
from polezero_fast.kernels.tracking import follow, running_median

# A track is its column's running median over this time to each side. Set by judgement.
REACH_S = 0.03


def track(columns: np.ndarray, settings: Settings) -> None:
    """Give each column of one segment, in place, the root nearest its running median.

    Rows alternate frequencies and bandwidths.
    """
    reach = max(1, round(REACH_S / settings.hop_s))
    guides = np.empty((len(columns) // 2, columns.shape[1]), np.float32)
    ordered = np.empty(2 * reach + 2, np.float32)
    for hz, guide in zip(columns[::2], guides, strict=True):
        running_median(hz, reach, ordered, guide)
    tracked = np.empty(columns.shape, np.float32)
    follow(guides, np.ascontiguousarray(columns), tracked)
    columns[:] = tracked
