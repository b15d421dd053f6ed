"""Which roots are resonances of the vocal tract.

Order 11/11 has more freedom than most frames need, and the spare roots model the voice source,
noise or each other. Small networks judge each root from its surroundings, and judge whether the
frame needs zeros at all. They only choose among roots: no value is ever adjusted.
``features.selector`` holds their weights.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from polezero_fast.features.columns import formant_order
from polezero_fast.features.fitting import roots_of
from polezero_fast.features.formants import predictors, source_emphasis
from polezero_fast.features.polezero import FittedFrames, grid_hz
from polezero_fast.features.selector import shipped_selector
from polezero_fast.features.settings import Settings
from polezero_fast.kernels import lanes, selection
from polezero_fast.kernels.roots import NO_ROOT
from polezero_fast.kernels.selection import Evidence, Network

# Both were set by judgement: no comparison with other values is on record.
# Emphasis from lower down drags a low F1 upward when the voice is bright.
_EMPHASIS_FROM_HZ = 280
# The probability that each of the three likeliest roots needs.
_LEAST_PROBABILITY = {"poles": 0.1, "zeros": 0.15, "formants": 0.05}


class Resonances(NamedTuple):
    """The roots to report and the candidates that they were chosen from, in blocks of lanes."""

    poles: np.ndarray
    zeros: np.ndarray
    pole_candidates: np.ndarray
    zero_candidates: np.ndarray
    p_all_pole: np.ndarray


class SelectorFeatures:
    """The networks' inputs for a batch of fitted frames."""

    def __init__(self, fitted: FittedFrames) -> None:
        self.fitted, settings, models = fitted, fitted.settings, fitted.models
        # One real pole for the source: a spare pair would split a high voice's formants.
        self.predictors = predictors(fitted.spectra, formant_order(settings) - 1, _EMPHASIS_FROM_HZ)
        self.evidence = Evidence(
            float(settings.ceiling_hz),
            fitted.envelopes,
            fitted.spectra.pitch,
            models.errors_db,
            models.poles,
            models.zeros,
            roots_of(self.predictors, settings, models.failed),
        )

    def of_roots(self, kind: str) -> np.ndarray:
        """The ``ROOT_FEATURES`` of each of the ``"poles"``, ``"zeros"`` or ``"formants"``."""
        roots = getattr(self.evidence, kind)
        features = lanes.empty(len(roots), roots.shape[1] // 2 * len(selection.ROOT_FEATURES))
        selection.describe_roots(self.evidence, roots, features)
        return features

    def of_frames(self, zero_probabilities: np.ndarray) -> np.ndarray:
        """The ``FRAME_FEATURES``, from which a frame is classed as all-pole or not."""
        bands, emphasis = _frame_tables(self.fitted.settings)
        residuals = self.fitted.envelopes - self.fitted.log_response(self.predictors, zeros=0)
        residuals += emphasis
        features = lanes.empty(len(residuals), len(selection.FRAME_FEATURES))
        selection.describe_frames(self.evidence, bands, residuals, zero_probabilities, features)
        return features


def find_resonances(fitted: FittedFrames) -> Resonances:
    """The formants and anti-formants of each frame."""
    features, networks = SelectorFeatures(fitted), shipped_selector().networks
    probabilities, kept = {}, {}
    for kind, least in _LEAST_PROBABILITY.items():
        candidates = getattr(features.evidence, kind)
        probabilities[kind] = predicted(networks[kind], features.of_roots(kind))
        kept[kind] = np.empty_like(candidates)
        selection.keep_likely(
            candidates, probabilities[kind], fitted.spectra.pitch, least, kept[kind]
        )
    poles, zeros = fitted.models.poles, fitted.models.zeros
    if fitted.settings.zeros == 0:  # the user's own model is all-pole already
        return Resonances(kept["poles"], zeros, poles, zeros, np.ones_like(fitted.means))
    p_all_pole = predicted(networks["frames"], features.of_frames(probabilities["zeros"]))
    all_pole, none = p_all_pole > 0.5, np.float32(NO_ROOT)
    return Resonances(
        np.where(all_pole, _resized(kept["formants"], poles), kept["poles"]),
        np.where(all_pole, none, kept["zeros"]),
        np.where(all_pole, _resized(features.evidence.formants, poles), poles),
        zeros,
        p_all_pole,
    )


def predicted(network: Network, features: np.ndarray) -> np.ndarray:
    """The network's probability for each feature vector."""
    probabilities = lanes.empty(len(features), features.shape[1] // (network.first.shape[1] - 1))
    selection.predict(network, features, probabilities)
    return probabilities


def _resized(roots: np.ndarray, like: np.ndarray) -> np.ndarray:
    """A list of roots, padded or cut to the length of ``like``."""
    have, want = roots.shape[1] // 2, like.shape[1] // 2
    both, out = min(have, want), np.full_like(like, NO_ROOT)
    out[:, :both], out[:, want : want + both] = roots[:, :both], roots[:, have : have + both]
    return out


@lru_cache(maxsize=8)
def _frame_tables(settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """Levels in bands up to 3.4 kHz about their mean, and the predictors' log pre-emphasis."""
    hz = grid_hz(settings)
    centres = np.minimum(np.geomspace(400, 3700, selection.BANDS) - 300, 0.9 * hz[-1])[:, None]
    bands = np.exp(-0.5 * ((hz - centres) / (0.1 * (centres + 300))) ** 2).round(6)
    bands /= bands.sum(axis=1, keepdims=True)
    emphasis = 0.5 * np.log(source_emphasis(settings, hz, _EMPHASIS_FROM_HZ))[:, None]
    return (bands - bands.mean(axis=0)).astype(np.float32), emphasis.astype(np.float32)
