"""One frame at every stage of its analysis, for people to look at."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polezero_fast.errors import PolezeroError
from polezero_fast.features.columns import STATUSES
from polezero_fast.features.frames import Excerpt
from polezero_fast.features.measure import measure
from polezero_fast.features.polezero.fitted import FittedFrames
from polezero_fast.features.polezero.fitting import DB_PER_NEPER
from polezero_fast.features.settings import Settings
from polezero_fast.features.spectra.keyframes import Groups
from polezero_fast.features.spectra.power import Spectra, bin_hz, grid_hz, window
from polezero_fast.kernels.lanes import WIDTH


class Frame(NamedTuple):
    """Curves as (Hz, dB relative to full scale), the model, and the frame's row of the table."""

    spectrum: tuple[np.ndarray, np.ndarray]
    envelope: tuple[np.ndarray, np.ndarray]
    model: tuple[np.ndarray, np.ndarray]
    b: np.ndarray
    a: np.ndarray
    row: dict[str, float]


def inspect_frame(excerpt: Excerpt, settings: Settings) -> Frame:
    """The spectrum, envelope, model and measurements of the excerpt's first frame."""
    (row,) = measure([excerpt], settings).slice(0, 1).to_pylist()
    if row["fit_rms_db"] is None:
        raise PolezeroError(
            f"The frame at {row['time_s']:g} s has no fit: {STATUSES[row['status']]}. "
            "Choose another time."
        )
    groups, spectra = Groups([excerpt], settings), Spectra([excerpt], settings)
    fitted, (block, lane) = FittedFrames(groups), divmod(groups.places[0], WIDTH)
    envelope, log_gain, b, a = (
        blocks[block, :, lane].astype(float)
        for blocks in (
            groups.envelopes,
            fitted.log_gains,
            *fitted.models.coefficients(fitted.log_gains),
        )
    )
    level = spectra.log_gains[0, 0, 0] - np.log(window(settings).sum() / 2)
    hz = np.linspace(0, settings.ceiling_hz, 513)
    return Frame(
        (bin_hz(settings), DB_PER_NEPER * (0.5 * np.log(spectra.powers[0, :, 0]) + level)),
        (grid_hz(settings), DB_PER_NEPER * (envelope + log_gain)),
        (hz, DB_PER_NEPER * np.log(abs(np.fft.rfft(b, 1024) / np.fft.rfft(a, 1024)))),
        b,
        a,
        row,
    )
