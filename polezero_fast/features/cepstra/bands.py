"""Cepstra of high-order pole-zero fits up to 4 or 8 kHz, for comparing speakers' phones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from polezero_fast.features.batch import Batch
from polezero_fast.features.columns import (
    Column,
    measurement,
    numbered_names,
)
from polezero_fast.features.frames import Excerpt
from polezero_fast.features.front_end import FrontEnd, Named
from polezero_fast.features.polezero.fitted import FittedFrames
from polezero_fast.features.settings import Settings
from polezero_fast.features.spectra.keyframes import Groups
from polezero_fast.kernels import status

# Chosen on the errors of LibriSpeech's dev-clean speakers.
_FITS: dict[str, dict[str, Any]] = {
    "narrow": {"ceiling_hz": 4000, "poles": 16, "zeros": 16, "cepstra": 40},
    "wide": {"ceiling_hz": 8000, "poles": 28, "zeros": 28, "cepstra": 63},
}


@dataclass(frozen=True)
class BandCepstra(FrontEnd, kind="band_cepstra"):
    """The cepstra of the ``"narrow"`` or ``"wide"`` fit. Null if the audio lacks the band."""

    width: str
    depends_on = ("window", "window_s", "effort")

    @property
    def names(self) -> tuple[str, ...]:
        """For example ``wide_cep1``, ``wide_cep2`` and so on."""
        return numbered_names(f"{self.width}_cep", 1, _FITS[self.width]["cepstra"])

    def columns(self, settings: Settings) -> list[Column]:
        fit = "for order {poles} up to {ceiling_hz} Hz".format(**_FITS[self.width])
        return [measurement(name, "", f"as cep{n}, {fit}") for n, name in enumerate(self.names, 1)]

    def measure(self, batch: Batch) -> Named:
        settings = Settings.of(
            batch.settings, features="polezero", roots="plain", **_FITS[self.width]
        )
        rate, silence = settings.analysis_rate, np.zeros(1, np.float32)
        covered = [
            one if one.sample_rate >= rate else Excerpt(silence, rate, one.frames)
            for one in batch.excerpts
        ]
        groups = Groups(covered, settings)
        if (groups.codes < status.UNMEASURED).any():
            fitted = FittedFrames(groups)
            valid = (groups.codes < status.UNMEASURED) & np.isfinite(fitted.errors_db)
            yield self.names, batch.in_order(np.where(valid, fitted.cepstra(), np.float32("nan")))

    def top_hz(self, settings: Settings) -> int:
        return _FITS[self.width]["ceiling_hz"]

    def describe(self, settings: Settings, used: Sequence[str]) -> str:
        fit = "{cepstra} cepstra of a fit of order {poles}/{zeros} up to {ceiling_hz} Hz"
        return f"{fit.format(**_FITS[self.width])}, at {settings.effort} effort"
