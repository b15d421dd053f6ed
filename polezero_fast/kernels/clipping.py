"""Frames whose waveform is cut flat, found at any recording level."""

from __future__ import annotations

import numpy as np

from polezero_fast.kernels.jit import kernel, step

# A frame is clipped when at least this share of its samples repeat its extreme value ...
FLAT_SHARE = 0.01
# ... and they far outnumber the samples just inside it. Coarse quantisation (mu-law, a faint
# signal) also flattens a peak, but then the next few levels hold more samples than the top one.
PILE_UP = 2
NEAR_SHARE = 0.15
NEAR_LEVELS = 8


@step
def _piles_up(frame: np.ndarray, sign: float) -> bool:
    top = second = -np.inf
    for sample in frame:
        top = max(top, sign * sample)
    repeats = 0
    for t in range(1, len(frame)):
        repeats += (sign * frame[t] == top) & (frame[t] == frame[t - 1])
    if top <= 0 or repeats < FLAT_SHARE * len(frame):
        return False
    for sample in frame:
        if sign * sample < top:
            second = max(second, sign * sample)
    if second <= 0 and repeats < 10 * FLAT_SHARE * len(frame):
        return False  # the last bit of a faint signal, not a square wave
    edge = top - min(NEAR_SHARE * top, NEAR_LEVELS * (top - second))
    near = 0
    for sample in frame:
        near += edge <= sign * sample < top
    return repeats > PILE_UP * near and (near > 0 or second <= 0 or second > 0.9 * top)


@kernel
def find_clipping(samples: np.ndarray, starts: np.ndarray, length: int, out: np.ndarray) -> None:
    """Test the frames of ``length`` samples at the ascending ``starts``."""
    repeats = left = right = 0  # equal neighbours in samples[left:right], which few frames have
    for n in range(len(starts)):
        stop = min(starts[n] + length, len(samples))
        for t in range(np.uintp(right + 1), np.uintp(stop)):
            repeats += samples[t] == samples[t - np.uintp(1)]
        for t in range(np.uintp(left + 1), np.uintp(starts[n] + 1)):
            repeats -= samples[t] == samples[t - np.uintp(1)]
        left, right = starts[n], stop - 1
        frame = samples[left:stop]
        out[n] = repeats >= FLAT_SHARE * length and (_piles_up(frame, 1) or _piles_up(frame, -1))
