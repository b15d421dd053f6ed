"""Averaging over neighbouring key frames, as far as they are one sound: a bilateral filter.

Consecutive key frames lie in consecutive lanes, so these kernels look across lanes.
"""

from __future__ import annotations

import numpy as np

from polezero_fast.kernels.elementary import exp
from polezero_fast.kernels.jit import inline, kernel
from polezero_fast.kernels.lanes import Buffer, Lanes, block, buffer, slid, splat, where

# How many key frames to each side have their distances measured.
REACH = 4


@inline
def _beside(blocks: np.ndarray, n: int, count: int) -> tuple[Buffer, Buffer, Buffer]:
    return block(blocks, max(n - 1, 0)), block(blocks, n), block(blocks, min(n + 1, count - 1))


@inline
def _around(rows: tuple[Buffer, Buffer, Buffer], i: int) -> tuple[Lanes, ...]:
    """Value ``i`` of each lane's key frame, amid those of the ``REACH`` before and after it."""
    a, b, c = rows[0][i], rows[1][i], rows[2][i]
    before = slid(a, b, 12), slid(a, b, 13), slid(a, b, 14), slid(a, b, 15)
    return (*before, b, slid(b, c, 1), slid(b, c, 2), slid(b, c, 3), slid(b, c, 4))


@kernel
def spectral_distances(envelopes: np.ndarray, serials: np.ndarray, out: np.ndarray) -> None:
    """The mean square difference of each key frame's envelope from each of its neighbours'.

    ``serials`` counts up through a recording's key frames, and is NaN where one has no envelope.
    The distance to such a frame, or to another recording, is infinite.
    """
    points = envelopes.shape[1]
    for n in range(len(out)):
        rows, totals = _beside(envelopes, n, len(out)), block(out, n)
        for j in range(2 * REACH + 1):
            totals[j] = 0
        for i in range(points):
            values = _around(rows, i)
            for j in range(2 * REACH + 1):
                totals[j] += (values[j] - values[REACH]) * (values[j] - values[REACH])
        numbers = _around(_beside(serials, n, len(out)), 0)
        for j in range(2 * REACH + 1):
            follows = numbers[j] == numbers[REACH] + (j - REACH)
            totals[j] = where(follows, totals[j] / points, np.inf)


@kernel
def smooth(
    values: np.ndarray,
    first: int,
    stop: int,
    distances: np.ndarray,
    offsets: np.ndarray,
    votes: np.ndarray,
    weighting: np.ndarray,
    out: np.ndarray,
) -> None:
    """Average each frame's values from ``first`` to ``stop`` with those of nearby key frames.

    ``values`` holds the blocks of the key frames, then as many again for each further member of
    their groups. ``offsets`` is each frame's time after its key frame, in key frames.
    ``weighting`` holds the reach, 2 or ``REACH``; the standard deviation of Gaussian weights in
    time; the spectral distance at which a neighbour counts half; and the frame's own weight.
    Each key frame's weight is also multiplied by its ``votes``.
    """
    reach, width, tolerance, own_weight = (
        int(weighting[0]),
        weighting[1],
        weighting[2],
        weighting[3],
    )
    count, w = len(distances), buffer(2 * REACH + 1)
    for n in range(count):
        rows, vote = _beside(values, n, count), _around(_beside(votes, n, count), 0)
        for member in range(n, len(out), count):
            total = splat(own_weight + 1e-30)
            for j in range(REACH - reach, REACH + reach + 1):
                late = (j - REACH - block(offsets, member)[0]) * (1 / width)
                unlike = block(distances, n)[j] * (1 / tolerance)
                w[j] = vote[j] * exp(-0.5 * late * late) / (1 + unlike * unlike * unlike)
                total += w[j]
            own, mean, share = block(values, member), block(out, member), 1 / total
            for i in range(first, stop):
                x = _around(rows, i)
                near = w[2] * x[2] + w[3] * x[3] + w[4] * x[4] + w[5] * x[5] + w[6] * x[6]
                if reach > 2:
                    near += w[0] * x[0] + w[1] * x[1] + w[7] * x[7] + w[8] * x[8]
                mean[i] = (near + own_weight * own[i]) * share
