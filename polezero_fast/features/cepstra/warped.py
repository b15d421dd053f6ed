"""Cepstra of one band of frequencies on a warped axis, for speaker comparison.

The band is stretched over the whole axis before the pole-zero fit, as in selective linear
prediction (Makhoul, 1975), so no root is spent on what lies outside it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from polezero_fast.features.batch import Batch, InLanes, regrouped
from polezero_fast.features.columns import Column, measurement, numbered_names
from polezero_fast.features.front_end import FrontEnd, Named
from polezero_fast.features.polezero.fitting import EFFORT
from polezero_fast.features.quality.activity import Band, VoiceActivity
from polezero_fast.features.settings import Settings
from polezero_fast.features.spectra.filterbank import FilterBank
from polezero_fast.features.spectra.power import Spectra, bin_hz, transformed
from polezero_fast.kernels import lanes
from polezero_fast.kernels.bfgs import refine
from polezero_fast.kernels.criterion import log_responses
from polezero_fast.kernels.envelope import envelopes
from polezero_fast.kernels.grid import frequencies, make_grid
from polezero_fast.kernels.start import start
from polezero_fast.kernels.status import NO_FIT

_ENVELOPE_STEP_HZ = 40
_FRAMES_AT_ONCE = 1024  # more would leave the cache


@dataclass(frozen=True)
class WarpedCepstra(FrontEnd, kind="warped_cepstra"):
    """Cepstra of one band, and their slopes over time. Its frames are those of voice activity.

    Attributes:
        passband: The frequencies that are analysed.
        window_s: Of each frame.
        harmonic: Take the envelope through the harmonics. Otherwise, the outputs of a filter bank.
        corner_hz: The axis is log(1 + f / corner). 700 gives the mel scale.
        points: Frequencies on that axis, or filters.
        order: Of the pole-zero fit's numerator and denominator. With 0 there is no fit, and a
            filter bank gives MFCCs.
        cepstra: How many are kept, from the first.
        deltas: How many get a slope over time, from the level.
    """

    passband: Band
    window_s: float
    harmonic: bool
    corner_hz: float
    points: int
    order: int
    cepstra: int
    deltas: int = 0
    needs_chunk = True

    @property
    def cepstrum_names(self) -> tuple[str, ...]:
        """The columns of the cepstra, from number 0, which is the level."""
        return numbered_names(f"{self._spectrum}_cep", 0, self.cepstra)

    @property
    def delta_names(self) -> tuple[str, ...]:
        """The columns of the slopes, from that of the level."""
        return numbered_names(f"{self._spectrum}_delta", 0, self.deltas - 1)

    def columns(self, settings: Settings) -> list[Column]:
        kinds = (self.cepstrum_names, "cepstral coefficient"), (self.delta_names, "slope of")
        return [
            measurement(name, "", f"{words} {n}, on a warped axis from {self.passband}")
            for names, words in kinds
            for n, name in enumerate(names)
        ]

    def measure(self, batch: Batch) -> Named:
        activity = batch.excerpts[0].chunk and batch.excerpts[0].chunk.activity
        assert activity, "its frames must be selected by voice activity"
        # Slopes need the frames around those that were selected, so the whole chunk is analysed.
        count, rows = len(activity.excerpt.frames), batch.numbers - activity.excerpt.frames.start
        logs, cosines = _log_spectra(activity, batch.settings, self), _cosines(self)
        unfitted = transformed(cosines[: max(self.deltas, 1)] if self.order else cosines, logs)
        if self.deltas:
            slopes = _slopes(lanes.unpack(unfitted[:, : self.deltas], count))
            yield self.delta_names, slopes[rows]
        yield self.cepstrum_names[: 1 if self.order else None], InLanes(unfitted, rows)
        if self.order:
            distinct, places = np.unique(rows, return_inverse=True)  # a nasal is also speech
            cepstra = transformed(
                cosines[1:],
                _fitted(logs[distinct // lanes.WIDTH, :, distinct % lanes.WIDTH], self.order),
            )
            batch.mark(InLanes(~np.isfinite(cepstra).all(axis=1), places), NO_FIT)
            yield self.cepstrum_names[1:], InLanes(cepstra, places)

    def band(self, settings: Settings) -> Band:
        return self.passband

    def describe(self, settings: Settings, used: Sequence[str]) -> str:
        spectrum = "the envelope through the harmonics"
        if not self.harmonic:
            spectrum = f"{self.points} filters over {1000 * self.window_s:g} ms"
        if self.order:
            spectrum = f"a fit of {self.order} poles and {self.order} zeros to {spectrum}"
        return f"{self.cepstra} cepstra of {spectrum}, on a warped axis from {self.passband}"

    @property
    def _spectrum(self) -> str:
        return "envelope" if self.harmonic else "bank"


def _log_spectra(
    activity: VoiceActivity, settings: Settings, front_end: WarpedCepstra
) -> np.ndarray:
    """Those of every frame of a chunk, in lanes. The detector's spectra serve if they are alike."""
    settings, chunk = replace(settings, window_s=front_end.window_s), activity.excerpt
    if settings == activity.settings:
        return _on_warped_axis(activity.spectra, front_end)
    parts = (Spectra(batch, settings) for batch in regrouped([chunk], _FRAMES_AT_ONCE))
    return np.concatenate([_on_warped_axis(spectra, front_end) for spectra in parts])


def _on_warped_axis(spectra: Spectra, front_end: WarpedCepstra) -> np.ndarray:
    """The log of the envelope through the harmonics, or of the filters' outputs."""
    filters = _filters(spectra.settings, front_end)
    if front_end.harmonic:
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
    padded = values.take(np.arange(-2, len(values) + 2), axis=0, mode="clip")
    return (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10


@lru_cache(maxsize=8)
def _filters(settings: Settings, front_end: WarpedCepstra) -> FilterBank:
    """Triangles, evenly spaced on the warped axis, that take nothing from outside the band."""
    hz = bin_hz(settings)
    if front_end.harmonic:
        hz = frequencies(settings.ceiling_hz // _ENVELOPE_STEP_HZ) * settings.ceiling_hz / np.pi
    low, high = (edge + front_end.corner_hz for edge in front_end.passband)
    edges = np.geomspace(low, high, front_end.points + 1) - front_end.corner_hz
    centres, widths = (edges[1:] + edges[:-1]) / 2, np.maximum(np.diff(edges), hz[1] - hz[0])
    triangles = np.maximum(1 - abs(hz - centres[:, None]) / widths[:, None], 0)
    triangles[:, (hz < edges[0]) | (hz > edges[-1])] = 0
    return FilterBank.of(triangles / triangles.sum(axis=1, keepdims=True))


@lru_cache(maxsize=8)
def _cosines(front_end: WarpedCepstra) -> np.ndarray:
    angles = np.outer(np.arange(front_end.cepstra + 1), frequencies(front_end.points))
    return (np.cos(angles) * 2 / front_end.points).astype(np.float32)
