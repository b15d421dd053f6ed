"""What is known of a sound that the detector learns from, and which of its roots can show."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from polezero_fast.simulate.synthesis import Resonances, Tract
from training import known_sounds as known

# A root that its neighbour leaves less than the first to show, in dB, counts as absent. Up to the
# second it is left unlabelled.
FAINT_DB, CLEAR_DB = 2.0, 4.0

VOWEL = ("oral", "nasalised")
KINDS = ("pole", "zero", "formant")  # of root that a frame is labelled with


class Roots(NamedTuple):
    """What is known of one of the ``KINDS``: its roots, and the bands where nobody knows."""

    present: Resonances = ()
    unknown: tuple[tuple[float, float], ...] = ()


UNKNOWN = Roots((), ((0, np.inf),))


class Truth(NamedTuple):
    """One frame's labels. It is of one of ``classes``."""

    time_s: float
    classes: tuple[str, ...]
    maps: tuple[Roots, Roots, Roots] = (UNKNOWN,) * 3
    nasal_context: float = np.nan


class Sound(NamedTuple):
    """Samples that are played at ``rate``, which is ``speed`` times that of their labels."""

    samples: np.ndarray
    rate: int
    truths: list[Truth]
    speed: float = 1.0


def visible(roots: Resonances, opposed: Resonances, f0_hz: float, notches=()) -> Roots:
    """The roots that make a deep notch, or that their opposite neighbour does not cancel."""
    present, unknown = [], []
    deep = {min(roots, key=lambda root: abs(root[0] - hz)) for hz, depth in notches if depth > 7}
    for hz, bandwidth in roots:
        own = max(bandwidth, 0.7 * f0_hz) / 2
        nearest = min(opposed, key=lambda other: abs(other[0] - hz), default=(np.inf, 0))
        depth_db = 20 * np.log10(np.hypot(nearest[0] - hz, max(nearest[1], 0.7 * f0_hz) / 2) / own)
        if (depth_db > CLEAR_DB and bandwidth < 600) or (hz, bandwidth) in deep:
            present.append((hz, bandwidth))
        elif depth_db > FAINT_DB:
            unknown.append((hz - 100, hz + 100))
    return Roots(tuple(present), tuple(unknown))


def audible_roots(
    tract: Tract | known.KnownTube, f0_hz: float, sound: np.ndarray, din: np.ndarray, rate: int
) -> tuple[Roots, Roots]:
    """The visible poles that rise above the noise, and the zeros whose flanks both do."""
    size = rate // 25
    frames = np.stack([sound[:size], sound[-size:], din[:size], din[-size:]]) * np.hanning(size)
    powers = abs(np.fft.rfft(frames)) ** 2  # in steps of 25 Hz
    floor = uniform_filter1d(powers[2:].mean(axis=0), 13)
    snr_db = 10 * np.log10(powers[:2].mean(axis=0) / np.maximum(floor, 1e-30) + 1e-9)

    def best_db(low_hz: float, high_hz: float) -> float:
        return snr_db[max(round(low_hz / 25), 0) : round(high_hz / 25) + 1].max(initial=-99)

    def above_noise(roots: Roots, clearances_db: list[float]) -> Roots:
        rated = list(zip(roots.present, clearances_db, strict=True))
        doubtful = tuple((hz - 100, hz + 100) for (hz, _), db in rated if 1 < db <= 5)
        return Roots(tuple(root for root, db in rated if db > 5), roots.unknown + doubtful)

    poles = visible(tract.poles, tract.zeros, f0_hz)
    zeros = visible(tract.zeros, tract.poles, f0_hz, getattr(tract, "notches", ()))
    return (
        above_noise(poles, [best_db(hz - f0_hz, hz + f0_hz) for hz, _ in poles.present]),
        above_noise(
            zeros, [min(best_db(hz - 450, hz), best_db(hz, hz + 450)) for hz, _ in zeros.present]
        ),
    )
