"""A source-filter synthesiser, for sounds whose poles and zeros are known."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.optimize import brentq
from scipy.signal import lfilter, resample_poly

Resonances = tuple[tuple[float, float], ...]  # (frequency, bandwidth) in Hz

PULSES = ("impulse", "rosenberg", "klatt", "lf")


class Filter(Protocol):
    """A vocal tract of any kind."""

    def filtered(self, source: np.ndarray, rate: int) -> np.ndarray:
        """The sound that this source makes."""


@dataclass(frozen=True)
class Tract:
    """A vocal tract's transfer function, as a cascade of resonators and anti-resonators."""

    poles: Resonances
    zeros: Resonances = ()

    def polynomials(self, rate: int) -> tuple[np.ndarray, np.ndarray]:
        """B and A with unit gain at 0 Hz. Resonances above Nyquist are left out."""

        def polynomial(resonances: Resonances) -> np.ndarray:
            product = np.ones(1)
            for hz, bandwidth in resonances:
                if hz < rate / 2:
                    root = np.exp(np.pi * (2j * hz - bandwidth) / rate)
                    product = np.convolve(product, [1, -2 * root.real, abs(root) ** 2])
            return product / product.sum()

        return polynomial(self.zeros), polynomial(self.poles)

    def filtered(self, source: np.ndarray, rate: int) -> np.ndarray:
        """The sound that this source makes."""
        return lfilter(*self.polynomials(rate), source)


@dataclass(frozen=True)
class Voice:
    """A glottal source, with the radiation at the lips folded in.

    Attributes:
        f0_hz: Mean fundamental frequency.
        pulse: Shape of the flow derivative, from ``PULSES``.
        open_quotient: Share of each period for which the glottis is open.
        tilt_hz: Corners of first-order low-pass filters on the source.
        glide: Change of f0, in octaves a second.
        jitter: Relative standard deviation of the period.
        shimmer: Relative standard deviation of the amplitude.
        breath: RMS of aspiration noise relative to the source's.
        oversampling: 1 puts pulses on whole samples, with the aliasing that this brings.
    """

    f0_hz: float
    pulse: str = "impulse"
    open_quotient: float = 0.6
    tilt_hz: tuple[float, ...] = ()
    glide: float = 0.0
    jitter: float = 0.0
    shimmer: float = 0.0
    breath: float = 0.0
    oversampling: int = 4


def synthesise(
    tract: Filter, voice: Voice, seconds: float, rate: int, rng: np.random.Generator
) -> np.ndarray:
    """Filter the glottal source through the tract, giving a steady sound with unit RMS."""
    settling = round(0.06 * rate)
    source = _source(voice, settling + round(seconds * rate), rate, rng)
    sound = tract.filtered(source, rate)[settling:]
    return (sound - sound.mean()) / sound.std()


def _source(voice: Voice, count: int, rate: int, rng: np.random.Generator) -> np.ndarray:
    times = np.arange(count * voice.oversampling) / (rate * voice.oversampling)
    starts = [-rng.random() / voice.f0_hz]
    while starts[-1] <= times[-1]:
        f0 = voice.f0_hz * 2 ** (voice.glide * (starts[-1] - times[-1] / 2))
        starts.append(starts[-1] + (1 + voice.jitter * rng.standard_normal()) / f0)
    cycle, phase = np.divmod(np.interp(times, starts, np.arange(len(starts))), 1)
    amplitudes = 1 + voice.shimmer * rng.standard_normal(len(starts))
    pulses = _pulse(voice, phase) * amplitudes[cycle.astype(int)]
    source = resample_poly(pulses - pulses.mean(), 1, voice.oversampling, window=("kaiser", 4))
    for corner_hz in voice.tilt_hz:
        source = lfilter([1], [1, -np.exp(-2 * np.pi * corner_hz / rate)], source)
    return source + voice.breath * source.std() * rng.standard_normal(count)


def _pulse(voice: Voice, phase: np.ndarray) -> np.ndarray:
    t = phase / voice.open_quotient  # the glottis closes at 1
    if voice.pulse == "impulse":
        return (np.diff(phase, prepend=0) < 0).astype(float)
    if voice.pulse == "lf":
        return _liljencrants_fant(t, 1 / voice.open_quotient)
    if voice.pulse == "klatt":
        flow = t**2 * (1 - t)
    else:
        peak = 0.7
        rising, falling = np.sin(np.pi / 2 * t / peak) ** 2, np.cos(np.pi / 2 * (t - peak) / 0.3)
        flow = np.where(t < peak, rising, falling)
    return np.diff(np.where(t < 1, flow, 0), prepend=0)


def _liljencrants_fant(t: np.ndarray, period: float) -> np.ndarray:
    """The LF flow derivative: a growing sinusoid and an exponential return, with no net flow."""
    turn, recovery = np.pi / 0.76, 0.06 / period

    def derivative(at: np.ndarray, growth: float) -> np.ndarray:
        opening = -np.exp(growth * (np.minimum(at, 1) - 1)) * np.sin(turn * at) / np.sin(turn)
        return np.where(at < 1, opening, -np.exp(-np.maximum(at - 1, 0) / recovery))

    cycle = np.linspace(0, period, 400)
    return derivative(t, brentq(lambda growth: derivative(cycle, growth).sum(), -5, 20))
