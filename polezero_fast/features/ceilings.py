"""Choosing a speaker's ceiling, so that it lies between the fourth formant and the fifth.

Fast Track (Barreda, 2021) tries many ceilings, since linear prediction must fill the band with a
set number of formants. The detector need not, so one sparse pass finds the scale of the voice.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

import numpy as np

from polezero_fast.features.arrow import as_numpy
from polezero_fast.features.frames import Excerpt, frame_count
from polezero_fast.features.measure import measure
from polezero_fast.features.settings import Settings

CEILINGS_HZ = (4000, 4500, 5000, 5500, 6000, 6500)
# Nine in ten of a speaker's F4 then lie well under the ceiling. Chosen on the training speakers.
_CEILING_OVER_F3 = 1.9
# Without enough vowels, the one that suits most voices.
_USUAL_HZ, _LEAST_FRAMES = 5500, 3
_MOST_FRAMES = 150
# The band above 4 kHz is empty if it has less than this share of the power near 3 kHz.
_EMPTY_SHARE = 3e-4


def chosen_ceiling(pieces: Sequence[tuple[np.ndarray, int]]) -> int:
    """The ceiling for some speech of one speaker, given as float32 samples and their rates."""
    allowed = [hz for hz in CEILINGS_HZ if all(2 * hz <= rate for _, rate in pieces)]
    if len(allowed) < 2 or all(_is_upsampled(*piece) for piece in pieces):
        return CEILINGS_HZ[0]
    seconds = sum(len(samples) / rate for samples, rate in pieces)
    hop_s = min(ceil(seconds / _MOST_FRAMES / 0.05) * 0.05, 1) or 1
    trial = Settings(ceiling_hz=min(5000, allowed[-1]), hop_s=hop_s, track=False, effort="low")
    excerpts = [Excerpt(x, rate, range(frame_count(trial, len(x), rate))) for x, rate in pieces]
    table = measure(excerpts, trial)
    vowels = (as_numpy(table["p_all_pole"]) > 0.5) & (as_numpy(table["f0_hz"]) > 0)
    f3s = as_numpy(table["pole3_hz"])[vowels]
    f3s = f3s[f3s > 0]
    wanted = _CEILING_OVER_F3 * np.median(f3s) if len(f3s) >= _LEAST_FRAMES else _USUAL_HZ
    return min(allowed[1:], key=lambda hz: abs(hz - wanted))


def _is_upsampled(samples: np.ndarray, rate: int) -> bool:
    """Whether the audio was once sampled at 8 kHz. Its band's edge would pass for a formant."""
    size = rate // 100  # so that each bin is 100 Hz
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    chosen = np.nan_to_num(frames[:: len(frames) // 20 + 1], posinf=0, neginf=0)
    powers = (abs(np.fft.rfft(chosen * np.blackman(size))) ** 2).sum(axis=0)
    return bool(powers[43:45].mean() < _EMPTY_SHARE * powers[28:34].mean())


def for_excerpt(excerpt: Excerpt, settings: Settings) -> Settings:
    """The settings, with an automatic ceiling chosen from these samples."""
    if not settings.auto_ceiling:
        return settings
    rate, samples = excerpt.sample_rate, excerpt.samples
    pieces = [
        (samples[round(a * rate) : round(b * rate)], rate)
        for a, b in spread(0, len(samples) / rate)
    ]
    return replace(settings, ceiling_hz=chosen_ceiling(pieces))


def spread(start_s: float, end_s: float, pieces: int = 8) -> list[tuple[float, float]]:
    """At most so many stretches of 2 s, spread over this time."""
    if end_s - start_s <= 2 * pieces:
        return [(start_s, end_s)]
    firsts = start_s + (np.arange(pieces) + 0.5) / pieces * (end_s - start_s) - 1
    return [(first, first + 2) for first in firsts.tolist()]
