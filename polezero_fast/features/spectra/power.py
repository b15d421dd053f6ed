"""From excerpts to the power spectra of their frames, where every kind of feature begins."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from math import ceil, log2
from typing import NamedTuple

import numpy as np

from polezero_fast.caching import cached_property
from polezero_fast.features.frames import PITCH_WINDOW_S, Excerpt, frame_numbers
from polezero_fast.features.settings import PRESETS, Settings
from polezero_fast.kernels import lanes, status
from polezero_fast.kernels.clipping import RUN, find_clipping
from polezero_fast.kernels.detector import CELL_HZ
from polezero_fast.kernels.fourier import make_fourier
from polezero_fast.kernels.grid import frequencies
from polezero_fast.kernels.linear import transform
from polezero_fast.kernels.pitch import Pitch, find_f0, make_pitch
from polezero_fast.kernels.resample import make_resampler, resample
from polezero_fast.kernels.spectrum import power_spectra

# Closer than the harmonics of any voice.
GRID_STEP_HZ = CELL_HZ
_SPARE = np.zeros(lanes.WIDTH, np.float32)


class FramedAudio(NamedTuple):
    """Audio at the analysis rate, where each frame starts in it, and which are clipped."""

    samples: np.ndarray
    starts: np.ndarray
    clipped: np.ndarray

    def blocks(self, part: slice) -> FramedAudio:
        """The frames of these blocks of lanes."""
        chosen = slice(part.start * lanes.WIDTH, part.stop * lanes.WIDTH)
        return FramedAudio(self.samples, self.starts[chosen], self.clipped[chosen])


def framed(
    excerpts: Sequence[Excerpt], settings: Settings, starts_s: np.ndarray, edges: Sequence[int]
) -> FramedAudio:
    """The frames that start at these times, row by row. Excerpts part at the columns ``edges``."""
    rate, lead = settings.analysis_rate, _pitch_lead(settings)
    starts = np.rint(starts_s * rate).astype(np.intp)
    signals, clipped, filled = [], np.zeros(starts.shape, bool), 0
    for excerpt, (first, stop) in zip(excerpts, pairwise(edges), strict=True):
        own = starts[:, first:stop]
        begin, end = int(own.min()) - lead, int(own.max()) + settings.window_samples + lead + 1
        signals.append(_at_rate(excerpt, rate, begin, end))
        clipped[:, first:stop] = _clipped(excerpt, starts_s[:, first:stop], settings.window_s)
        own += filled - begin
        filled += end - begin
    starts[:, edges[-1] :] = lead
    return FramedAudio(np.concatenate([*signals, _SPARE]), starts.reshape(-1), clipped.reshape(-1))


class Spectra:
    """Spectra of a batch of frames, in blocks of lanes. By default, the excerpts' frames in order.

    Attributes:
        count: Number of frames.
        powers: Power at each of ``bin_hz(settings)``, of the frame scaled to a swing of 1.
        log_gains: The log of that scale.
        codes: A ``kernels.status`` code for each frame.
    """

    def __init__(
        self, excerpts: Sequence[Excerpt], settings: Settings, frames: FramedAudio | None = None
    ) -> None:
        if frames is None:
            edges = np.cumsum([0, *(len(excerpt.frames) for excerpt in excerpts)]).tolist()
            frames = framed(
                excerpts, settings, frame_numbers(excerpts)[None] * settings.hop_s, edges
            )
        self.excerpts, self.settings, self.frames = excerpts, settings, frames
        self.count = len(frames.starts)
        self.fourier = make_fourier(fft_size(settings))
        self.powers = self.blocks(self.fourier.half + 1)
        self.log_gains, self.codes = self.blocks(1), self.blocks(1)
        power_spectra(
            self.fourier,
            frames.samples,
            frames.starts,
            window(settings),
            self.powers,
            self.log_gains,
            self.codes,
        )
        codes = self.codes.reshape(-1)[: self.count]
        codes[frames.clipped & (codes == status.OK)] = status.CLIPPED

    def blocks(self, n: int) -> np.ndarray:
        """An uninitialised array for ``n`` values of each frame."""
        return lanes.empty(ceil(self.count / lanes.WIDTH), n)

    @cached_property
    def pitch(self) -> np.ndarray:
        """f0 (0 where unvoiced) and the strength of its periodicity."""
        if lead := _pitch_lead(self.settings):
            frames = self.frames._replace(starts=self.frames.starts - lead)
            longer = replace(self.settings, window_s=PITCH_WINDOW_S)
            return Spectra(self.excerpts, longer, frames).pitch
        found = self.blocks(2)
        find_f0(self.fourier, _pitch_tables(self.settings), self.powers, found)
        return found


def transformed(matrix: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """``matrix @ values`` for each frame."""
    out = lanes.empty(len(blocks), len(matrix))
    transform(matrix, blocks, out)
    return out


def fft_size(settings: Settings) -> int:
    """The FFT length, zero-padded so that the autocorrelation does not wrap at any period.

    The detector's full-length frames take less: what wraps lies in the window's faint ends.
    """
    brief = settings.detects and settings.window_s >= PITCH_WINDOW_S
    return 2 ** ceil(log2((1.06 if brief else 1.5) * settings.window_samples))


def bin_hz(settings: Settings) -> np.ndarray:
    """Frequencies of the spectrum's bins."""
    return np.fft.rfftfreq(fft_size(settings), 1 / settings.analysis_rate)


def grid_points(settings: Settings) -> int:
    """How many frequencies the envelope is sampled at."""
    by_orders = 2 * (settings.zeros + settings.poles + 1)
    return max(64, by_orders, ceil(settings.ceiling_hz / GRID_STEP_HZ))


def grid_hz(settings: Settings) -> np.ndarray:
    """The frequencies that the envelope is sampled at."""
    return frequencies(grid_points(settings)) * settings.ceiling_hz / np.pi


@lru_cache(maxsize=8)
def window(settings: Settings) -> np.ndarray:
    """The taper, sampled at midpoints so that it is symmetric and wastes no sample."""
    level = {"hann": 0.5, "hamming": 0.54}[settings.window]
    phase = 2 * np.pi * (np.arange(settings.window_samples) + 0.5) / settings.window_samples
    return (level - (1 - level) * np.cos(phase)).astype(np.float32)


def emphasis(settings: Settings, hz: np.ndarray, factor: float) -> np.ndarray:
    """The power gain of the pre-emphasis filter 1 - factor z^-1."""
    return 1 + factor**2 - 2 * factor * np.cos(np.pi * hz / settings.ceiling_hz)


@lru_cache(maxsize=8)
def _pitch_tables(settings: Settings) -> Pitch:
    return make_pitch(make_fourier(fft_size(settings)), window(settings), settings.analysis_rate)


def _pitch_lead(settings: Settings) -> int:
    """How many samples before a frame the search for its f0 begins. The papers' is the frame."""
    if settings.roots == "plain" and settings.window_s >= PRESETS["paper2"].window_s:
        return 0
    return max(
        0, ceil((round(PITCH_WINDOW_S * settings.analysis_rate) - settings.window_samples) / 2)
    )


def _at_rate(excerpt: Excerpt, rate: int, start: int, stop: int) -> np.ndarray:
    """Samples ``[start, stop)`` of the recording as if it had been sampled at ``rate``."""
    if excerpt.sample_rate == rate:
        return _held(excerpt, start, stop)
    resampler = make_resampler(excerpt.sample_rate, rate)
    length = resampler.taps.shape[1]
    centre, phase = divmod(start * resampler.down, resampler.up)
    last_centre = (stop - 1) * resampler.down // resampler.up
    source = _held(excerpt, centre - length // 2 + 1, last_centre + length // 2 + 1)
    out = np.empty(stop - start, np.float32)
    resample(resampler, source, phase, out)
    return out


def _held(excerpt: Excerpt, start: int, stop: int) -> np.ndarray:
    """Samples ``[start, stop)``, padded with the edge values so that a DC offset makes no step."""
    start, stop = start - excerpt.offset, stop - excerpt.offset
    if start >= 0 and stop <= len(excerpt.samples):
        return excerpt.samples[start:stop]
    return excerpt.samples.take(np.arange(start, stop), mode="clip")


def _clipped(excerpt: Excerpt, start_s: np.ndarray, window_s: float) -> np.ndarray:
    starts = np.rint(start_s * excerpt.sample_rate).astype(np.intp)
    first, length = int(starts.min()), round(window_s * excerpt.sample_rate)
    samples = _held(excerpt, first, int(starts.max()) + length)
    clipped = np.empty(starts.shape, bool)
    runs = np.empty((len(samples) // RUN + 1, 4), np.float32)
    find_clipping(samples, (starts - first).reshape(-1), length, runs, clipped.reshape(-1))
    return clipped
