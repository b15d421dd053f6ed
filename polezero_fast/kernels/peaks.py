"""From the detector's map of expected roots to a list of those worth reporting.

A list of peaks holds ascending frequencies in cells, then as many log bandwidths, then as many
probabilities. An empty place has a probability of 0.
"""

from __future__ import annotations

import numpy as np

from polezero_fast.kernels.jit import inline, kernel, step
from polezero_fast.kernels.lanes import (
    Buffer,
    Lanes,
    Mask,
    any_lane,
    block,
    buffer,
    minimum,
    splat,
    where,
)

# Cells of zeros that the windows read past each end of a map.
_MARGIN = 3
# A cell's share of the map's background is counted up to this, so that peaks add little to it.
_BACKGROUND_CAP = 0.03


@inline
def _window(x: Buffer, edge: float) -> Lanes:
    """The sum of the three cells about ``x``, and a share of the two beyond."""
    return x[-1] + x[0] + x[1] + edge * (x[-2] + x[2])


@inline
def _blurred(x: Buffer) -> Lanes:
    return x[0] + 0.5 * (x[-1] + x[1])


@step
def _chosen(maps: Buffer, cells: int, first: int, second: int, use: Mask, out: Buffer) -> None:
    for cell in range(-_MARGIN, cells + _MARGIN):
        out[cell] = 0
    for cell in range(cells):
        out[cell] = where(use, maps[first * cells + cell], maps[second * cells + cell])


@kernel
def find_peaks(
    counts: np.ndarray,
    consensus: np.ndarray,
    log_bandwidths: np.ndarray,
    cells: int,
    choices: np.ndarray,
    maps: np.ndarray,
    limits: np.ndarray,
    out: np.ndarray,
) -> None:
    """List the peaks of a map of ``counts`` around which the ``consensus`` expects a root.

    A frame's choice is 0 or 1, for that row of ``maps`` and of ``limits``, or -1 for no peaks. A
    row of ``maps`` numbers a map and its bandwidths. One of ``limits`` holds the probability that
    the first three peaks need, that later ones need, and what a unit of background adds to both.
    """
    places, size = out.shape[1] // 3, cells + 2 * _MARGIN
    own, agreed, widths = buffer(size) + _MARGIN, buffer(size) + _MARGIN, buffer(size) + _MARGIN
    for n in range(len(out)):
        found, choice = block(out, n), block(choices, n)[0]
        for i in range(3 * places):
            found[i] = 0
        first = choice == 0
        _chosen(block(counts, n), cells, maps[0, 0], maps[1, 0], first, own)
        _chosen(block(consensus, n), cells, maps[0, 0], maps[1, 0], first, agreed)
        _chosen(block(log_bandwidths, n), cells, maps[0, 1], maps[1, 1], first, widths)
        background = taken = splat(0)
        for cell in range(cells):
            background += minimum(agreed[cell], _BACKGROUND_CAP) * (1 / cells)
        background *= where(first, limits[0, 2], limits[1, 2])
        early = where(first, limits[0, 0], limits[1, 0]) + background
        late = where(first, limits[0, 1], limits[1, 1]) + background
        for cell in range(1, cells - 1):
            x, probability = own + cell, _window(agreed + cell, 0.5)
            height = _blurred(x)
            peak = (height > _blurred(x + -1)) & (height >= _blurred(x + 1)) & (choice >= 0)
            peak = peak & (height > _blurred(x + -2)) & (height >= _blurred(x + 2))
            # The frame itself must show something of what its neighbours agree on.
            peak = (
                peak & (probability > where(taken < 3, early, late)) & (height > 0.1 * probability)
            )
            if not any_lane(peak):
                continue
            centre = cell + 0.5 + (x[1] - x[-1] + 0.5 * (x[2] - x[-2])) / _window(x, 0.25)
            w = widths + cell
            width = (x[-1] * w[-1] + x[0] * w[0] + x[1] * w[1]) / _window(x, 0.0)
            for i in range(places):
                here = peak & (taken == i)
                found[i] = where(here, centre, found[i])
                found[places + i] = where(here, width, found[places + i])
                found[2 * places + i] = where(here, minimum(probability, 1), found[2 * places + i])
            taken += where(peak, 1, 0)
