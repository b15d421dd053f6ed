"""The network that says where a spectrum has resonances: a U-Net along the frequency axis.

An activation is a row of positions, each with its channels side by side, so that a convolution's
window is one run of memory.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polezero_fast.kernels.elementary import exp
from polezero_fast.kernels.jit import HAS_AVX512, inline, kernel, step
from polezero_fast.kernels.lanes import (
    Buffer,
    Lanes,
    block,
    buffer,
    maximum,
    minimum,
    scalars,
    splat,
    where,
)

# What the network sees in each cell of frequency, in order. The names are stored with the weights
# and checked on loading, so an input that changes its meaning needs a new name.
INPUTS = (
    "envelope",
    "level_under_envelope",
    "fitted_numerator",
    "envelope_less_fit",
    "all_pole_model",
    "log_frequency",
    "f0",
    "periodicity",
)
# What it gives for each cell: the expected number of such roots there if the sound is a murmur,
# and if it is a vowel. Then what a root there would be like: the log of its bandwidth over 100 Hz,
# and which formant it would be.
MAPS = ("pole", "zero", "formant", "nasal_pole", "nasal_zero")
TRAITS = ("pole_bandwidth", "zero_bandwidth", "formant_number")
# What it gives for the whole frame: a probability for each class, then one of its own.
CLASSES = ("pause", "oral", "nasalised", "murmur")
SUMMARIES = (*CLASSES, "nasal_context")
CELL_HZ = 62.5
# Cells come in multiples of 8, since they are halved three times. The summaries see the first 64.
FOLD, SUMMARY_CELLS = 8, 64


@inline
def _between(values: Buffer, place: float, count: int) -> Lanes:
    """Linear interpolation at one place for all lanes."""
    below = min(int(place), count - 2)
    return values[below] + (place - below) * (values[below + 1] - values[below])


@inline
def _clipped(x: Lanes, limit: float) -> Lanes:
    return minimum(maximum(x, -limit), limit)


@kernel
def describe(
    envelopes: np.ndarray,
    levels: np.ndarray,
    numerators: np.ndarray,
    fits: np.ndarray,
    all_poles: np.ndarray,
    pitch: np.ndarray,
    points_per_cell: float,
    out: np.ndarray,
) -> None:
    """Write the ``INPUTS`` of each cell, scaled to about 1. Cells past the ceiling get zeros."""
    points, cells, width = envelopes.shape[1], levels.shape[1], len(INPUTS)
    for n in range(len(out)):
        numerator, inputs = block(numerators, n), block(out, n)
        gain = splat(0)
        for k in range(points):
            gain += numerator[k] * (1 / points)
        for cell in range(cells):
            at, place = inputs + cell * width, max((cell + 0.5) * points_per_cell - 0.5, 0)
            envelope = _between(block(envelopes, n), place, points)
            at[0] = _clipped(0.7 * envelope, 6)
            at[1] = _clipped(block(levels, n)[cell] - envelope + 0.7, 5)
            at[2] = _clipped(_between(numerator, place, points) - gain, 6)
            at[3] = _clipped(4 * (envelope - _between(block(fits, n), place, points)), 5)
            at[4] = _clipped(_between(block(all_poles, n), place, points), 6)
            at[5] = 0.7 * np.log(cell + 2) - 0.4
            at[6] = block(pitch, n)[0] * (1 / 150)
            at[7] = where(block(pitch, n)[1] > 0, 2 * block(pitch, n)[1], 0)
        for i in range(cells * width, out.shape[1]):
            inputs[i] = 0


class Network(NamedTuple):
    """The layers' weights, of shape (outputs, inputs + 1). The last column holds the biases."""

    fine: np.ndarray  # each of these three halves the number of positions
    middle: np.ndarray
    coarse: np.ndarray
    whole: np.ndarray  # one vector for the frame
    summary: np.ndarray
    context: np.ndarray  # from that vector, to every coarse position
    coarse_again: np.ndarray
    middle_again: np.ndarray  # these two double the positions, and add to the earlier layers
    fine_again: np.ndarray
    last: np.ndarray
    maps: np.ndarray  # doubles them once more


@step
def _convolve(
    weights: np.ndarray, x: Buffer, stride: int, positions: int, floor: float, out: Buffer
) -> None:
    """out = max(out + layer, floor), for the windows of ``x`` that begin every ``stride`` values.

    Four outputs are summed at once, and at two positions if there are the registers for it.
    """
    outputs, width = len(weights), weights.shape[1] - 1
    w = scalars(weights)
    for p in range(0, positions, 2 if HAS_AVX512 else 1):
        q = min(p + 1, positions - 1) if HAS_AVX512 else p
        x0, x1, out0, out1 = x + p * stride, x + q * stride, out + p * outputs, out + q * outputs
        for i in range(0, outputs, 4):
            j, k, m = min(i + 1, outputs - 1), min(i + 2, outputs - 1), min(i + 3, outputs - 1)
            wi, wj, wk, wm = i * (width + 1), j * (width + 1), k * (width + 1), m * (width + 1)
            i0, i1 = out0[i] + w[wi + width], out1[i] + w[wi + width]
            j0, j1 = out0[j] + w[wj + width], out1[j] + w[wj + width]
            k0, k1 = out0[k] + w[wk + width], out1[k] + w[wk + width]
            m0, m1 = out0[m] + w[wm + width], out1[m] + w[wm + width]
            for t in range(width):
                a, b = x0[t], x1[t]
                i0, i1 = i0 + w[wi + t] * a, i1 + w[wi + t] * b
                j0, j1 = j0 + w[wj + t] * a, j1 + w[wj + t] * b
                k0, k1 = k0 + w[wk + t] * a, k1 + w[wk + t] * b
                m0, m1 = m0 + w[wm + t] * a, m1 + w[wm + t] * b
            out0[i], out1[i] = maximum(i0, floor), maximum(i1, floor)
            out0[j], out1[j] = maximum(j0, floor), maximum(j1, floor)
            out0[k], out1[k] = maximum(k0, floor), maximum(k1, floor)
            out0[m], out1[m] = maximum(m0, floor), maximum(m1, floor)


@inline
def _clear(x: Buffer, count: int) -> None:
    for i in range(count):
        x[i] = 0


@kernel
def detect(
    net: Network,
    inputs: np.ndarray,
    counts: np.ndarray,
    traits: np.ndarray,
    summaries: np.ndarray,
) -> None:
    """Run the network. ``counts`` takes each of the ``MAPS`` in turn, and ``traits`` likewise."""
    width, maps = len(INPUTS), len(MAPS) + len(TRAITS)
    cells, few, many = inputs.shape[1] // width, len(net.fine), len(net.middle)
    # Each row has a position of zeros at both ends, and the inputs have two.
    sizes = (cells // 2 + 2) * few, (cells // 4 + 2) * many, (cells // 8 + 2) * many
    room = 2 * sizes[0] + sizes[1] + 2 * sizes[2] + len(net.whole) + many + maps * cells
    x, fine = buffer((cells + 4) * width), buffer(room + len(SUMMARIES))
    last = fine + sizes[0]
    middle = last + sizes[0]
    coarse = middle + sizes[1]
    again = coarse + sizes[2]
    whole = again + sizes[2]
    context = whole + len(net.whole)
    logits, summary = context + many, fine + room
    _clear(x, (cells + 4) * width)
    for n in range(len(inputs)):
        for i in range(cells * width):
            x[2 * width + i] = block(inputs, n)[i]
        _clear(fine, room + len(SUMMARIES))
        _convolve(net.fine, x, 2 * width, cells // 2, 0.0, fine + few)
        _convolve(net.middle, fine, 2 * few, cells // 4, 0.0, middle + many)
        _convolve(net.coarse, middle, 2 * many, cells // 8, 0.0, coarse + many)
        _convolve(net.whole, coarse + many, 0, 1, 0.0, whole)
        _convolve(net.summary, whole, 0, 1, -np.inf, summary)
        _convolve(net.context, whole, 0, 1, -np.inf, context)
        for position in range(cells // 8):
            for i in range(many):
                again[position * many + i] = context[i]
        _convolve(net.coarse_again, coarse, many, cells // 8, 0.0, again)
        _convolve(net.middle_again, again, many, cells // 8, 0.0, middle + many)
        _convolve(net.fine_again, middle, many, cells // 4, 0.0, fine + few)
        for i in range(sizes[0]):
            last[i] = fine[i]
        _convolve(net.last, fine, few, cells // 2, 0.0, last + few)
        _convolve(net.maps, last, few, cells // 2, -np.inf, logits)
        for cell in range(cells):
            for m in range(len(MAPS)):
                block(counts, n)[m * cells + cell] = _logistic(logits[maps * cell + m])
            for m in range(len(TRAITS)):
                block(traits, n)[m * cells + cell] = logits[maps * cell + len(MAPS) + m]
        _softmax(summary, len(CLASSES), block(summaries, n))
        block(summaries, n)[len(CLASSES)] = _logistic(summary[len(CLASSES)])


@inline
def _logistic(x: Lanes) -> Lanes:
    return 1 / (1 + exp(-_clipped(x, 20)))


@inline
def _softmax(logits: Buffer, count: int, out: Buffer) -> None:
    top, total = logits[0], splat(0)
    for i in range(count):
        top = maximum(logits[i], top)
    for i in range(count):
        out[i] = exp(maximum(logits[i] - top, -20))
        total += out[i]
    for i in range(count):
        out[i] /= total
