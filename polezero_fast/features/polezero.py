"""The pole-zero fit of each frame's envelope."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from math import ceil
from typing import Any

import numpy as np

from polezero_fast.features.fitting import fit_blocks
from polezero_fast.features.frames import Excerpt
from polezero_fast.features.settings import BANDS, Settings
from polezero_fast.features.spectra import Spectra, transformed, window
from polezero_fast.kernels.criterion import log_responses
from polezero_fast.kernels.envelope import envelopes
from polezero_fast.kernels.grid import frequencies, make_grid
from polezero_fast.kernels.status import UNMEASURED

# Closer than the harmonics of any voice.
GRID_STEP_HZ = 62.5


class FittedFrames:
    """Envelopes (log magnitudes of zero mean) and their models, in blocks of lanes."""

    def __init__(self, spectra: Spectra) -> None:
        self.spectra, self.settings = spectra, spectra.settings
        self.envelopes, self.means = spectra.blocks(grid_points(self.settings)), spectra.blocks(1)
        rate = float(self.settings.analysis_rate)
        envelopes(spectra.powers, spectra.pitch, rate, self.envelopes, self.means)
        self.models = fit_blocks(self.envelopes, self.settings)

    @property
    def log_gains(self) -> np.ndarray:
        """The offset that turns an envelope into harmonics' log amplitudes re full scale."""
        return self.means + self.spectra.log_gains - np.log(window(self.settings).sum() / 2)

    def log_response(self, thetas: np.ndarray, zeros: int) -> np.ndarray:
        """log|B / A| of any models on the envelopes' grid."""
        points = self.envelopes.shape[1]
        response = self.spectra.blocks(points)
        log_responses(make_grid(points, zeros, thetas.shape[1] - zeros - 1), thetas, response)
        return response

    def cepstra(self) -> np.ndarray:
        """Each model's cepstrum: the cosine series of its log magnitude, without c_0."""
        response = self.log_response(self.models.thetas, self.settings.zeros)
        return transformed(_to_cepstrum(self.settings), response)


def band_cepstra(excerpts: Sequence[Excerpt], settings: Settings, band: str) -> np.ndarray:
    """The cepstra of one of the ``BANDS``: NaN where the sample rate does not cover it."""
    changes: dict[str, Any] = BANDS[band]
    settings = Settings.of(settings, **changes)
    rate, silence = settings.analysis_rate, np.zeros(1, np.float32)
    covered = [e if e.sample_rate >= rate else Excerpt(silence, rate, e.frames) for e in excerpts]
    spectra = Spectra(covered, settings)
    if (spectra.codes >= UNMEASURED).all():
        return np.full_like(spectra.blocks(settings.cepstra), np.nan)
    fitted = FittedFrames(spectra)
    valid = (spectra.codes < UNMEASURED) & (fitted.models.failed == 0)
    return np.where(valid, fitted.cepstra(), np.float32("nan"))


def grid_points(settings: Settings) -> int:
    """How many frequencies the envelope is sampled at."""
    by_orders = 2 * (settings.zeros + settings.poles + 1)
    return max(64, by_orders, ceil(settings.ceiling_hz / GRID_STEP_HZ))


def grid_hz(settings: Settings) -> np.ndarray:
    """The frequencies that the envelope is sampled at."""
    return frequencies(grid_points(settings)) * settings.ceiling_hz / np.pi


@lru_cache(maxsize=8)
def _to_cepstrum(settings: Settings) -> np.ndarray:
    w = frequencies(grid_points(settings))
    return (np.cos(np.outer(np.arange(1, settings.cepstra + 1), w)) * 2 / len(w)).astype(np.float32)
