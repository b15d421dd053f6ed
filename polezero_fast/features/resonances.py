"""Which roots are resonances of the vocal tract.

Order 11/11 has more freedom than most frames need, and the spare roots model the voice source,
noise or each other. Small networks judge each root from its surroundings, and judge whether the
frame needs zeros at all. They only choose among roots: no value is ever adjusted.
``benchmarks/train_selector.py`` makes their weights.
"""

from __future__ import annotations

import json
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from polezero_fast.features.columns import formant_order
from polezero_fast.features.fitting import roots_of
from polezero_fast.features.formants import predictors, source_emphasis
from polezero_fast.features.polezero import FittedFrames, grid_hz
from polezero_fast.features.settings import Settings
from polezero_fast.kernels import lanes, selection
from polezero_fast.kernels.roots import NO_ROOT
from polezero_fast.kernels.selection import Evidence, Network

WEIGHTS = files(__package__) / "selector.json"
# Emphasis from lower down drags a low F1 upward when the voice is bright.
_EMPHASIS_FROM_HZ = 280
_LEAST_BELIEF = {"poles": 0.1, "zeros": 0.15, "formants": 0.05}


class Resonances(NamedTuple):
    """Lists of roots in blocks of lanes: those to report, and those that they came from."""

    poles: np.ndarray
    zeros: np.ndarray
    pole_candidates: np.ndarray
    zero_candidates: np.ndarray
    p_all_pole: np.ndarray


class Clues:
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
        """Clues to each of the ``"poles"``, ``"zeros"`` or ``"formants"``."""
        roots = getattr(self.evidence, kind)
        clues = lanes.empty(len(roots), roots.shape[1] // 2 * selection.ROOT_CLUES)
        selection.describe_roots(self.evidence, roots, clues)
        return clues

    def of_frames(self, zero_beliefs: np.ndarray) -> np.ndarray:
        """Clues to whether each frame is all-pole."""
        bands, emphasis = _frame_tables(self.fitted.settings)
        misfits = self.fitted.envelopes - self.fitted.log_response(self.predictors, zeros=0)
        misfits += emphasis
        clues = lanes.empty(len(misfits), selection.FRAME_CLUES)
        selection.describe_frames(self.evidence, bands, misfits, zero_beliefs, clues)
        return clues


def find_resonances(fitted: FittedFrames) -> Resonances:
    """The formants and anti-formants of each frame."""
    clues, networks = Clues(fitted), _networks()
    beliefs, kept = {}, {}
    for kind, least in _LEAST_BELIEF.items():
        candidates = getattr(clues.evidence, kind)
        beliefs[kind] = believed(networks[kind], clues.of_roots(kind))
        kept[kind] = np.empty_like(candidates)
        selection.keep_believed(candidates, beliefs[kind], fitted.spectra.pitch, least, kept[kind])
    poles, zeros = fitted.models.poles, fitted.models.zeros
    if fitted.settings.zeros == 0:  # the user's own model is all-pole already
        return Resonances(kept["poles"], zeros, poles, zeros, np.ones_like(fitted.means))
    p_all_pole = believed(networks["frames"], clues.of_frames(beliefs["zeros"]))
    all_pole, none = p_all_pole > 0.5, np.float32(NO_ROOT)
    return Resonances(
        np.where(all_pole, _resized(kept["formants"], poles), kept["poles"]),
        np.where(all_pole, none, kept["zeros"]),
        np.where(all_pole, _resized(clues.evidence.formants, poles), poles),
        zeros,
        p_all_pole,
    )


def believed(network: Network, clues: np.ndarray) -> np.ndarray:
    """The network's probability for each set of clues."""
    beliefs = lanes.empty(len(clues), clues.shape[1] // (network.first.shape[1] - 1))
    selection.believe(network, clues, beliefs)
    return beliefs


def _resized(roots: np.ndarray, like: np.ndarray) -> np.ndarray:
    """The same list of roots with as many places as another."""
    have, want = roots.shape[1] // 2, like.shape[1] // 2
    both, out = min(have, want), np.full_like(like, NO_ROOT)
    out[:, :both], out[:, want : want + both] = roots[:, :both], roots[:, have : have + both]
    return out


@cache
def _networks() -> dict[str, Network]:
    return {
        name: Network(*(np.array(layer, np.float32) for layer in layers))
        for name, layers in json.loads(WEIGHTS.read_bytes()).items()
    }


@lru_cache(maxsize=8)
def _frame_tables(settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """Levels in bands up to 3.4 kHz about their mean, and the predictors' log pre-emphasis."""
    hz = grid_hz(settings)
    centres = np.minimum(np.geomspace(400, 3700, selection.BANDS) - 300, 0.9 * hz[-1])[:, None]
    bands = np.exp(-0.5 * ((hz - centres) / (0.1 * (centres + 300))) ** 2).round(6)
    bands /= bands.sum(axis=1, keepdims=True)
    emphasis = 0.5 * np.log(source_emphasis(settings, hz, _EMPHASIS_FROM_HZ))[:, None]
    return (bands - bands.mean(axis=0)).astype(np.float32), emphasis.astype(np.float32)
