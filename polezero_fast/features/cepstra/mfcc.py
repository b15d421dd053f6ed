"""MFCCs set up as in HTK (paper 2, section 4)."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from polezero_fast.features.batch import Batch
from polezero_fast.features.columns import Column, measurement, numbered_names
from polezero_fast.features.front_end import FrontEnd, Named
from polezero_fast.features.polezero.fitting import DB_PER_NEPER
from polezero_fast.features.settings import Settings
from polezero_fast.features.spectra.power import bin_hz, emphasis, transformed, window

# As in paper 2, section 4.
PRE_EMPHASIS = 0.97
LIFTER = 22


class Mfcc(FrontEnd, kind="mfcc"):
    """The MFCCs from c_1, and the level in dB. c_0 is left out: it is the recording level."""

    depends_on = (*FrontEnd.depends_on, "mfccs", "mel_filters")

    def columns(self, settings: Settings) -> list[Column]:
        cepstra = [
            measurement(name, "", f"mel-frequency cepstral coefficient {n}")
            for n, name in enumerate(numbered_names("mfcc", 1, settings.mfccs), 1)
        ]
        level = measurement("level_db", "dB", "power below the ceiling, relative to full scale")
        return [*cepstra, level]

    def measure(self, batch: Batch) -> Named:
        spectra, names = batch.spectra, numbered_names("mfcc", 1, batch.settings.mfccs)
        filters, cosines = _matrices(spectra.settings)
        logs = np.log(transformed(filters, spectra.powers))
        level_db = (0.5 * logs[:, -1:] + spectra.log_gains) * np.float32(DB_PER_NEPER)
        yield names, batch.in_order(transformed(cosines, logs))
        yield ("level_db",), batch.in_order(level_db)

    def describe(self, settings: Settings, used: Sequence[str]) -> str:
        filters = f"{settings.mel_filters} filters up to {settings.ceiling_hz} Hz"
        return f"{settings.mfccs} MFCCs from {filters}"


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
