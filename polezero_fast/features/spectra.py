"""From excerpts to the power spectra of their frames, where every kind of feature begins."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, lru_cache
from math import ceil, log2

import numpy as np

from polezero_fast.features.frames import Excerpt
from polezero_fast.features.settings import Settings
from polezero_fast.kernels import lanes, status
from polezero_fast.kernels.clipping import find_clipping
from polezero_fast.kernels.fourier import make_fourier
from polezero_fast.kernels.linear import transform
from polezero_fast.kernels.pitch import Pitch, find_f0, make_pitch
from polezero_fast.kernels.resample import make_resampler, resample
from polezero_fast.kernels.spectrum import power_spectra


class Spectra:
    """Spectra of a batch of frames, in blocks of lanes.

    Attributes:
        count: Number of frames.
        powers: Power at each of ``bin_hz(settings)``, of the frame scaled to a swing of 1.
        log_gains: The log of that scale.
        codes: A ``kernels.status`` code for each frame.
    """

    def __init__(self, excerpts: Sequence[Excerpt], settings: Settings) -> None:
        self.excerpts, self.settings = excerpts, settings
        signals, starts, clipped, filled = [], [], [], 0
        for excerpt in excerpts:
            start_s = np.arange(excerpt.frames.start, excerpt.frames.stop) * settings.hop_s
            firsts = np.rint(start_s * settings.analysis_rate).astype(np.intp)
            stop = int(firsts[-1]) + settings.window_samples
            signals.append(_at_rate(excerpt, settings.analysis_rate, int(firsts[0]), stop))
            starts.append(firsts + (filled - firsts[0]))
            clipped.append(_clipped(excerpt, start_s, settings.window_s))
            filled += len(signals[-1])
        self.count = sum(map(len, starts))
        self.fourier = make_fourier(fft_size(settings))
        self.powers = self.blocks(self.fourier.half + 1)
        self.log_gains, self.codes = self.blocks(1), self.blocks(1)
        power_spectra(
            self.fourier,
            np.concatenate(signals),
            np.concatenate(starts),
            window(settings),
            self.powers,
            self.log_gains,
            self.codes,
        )
        codes = self.codes.reshape(-1)[: self.count]
        codes[np.concatenate(clipped) & (codes == status.OK)] = status.CLIPPED

    def blocks(self, n: int) -> np.ndarray:
        """An uninitialised array for ``n`` values of each frame."""
        return lanes.empty(ceil(self.count / lanes.WIDTH), n)

    @cached_property
    def pitch(self) -> np.ndarray:
        """f0 (0 where unvoiced) and the strength of its periodicity."""
        found = self.blocks(2)
        find_f0(self.fourier, _pitch_tables(self.settings), self.powers, found)
        return found


def transformed(matrix: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """``matrix @ values`` for each frame."""
    out = lanes.empty(len(blocks), len(matrix))
    transform(matrix, blocks, out)
    return out


def fft_size(settings: Settings) -> int:
    """The FFT length, zero-padded so that the autocorrelation does not wrap at any period."""
    return 2 ** ceil(log2(1.5 * settings.window_samples))


def bin_hz(settings: Settings) -> np.ndarray:
    """Frequencies of the spectrum's bins."""
    return np.fft.rfftfreq(fft_size(settings), 1 / settings.analysis_rate)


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
    length = round(window_s * excerpt.sample_rate)
    samples = _held(excerpt, int(starts[0]), int(starts[-1]) + length)
    clipped = np.empty(len(starts), bool)
    find_clipping(samples, starts - starts[0], length, clipped)
    return clipped
