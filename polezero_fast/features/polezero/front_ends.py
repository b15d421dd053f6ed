"""Front ends that report the fit B / A itself: its roots, coefficients, cepstrum and error."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from polezero_fast.features.batch import Batch
from polezero_fast.features.columns import (
    Column,
    measurement,
    numbered_names,
    resonance_columns,
    resonance_names,
    roots_in_words,
)
from polezero_fast.features.front_end import AllFrames, FrontEnd, Named
from polezero_fast.features.polezero.fitting import paired
from polezero_fast.features.polezero.tracks import track
from polezero_fast.features.settings import Settings
from polezero_fast.kernels import status

FIT_SETTINGS = ("window", "window_s", "ceiling_hz", "poles", "zeros", "effort", "roots", "track")


def root_names(settings: Settings) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The columns of the poles, and those of the zeros."""
    return resonance_names("pole", settings.poles // 2), resonance_names(
        "zero", settings.zeros // 2
    )


def root_columns(settings: Settings) -> list[Column]:
    """The columns of ``root_names``, with their meanings."""
    poles = resonance_columns("pole", settings.poles // 2, "formant")
    return poles + resonance_columns("zero", settings.zeros // 2, "anti-formant")


def mark_few_poles(measured: AllFrames, settings: Settings) -> None:
    """Give the status ``few_poles`` to frames that lack one of the first three formants."""
    missing = np.isnan([measured.values[name] for name in root_names(settings)[0][:6:2]]).any(
        axis=0
    )
    measured.codes[missing & (measured.codes == status.OK)] = status.FEW_POLES


class PlainRoots(FrontEnd, kind="plain_roots"):
    """Every complex root of the fit, as the papers use them."""

    depends_on = FIT_SETTINGS

    def columns(self, settings: Settings) -> list[Column]:
        return root_columns(settings)

    def measure(self, batch: Batch) -> Named:
        (poles, zeros), models = root_names(batch.settings), batch.fitted.models
        yield poles, batch.grouped(paired(models.poles))
        yield zeros, batch.grouped(paired(models.zeros))

    def finish(self, measured: AllFrames, settings: Settings) -> None:
        for names in filter(None, root_names(settings)) if settings.track else ():
            roots = np.array([measured.values[name] for name in names])
            for start, stop in pairwise(measured.edges):
                track(roots[:, start:stop], settings)
            for name, tracked in zip(names, roots, strict=True):
                measured.values[name][:] = tracked
        mark_few_poles(measured, settings)

    def describe(self, settings: Settings, used: Sequence[str]) -> str:
        return (
            f"{roots_in_words(used)}, from a fit of order {settings.poles}/{settings.zeros} at "
            f"{settings.effort} effort{', tracked' if settings.track else ''}, up to "
            f"{settings.ceiling_hz} Hz"
        )


class Coefficients(FrontEnd, kind="coefficients"):
    """The coefficients of B(z) and A(z), for audio at twice the ceiling."""

    depends_on = FIT_SETTINGS

    def columns(self, settings: Settings) -> list[Column]:
        return [
            measurement(name, "", f"coefficient of z^-{name[1:]} in {name[0].upper()}(z)")
            for names in self._names(settings)
            for name in names
        ]

    def measure(self, batch: Batch) -> Named:
        b, a = batch.fitted.models.coefficients(batch.fitted.log_gains)
        b_names, a_names = self._names(batch.settings)
        batch.mark(batch.grouped(batch.fitted.models.failed > 0), status.NO_FIT)
        yield b_names, batch.grouped(b)
        yield a_names, batch.grouped(a[:, 1:])

    def _names(self, settings: Settings) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return numbered_names("b", 0, settings.zeros), numbered_names("a", 1, settings.poles)


class Cepstrum(FrontEnd, kind="cepstrum"):
    """The cepstrum of the fitted model."""

    depends_on = (*FIT_SETTINGS, "cepstra")

    def columns(self, settings: Settings) -> list[Column]:
        return [
            measurement(name, "", f"weight of cos({n}w) in the fitted model's log magnitude")
            for n, name in enumerate(numbered_names("cep", 1, settings.cepstra), 1)
        ]

    def measure(self, batch: Batch) -> Named:
        yield (
            numbered_names("cep", 1, batch.settings.cepstra),
            batch.grouped(batch.fitted.cepstra()),
        )


class FitError(FrontEnd, kind="fit_error"):
    """How far the model lies from the envelope. It marks frames whose fit failed."""

    depends_on = FIT_SETTINGS

    def columns(self, settings: Settings) -> list[Column]:
        return [measurement("fit_rms_db", "dB", "RMS distance from the model to the envelope")]

    def measure(self, batch: Batch) -> Named:
        groups, fitted = batch.groups, batch.fitted
        # A frame's fit starts from its key frame's, so it has none if that was not measured.
        batch.mark(batch.grouped(groups.codes[: groups.blocks] >= status.UNMEASURED), status.NO_FIT)
        plain = batch.settings.roots == "plain"
        failed = fitted.models.failed > 0 if plain else ~(fitted.errors_db < np.inf)
        batch.mark(batch.grouped(failed), status.NO_FIT)
        yield ("fit_rms_db",), batch.grouped(fitted.errors_db)
