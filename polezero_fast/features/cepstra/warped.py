"""Cepstra of one band of frequencies on a warped axis, for speaker comparison.

The band is stretched over the whole axis before the pole-zero fit, as in selective linear
prediction (Makhoul, 1975), so no root is spent on what lies outside it.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from polezero_fast.features.frames import Excerpt
from polezero_fast.features.polezero.fitting import EFFORT
from polezero_fast.features.quality.activity import Band
from polezero_fast.features.settings import Settings
from polezero_fast.features.spectra.filterbank import FilterBank
from polezero_fast.features.spectra.power import Spectra, bin_hz, transformed
from polezero_fast.kernels import lanes
from polezero_fast.kernels.bfgs import refine
from polezero_fast.kernels.criterion import log_responses
from polezero_fast.kernels.envelope import envelopes
from polezero_fast.kernels.grid import frequencies, make_grid
from polezero_fast.kernels.start import start

_ENVELOPE_STEP_HZ = 40
_FRAMES_AT_ONCE = 1024  # more would leave the cache


class Warping(NamedTuple):
    """How a band is analysed.

    Attributes:
        window_s: Of each frame.
        harmonic: Take the envelope through the harmonics. Otherwise, the outputs of a filter bank.
        corner_hz: The axis is log(1 + f / corner). 700 gives the mel scale.
        points: Frequencies on that axis, or filters.
        order: Of the pole-zero fit's numerator and denominator. With 0 there is no fit, and a
            filter bank gives MFCCs.
        cepstra: How many are kept, from the first.
        deltas: How many get a slope over time, from the level.
    """

    band: Band
    window_s: float
    harmonic: bool
    corner_hz: float
    points: int
    order: int
    cepstra: int
    deltas: int = 0

    @property
    def columns(self) -> list[str]:
        """The names of the columns of ``warped_cepstra``. Number 0 is the level."""
        name = "envelope" if self.harmonic else "bank"
        statics = [f"{name}_cep{n}" for n in range(self.cepstra + 1)]
        return statics + [f"{name}_delta{n}" for n in range(self.deltas)]


def warped_cepstra(
    excerpt: Excerpt,
    settings: Settings,
    warping: Warping,
    wanted: np.ndarray,
    known: Spectra | None = None,
) -> np.ndarray:
    """A row for each of the excerpt's frames. It is NaN unless ``wanted`` and the fit converged.

    ``known`` spectra of the excerpt are used if they have the right settings.
    """
    settings = replace(settings, window_s=warping.window_s)
    runs = (excerpt.frames[n : n + _FRAMES_AT_ONCE] for n in range(0, len(wanted), _FRAMES_AT_ONCE))
    parts: Iterable[Spectra] = (Spectra([replace(excerpt, frames=r)], settings) for r in runs)
    if known is not None and known.settings == settings:
        parts = [known]
    logs = np.concatenate([_log_spectra(spectra, warping) for spectra in parts])
    cosines = _cosines(warping)
    rows = np.empty((len(wanted), len(cosines) + warping.deltas), np.float32)
    unfitted = max(warping.deltas, 1) if warping.order else len(cosines)
    rows[:, :unfitted] = lanes.unpack(transformed(cosines[:unfitted], logs), len(rows))
    rows[:, len(cosines) :] = _slopes(rows[:, : warping.deltas])
    if warping.order and wanted.any():
        fitted = _fitted(lanes.unpack(logs, len(rows))[wanted], warping.order)
        cepstra = lanes.unpack(transformed(cosines[1:], fitted), int(wanted.sum()))
        rows[wanted, 1 : warping.cepstra + 1] = cepstra
    rows[~wanted] = np.nan
    return rows


def _log_spectra(spectra: Spectra, warping: Warping) -> np.ndarray:
    """On the warped axis: the envelope through the harmonics, or the filters' outputs."""
    filters = _filters(spectra.settings, warping)
    if warping.harmonic:
        envelope, means = spectra.blocks(filters.weights.shape[1]), spectra.blocks(1)
        rate = float(spectra.settings.analysis_rate)
        envelopes(spectra.powers, spectra.pitch, rate, envelope, means)
        logs = filters.apply(envelope) + means
    else:
        logs = 0.5 * np.log(filters.apply(spectra.powers))
    return logs + spectra.log_gains


def _fitted(logs: np.ndarray, order: int) -> np.ndarray:
    """log|B / A| of each row's fit, in blocks of lanes. Low effort erred no more than high."""
    blocks, effort = lanes.pack(logs - logs.mean(axis=1, keepdims=True)), EFFORT["low"]
    grid = make_grid(logs.shape[1], order, order)
    thetas, costs = lanes.empty(len(blocks), 2 * order + 1), lanes.empty(len(blocks), 1)
    start(grid, blocks, effort.passes, thetas)
    refine(grid, blocks, effort.rounds, effort.steps, thetas, costs)
    log_responses(grid, thetas, blocks)
    return blocks


def _slopes(values: np.ndarray) -> np.ndarray:
    """The usual regression over two frames each way."""
    padded = np.pad(values, ((2, 2), (0, 0)), "edge")
    return (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10


@lru_cache(maxsize=8)
def _filters(settings: Settings, warping: Warping) -> FilterBank:
    """Triangles, evenly spaced on the warped axis, that take nothing from outside the band."""
    hz = bin_hz(settings)
    if warping.harmonic:
        hz = frequencies(settings.ceiling_hz // _ENVELOPE_STEP_HZ) * settings.ceiling_hz / np.pi
    low, high = (edge + warping.corner_hz for edge in warping.band)
    edges = np.geomspace(low, high, warping.points + 1) - warping.corner_hz
    centres, widths = (edges[1:] + edges[:-1]) / 2, np.maximum(np.diff(edges), hz[1] - hz[0])
    triangles = np.maximum(1 - abs(hz - centres[:, None]) / widths[:, None], 0)
    triangles[:, (hz < edges[0]) | (hz > edges[-1])] = 0
    return FilterBank.of(triangles / triangles.sum(axis=1, keepdims=True))


@lru_cache(maxsize=8)
def _cosines(warping: Warping) -> np.ndarray:
    angles = np.outer(np.arange(warping.cepstra + 1), frequencies(warping.points))
    return (np.cos(angles) * 2 / warping.points).astype(np.float32)
