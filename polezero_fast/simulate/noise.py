"""Background noise: steady noise of any spectrum, and babble."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import fft

# Noise repeats after this long, which no feature can tell.
_LOOP_S = 8


def shaped_noise(hz: np.ndarray, db: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
    """A loop of Gaussian noise whose power in each Hz is ``db`` at the frequencies ``hz``."""
    count = _LOOP_S * rate
    gains = np.sqrt(rate / 2) * 10 ** (np.interp(fft.rfftfreq(count, 1 / rate), hz, db) / 20)
    return fft.irfft(fft.rfft(rng.standard_normal(count, np.float32)) * gains.astype(np.float32))


def sloping_noise(db_per_octave: float, rate: int, rng: np.random.Generator) -> np.ndarray:
    """A loop of noise that slopes from 50 Hz up: 0 is white, -3 pink and -6 brown."""
    hz = np.geomspace(50, rate / 2)
    return shaped_noise(hz, db_per_octave * np.log2(hz / 50), rate, rng)


def random_noise(rate: int, rng: np.random.Generator) -> np.ndarray:
    """A loop of noise with a random slope and a few broad humps, from hiss to rumble."""
    hz = np.geomspace(50, rate / 2, 9)
    db = rng.uniform(-8, 2) * np.log2(hz / 50) + rng.normal(0, rng.uniform(0, 5), len(hz))
    return shaped_noise(hz, db, rate, rng)


def babble(talkers: Sequence[np.ndarray], rate: int, rng: np.random.Generator) -> np.ndarray:
    """A loop of several people's speech at once, all equally loud."""
    return np.sum([looped(one, _LOOP_S * rate, rng) / (one.std() + 1e-9) for one in talkers], 0)


def looped(loop: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """So many samples of a repeating sound, from a random place in it."""
    return np.resize(np.roll(loop, rng.integers(len(loop))), count)


def with_noise(
    samples: np.ndarray, loop: np.ndarray, snr_db: float, rng: np.random.Generator
) -> np.ndarray:
    """The samples with noise added, ``snr_db`` below their mean power."""
    gain = float(samples.std() / (loop.std() + 1e-20)) * 10 ** (-snr_db / 20)
    return samples + gain * looped(loop, len(samples), rng)
