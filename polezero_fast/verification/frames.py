"""Frames that have been read from a table of features, ready to be read again in any order.

Training reads each side many times, and Parquet cannot give single rows quickly. So the modelled
columns wait in a scratch file, and a corpus need not fit in memory.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from threading import Lock
from weakref import finalize

import numpy as np

from polezero_fast.store.scratch import scratch_errors, scratch_file


class FrameFile:
    """Rows of float32 with these columns. Several threads may read it."""

    def __init__(self, columns: Sequence[str], hop_s: float) -> None:
        self.columns, self.hop_s = {name: n for n, name in enumerate(columns)}, hop_s
        self._file, self._lock, self._rows = scratch_file(), Lock(), 0
        finalize(self, self._file.close)

    def append(self, frames: np.ndarray) -> int:
        """Add rows, and return the number of the first."""
        data = np.ascontiguousarray(frames).data.cast("B")
        with self._lock, scratch_errors():
            self._file.seek(4 * len(self.columns) * self._rows)
            while data:  # a disk that is nearly full takes only a part
                data = data[self._file.write(data) :]
            self._rows += len(frames)
            return self._rows - len(frames)

    def read(self, ranges: Sequence[Sequence[int]], columns: Sequence[str]) -> np.ndarray:
        """These columns of the rows from each range's first up to its stop."""
        rows = np.empty((sum(stop - first for first, stop in ranges), len(self.columns)), "f4")
        room, size = rows.data.cast("B"), 4 * len(self.columns)
        with self._lock:
            for first, stop in ranges:
                self._file.seek(size * first)
                room = room[self._file.readinto(room[: size * (stop - first)]) :]
        assert not room, "the scratch file is too short"
        places = [self.columns[name] for name in columns]
        return np.hstack([rows[:, run] for run in _slices(tuple(places))])


@lru_cache(maxsize=32)
def _slices(places: tuple[int, ...]) -> list[slice]:
    """The same places as runs of neighbours, which are far quicker to copy."""
    runs = np.split(places, np.flatnonzero(np.diff(places) != 1) + 1)
    return [slice(run[0], run[-1] + 1) for run in runs]
