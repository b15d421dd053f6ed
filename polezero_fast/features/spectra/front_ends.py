"""Front ends that need only power spectra: the signal's status, f0 and all-pole formants."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from polezero_fast.features.batch import Batch, InLanes
from polezero_fast.features.columns import (
    Column,
    measurement,
    resonance_columns,
    resonance_names,
    roots_in_words,
)
from polezero_fast.features.front_end import FrontEnd, Named
from polezero_fast.features.polezero.fitting import paired, roots_of
from polezero_fast.features.settings import Settings
from polezero_fast.features.spectra.prediction import formant_order, predictors
from polezero_fast.kernels import status


class SignalStatus(FrontEnd, kind="signal_status"):
    """Marks frames that are silent, clipped, a pure tone or not finite. It has no columns."""

    def columns(self, settings: Settings) -> list[Column]:
        return []

    def measure(self, batch: Batch) -> Named:
        if batch.settings.fits:
            batch.codes[:] = batch.groups.codes.reshape(-1)[batch.groups.places]
        else:
            batch.codes[:] = batch.spectra.codes.reshape(-1)[: len(batch.codes)]
        return ()


class Fundamental(FrontEnd, kind="f0"):
    """The fundamental frequency. It marks frames that have none as unvoiced."""

    def columns(self, settings: Settings) -> list[Column]:
        return [measurement("f0_hz", "Hz", "fundamental frequency")]

    def measure(self, batch: Batch) -> Named:
        if batch.settings.fits:
            f0_hz, places = batch.grouped(batch.groups.pitch[:, :1])
        else:
            f0_hz, places = batch.in_order(batch.spectra.pitch[:, :1])
        batch.mark(InLanes(f0_hz == 0, places), status.UNVOICED)
        yield ("f0_hz",), InLanes(np.where(f0_hz > 0, f0_hz, np.float32("nan")), places)


class Formants(FrontEnd, kind="formants"):
    """Every complex root of an all-pole model, as a formant tracker gives them."""

    def columns(self, settings: Settings) -> list[Column]:
        return resonance_columns("formant", formant_order(settings) // 2, "all-pole formant")

    def measure(self, batch: Batch) -> Named:
        spectra, order = batch.spectra, formant_order(batch.settings)
        failed = np.zeros_like(spectra.codes)
        roots = roots_of(
            predictors(spectra.powers, spectra.settings, order), batch.settings, failed
        )
        batch.mark(batch.in_order(failed > 0), status.NO_FIT)
        yield resonance_names("formant", order // 2), batch.in_order(paired(roots))

    def describe(self, settings: Settings, used: Sequence[str]) -> str:
        return f"{roots_in_words(used)}, from an all-pole model, up to {settings.ceiling_hz} Hz"
