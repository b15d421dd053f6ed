"""Evidence on whether a root is a resonance, and the small networks that weigh it.

A list of roots is as ``roots.resonances`` writes it: frequencies, then bandwidths.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polezero_fast.kernels.elementary import exp, log
from polezero_fast.kernels.jit import inline, kernel, step
from polezero_fast.kernels.lanes import (
    Buffer,
    Lanes,
    block,
    buffer,
    gather,
    maximum,
    minimum,
    splat,
    sqrt,
    where,
)
from polezero_fast.kernels.linear import multiply
from polezero_fast.kernels.roots import NO_ROOT, sort_by_frequency

# The envelope is read this far from each root, in Hz.
PROBES = (-500, -250, -125, 125, 250, 500)
ROOT_CLUES = 23 + len(PROBES)
BANDS = 12
FRAME_CLUES = 14 + BANDS
LIKELY = 0.45
TWIN_HZ, TWIN_HARMONICS, BOTH_REAL = 170, 1.1, 1.7
_FAR_HZ = 1500


class Network(NamedTuple):
    """Two rectified layers and a logistic output. The last column of each holds its biases."""

    first: np.ndarray
    second: np.ndarray
    last: np.ndarray


class Evidence(NamedTuple):
    """What is known of each frame, in blocks."""

    ceiling_hz: float
    envelopes: np.ndarray
    pitch: np.ndarray  # f0 and its strength
    errors: np.ndarray  # RMS error of the fit, in dB
    poles: np.ndarray
    zeros: np.ndarray
    formants: np.ndarray  # roots of the all-pole model


@inline
def _width(bandwidth: Lanes) -> Lanes:
    return log(minimum(bandwidth, 3000) * (1 / 200) + 0.1)


@step
def _neighbours(hz: Lanes, roots: Buffer, count: int, out: Buffer) -> None:
    """Distance and width of the nearest root of a list on each side."""
    below = above = below_bandwidth = above_bandwidth = splat(_FAR_HZ)
    for i in range(count):
        gap = roots[i] - hz
        nearer = (gap < 0) & (-gap < below)
        below = where(nearer, -gap, below)
        below_bandwidth = where(nearer, roots[count + i], below_bandwidth)
        nearer = (gap > 0) & (gap < above)
        above = where(nearer, gap, above)
        above_bandwidth = where(nearer, roots[count + i], above_bandwidth)
    out[0], out[1] = _width(below), _width(below_bandwidth)
    out[2], out[3] = _width(above), _width(above_bandwidth)


@kernel
def describe_roots(evidence: Evidence, candidates: np.ndarray, clues: np.ndarray) -> None:
    """``ROOT_CLUES`` numbers for each candidate: its shape, its neighbours, the envelope there."""
    count, points = candidates.shape[1] // 2, evidence.envelopes.shape[1]
    per_hz = points / evidence.ceiling_hz
    for n in range(len(candidates)):
        envelope, roots = block(evidence.envelopes, n), block(candidates, n)
        f0, strength = block(evidence.pitch, n)[0], block(evidence.pitch, n)[1]
        f0 = where(f0 > 0, f0, 150)
        top = bottom = envelope[0]
        for k in range(points):
            top, bottom = maximum(envelope[k], top), minimum(envelope[k], bottom)
        sharp_below = splat(0)
        for i in range(count):
            clue = block(clues, n) + i * ROOT_CLUES
            hz = minimum(roots[i], evidence.ceiling_hz)
            level = gather(envelope, minimum(hz * per_hz, points - 1))
            clue[0], clue[1] = _width(hz), _width(roots[count + i])
            clue[2], clue[3] = minimum(hz / f0, 4), _width(evidence.ceiling_hz - hz)
            clue[4], clue[5], clue[6] = (
                _width(f0),
                strength,
                minimum(block(evidence.errors, n)[0], 3),
            )
            clue[7], clue[8] = top - level, level - bottom
            for j, others in enumerate((evidence.poles, evidence.zeros, evidence.formants)):
                _neighbours(hz, block(others, n), others.shape[1] // 2, clue + (9 + 4 * j))
            clue[21], clue[22] = sharp_below, sharp_below - hz * (1 / 1000)
            sharp_below += 1 / (1 + (1 / 500**2) * roots[count + i] * roots[count + i])
            for j, offset in enumerate(PROBES):
                point = minimum(maximum((hz + offset) * per_hz, 0), points - 1)
                clue[23 + j] = gather(envelope, point) - level


@kernel
def describe_frames(
    evidence: Evidence,
    bands: np.ndarray,
    misfits: np.ndarray,
    zero_beliefs: np.ndarray,
    clues: np.ndarray,
) -> None:
    """``FRAME_CLUES`` numbers for each frame: its shape, and what an all-pole model misses."""
    points = int(misfits.shape[1] * min(3400 / evidence.ceiling_hz, 0.85))
    count = evidence.formants.shape[1] // 2
    for n in range(len(clues)):
        clue, misfit, formants = block(clues, n), block(misfits, n), block(evidence.formants, n)
        total = squares = splat(0)
        low = high = misfit[1]
        for k in range(1, points + 1):
            total, squares = total + misfit[k], squares + misfit[k] * misfit[k]
            low, high = minimum(misfit[k], low), maximum(misfit[k], high)
        mean = total / points
        clue[0] = sqrt(maximum(squares / points - mean * mean, 0))
        clue[1], clue[2] = mean - low, high - mean
        clue[3], clue[4] = _width(block(evidence.pitch, n)[0]), block(evidence.pitch, n)[1]
        clue[5] = minimum(block(evidence.errors, n)[0], 3)
        clue[6] = clue[7] = 0
        for i in range(zero_beliefs.shape[1]):
            belief = where(block(evidence.zeros, n)[i] < NO_ROOT, block(zero_beliefs, n)[i], 0)
            clue[6], clue[7] = clue[6] + belief, maximum(belief, clue[7])
        for i in range(3):
            place = min(i, count - 1)
            clue[8 + i], clue[11 + i] = _width(formants[place]), _width(formants[count + place])
        multiply(bands, block(evidence.envelopes, n), clue + 14)


@step
def _layer(weights: np.ndarray, inputs: Buffer, outputs: Buffer) -> None:
    inputs[weights.shape[1] - 1] = 1
    multiply(weights, inputs, outputs)


@kernel
def believe(network: Network, clues: np.ndarray, beliefs: np.ndarray) -> None:
    """The network's probability for each set of clues."""
    size, wide, narrow = network.first.shape[1] - 1, len(network.first), len(network.second)
    inputs, first, second, last = buffer(size + 1), buffer(wide + 1), buffer(narrow + 1), buffer(1)
    for n in range(len(clues)):
        for i in range(beliefs.shape[1]):
            for j in range(size):
                inputs[j] = block(clues, n)[i * size + j]
            _layer(network.first, inputs, first)
            for j in range(wide):
                first[j] = maximum(first[j], 0)
            _layer(network.second, first, second)
            for j in range(narrow):
                second[j] = maximum(second[j], 0)
            _layer(network.last, second, last)
            block(beliefs, n)[i] = 1 / (1 + exp(-last[0]))


@kernel
def keep_believed(
    candidates: np.ndarray, beliefs: np.ndarray, pitch: np.ndarray, least: float, kept: np.ndarray
) -> None:
    """The likely candidates, closed up in ascending order.

    Nearly every sound has three, so the best three need a belief of only ``least``.
    """
    count = beliefs.shape[1]
    standing = buffer(count)
    for n in range(len(candidates)):
        roots, belief, out = block(candidates, n), block(beliefs, n), block(kept, n)
        # The fit often spends two roots on one resonance, and the belief is shared between them.
        near = maximum(TWIN_HZ, TWIN_HARMONICS * block(pitch, n)[0])
        for i in range(count):
            standing[i] = where(roots[i] < NO_ROOT, belief[i], 0)
            for j in range(count):
                twins = (abs(roots[j] - roots[i]) < near) & (belief[i] + belief[j] < BOTH_REAL)
                standing[i] = where(twins & (belief[j] > belief[i]), 0, standing[i])
        for i in range(count):
            rivals = splat(0)
            for j in range(count):
                rivals += where(standing[j] > standing[i], 1, 0)
            out[i] = where(standing[i] > where(rivals < 3, least, LIKELY), roots[i], NO_ROOT)
            out[count + i] = roots[count + i]
        sort_by_frequency(out, out + count, count)
