"""The conditions of a recording: its band, noise and reverberation, and the voice's pitch."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from polezero_fast.features.quality.activity import (
    CENTRES_HZ,
    CORE,
    EDGES_HZ,
    HOP_S,
    WIDTHS_HZ,
    Band,
    VoiceActivity,
    decibels,
    moving_mean,
    percentile,
)

# Above this, noise no longer matters, and the floor is the recorder's or the codec's own.
CLEAN_SNR_DB = 40.0
# Wideband speech often fades above 6 kHz, and upsampled telephone speech is gone by this.
NARROW_AT_MOST_HZ = 4400
# The edges of the band, as falls of the long-term spectrum. Set on clean speech and calls of
# LibriSpeech's dev-clean speakers.
_LOW_EDGE_DB, _CLIFF_DB, _FADED_DB = 15, 18, 60
_JUST_BELOW = np.array([Band(0.7 * hz, hz + 1).inside for hz in CENTRES_HZ], float)
_JUST_BELOW /= _JUST_BELOW.sum(axis=1, keepdims=True)  # a mean over the half octave under a band
_TELEPHONE = Band(180, NARROW_AT_MOST_HZ)
_ARTICULATION_FRAMES, _LOUD_DB = 3, 15
_DECAY_FRAMES, _DECAY_PERCENTILE = 8, 85


class Condition(NamedTuple):
    """What a stretch of speech was recorded in.

    Attributes:
        seconds: Of detected speech.
        speech_db: Its long-term spectrum, noise included, at ``activity.CENTRES_HZ``: power in each
            Hz, relative to its total in the core band.
        noise_db: The noise floor's, on the same scale.
        decay_s: The time that the sound would take to fall by 60 dB at the rate of its faster
            decays. It rises with reverberation, but is no measured RT60.
        f0_hz: The median. NaN where no frame is voiced.
        articulation_db: How far the spectrum's shape typically changes in 30 ms of loud speech.
            It is low in slow or spelled speech, and noise and rooms hardly move it.
    """

    seconds: float
    speech_db: np.ndarray
    noise_db: np.ndarray
    decay_s: float
    f0_hz: float
    articulation_db: float

    @classmethod
    def of(cls, activity: VoiceActivity) -> Condition | None:
        """Measure a chunk. None if it holds no speech."""
        speech = activity.core_speech
        if not speech.any():
            return None
        spectrum = activity.powers[speech].mean(axis=0, dtype=float)
        scale = WIDTHS_HZ * spectrum[CORE.inside].sum()
        f0_hz = activity.f0_hz[speech & (activity.f0_hz > 0)]
        return cls(
            float(speech.sum() * HOP_S),
            decibels(spectrum / scale).round(2),
            decibels(np.minimum(activity.noise, spectrum) / scale).round(2),
            _decay_s(activity, speech),
            float(np.median(f0_hz)) if len(f0_hz) else np.nan,
            _articulation_db(activity, speech),
        )

    @classmethod
    def pooled(cls, conditions: Sequence[Condition]) -> Condition:
        """The mean of several, each weighted by its amount of speech."""
        seconds, *others = map(np.array, zip(*conditions, strict=True))
        means = []
        for values in others:
            known = np.isfinite(values.reshape(len(seconds), -1)[:, 0])
            rows = known if known.any() else ~known
            means.append(np.average(values[rows], axis=0, weights=seconds[rows]))
        return cls(float(seconds.sum()), means[0], means[1], *map(float, means[2:]))

    def snr_db(self, band: Band) -> float:
        """Speech over noise in a band, up to ``CLEAN_SNR_DB``."""
        speech, noise = (band_power(db, band) for db in (self.speech_db, self.noise_db))
        return float(min(10 * np.log10(max(speech / noise - 1, 0.1)), CLEAN_SNR_DB))

    @property
    def band(self) -> Band:
        """The frequencies that the sound really fills, whatever its sample rate."""
        db, peak = self.speech_db, self.speech_db[CENTRES_HZ < 1000].max()
        # A high voice leaves the bass empty too, but not of the room's noise.
        floor = self.noise_db[Band(300, 1000).inside].mean()
        low = np.argmax((db > peak - _LOW_EDGE_DB) | (self.noise_db > floor))
        # The top is a cliff from which the spectrum never recovers, or a fade to nothing.
        beyond = np.maximum.accumulate(db[::-1])[::-1]
        gone = beyond < np.maximum(_JUST_BELOW @ db - _CLIFF_DB, peak - _FADED_DB)
        high = np.argmax(np.r_[gone & (CENTRES_HZ > 2000), True])
        return Band(float(EDGES_HZ[low]), float(EDGES_HZ[high]))

    @property
    def telephone(self) -> bool:
        """Whether the band is cut at both ends, as a telephone's is."""
        return is_telephone(self.band)


def is_telephone(band: Band) -> bool:
    """Whether a band is cut at both ends, as a telephone's is."""
    return band.low_hz > _TELEPHONE.low_hz and band.high_hz < _TELEPHONE.high_hz


def band_power(db: np.ndarray, band: Band) -> float:
    """The total of a spectrum that is given at ``CENTRES_HZ``, within a band."""
    return float((10 ** (db / 10) * WIDTHS_HZ)[band.inside].sum())


def _decay_s(activity: VoiceActivity, speech: np.ndarray) -> float:
    """No sound dies away faster than its room allows (Wen, Habets and Naylor, 2008)."""
    edges_hz = (400, 900, 1800, 3300)
    powers, noise = _between(activity.powers, edges_hz), _between(activity.noise, edges_hz)
    levels = decibels(np.maximum(moving_mean(powers, 3) - noise, noise / 2))
    falls = levels[:-_DECAY_FRAMES] - levels[_DECAY_FRAMES:]
    # Only falls that begin well above the noise, which would otherwise cut them short.
    high = levels > decibels(noise) + np.minimum(25, levels.max(axis=0) - decibels(noise) - 8)
    falls = falls[(high & speech[:, None])[:-_DECAY_FRAMES] & (falls > 0)]
    if not len(falls):
        return np.nan
    return float(60 * _DECAY_FRAMES * HOP_S / percentile(falls, _DECAY_PERCENTILE))


def _articulation_db(activity: VoiceActivity, speech: np.ndarray) -> float:
    powers = _between(activity.powers, (250, 450, 700, 1000, 1400, 1900, 2500, 3400))
    total = powers.sum(axis=1)
    loud = speech & (decibels(total) > percentile(decibels(total[speech]), 95) - _LOUD_DB)
    levels = decibels(powers + 1e-4 * total[:, None])  # deeper valleys are only noise
    lag = _ARTICULATION_FRAMES
    changes = (levels[lag:] - levels[:-lag])[loud[lag:] & loud[:-lag]].std(axis=1)
    return float(np.exp(np.log(changes + 0.1).mean())) if len(changes) else np.nan


def _between(powers: np.ndarray, edges_hz: Sequence[float]) -> np.ndarray:
    """The narrow bands, along the last axis, summed into wider ones."""
    starts = CENTRES_HZ.searchsorted(edges_hz)
    return np.array([powers[..., a:b].sum(axis=-1) for a, b in pairwise(starts)]).T
