"""Features of roots and frames, and the multilayer perceptrons that classify them.

A list of roots is as ``roots.resonances`` writes it: frequencies, then bandwidths.
"""

from __future__ import annotations

from collections import namedtuple
from typing import Any, NamedTuple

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

# Every constant here was set by judgement: no comparison with other values is on record.
# The envelope is read this far from each root, in Hz.
PROBES = (-500, -250, -125, 125, 250, 500)
BANDS = 12
# The probability at which a root is reported.
LIKELY = 0.45
# Roots closer than either distance are one resonance, unless their probabilities sum to BOTH_REAL.
TWIN_HZ, TWIN_HARMONICS, BOTH_REAL = 170, 1.1, 1.7
# The distance and bandwidth of a neighbour that is missing.
_FAR_HZ = 1500

# The networks' inputs, in order. The names are stored with the weights and checked on loading, so
# an input that changes its meaning needs a new name. "log" is ``_log_hz``; levels are in nepers.
ROOT_FEATURES = (
    "log_frequency",
    "log_bandwidth",
    "harmonic_number",  # frequency / f0, up to 4
    "log_distance_to_ceiling",
    "log_f0",  # of 150 Hz where unvoiced
    "periodicity",
    "fit_rms_db",  # up to 3
    "level_under_maximum",  # of the envelope, at the root
    "level_over_minimum",
    *(
        f"log_{measure}_{kind}_{side}"  # the nearest such root
        for kind in ("pole", "zero", "formant")
        for side in ("below", "above")
        for measure in ("distance", "bandwidth")
    ),
    "narrow_roots_below",  # a soft count: a bandwidth of 500 Hz counts half
    "narrow_roots_below_less_khz",  # a uniform tube has about one resonance per kHz
    *(f"level_{abs(hz)}_hz_{'below' if hz < 0 else 'above'}" for hz in PROBES),  # re the root's
)
FRAME_FEATURES = (
    "residual_deviation",  # the residual is the envelope less the all-pole model, up to 3.4 kHz
    "residual_deepest_dip",
    "residual_highest_peak",
    "log_f0",  # of 0 Hz where unvoiced
    "periodicity",
    "fit_rms_db",
    "zero_probability_sum",  # from the network for zeros
    "zero_probability_maximum",
    *(f"log_{measure}_formant{n}" for measure in ("frequency", "bandwidth") for n in (1, 2, 3)),
    *(f"level_band{n + 1}" for n in range(BANDS)),  # about their mean
)


def _positions(names: tuple[str, ...]) -> Any:
    """Each name's index as an attribute, which Numba compiles to a constant."""
    return namedtuple("Positions", names)(*range(len(names)))


_ROOT, _FRAME = _positions(ROOT_FEATURES), _positions(FRAME_FEATURES)


class Network(NamedTuple):
    """A perceptron with two ReLU layers and a logistic output. Last columns hold the biases."""

    first: np.ndarray
    second: np.ndarray
    last: np.ndarray


class Evidence(NamedTuple):
    """The measurements of each frame that its features are computed from, in blocks of lanes."""

    ceiling_hz: float
    envelopes: np.ndarray
    pitch: np.ndarray  # f0 and its strength
    errors: np.ndarray  # RMS error of the fit, in dB
    poles: np.ndarray
    zeros: np.ndarray
    formants: np.ndarray  # roots of the all-pole model


@inline
def _log_hz(hz: Lanes) -> Lanes:
    """A log scale for frequencies, bandwidths and distances: finite at 0, level above 3 kHz."""
    return log(minimum(hz, 3000) * (1 / 200) + 0.1)


@step
def _neighbours(hz: Lanes, roots: Buffer, count: int, out: Buffer) -> None:
    """Write the log distance and bandwidth of a list's nearest root below ``hz``, then above."""
    below = above = below_bandwidth = above_bandwidth = splat(_FAR_HZ)
    for i in range(count):
        gap = roots[i] - hz
        nearer = (gap < 0) & (-gap < below)
        below = where(nearer, -gap, below)
        below_bandwidth = where(nearer, roots[count + i], below_bandwidth)
        nearer = (gap > 0) & (gap < above)
        above = where(nearer, gap, above)
        above_bandwidth = where(nearer, roots[count + i], above_bandwidth)
    out[0], out[1] = _log_hz(below), _log_hz(below_bandwidth)
    out[2], out[3] = _log_hz(above), _log_hz(above_bandwidth)


@kernel
def describe_roots(evidence: Evidence, candidates: np.ndarray, features: np.ndarray) -> None:
    """Write the ``ROOT_FEATURES`` of each candidate root, one candidate after another."""
    count, points = candidates.shape[1] // 2, evidence.envelopes.shape[1]
    per_hz = points / evidence.ceiling_hz
    for n in range(len(candidates)):
        envelope, roots = block(evidence.envelopes, n), block(candidates, n)
        f0, strength = block(evidence.pitch, n)[0], block(evidence.pitch, n)[1]
        f0 = where(f0 > 0, f0, 150)
        top = bottom = envelope[0]
        for k in range(points):
            top, bottom = maximum(envelope[k], top), minimum(envelope[k], bottom)
        narrow_below = splat(0)
        for i in range(count):
            out = block(features, n) + i * len(_ROOT)
            hz, bandwidth = minimum(roots[i], evidence.ceiling_hz), roots[count + i]
            level = gather(envelope, minimum(hz * per_hz, points - 1))
            out[_ROOT.log_frequency] = _log_hz(hz)
            out[_ROOT.log_bandwidth] = _log_hz(bandwidth)
            out[_ROOT.harmonic_number] = minimum(hz / f0, 4)
            out[_ROOT.log_distance_to_ceiling] = _log_hz(evidence.ceiling_hz - hz)
            out[_ROOT.log_f0] = _log_hz(f0)
            out[_ROOT.periodicity] = strength
            out[_ROOT.fit_rms_db] = minimum(block(evidence.errors, n)[0], 3)
            out[_ROOT.level_under_maximum] = top - level
            out[_ROOT.level_over_minimum] = level - bottom
            for others, first in (
                (evidence.poles, _ROOT.log_distance_pole_below),
                (evidence.zeros, _ROOT.log_distance_zero_below),
                (evidence.formants, _ROOT.log_distance_formant_below),
            ):
                _neighbours(hz, block(others, n), others.shape[1] // 2, out + first)
            out[_ROOT.narrow_roots_below] = narrow_below
            out[_ROOT.narrow_roots_below_less_khz] = narrow_below - hz * (1 / 1000)
            narrow_below += 1 / (1 + (1 / 500**2) * bandwidth * bandwidth)
            for j, offset in enumerate(PROBES):
                point = minimum(maximum((hz + offset) * per_hz, 0), points - 1)
                out[_ROOT.level_500_hz_below + j] = gather(envelope, point) - level


@kernel
def describe_frames(
    evidence: Evidence,
    bands: np.ndarray,
    residuals: np.ndarray,
    zero_probabilities: np.ndarray,
    features: np.ndarray,
) -> None:
    """Write the ``FRAME_FEATURES`` of each frame."""
    points = int(residuals.shape[1] * min(3400 / evidence.ceiling_hz, 0.85))
    count = evidence.formants.shape[1] // 2
    for n in range(len(features)):
        out, residual = block(features, n), block(residuals, n)
        zeros, formants = block(evidence.zeros, n), block(evidence.formants, n)
        total = squares = splat(0)
        low = high = residual[1]
        for k in range(1, points + 1):
            total, squares = total + residual[k], squares + residual[k] * residual[k]
            low, high = minimum(residual[k], low), maximum(residual[k], high)
        mean = total / points
        out[_FRAME.residual_deviation] = sqrt(maximum(squares / points - mean * mean, 0))
        out[_FRAME.residual_deepest_dip] = mean - low
        out[_FRAME.residual_highest_peak] = high - mean
        out[_FRAME.log_f0] = _log_hz(block(evidence.pitch, n)[0])
        out[_FRAME.periodicity] = block(evidence.pitch, n)[1]
        out[_FRAME.fit_rms_db] = minimum(block(evidence.errors, n)[0], 3)
        expected = likeliest = splat(0)
        for i in range(zero_probabilities.shape[1]):
            probability = where(zeros[i] < NO_ROOT, block(zero_probabilities, n)[i], 0)
            expected, likeliest = expected + probability, maximum(probability, likeliest)
        out[_FRAME.zero_probability_sum] = expected
        out[_FRAME.zero_probability_maximum] = likeliest
        for i in range(3):
            place = min(i, count - 1)
            out[_FRAME.log_frequency_formant1 + i] = _log_hz(formants[place])
            out[_FRAME.log_bandwidth_formant1 + i] = _log_hz(formants[count + place])
        multiply(bands, block(evidence.envelopes, n), out + _FRAME.level_band1)


@step
def _layer(weights: np.ndarray, inputs: Buffer, outputs: Buffer) -> None:
    inputs[weights.shape[1] - 1] = 1
    multiply(weights, inputs, outputs)


@kernel
def predict(network: Network, features: np.ndarray, probabilities: np.ndarray) -> None:
    """Run the network forward on each feature vector. A frame may hold several."""
    size, wide, narrow = network.first.shape[1] - 1, len(network.first), len(network.second)
    inputs, first, second, last = buffer(size + 1), buffer(wide + 1), buffer(narrow + 1), buffer(1)
    for n in range(len(features)):
        for i in range(probabilities.shape[1]):
            for j in range(size):
                inputs[j] = block(features, n)[i * size + j]
            _layer(network.first, inputs, first)
            for j in range(wide):
                first[j] = maximum(first[j], 0)
            _layer(network.second, first, second)
            for j in range(narrow):
                second[j] = maximum(second[j], 0)
            _layer(network.last, second, last)
            block(probabilities, n)[i] = 1 / (1 + exp(-last[0]))


@kernel
def keep_likely(
    candidates: np.ndarray,
    probabilities: np.ndarray,
    pitch: np.ndarray,
    least: float,
    kept: np.ndarray,
) -> None:
    """Keep the likely candidates, in ascending order, after non-maximum suppression of twins.

    Nearly every sound has three resonances, so the best three need a probability of only ``least``.
    """
    count = probabilities.shape[1]
    standing = buffer(count)
    for n in range(len(candidates)):
        roots, p, out = block(candidates, n), block(probabilities, n), block(kept, n)
        # The fit often spends two roots on one resonance, and they share its probability.
        near = maximum(TWIN_HZ, TWIN_HARMONICS * block(pitch, n)[0])
        for i in range(count):
            standing[i] = where(roots[i] < NO_ROOT, p[i], 0)
            for j in range(count):
                twins = (abs(roots[j] - roots[i]) < near) & (p[i] + p[j] < BOTH_REAL)
                standing[i] = where(twins & (p[j] > p[i]), 0, standing[i])
        for i in range(count):
            rivals = splat(0)
            for j in range(count):
                rivals += where(standing[j] > standing[i], 1, 0)
            out[i] = where(standing[i] > where(rivals < 3, least, LIKELY), roots[i], NO_ROOT)
            out[count + i] = roots[count + i]
        sort_by_frequency(out, out + count, count)
