"""A first look at a passage of audio: its spectrogram, its noise floor, and where its speech is."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from polezero_fast.features.frames import Excerpt
from polezero_fast.features.settings import Settings
from polezero_fast.features.spectra import Spectra, bin_hz
from polezero_fast.kernels import lanes, status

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
_STEADY_LAGS = (10, 18)  # the longer is one cycle of vibrato
_MOST_STEADY = (0, 7), (0.2, 0.6)  # by the swing in dB: speech in a room is steady, but swings
_LEAST_BREADTH_DB = -24
_LEAST_SWING_DB = 2.5
_LEAST_VOICED = 0.1


class Survey:
    """Frames of 40 ms, every 10 ms on the recording's grid.

    Attributes:
        powers: Shape ``(frames, bands)``: the power between each two of ``EDGES_HZ``.
        noise: The floor of each band, by minimum statistics (Martin, 2001).
        f0_hz: 0 where a frame is unvoiced.
        usable: False where a frame is silent, clipped, a pure tone or not finite.
        harmonics: Shape ``(frames, bins)``: the power spectrum up to 3.5 kHz.
    """

    def __init__(self, excerpt: Excerpt) -> None:
        self.excerpt, self.settings = excerpt, survey_settings(excerpt.sample_rate)
        spectra = Spectra([excerpt], self.settings)
        codes = lanes.unpack(spectra.codes, spectra.count)[:, 0]
        self._audible = (codes != status.SILENT) & (codes != status.NOT_FINITE)
        self.usable = codes == status.OK
        # Relative to the loudest frame, so that no level overflows.
        scaled = spectra.powers * np.exp(2 * (spectra.log_gains - spectra.log_gains.max()))
        hz = bin_hz(self.settings)
        starts = hz.searchsorted(EDGES_HZ[: EDGES_HZ.searchsorted(hz[-1])])
        sums = lanes.unpack(np.add.reduceat(scaled, starts, axis=1), spectra.count)
        self.powers = np.pad(sums, ((0, 0), (0, len(CENTRES_HZ) - len(starts)))) + 1e-20
        self.harmonics = lanes.unpack(scaled[:, : hz.searchsorted(3500)], spectra.count)
        self.f0_hz = lanes.unpack(spectra.pitch, spectra.count)[:, 0]
        self.noise = _floor(self.powers, self._audible, 5)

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
        top, floor = np.percentile(levels[found], 95), decibels(self.noise[band.inside].sum())
        # Babble rises well above its own floor, and would fill the pauses with other voices.
        heard = decibels(self.powers[self._audible][:, band.inside].sum(axis=1))
        clear_db = np.clip(4 * np.ptp(np.percentile(heard, [2, 15])), *_CLEAR_DB)
        return found & (levels > max(top - _RANGE_DB, min(floor + clear_db, top - _ALWAYS_DB)))

    def _above_noise(self, band: Band) -> np.ndarray:
        excess = decibels(np.maximum(self.powers / self.noise, 1)[:, band.inside])
        return self._audible & (excess.mean(axis=1) > _ABOVE_NOISE_DB)

    @cached_property
    def _voice_like(self) -> np.ndarray:
        """Within a second each way, speech is voiced, broad, ever-changing and in syllables.

        Hum never rises above the floor, tones are narrow, and the partials of music hold still.
        """
        active = self._above_noise(CORE)
        if not active.any():
            return active
        power = self.harmonics[:, 6:]
        power = np.maximum(power - _floor(power[::4], self._audible[::4], 1), 0) + 1e-20
        total, peak = power.sum(axis=1), power.max(axis=1, keepdims=True)
        levels = decibels(total)
        active &= levels > np.percentile(levels[active], 95) - 2 * _RANGE_DB
        # The share of the power outside the strongest 16 bins, which two tones would fill.
        breadth = decibels(np.partition(power, -16)[:, :-16].sum(axis=1) / total)
        fine = np.sqrt(np.sqrt(power / peak + 1e-4))
        fine -= moving_mean(fine.T, 13).T
        fine /= np.linalg.norm(fine, axis=1, keepdims=True) + 1e-9
        steadiness = [
            _around(np.vecdot(fine, np.roll(fine, lag, 0)), active & np.roll(active, lag))
            for lag in _STEADY_LAGS
        ]
        core = decibels(self.powers[:, CORE.inside].sum(axis=1))
        swing = np.sqrt(moving_mean((core - moving_mean(core, 51)) ** 2, _CONTEXT_FRAMES))
        return (
            (np.max(steadiness, axis=0) < np.interp(swing, *_MOST_STEADY))
            & (_around(breadth, active) > _LEAST_BREADTH_DB)
            & (_around(self.f0_hz > 0, active) > _LEAST_VOICED)
            & (swing > _LEAST_SWING_DB)
        )


def survey_settings(sample_rate: int) -> Settings:
    """The frames of a survey, up to 8 kHz if the sample rate allows and otherwise 4 kHz."""
    return Settings(ceiling_hz=8000 if sample_rate >= 16000 else 4000, hop_s=HOP_S)


def decibels(power: np.ndarray) -> np.ndarray:
    """10 log10, with a floor far below any sound."""
    return 10 * np.log10(power + 1e-20)


def moving_mean(values: np.ndarray, width: int) -> np.ndarray:
    """Along the first axis, with the ends mirrored."""
    from scipy.ndimage import uniform_filter1d

    return uniform_filter1d(values, width, axis=0)


def _around(values: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """The mean of the counted frames in each frame's context."""
    weights = counted.astype(float)
    total, count = (moving_mean(v, _CONTEXT_FRAMES) for v in (values * weights, weights))
    return total / (count + 1e-6)


def _floor(powers: np.ndarray, audible: np.ndarray, smoothing: int) -> np.ndarray:
    """The noise in each column. Digital silence, such as padding, says nothing of it."""
    smooth = moving_mean(powers[audible] if audible.any() else powers, smoothing)
    rank = len(smooth) * _NOISE_PERCENTILE // 100
    return _NOISE_BIAS * np.maximum(np.partition(smooth.T.copy(), rank)[:, rank], 1e-20)
