"""From blocks of lanes to table columns."""

from __future__ import annotations

import numpy as np

from polezero_fast.kernels.jit import kernel
from polezero_fast.kernels.lanes import WIDTH


@kernel
def write_columns(
    blocks: np.ndarray, places: np.ndarray, columns: np.ndarray, numbers: np.ndarray, frame: int
) -> None:
    """Copy the lanes at ``places`` into ``columns[numbers, frame:]``, as far as both have values.

    Places past the end wrap around, so that a key frame's values serve its whole group.
    """
    count = np.uint32(len(blocks))
    for row in range(len(places)):
        block, lane = np.uint32(places[row] // WIDTH) % count, np.uint32(places[row] % WIDTH)
        for i in range(min(blocks.shape[1], len(numbers))):
            columns[np.uintp(numbers[i]), np.uintp(frame + row)] = blocks[block, i, lane]


@kernel
def add_rows(
    blocks: np.ndarray,
    count: int,
    places: np.ndarray,
    rows: np.ndarray,
    sums: np.ndarray,
    column: int,
) -> None:
    """Add the first ``count`` values of the lanes at ``places`` to ``sums[rows, column:]``."""
    for n in range(len(places)):
        block, lane, row = (
            np.uintp(places[n] // WIDTH),
            np.uintp(places[n] % WIDTH),
            np.uintp(rows[n]),
        )
        for i in range(count):
            sums[row, np.uintp(column + i)] += blocks[block, i, lane]
