"""Impulse responses of rooms and microphones. None of them delays the direct sound."""

from __future__ import annotations

import numpy as np
from scipy import fft

_FILTER_S = 0.032
_EARLY_S, _EARLY_REFLECTIONS = 0.025, 12


def room(rt60_s: float, direct_db: float, rate: int, rng: np.random.Generator) -> np.ndarray:
    """A statistical room (Polack's model): a few reflections, then exponentially decaying noise.

    Args:
        rt60_s: The time in which reverberation falls by 60 dB. Treble dies away sooner.
        direct_db: The direct-to-reverberant ratio.
    """
    times = np.arange(round(0.8 * rt60_s * rate)) / rate
    noise = rng.standard_normal(len(times))
    bass = filtered(noise, equaliser(np.array([500, 4000]), np.array([0, -30]), rate))
    treble_share = rng.uniform(0.5, 1)
    tail = bass * 1e-3 ** (times / rt60_s) + (noise - bass) * 1e-3 ** (
        times / (treble_share * rt60_s)
    )
    early = round(_EARLY_S * rate)
    sparse = rng.random(early) < _EARLY_REFLECTIONS / early
    tail[:early] *= np.where(sparse, np.sqrt(early / _EARLY_REFLECTIONS), 0)[: len(tail)]
    tail *= 10 ** (-direct_db / 20) / np.linalg.norm(tail)
    tail[0] = 1
    return tail


def microphone(rate: int, rng: np.random.Generator) -> np.ndarray:
    """A random colouring, with a low cut, such as a microphone and its placing give."""
    hz = np.geomspace(30, rate / 2, rng.integers(8, 24))
    db = rng.normal(0, rng.uniform(1, 5), len(hz)) + rng.normal(0, 1) * np.log2(hz / 1000)
    return equaliser(hz, db - 10 * np.log10(1 + (rng.uniform(20, 160) / hz) ** 4), rate)


def equaliser(hz: np.ndarray, db: np.ndarray, rate: int) -> np.ndarray:
    """The minimum-phase filter with these gains, by folding its cepstrum."""
    count = round(_FILTER_S * rate)
    nepers = np.interp(fft.rfftfreq(4 * count, 1 / rate), hz, db) * (np.log(10) / 20)
    cepstrum = fft.irfft(nepers)[: 2 * count]
    cepstrum[1:] *= 2
    return fft.irfft(np.exp(fft.rfft(cepstrum, 4 * count)))[:count]


def filtered(samples: np.ndarray, response: np.ndarray) -> np.ndarray:
    """The samples convolved with an impulse response, and no longer than they were."""
    size = fft.next_fast_len(len(samples) + len(response), real=True)
    product = fft.rfft(samples, size) * fft.rfft(response.astype(samples.dtype), size)
    return fft.irfft(product, size)[: len(samples)]
