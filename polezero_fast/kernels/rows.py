"""From blocks of lanes to table columns."""

from __future__ import annotations

import numpy as np

from polezero_fast.kernels.jit import kernel
from polezero_fast.kernels.lanes import WIDTH


@kernel
def write_columns(
    blocks: np.ndarray, places: np.ndarray, columns: np.ndarray, column: int, frame: int
) -> None:
    """Copy the lanes at ``places`` into ``columns[column:, frame:]``.

    Places past the end wrap around, so that a key frame's values serve its whole group.
    """
    count = np.uint32(len(blocks))
    for row in range(len(places)):
        block, lane = np.uint32(places[row] // WIDTH) % count, np.uint32(places[row] % WIDTH)
        for i in range(blocks.shape[1]):
            columns[np.uintp(column + i), np.uintp(frame + row)] = blocks[block, i, lane]
