"""Where each key frame probably has poles and zeros, and what kind of sound it is."""

from __future__ import annotations

from math import ceil
from typing import NamedTuple

import numpy as np

from polezero_fast.features.polezero.fitted import FittedFrames
from polezero_fast.features.resonances.weights import shipped_weights
from polezero_fast.features.spectra.power import GRID_STEP_HZ
from polezero_fast.kernels import lanes
from polezero_fast.kernels.detector import (
    FOLD,
    INPUTS,
    MAPS,
    SUMMARIES,
    SUMMARY_CELLS,
    TRAITS,
    describe,
    detect,
)


class Detections(NamedTuple):
    """The outputs of ``kernels.detector.detect``, in blocks of lanes."""

    counts: np.ndarray
    traits: np.ndarray
    summaries: np.ndarray

    @property
    def cells(self) -> int:
        """The length of each map."""
        return self.counts.shape[1] // len(MAPS)


def inputs_of(fitted: FittedFrames) -> np.ndarray:
    """The network's inputs for each key frame."""
    groups, settings = fitted.groups, fitted.settings
    thetas, cells = fitted.thetas[: groups.blocks], FOLD * ceil(groups.levels.shape[1] / FOLD)
    inputs = lanes.empty(groups.blocks, max(cells, SUMMARY_CELLS) * len(INPUTS))
    describe(
        groups.envelopes,
        groups.levels,
        fitted.log_response(thetas[:, : settings.zeros + 1].copy(), settings.zeros),
        fitted.log_response(thetas, settings.zeros),
        fitted.log_response(groups.predictors, 0),
        groups.pitch,
        groups.envelopes.shape[1] * GRID_STEP_HZ / settings.ceiling_hz,
        inputs,
    )
    return inputs


def detections_of(fitted: FittedFrames) -> Detections:
    """Run the network on each key frame."""
    inputs = inputs_of(fitted)
    cells = inputs.shape[1] // len(INPUTS)
    sizes = cells * len(MAPS), cells * len(TRAITS), len(SUMMARIES)
    found = Detections(*(lanes.empty(len(inputs), size) for size in sizes))
    detect(shipped_weights().network, inputs, *found)
    return found
