"""Key frames, and the smoothed envelopes of the frames that gather around them.

Key frames start every ``KEY_S`` seconds of the recording, whatever the hop. The costly steps run
on them alone, and every other frame is refined from the nearest one. Without tracking, each frame
is its own key frame and has no neighbours.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from math import ceil, floor

import numpy as np

from polezero_fast.features.frames import (
    CONSENSUS_KEYS,
    KEY_S,
    SMOOTHED_KEYS,
    Excerpt,
    frame_numbers,
)
from polezero_fast.features.settings import Settings
from polezero_fast.features.spectra.power import GRID_STEP_HZ, Spectra, bin_hz, framed, grid_points
from polezero_fast.features.spectra.prediction import predictors, vowel_order
from polezero_fast.kernels import lanes
from polezero_fast.kernels.envelope import cell_levels, envelopes
from polezero_fast.kernels.lanes import WIDTH
from polezero_fast.kernels.neighbours import REACH, smooth, spectral_distances
from polezero_fast.kernels.status import UNMEASURED

# The weighting of envelopes. In mid-nasal, most key frames 20 ms apart lie within this distance.
_SMOOTHING = np.array([SMOOTHED_KEYS, 1, 0.35, 0.6], np.float32)
# Emphasis from lower down drags a low F1 upward when the voice is bright. Set by judgement.
_EMPHASIS_FROM_HZ = 280
_HALF = 0.5 + 1e-6  # a frame half-way between two key frames must not be placed by rounding error
_BLOCKS_AT_ONCE = 64  # the spectra of more would leave the cache


class Groups:
    """A batch of frames in blocks of lanes: the key frames, then each further member of a group.

    Attributes:
        blocks: How many blocks hold the key frames, and so each member.
        places: The lane of each of the batch's frames, counted through all blocks.
        envelopes: Smoothed log magnitudes of zero mean.
        levels: Of key frames: the smoothed spectrum in cells of ``GRID_STEP_HZ``, on the same
            scale. It shows the harmonics, and the noise between them.
        distances: Of key frames, from ``kernels.neighbours.spectral_distances``.
        predictors: Of key frames: an all-pole model. Like ``levels``, only for the detector.
        pitch, codes, log_gains: As in ``Spectra``. The gains include the envelope's mean.
        spectra: For ``nasality`` only: runs of blocks, with their powers and log gains.
    """

    envelopes: np.ndarray
    levels: np.ndarray
    codes: np.ndarray

    def __init__(self, excerpts: Sequence[Excerpt], settings: Settings) -> None:
        self.settings = settings
        starts_s, self.places, edges = _layout(excerpts, settings)
        self.blocks = starts_s.shape[1] // WIDTH
        self._analyse(excerpts, starts_s, edges)
        if not settings.steady:
            return
        # Leaving out a number between excerpts keeps their key frames from being neighbours.
        serials = np.full((self.blocks, 1, WIDTH), np.nan, np.float32)
        serials.flat[: edges[-1]] = np.arange(edges[-1]) + np.arange(len(excerpts)).repeat(
            np.diff(edges)
        )
        serials[self.codes[: self.blocks] >= UNMEASURED] = np.nan
        self._ones = np.ones_like(serials)
        self.distances = lanes.empty(self.blocks, 2 * REACH + 1)
        spectral_distances(self.envelopes, serials, self.distances)
        self.offsets = ((starts_s - starts_s[0]) / KEY_S).astype(np.float32).reshape(-1, 1, WIDTH)
        self.envelopes = self.smoothed(self.envelopes, (0, _SMOOTHING, None))
        if settings.detects:
            self.levels = self.smoothed(self.levels, (0, _SMOOTHING, None))

    def smoothed(
        self, values: np.ndarray, *parts: tuple[int, np.ndarray, np.ndarray | None]
    ) -> np.ndarray:
        """Values of key frames, or of all frames, averaged with their neighbours'.

        Each part gives where its values stop (0 for the end), then its weighting and votes.
        """
        if not self.settings.steady:
            return values
        out, first = lanes.empty(*values.shape[:2]), 0
        for stop, weighting, votes in parts:
            votes, stop = self._ones if votes is None else votes, stop or values.shape[1]
            smooth(values, first, stop, self.distances, self.offsets, votes, weighting, out)
            first = stop
        return out

    def _analyse(self, excerpts: Sequence[Excerpt], starts_s: np.ndarray, edges: list[int]) -> None:
        settings, total, cells = self.settings, starts_s.size // WIDTH, _cells(self.settings)
        frames, rate = framed(excerpts, settings, starts_s, edges), float(settings.analysis_rate)
        self.envelopes = lanes.empty(total, grid_points(settings))
        self.levels = lanes.empty(self.blocks, len(cells) - 1)
        self.predictors = lanes.empty(self.blocks, vowel_order(settings) + 1)
        self.pitch = lanes.empty(total, 2)
        self.spectra: list[tuple[slice, np.ndarray, np.ndarray]] = []
        self.codes, self.log_gains = lanes.empty(total, 1), lanes.empty(total, 1)
        for first in range(0, total, _BLOCKS_AT_ONCE):
            part = slice(first, first + _BLOCKS_AT_ONCE)
            spectra = Spectra(excerpts, settings, frames.blocks(part))
            self.pitch[part], self.codes[part] = spectra.pitch, spectra.codes
            means = self.log_gains[part]
            envelopes(spectra.powers, spectra.pitch, rate, self.envelopes[part], means)
            if settings.detects and first < self.blocks:
                powers = spectra.powers[: self.blocks - first]
                cell_levels(powers, cells, means, self.levels[part])
                order = vowel_order(settings)
                self.predictors[part] = predictors(powers, settings, order, _EMPHASIS_FROM_HZ)
            means += spectra.log_gains
            if "nasality" in settings.features:
                self.spectra.append((part, spectra.powers, spectra.log_gains))


def _layout(
    excerpts: Sequence[Excerpt], settings: Settings
) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """Start times of shape (members, lanes), each frame's place, and each excerpt's first lane."""
    starts_s = frame_numbers(excerpts) * settings.hop_s
    counts = [len(excerpt.frames) for excerpt in excerpts]
    if settings.steady:
        spans = [_keys(excerpt, settings) for excerpt in excerpts]
        edges = np.cumsum([0, *map(len, spans)])
        keys_s = np.concatenate([np.arange(span.start, span.stop) for span in spans]) * KEY_S
        shifts = (edges[:-1] - [span.start for span in spans]).repeat(counts)
        places = np.floor(starts_s / KEY_S + _HALF).astype(np.intp) + shifts
        apart = abs(starts_s - keys_s[places]) > 1e-9
        ranks = np.cumsum(apart)
        begins = np.ones(len(places), bool)
        begins[1:] = places[1:] != places[:-1]
        members = apart * (ranks - np.maximum.accumulate((ranks - apart) * begins))
        starts_s = np.where(apart, starts_s, keys_s[places])
    else:
        edges, keys_s, places = np.cumsum([0, *counts]), starts_s, np.arange(len(starts_s))
        members = np.zeros_like(places)
    grid_s = np.zeros((members.max() + 1, WIDTH * ceil(len(keys_s) / WIDTH)))
    grid_s[:, : len(keys_s)] = keys_s
    grid_s[members, places] = starts_s
    return grid_s, members * grid_s.shape[1] + places, edges.tolist()


def _keys(excerpt: Excerpt, settings: Settings) -> range:
    """The numbers of the key frames that the excerpt's frames depend on."""
    end_s = (excerpt.offset + len(excerpt.samples)) / excerpt.sample_rate - settings.window_s
    first, last, final = (
        floor(start_s / KEY_S + _HALF)
        for start_s in (
            excerpt.frames[0] * settings.hop_s,
            excerpt.frames[-1] * settings.hop_s,
            end_s,
        )
    )
    context = SMOOTHED_KEYS + CONSENSUS_KEYS
    return range(max(first - context, 0), max(min(last + context, final), last) + 1)


@lru_cache(maxsize=8)
def _cells(settings: Settings) -> np.ndarray:
    """The bin at which each cell begins, and the one after the last cell."""
    edges_hz = np.arange(0, settings.ceiling_hz + 1, GRID_STEP_HZ)
    return bin_hz(settings).searchsorted(edges_hz - 1e-6)
