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
RUN = 128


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
def find_clipping(
    samples: np.ndarray, starts: np.ndarray, length: int, runs: np.ndarray, out: np.ndarray
) -> None:
    """Write whether each frame of ``length`` samples, at these starts, is clipped.

    ``runs`` is room for four values of each ``RUN`` samples.
    """
    count = (length - 1) // WIDTH
    # Only a repeated value that nothing near it passes can be an extreme. Most frames have none.
    for run in range(len(runs)):
        at = run * RUN
        high = low = flat_high = flat_low = splat(0)
        for i in range(RUN // WIDTH if at + RUN < len(samples) else 0):
            here, following = lanes_at(samples, at)[i], lanes_at(samples, at + 1)[i]
            flat = where(here == following, here, 0)
            high, low = maximum(here, high), maximum(-here, low)
            flat_high, flat_low = maximum(flat, flat_high), maximum(-flat, flat_low)
        runs[run, 0], runs[run, 1] = greatest(high), greatest(low)
        runs[run, 2], runs[run, 3] = greatest(flat_high), greatest(flat_low)
        if at + RUN >= len(samples):
            runs[run, 2] = runs[run, 3] = np.inf
    for n in range(len(starts)):
        frame, following = lanes_at(samples, starts[n]), lanes_at(samples, starts[n] + 1)
        first, last = np.uintp(starts[n] // RUN), np.uintp((starts[n] + count * WIDTH - 1) // RUN)
        out[n] = False
        for side in range(2):
            inner, flat = np.float32(0), max(runs[first, 2 + side], runs[last, 2 + side])
            for run in range(first + 1, last):
                inner, flat = max(inner, runs[run, side]), max(flat, runs[run, 2 + side])
            if flat >= inner and flat > 0 and _piles_up(frame, following, count, 1.0 - 2 * side):
                out[n] = True
