"""The formants and anti-formants of each frame.

The detector proposes roots at each key frame, and those that its neighbours bear out are kept.
A pole-zero model of just those roots is then fitted to every frame's envelope.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from polezero_fast.features.frames import CONSENSUS_KEYS
from polezero_fast.features.polezero.fitted import FittedFrames
from polezero_fast.features.polezero.fitting import DB_PER_NEPER
from polezero_fast.features.resonances.detector import detections_of
from polezero_fast.features.settings import Settings
from polezero_fast.features.spectra.power import grid_hz
from polezero_fast.kernels import lanes
from polezero_fast.kernels.choice import HIGH_F0_HZ, VERDICTS, choose_roots, classify
from polezero_fast.kernels.resample import PASSBAND
from polezero_fast.kernels.sections import SectionModel, fit_sections

# The constants were chosen on synthetic sounds and on the dev-clean speakers that trained nothing.
# Weightings for ``kernels.neighbours.smooth``: of the map that places a root, and of the consensus
# that keeps it. A murmur changes slowly, and its frames vote by their probability of being one.
# For formants, oral frames vote most, since they cannot take a nasal pole for one.
_VOWEL = np.array([(2, 1, 0.6, 0), (CONSENSUS_KEYS, 2.5, 1, 0)], np.float32)
_MURMUR = np.array([(CONSENSUS_KEYS, 1.4, 2, 0), (CONSENSUS_KEYS, 9, 2, 0)], np.float32)
# The ``limits`` of ``kernels.peaks.list_peaks``.
LIMITS = np.array(
    [
        (0.3, 0.35, 0),  # a murmur's poles
        (0.13, 0.13, 11),  # its zeros
        (0.15, 0.5, 0),  # formants
        (0.4, 0.4, 0),  # a vowel's nasal pole
        (0.45, 0.45, 0),  # its zeros
    ],
    np.float32,
)
# Above this share of the ceiling, a formant may be the alias of one beyond it.
_TOP_SHARE = 0.85
# The envelope's standard deviation is this many times the error of B / A, plus a floor in dB.
_NOISE, _NOISE_FLOOR_DB = 3.0, 0.2
_HIGH_F0S = np.array(HIGH_F0_HZ, np.float32)[:, None]
_NO_ERRORS = lanes.empty(0, 1)


class Resonances:
    """Roots in blocks of lanes, each frequency followed by its bandwidth. NaN is no root.

    Attributes:
        poles, zeros, nasal_pair: Of every frame.
        detections: Of the key frames, as are the rest.
        summaries: Their consensus, as ``kernels.choice.classify`` takes it.
        verdicts: What that made of them.
    """

    def __init__(self, fitted: FittedFrames) -> None:
        groups, settings, keys = fitted.groups, fitted.settings, fitted.groups.blocks
        self.detections = found = detections_of(fitted)
        summaries = np.concatenate([found.summaries, groups.pitch[:keys, :1] > _HIGH_F0S], axis=1)
        self.summaries = groups.smoothed(summaries, (0, _VOWEL[1], None))
        self.verdicts = lanes.empty(keys, VERDICTS)
        classify(self.summaries, self.verdicts)
        murmur, oral = (found.summaries[:, n : n + 1] ** 2 + 0.02 for n in (3, 1))
        placing, consensus = (
            groups.smoothed(
                found.counts,
                (2 * found.cells, _MURMUR[n], murmur),
                (3 * found.cells, _VOWEL[n], oral),
                (0, _VOWEL[n], None),
            )
            for n in range(2)
        )
        most, top = max(6, round(settings.ceiling_hz / 700)), _TOP_SHARE * settings.ceiling_hz
        priors, roots = lanes.empty(keys, 8 * most), lanes.empty(len(groups.envelopes), 4 * most)
        choose_roots(placing, consensus, found.traits, self.verdicts, LIMITS, top, priors)
        noises = (fitted.errors_db[:keys] + _NOISE_FLOOR_DB) * float(_NOISE / DB_PER_NEPER)
        model = section_model(settings, most + 1, curves=6)
        fit_sections(model, groups.envelopes, groups.pitch, noises, priors, 1, roots, _NO_ERRORS)
        self.poles, self.zeros = roots[:, : 2 * most], roots[:, 2 * most + 2 :]
        self.nasal_pair = roots[:, 2 * most : 2 * most + 4].copy()
        self.nasal_pair[:, 2:] += 0 * self.nasal_pair[:, :2]  # a zero is nasal only with its pole


@lru_cache(maxsize=16)
def section_model(settings: Settings, poles: int, curves: int) -> SectionModel:
    """A level and a tilt, then if wanted the bends of a source and of the poles above the band."""
    hz = grid_hz(settings)
    x = hz[hz < PASSBAND * settings.ceiling_hz] / settings.ceiling_hz
    shapes = [1 + 0 * x, np.log(4 * x), x**2, np.exp(-hz[: len(x)] / 300), x**6, x]
    spreads = np.array([100, 2, 10, 2, 5, 5], np.float32)
    return SectionModel(
        float(settings.ceiling_hz),
        poles,
        x.astype(np.float32),
        np.array(shapes[:curves], np.float32),
        spreads[:curves] ** -2,
    )
