"""All-pole models by linear prediction, as formant trackers use them."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from polezero_fast.features.settings import Settings
from polezero_fast.features.spectra.power import bin_hz, emphasis, transformed
from polezero_fast.kernels import lanes
from polezero_fast.kernels.prediction import levinson

EMPHASIS_FROM_HZ = 50  # as in Praat


def formant_order(settings: Settings) -> int:
    """Order of the all-pole model behind ``formants``: a pair per kHz and one for the source."""
    return 2 * round(settings.ceiling_hz / 1000) + 2


def vowel_order(settings: Settings) -> int:
    """Order of the all-pole model of a vowel. A spare pair would split a high voice's formants."""
    return formant_order(settings) - 1


def predictors(
    powers: np.ndarray, settings: Settings, order: int, from_hz: float = EMPHASIS_FROM_HZ
) -> np.ndarray:
    """LPC polynomials, by the autocorrelation method, of spectra emphasised from ``from_hz``."""
    polynomials = lanes.empty(len(powers), order + 1)
    levinson(transformed(_to_lags(settings, order, from_hz), powers), polynomials)
    return polynomials


def source_emphasis(settings: Settings, hz: np.ndarray, from_hz: float) -> np.ndarray:
    """The power gain of a pre-emphasis that rises by 6 dB an octave above ``from_hz``."""
    return emphasis(settings, hz, np.exp(-np.pi * from_hz / settings.ceiling_hz))


@lru_cache(maxsize=8)
def _to_lags(settings: Settings, order: int, from_hz: float) -> np.ndarray:
    hz = bin_hz(settings)
    weights = source_emphasis(settings, hz, from_hz)
    weights[[0, -1]] /= 2
    cosines = np.cos(np.outer(np.arange(order + 1), np.pi * hz / settings.ceiling_hz))
    return (cosines * weights).astype(np.float32)
