"""Voice activity detection: a chunk's spectrogram, its noise floor, and where its speech is."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from polezero_fast.caching import cached_property
from polezero_fast.features.frames import Excerpt
from polezero_fast.features.settings import Settings
from polezero_fast.features.spectra.filterbank import FilterBank
from polezero_fast.features.spectra.power import Spectra, bin_hz
from polezero_fast.kernels import lanes, status
from polezero_fast.kernels.bands import fine_structure

HOP_S, WINDOW_S = 0.01, 0.04
# Spectra are summed between these edges, which are finest where a telephone's band begins.
EDGES_HZ = np.r_[62.5:500:62.5, 500:4000:125, 4000:8001:250]
CENTRES_HZ = (EDGES_HZ[1:] + EDGES_HZ[:-1]) / 2
WIDTHS_HZ = np.diff(EDGES_HZ)


class Band(NamedTuple):
    """A range of frequencies."""

    low_hz: float
    high_hz: float

    def __str__(self) -> str:
        return f"{self.low_hz:.0f} to {self.high_hz:.0f} Hz"

    @property
    def inside(self) -> np.ndarray:
        """Which of ``CENTRES_HZ`` lie in it."""
        return (self.low_hz < CENTRES_HZ) & (self.high_hz > CENTRES_HZ)


# Every kind of recording has this much of the voice.
CORE = Band(250, 3400)

# The limits below were set on LibriSpeech's dev-clean speakers, clean and degraded, and on
# synthetic tones and music.
_NOISE_PERCENTILE, _NOISE_BIAS = 10, 1.5
_RANGE_DB = 32  # below the loudest frames
_ABOVE_NOISE_DB = 3  # on average over the bands
_CLEAR_DB = (4, 16)  # in total: the least for steady noise, and the most for babble
_ALWAYS_DB = 10  # frames this near the loudest need not be so clear
_CONTEXT_FRAMES = 201
_HARMONIC_BINS = slice(6, 224)  # 94 to 3500 Hz
_STEADY_LAGS = (10, 18)  # the longer is one cycle of vibrato
_MOST_STEADY = (0, 7), (0.2, 0.6)  # by the swing in dB: speech in a room is steady, but swings
_LEAST_BREADTH_DB = -24
_LEAST_SWING_DB = 2.5
_LEAST_VOICED = 0.1


class VoiceActivity:
    """Which frames of an excerpt hold speech. They last 40 ms, and start every 10 ms.

    Attributes:
        powers: Shape ``(frames, bands)``: the power between each two of ``EDGES_HZ``.
        noise: The floor of each band, by minimum statistics (Martin, 2001).
        f0_hz: 0 where a frame is unvoiced.
        usable: False where a frame is silent, clipped, a pure tone or not finite.
        spectra: Of the frames.
    """

    def __init__(self, excerpt: Excerpt) -> None:
        self.excerpt, self.settings = excerpt, activity_settings(excerpt.sample_rate)
        self.spectra = spectra = Spectra([excerpt], self.settings)
        codes = lanes.unpack(spectra.codes, spectra.count)[:, 0]
        self._audible = (codes != status.SILENT) & (codes != status.NOT_FINITE)
        self.usable = codes == status.OK
        # Relative to the loudest frame, so that no level overflows.
        self._gains = np.exp(2 * (spectra.log_gains - spectra.log_gains.max()))
        self.powers = self.through(_bands(self.settings)) + 1e-20
        self.f0_hz = lanes.unpack(spectra.pitch, spectra.count)[:, 0]
        self.noise = _floor(self.powers, self._audible, 5)

    def through(self, bank: FilterBank) -> np.ndarray:
        """Shape ``(frames, filters)``: the power that each of a bank's filters passes."""
        return _columns(bank.apply(self.spectra.powers) * self._gains, self.spectra.count)

    @cached_property
    def core_speech(self) -> np.ndarray:
        """Which frames hold speech in the band that every recording has."""
        return self.speech(CORE)

    def speech(self, band: Band) -> np.ndarray:
        """Which frames hold speech in this band.

        They stand above the noise, lie within 32 dB of the loudest speech, and are part of
        something that behaves like a voice.
        """
        found = self.usable & self._above_noise(band) & self._voice_like
        if not found.any():
            return found
        levels = decibels(np.maximum(self.powers - self.noise, 0)[:, band.inside].sum(axis=1))
        top, floor = percentile(levels[found], 95), decibels(self.noise[band.inside].sum())
        # Babble rises well above its own floor, and would fill the pauses with other voices.
        audible_db = decibels(self.powers[:, band.inside].sum(axis=1)[self._audible])
        clear_db = np.clip(4 * np.ptp(percentile(audible_db, [2, 15])), *_CLEAR_DB)
        return found & (levels > max(top - _RANGE_DB, min(floor + clear_db, top - _ALWAYS_DB)))

    def _above_noise(self, band: Band) -> np.ndarray:
        return self._audible & (self._excess_db[:, band.inside].mean(axis=1) > _ABOVE_NOISE_DB)

    @cached_property
    def _excess_db(self) -> np.ndarray:
        return decibels(np.maximum(self.powers / self.noise, 1))

    @cached_property
    def _voice_like(self) -> np.ndarray:
        """Within a second each way, speech is voiced, broad, ever-changing and in syllables.

        Hum never rises above the floor, tones are narrow, and the partials of music hold still.
        """
        active = self._above_noise(CORE)
        if not active.any():
            return active
        (total, rest), fine = self._fine_structure()
        levels, breadth = decibels(total), decibels(rest / total)
        active &= levels > percentile(levels[active], 95) - 2 * _RANGE_DB
        steadiness = []
        for lag in _STEADY_LAGS:
            likeness = _with_earlier(fine, lag)
            steadiness.append(_around(likeness, active & np.roll(active, lag)))
        core = decibels(self.powers[:, CORE.inside].sum(axis=1))
        swing = np.sqrt(moving_mean((core - moving_mean(core, 51)) ** 2, _CONTEXT_FRAMES))
        return (
            (np.max(steadiness, axis=0) < np.interp(swing, *_MOST_STEADY))
            & (_around(breadth, active) > _LEAST_BREADTH_DB)
            & (_around(self.f0_hz > 0, active) > _LEAST_VOICED)
            & (swing > _LEAST_SWING_DB)
        )

    def _fine_structure(self) -> tuple[np.ndarray, np.ndarray]:
        """What ``kernels.bands.fine_structure`` gives, with a column for each frame."""
        spectra, audible = self.spectra, self._audible[::4]
        sample = spectra.powers[:, _HARMONIC_BINS, ::4] * self._gains[..., ::4]
        noise = _floor(_columns(sample, len(audible)), audible, 1)
        totals, fine = spectra.blocks(2), spectra.blocks(len(noise))
        fine_structure(spectra.powers, self._gains, _HARMONIC_BINS.start, noise, totals, fine)
        return _columns(totals, spectra.count).T, _columns(fine, spectra.count).T


@lru_cache(maxsize=8)
def activity_settings(sample_rate: int) -> Settings:
    """The frames of voice activity, up to 8 kHz if the sample rate allows and otherwise 4 kHz."""
    return Settings(ceiling_hz=8000 if sample_rate >= 16000 else 4000, hop_s=HOP_S)


def decibels(power: np.ndarray) -> np.ndarray:
    """10 log10, with a floor far below any sound."""
    return 10 * np.log10(power + 1e-20)


def percentile(values: np.ndarray, percent: float | list[float]) -> np.ndarray:
    """As ``np.percentile`` of finite values, without its overhead."""
    ranks = np.multiply(percent, (len(values) - 1) / 100)
    return np.interp(ranks, np.arange(len(values)), np.sort(values))


def moving_mean(values: np.ndarray, width: int) -> np.ndarray:
    """Along the first axis, with the ends mirrored."""
    from scipy.ndimage import uniform_filter1d

    return uniform_filter1d(values.T, width).T if width > 1 else values


@lru_cache(maxsize=2)
def _bands(settings: Settings) -> FilterBank:
    """The last band that the spectrum reaches takes its last bin, and any others are empty."""
    hz = bin_hz(settings)
    return FilterBank.between(np.where(hz[-1] > EDGES_HZ, hz.searchsorted(EDGES_HZ), len(hz)))


def _columns(blocks: np.ndarray, frames: int) -> np.ndarray:
    """As ``lanes.unpack``, but a column lies together in memory, which suits sums over a row."""
    return blocks.transpose(1, 0, 2).reshape(blocks.shape[1], -1)[:, :frames].T


def _with_earlier(columns: np.ndarray, lag: int) -> np.ndarray:
    """Each column's dot product with the one ``lag`` before it, counting round from the end."""
    lag %= columns.shape[1]
    rest = columns.shape[1] - lag
    pairs = (columns[:, :lag], columns[:, rest:]), (columns[:, lag:], columns[:, :rest])
    return np.concatenate([np.einsum("kt,kt->t", *pair) for pair in pairs])


def _around(values: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """The mean of the counted frames in each frame's context."""
    weights = counted.astype(float)
    total, count = (moving_mean(v, _CONTEXT_FRAMES) for v in (values * weights, weights))
    return total / (count + 1e-6)


def _floor(powers: np.ndarray, audible: np.ndarray, smoothing: int) -> np.ndarray:
    """The noise in each column. Digital silence, such as padding, says nothing of it."""
    if audible.any() and not audible.all():
        powers = powers.T.compress(audible, axis=1).T
    rank = len(powers) * _NOISE_PERCENTILE // 100
    lowest = np.partition(moving_mean(powers, smoothing).T, rank)[:, rank]
    return _NOISE_BIAS * np.maximum(lowest, 1e-20)
