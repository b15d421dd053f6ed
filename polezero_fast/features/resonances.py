"""The formants and anti-formants of each frame.

The detector proposes roots at each key frame, and those that its neighbours bear out are kept.
A pole-zero model of just those roots is then fitted to every frame's envelope.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from polezero_fast.features.detector import Detections, detections_of
from polezero_fast.features.fitting import DB_PER_NEPER
from polezero_fast.features.frames import CONSENSUS_KEYS
from polezero_fast.features.polezero import FittedFrames
from polezero_fast.features.settings import Settings
from polezero_fast.features.spectra import GRID_STEP_HZ, grid_hz
from polezero_fast.kernels import lanes
from polezero_fast.kernels.detector import BANDWIDTHS, MAPS
from polezero_fast.kernels.peaks import find_peaks
from polezero_fast.kernels.resample import PASSBAND
from polezero_fast.kernels.sections import Model, fit_sections

# The constants were chosen on synthetic sounds and on the dev-clean speakers that trained nothing.
# The arguments of ``Groups.smoothed`` for a key frame's own map, and for the consensus.
_OWN, _CONSENSUS = (2, 1.0, 0.6, 0.0), (CONSENSUS_KEYS, 2.5, 1.0, 0.0)
# A sound of this probability of being a pause, or noise, has no roots.
PAUSE = 0.6
# A murmur's odds are multiplied by this before its zeros are sought. Its poles need this
# probability, since taking a vowel for a murmur would put a nasal pole in F2's column.
MURMUR_FAVOUR, MURMUR_POLES = 2.0, 0.8
# Harmonics further apart than this say too little of a murmur, and of any sound.
HIGH_F0_HZ = (290, 400)
# The ``limits`` of ``kernels.peaks.find_peaks`` for each map.
LIMITS: dict[str, tuple[float, float, float]] = {
    "pole": (0.2, 0.3, 0),
    "zero": (0.08, 0.08, 10),
    "formant": (0.2, 0.5, 0),
    "nasal_pole": (0.4, 0.4, 0),
    "nasal_zero": (0.45, 0.45, 0),
}
_BANDWIDTHS_OF = dict(zip(MAPS, ("pole", "zero", "formant", "pole", "zero"), strict=True))
# How far the fit may take a root from the detector's, as standard deviations: a frequency by some
# Hz plus a share of itself, and a log bandwidth. The envelope's is a multiple of B / A's error.
PRIOR_HZ, PRIOR_SHARE, PRIOR_LOG_BANDWIDTH, _NOISE = 4.0, 0.008, 0.3, 3.0


class Sounds(NamedTuple):
    """What each key frame, or token, is taken for."""

    has_roots: np.ndarray
    murmur_poles: np.ndarray
    murmur_zeros: np.ndarray
    p_all_pole: np.ndarray
    too_high: np.ndarray

    @classmethod
    def of(cls, summaries: np.ndarray, high_f0s: np.ndarray) -> Sounds:
        """Decide from the detector's summaries, and the shares of frames above ``HIGH_F0_HZ``."""
        pause, oral, nasalised, murmur = (summaries[:, n : n + 1] for n in range(4))
        favoured = MURMUR_FAVOUR * murmur
        murmur_zeros = favoured > oral + nasalised
        too_high = np.where(murmur_zeros, high_f0s[:, :1], high_f0s[:, 1:]) > 0.5
        return cls(
            (pause < PAUSE) & ~too_high,
            murmur > MURMUR_POLES * (1 - pause),
            murmur_zeros,
            oral / (oral + nasalised + favoured + 1e-12),
            too_high & (pause < PAUSE),
        )


class Resonances:
    """Roots in blocks of lanes, each frequency followed by its bandwidth. NaN is no root.

    Attributes:
        poles, zeros, nasal_pair: Of every frame.
        detections, summaries, sounds: Of the key frames. The summaries are the consensus.
    """

    def __init__(self, fitted: FittedFrames) -> None:
        groups, settings = fitted.groups, fitted.settings
        self.detections = found = detections_of(fitted)
        f0s = groups.pitch[: groups.blocks, :1]
        high = (f0s > np.array(HIGH_F0_HZ, np.float32)[:, None]).astype(np.float32)
        agreed = groups.smoothed(np.concatenate([found.summaries, high], axis=1), *_CONSENSUS)
        self.summaries, self.high_f0s = agreed[:, :-2], agreed[:, -2:]
        self.sounds = sounds = Sounds.of(self.summaries, self.high_f0s)
        own = found._replace(counts=groups.smoothed(found.counts, *_OWN))
        consensus, most = groups.smoothed(found.counts, *_CONSENSUS), capacity(settings)
        vowels = sounds.has_roots & ~sounds.murmur_poles
        with_zeros = sounds.has_roots & (sounds.p_all_pole <= 0.5)
        lists = [
            peaks(own, consensus, most, sounds.has_roots, ("formant", "pole"), sounds.murmur_poles),
            peaks(own, consensus, 1, vowels & with_zeros, ("nasal_pole", "nasal_pole"), vowels),
            peaks(
                own, consensus, most - 1, with_zeros, ("nasal_zero", "zero"), sounds.murmur_zeros
            ),
        ]
        hz, log_bandwidths, probabilities = np.concatenate(lists, axis=2).swapaxes(0, 1)
        present = probabilities > 0
        roots, _ = fitted_roots(
            section_model(settings, most + 1, curves=6),
            settings,
            groups.envelopes,
            f0s,
            (fitted.errors_db[: groups.blocks] + 0.2) * np.float32(_NOISE / DB_PER_NEPER),
            (hz, log_bandwidths),
            (present / (PRIOR_HZ + PRIOR_SHARE * hz), present / np.float32(PRIOR_LOG_BANDWIDTH)),
        )
        self.poles, nasal_pole, self.zeros = np.split(roots, [2 * most, 2 * most + 2], axis=1)
        self.nasal_pair = np.concatenate([nasal_pole, self.zeros[:, :2] + 0 * nasal_pole], axis=1)


def capacity(settings: Settings) -> int:
    """How many poles the model has room for. It has one zero fewer."""
    return max(6, round(settings.ceiling_hz / 700))


def peaks(
    found: Detections,
    consensus: np.ndarray,
    most: int,
    wanted: np.ndarray,
    maps: tuple[str, str],
    second: np.ndarray,
    limits: dict[str, tuple[float, float, float]] = LIMITS,
) -> np.ndarray:
    """Frequencies, log bandwidths in Hz and probabilities, of shape (blocks, 3, most, lanes).

    Each ``wanted`` frame takes its peaks from the first of two maps, or else the ``second``.
    """
    listed = lanes.empty(len(consensus), 3 * most)
    find_peaks(
        found.counts,
        consensus,
        found.log_bandwidths,
        found.cells,
        np.where(wanted, second, np.float32(-1)),
        np.array([(MAPS.index(name), BANDWIDTHS.index(_BANDWIDTHS_OF[name])) for name in maps]),
        np.array([limits[name] for name in maps], np.float32),
        listed,
    )
    listed = listed.reshape(len(listed), 3, most, lanes.WIDTH)
    listed[:, 0] *= GRID_STEP_HZ
    listed[:, 1] += np.log(100)
    return listed


def fitted_roots(
    model: Model,
    settings: Settings,
    envelopes: np.ndarray,
    f0s: np.ndarray,
    noises: np.ndarray,
    means: tuple[np.ndarray, np.ndarray],
    inverse_spreads: tuple[np.ndarray, np.ndarray],
    steps: int = 1,
) -> tuple[np.ndarray, np.ndarray]:
    """``kernels.sections.fit_sections`` in Hz. Priors are on frequencies, then log bandwidths.

    Standard errors and the residual come back only from a fit of several steps.
    """
    top, (blocks, count, _) = np.float32(settings.ceiling_hz), means[0].shape
    centres, precisions = lanes.empty(blocks, 2 * count), lanes.empty(blocks, 2 * count)
    centres[:, ::2], centres[:, 1::2] = means[0] / top, means[1] - np.log(top)
    precisions[:, ::2], precisions[:, 1::2] = (
        (top * inverse_spreads[0]) ** 2,
        inverse_spreads[1] ** 2,
    )
    roots, errors = (
        lanes.empty(len(envelopes), 2 * count),
        lanes.empty(blocks * (steps > 1), count + 1),
    )
    fit_sections(model, envelopes, f0s / top, noises, centres, precisions, steps, roots, errors)
    roots *= top
    errors[:, :-1] *= top
    return roots, errors


@lru_cache(maxsize=16)
def section_model(settings: Settings, poles: int, curves: int) -> Model:
    """A level and a tilt, then if wanted the bends of a source and of the poles above the band."""
    hz = grid_hz(settings)
    x = hz[hz < PASSBAND * settings.ceiling_hz] / settings.ceiling_hz
    shapes = [1 + 0 * x, np.log(4 * x), x**2, np.exp(-hz[: len(x)] / 300), x**6, x]
    spreads = np.array([100, 2, 10, 2, 5, 5], np.float32)
    return Model(
        poles, x.astype(np.float32), np.array(shapes[:curves], np.float32), spreads[:curves] ** -2
    )
