"""Frames whose waveform is cut flat, found at any recording level."""

from __future__ import annotations

import numpy as np

from polezero_fast.kernels.jit import kernel, step
from polezero_fast.kernels.lanes import (
    WIDTH,
    Buffer,
    greatest,
    lanes_at,
    maximum,
    splat,
    total,
    where,
)

# These thresholds were set by judgement: no comparison with other values is on record.
# A frame is clipped when at least this share of its samples repeat its extreme value ...
FLAT_SHARE = 0.01
# ... and they far outnumber the samples just inside it. Coarse quantisation (mu-law, a faint
# signal) also flattens a peak, but then the next few levels hold more samples than the top one.
PILE_UP = 2
NEAR_SHARE = 0.15
NEAR_LEVELS = 8
SQUARE_SHARE = 0.25


@step
def _piles_up(frame: Buffer, following: Buffer, count: int, sign: float) -> bool:
    """Whether samples pile up at the frame's positive (``sign`` 1) or negative (-1) extreme.

    ``frame`` is ``count`` runs of ``WIDTH`` samples, and ``following`` the same one sample later.
    """
    tops = seconds = splat(0)
    for i in range(count):
        tops = maximum(sign * frame[i], tops)
    top, flat, close = greatest(tops), splat(0), splat(0)
    for i in range(count):
        flat += where((frame[i] == sign * top) & (frame[i] == following[i]), 1, 0)
    repeats = total(flat) / (count * WIDTH)
    if top == 0 or repeats < FLAT_SHARE:
        return False
    for i in range(count):
        seconds = maximum(where(sign * frame[i] < top, sign * frame[i], 0), seconds)
    second = greatest(seconds)
    if second == 0:  # a square wave, or else the last bit of a faint signal
        return repeats > SQUARE_SHARE
    edge = top - min(NEAR_SHARE * top, NEAR_LEVELS * (top - second))
    for i in range(count):
        close += where((sign * frame[i] >= edge) & (sign * frame[i] < top), 1, 0)
    return 0 < PILE_UP * total(close) / (count * WIDTH) < repeats


@kernel
def find_clipping(samples: np.ndarray, starts: np.ndarray, length: int, out: np.ndarray) -> None:
    """Write whether each frame of ``length`` samples, at these starts, is clipped."""
    count = (length - 1) // WIDTH
    for n in range(len(starts)):
        frame, following = lanes_at(samples, starts[n]), lanes_at(samples, starts[n] + 1)
        out[n] = _piles_up(frame, following, count, 1.0) or _piles_up(frame, following, count, -1.0)
