"""From the detector's map of expected roots to a list of those worth reporting.

A list of peaks holds, in ascending order, each one's frequency in Hz, the log of its bandwidth in
Hz, and its probability. An empty place has a probability of 0.
"""

from __future__ import annotations

import numpy as np

from polezero_fast.kernels.detector import CELL_HZ, MAPS, TRAITS
from polezero_fast.kernels.jit import inline, kernel, step
from polezero_fast.kernels.lanes import (
    Buffer,
    Lanes,
    Mask,
    any_lane,
    block,
    buffer,
    maximum,
    minimum,
    splat,
    where,
)

# Cells of zeros that the windows read past each end of a map.
_MARGIN = 3
# A cell's share of the map's background is counted up to this, so that peaks add little to it.
_BACKGROUND_CAP = 0.03
# How far a formant's number may lie past the last one's to be its rival, unless both are this
# sure; and how far it must to leave a column empty.
_RIVAL, _SURE, _GAP = 0.5, 0.6, 1.8
_FORMANT, _NUMBER = MAPS.index("formant"), TRAITS.index("formant_number")
_LOG_100 = float(np.log(100))
_ZEROS = MAPS.index("zero"), MAPS.index("nasal_zero")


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


@step
def list_peaks(
    maps: tuple[Buffer, Buffer, Buffer],
    cells: int,
    wanted: Mask,
    first: Mask,
    kinds: tuple[int, int],
    limits: np.ndarray,
    top: float,
    clarity: Lanes,
    found: Buffer,
    places: int,
) -> None:
    """List the peaks of a map around which the consensus expects a root.

    ``maps`` are the detector's counts, their consensus and its traits. A ``wanted`` lane takes the
    ``first`` of two ``kinds`` of map, or else the other. Each kind's row of ``limits`` holds the
    probability that a peak needs, that it needs above ``top`` Hz, and what a unit of background
    adds to both. A sure peak adds ``clarity`` too: the detector would have seen another as well.
    """
    size, (a, b), numbers = cells + 2 * _MARGIN, kinds, maps[2] + _NUMBER * cells
    own, agreed, widths = buffer(size) + _MARGIN, buffer(size) + _MARGIN, buffer(size) + _MARGIN
    for i in range(3 * places):
        found[i] = 0
    if not any_lane(wanted):
        return
    _chosen(maps[0], cells, a, b, first, own)
    _chosen(maps[1], cells, a, b, first, agreed)
    _chosen(maps[2], cells, int(a in _ZEROS), int(b in _ZEROS), first, widths)
    numbered = where(first, a, b) == _FORMANT
    background, surest, last, last_probability = splat(0), splat(0), splat(-1), splat(1)
    for cell in range(cells):
        background += minimum(agreed[cell], _BACKGROUND_CAP) * (1 / cells)
        surest = maximum(_window(agreed + cell, 0.0), surest)
    cube = minimum(surest * surest * surest, 1)
    raised = background * where(first, limits[a, 2], limits[b, 2]) + clarity * cube * cube
    for cell in range(1, cells - 1):
        x, probability, row = own + cell, _window(agreed + cell, 0.5), int(cell * CELL_HZ > top)
        peak = wanted & (probability > where(first, limits[a, row], limits[b, row]) + raised)
        height = _blurred(x)
        peak = peak & (height > _blurred(x + -1)) & (height >= _blurred(x + 1))
        if not any_lane(peak):
            continue
        peak = peak & (height > _blurred(x + -2)) & (height >= _blurred(x + 2))
        peak = peak & (height > 0.1 * probability)  # the frame itself must show something
        # A formant may be a rival of the last one, or follow a gap. Other roots just count up.
        ahead = numbers[cell] - 1 - last
        rival = numbered & (last >= 0) & (ahead < _RIVAL)
        rival = rival & (minimum(probability, last_probability) < _SURE)
        peak = peak & ~(rival & (probability <= last_probability))
        place = last + where(rival, 0, where(numbered & (ahead > _GAP), 2, 1))
        centre = cell + 0.5 + (x[1] - x[-1] + 0.5 * (x[2] - x[-2])) / _window(x, 0.25)
        w = widths + cell
        width = (x[-1] * w[-1] + x[0] * w[0] + x[1] * w[1]) / _window(x, 0.0)
        for i in range(places):
            here, slot = peak & (place == i), found + 3 * i
            slot[0] = where(here, centre * CELL_HZ, slot[0])
            slot[1] = where(here, width + _LOG_100, slot[1])
            slot[2] = where(here, probability, slot[2])
        last, last_probability = (
            where(peak, place, last),
            where(peak, probability, last_probability),
        )


@kernel
def find_peaks(
    counts: np.ndarray,
    traits: np.ndarray,
    cells: int,
    kind: int,
    limits: np.ndarray,
    out: np.ndarray,
) -> None:
    """``list_peaks`` of one kind, in maps that are their own consensus."""
    every, places = splat(0) == 0, out.shape[1] // 3
    for n in range(len(out)):
        maps = block(counts, n), block(counts, n), block(traits, n)
        found = block(out, n)
        list_peaks(maps, cells, every, every, (kind, kind), limits, np.inf, splat(0), found, places)
