"""Statistics of consecutive runs of rows, such as a token's frames. NaN is a missing value."""

from __future__ import annotations

import numpy as np


class Runs:
    """Runs that begin at ``starts``, among so many rows. ``owners`` gives each row's run."""

    def __init__(self, starts: np.ndarray, rows: int) -> None:
        self.starts, self.counts = starts, np.diff(starts, append=rows)
        self.owners = np.arange(len(starts)).repeat(self.counts)

    def sum(self, mask: np.ndarray) -> np.ndarray:
        """How many rows of each run are true."""
        return np.add.reduceat(mask, self.starts, dtype=int)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """The mean of each run."""
        totals = np.add.reduceat(np.nan_to_num(values), self.starts, dtype=float)
        with np.errstate(invalid="ignore"):
            return totals / self.sum(values == values)

    def median(self, values: np.ndarray, between: bool = True) -> np.ndarray:
        """The median of each run. Unless it may lie ``between`` two values, it is the lower."""
        rows = np.flatnonzero(values == values)
        counts = np.bincount(self.owners[rows], minlength=len(self.starts))
        ordered = values[rows][np.lexsort((values[rows], self.owners[rows]))]
        ordered, firsts = np.append(ordered, np.float32("nan")), counts.cumsum() - counts
        low, high = (np.where(counts, firsts + n // 2, -1) for n in (counts - 1, counts))
        return (ordered[low] + ordered[high if between else low]) / 2
