"""From blocks of lanes to table columns, with NaN for whatever was not measured."""

from __future__ import annotations

import numpy as np

from polezero_fast.kernels.jit import kernel
from polezero_fast.kernels.lanes import WIDTH, block, lanes_at, where
from polezero_fast.kernels.roots import NO_ROOT
from polezero_fast.kernels.status import UNMEASURED


@kernel
def write_values(
    blocks: np.ndarray, codes: np.ndarray, columns: np.ndarray, column: int, frame: int
) -> None:
    """Copy blocks into ``columns[column:, frame:]``, with NaN for frames that have no values."""
    for i in range(blocks.shape[1]):
        out = lanes_at(columns, (column + i) * columns.shape[1] + frame)
        for n in range(len(blocks)):
            out[n] = where(block(codes, n)[0] < UNMEASURED, block(blocks, n)[i], np.nan)


@kernel
def write_roots(
    roots: np.ndarray, codes: np.ndarray, columns: np.ndarray, column: int, frame: int
) -> None:
    """Copy lists of roots as ``write_values`` does, each frequency followed by its bandwidth."""
    count = roots.shape[1] // 2
    for i in range(count):
        hz = lanes_at(columns, (column + 2 * i) * columns.shape[1] + frame)
        bandwidth = hz + columns.shape[1] // WIDTH
        for n in range(len(roots)):
            listed = block(roots, n)
            present = (block(codes, n)[0] < UNMEASURED) & (listed[i] < NO_ROOT)
            hz[n] = where(present, listed[i], np.nan)
            bandwidth[n] = where(present, listed[count + i], np.nan)
