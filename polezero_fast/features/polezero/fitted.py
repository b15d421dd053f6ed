"""The papers' pole-zero fit of each frame's envelope."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from polezero_fast.caching import cached_property
from polezero_fast.features.polezero.fitting import Models, fit_blocks
from polezero_fast.features.settings import Settings
from polezero_fast.features.spectra.keyframes import Groups
from polezero_fast.features.spectra.power import grid_points, transformed, window
from polezero_fast.kernels import lanes
from polezero_fast.kernels.criterion import log_responses
from polezero_fast.kernels.grid import frequencies, make_grid


class FittedFrames:
    """The model B / A of each frame of some groups, and its RMS error in dB, in their lanes."""

    def __init__(self, groups: Groups) -> None:
        self.groups, self.settings = groups, groups.settings
        self.thetas, self.errors_db = fit_blocks(groups.envelopes, self.settings, groups.blocks)

    @cached_property
    def models(self) -> Models:
        """The polynomials and their roots."""
        return Models.of(self.thetas, self.errors_db, self.settings)

    @property
    def log_gains(self) -> np.ndarray:
        """The offset that turns an envelope into harmonics' log amplitudes re full scale."""
        return self.groups.log_gains - np.log(window(self.settings).sum() / 2)

    def log_response(self, thetas: np.ndarray, zeros: int) -> np.ndarray:
        """log|B / A| of any models on the envelopes' grid."""
        points = self.groups.envelopes.shape[1]
        response = lanes.empty(len(thetas), points)
        log_responses(make_grid(points, zeros, thetas.shape[1] - zeros - 1), thetas, response)
        return response

    def cepstra(self) -> np.ndarray:
        """Each model's cepstrum: the cosine series of its log magnitude, without c_0."""
        response = self.log_response(self.thetas, self.settings.zeros)
        return transformed(_to_cepstrum(self.settings), response)


@lru_cache(maxsize=8)
def _to_cepstrum(settings: Settings) -> np.ndarray:
    w = frequencies(grid_points(settings))
    return (np.cos(np.outer(np.arange(1, settings.cepstra + 1), w)) * 2 / len(w)).astype(np.float32)
