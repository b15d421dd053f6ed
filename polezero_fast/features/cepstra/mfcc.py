"""MFCCs set up as in HTK (paper 2, section 4)."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from polezero_fast.features.polezero.fitting import DB_PER_NEPER
from polezero_fast.features.settings import Settings
from polezero_fast.features.spectra.power import Spectra, bin_hz, emphasis, transformed, window

# As in paper 2, section 4.
PRE_EMPHASIS = 0.97
LIFTER = 22


def mfcc_columns(spectra: Spectra) -> list[np.ndarray]:
    """The MFCCs from c_1, then the level in dB. c_0 is left out: it is the recording level."""
    filters, cosines = _matrices(spectra.settings)
    logs = np.log(transformed(filters, spectra.powers))
    level_db = (0.5 * logs[:, -1:] + spectra.log_gains) * np.float32(DB_PER_NEPER)
    return [transformed(cosines, logs), level_db]


@lru_cache(maxsize=8)
def _matrices(settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """Triangular mel filters with a last row for the mean square, and the liftered DCT."""
    hz, count = bin_hz(settings), settings.mel_filters
    mel = np.log1p(hz / 700)
    triangles = 1 - abs(mel / mel[-1] * (count + 1) - np.arange(1, count + 1)[:, None])
    filters = np.maximum(triangles, 1e-12) * emphasis(settings, hz, PRE_EMPHASIS)
    mean_square = np.full(len(hz), 1 / ((len(hz) - 1) * np.sum(window(settings) ** 2)))
    n = np.arange(1, settings.mfccs + 1)[:, None]
    cosines = np.sqrt(2 / count) * np.cos(np.pi * n * (np.arange(count) + 0.5) / count)
    # The lifter only scales columns. Past its end it would pass through zero and lose one.
    lifter = 1 + LIFTER / 2 * np.sin(np.pi * np.minimum(n, LIFTER) / LIFTER)
    liftered = np.pad(lifter * cosines, ((0, 0), (0, 1)))
    return np.vstack([filters, mean_square]).astype(np.float32), liftered.astype(np.float32)
