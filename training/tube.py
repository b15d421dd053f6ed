"""A transmission-line model of the pharynx, mouth, nose and sinuses.

Each cavity is a chain of short lossy tubes (Flanagan, Speech Analysis, Synthesis and Perception,
chapter 3), and each sinus a Helmholtz resonator on the nose's wall. Nothing here is a ratio of
polynomials, so the poles and zeros are a truth that our fit did not shape. Units are cgs.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.signal import fftconvolve

from polezero_fast.simulate.synthesis import Resonances

DENSITY, SOUND_SPEED = 1.14e-3, 35_000
# Viscous and heat losses grow as the root of frequency. They are held at their values at 1 kHz.
_VISCOUS, _THERMAL = 0.0258, 7.2e-9
_WALL_MASS, _WALL_RESISTANCE = 1.5, 1600  # per unit of area
# How far the closure lies from the velum, as a share of the mouth's length.
PLACES = {"bilabial": (0.95, 1.0), "alveolar": (0.62, 0.82), "velar": (0.15, 0.4)}


class Duct(NamedTuple):
    """Tubes of equal length. ``folds`` is the perimeter over that of a circle of the same area."""

    areas: np.ndarray
    length: float
    folds: float = 1.0


class Sinus(NamedTuple):
    """A side cavity that opens at ``place``: 0 is the nasopharynx's end, and 1 the nostril."""

    place: float
    hz: float
    bandwidth_hz: float
    volume: float


class Airway(NamedTuple):
    """One way from the nasopharynx to the open air."""

    duct: Duct
    sinuses: tuple[Sinus, ...] = ()


class _Port(NamedTuple):
    """Pressure and volume velocity at one place, and the volume velocity that is then radiated."""

    pressure: np.ndarray
    flow: np.ndarray
    radiated: np.ndarray


@dataclass(frozen=True)
class Tube:
    """The airways above the glottis. With no ``passages`` the velum is shut."""

    pharynx: Duct
    mouth: Duct
    mouth_open: bool
    nasopharynx: Duct
    passages: tuple[Airway, ...]
    glottal_conductance: float = 1 / 150

    def response(self, hz: np.ndarray) -> np.ndarray:
        """The radiated volume velocity over the glottal one."""
        radiated, source = self._flows(2j * np.pi * np.maximum(hz, 1e-3))
        return radiated / source

    def poles(self, top_hz: float) -> Resonances:
        """The resonances up to ``top_hz``."""
        return _roots(lambda s: self._flows(s)[1], top_hz)

    def zeros(self, top_hz: float) -> Resonances:
        """The anti-resonances up to ``top_hz``."""
        return _roots(lambda s: self._flows(s)[0], top_hz)

    def oral(self) -> Tube:
        """The same tract with its velum shut."""
        return replace(self, passages=())

    def filtered(self, source: np.ndarray, rate: int) -> np.ndarray:
        """The sound that this source makes."""
        size = 2 ** int(np.log2(0.2 * rate))
        impulse = np.fft.irfft(self.response(np.fft.rfftfreq(size, 1 / rate)))
        # Cutting the response off at Nyquist makes it ring before time 0 as well.
        return fftconvolve(source, np.roll(impulse, size // 16))[size // 16 :][: len(source)]

    def _flows(self, s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The transfer function's numerator and denominator. Nothing is divided out of them."""
        shut = _Port(np.ones_like(s), 0 * s, 0 * s)
        port = _upstream(self.mouth, _opening(self.mouth, s) if self.mouth_open else shut, s)
        if self.passages:
            nose = shut
            for duct, sinuses in self.passages:
                nose = _joined(nose, _upstream(duct, _opening(duct, s), s, sinuses))
            port = _joined(port, _upstream(self.nasopharynx, nose, s))
        port = _upstream(self.pharynx, port, s)
        return port.radiated, port.flow + self.glottal_conductance * port.pressure


def random_tube(
    rng: np.random.Generator, size: float = 1.0, place: str | None = None, passages: int = 1
) -> Tube:
    """A nasal stop at one of ``PLACES`` or, with no place, a nasalised vowel.

    ``size`` scales the frequencies: 1 for a man, 1.17 for a woman.
    """

    def duct(areas: np.ndarray, length: float, folds: float = 1.0) -> Duct:
        varied = areas * rng.lognormal(0, 0.1, len(areas))
        return Duct(varied / size**1.5, length * rng.normal(1, 0.04) / size, folds)

    # Three cosine modes of the log area span the vowels, and the tongue's shape in a nasal.
    along = (np.arange(16) + 0.5) / 16
    modes = rng.uniform(-1, 1, 3) * [1.1, 0.6, 0.9] * (0.5 if place else 1)
    areas = 3 * np.exp(modes @ np.cos(np.pi * np.outer([1, 2, 3], along)))
    areas[0], mouth, mouth_cm = rng.uniform(0.7, 2), areas[8:], 8.3
    if place:
        mouth_cm *= rng.uniform(*PLACES[place])
        mouth = mouth * np.linspace(1, rng.uniform(0.15, 0.9), 8)
    velum = rng.uniform(0.8, 2.5) if place else rng.uniform(0.15, 1)
    width, nostril = rng.uniform(2, 4.5), rng.uniform(0.5, 1.3)
    cavity = np.interp(np.arange(8), [0, 2, 4, 6, 7], [3, width, width, 1.6, nostril])
    share = rng.uniform(0.25, 0.45)
    sides = [
        duct(part * cavity, 8, rng.uniform(1, 7))
        for part in ([1.0] if passages == 1 else [share, 1 - share])
    ]
    sinuses = [
        Sinus(rng.uniform(*at), size * rng.uniform(*hz), rng.uniform(30, 160), rng.uniform(*cm3))
        for at, hz, cm3 in (
            ((0.3, 0.6), (400, 680), (4, 30)),  # maxillary
            ((0.5, 0.8), (650, 1000), (1, 14)),  # frontal
            ((0.0, 0.3), (950, 1500), (1, 12)),  # sphenoid
            ((0.2, 0.6), (1500, 2400), (0.3, 4)),  # ethmoid
        )
        if rng.random() < 0.75
    ]
    return Tube(
        duct(areas[:8], 8.7),
        duct(mouth, mouth_cm, rng.uniform(1, 9 if place else 3)),
        place is None,
        duct(np.linspace(velum, 3, 3), 3.4, 1.5),
        tuple(Airway(side, tuple(sinuses[n :: len(sides)])) for n, side in enumerate(sides)),
        1 / rng.uniform(80, 400),
    )


def _opening(duct: Duct, s: np.ndarray) -> _Port:
    """A piston in a baffle, as a resistance in parallel with a mass."""
    area = duct.areas[-1]
    resistance = 128 * DENSITY * SOUND_SPEED / (9 * np.pi**2 * area)
    mass = 8 * DENSITY / (3 * np.pi * np.sqrt(np.pi * area))
    flow = 1 + s * mass / resistance
    return _Port(s * mass, flow, flow)


def _upstream(duct: Duct, port: _Port, s: np.ndarray, sinuses: tuple[Sinus, ...] = ()) -> _Port:
    """Carry a port from a duct's far end to its entrance, by the chain matrix of each tube."""
    count, areas = len(duct.areas), duct.areas[:, None]
    perimeters = 2 * np.sqrt(np.pi * areas)
    series = s * DENSITY / areas + _VISCOUS * duct.folds * perimeters / areas**2
    shunt = s * areas / (DENSITY * SOUND_SPEED**2) + perimeters * (
        _THERMAL * duct.folds + 1 / (_WALL_RESISTANCE + s * _WALL_MASS)
    )
    propagation = np.sqrt(series * shunt)
    cosh = np.cosh(propagation * duct.length / count)
    sinh = np.sinh(propagation * duct.length / count) / propagation
    for n in reversed(range(count)):
        port = _Port(
            cosh[n] * port.pressure + series[n] * sinh[n] * port.flow,
            shunt[n] * sinh[n] * port.pressure + cosh[n] * port.flow,
            port.radiated,
        )
        for sinus in sinuses:
            if int(sinus.place * count) == n:
                pressure = (
                    1 + s * (s + 2 * np.pi * sinus.bandwidth_hz) / (2 * np.pi * sinus.hz) ** 2
                )
                flow = s * sinus.volume / (DENSITY * SOUND_SPEED**2)
                port = _joined(port, _Port(pressure, flow, 0 * s))
    return port


def _joined(a: _Port, b: _Port) -> _Port:
    """Two branches at one junction: each is scaled to the other's pressure."""
    return _Port(
        a.pressure * b.pressure,
        a.flow * b.pressure + b.flow * a.pressure,
        a.radiated * b.pressure + b.radiated * a.pressure,
    )


def _roots(function: Callable[[np.ndarray], np.ndarray], top_hz: float) -> Resonances:
    """Roots near the frequency axis, by the secant method from starts all along it."""
    before = 2 * np.pi * (1j * np.arange(150, top_hz + 200, 70) - 50)
    s, was = before + 10, function(before)
    with np.errstate(all="ignore"):
        for _ in range(14):
            value = function(s)
            step = np.nan_to_num(value * (s - before) / (value - was))
            before, was, s = s, value, s - step / np.maximum(abs(step) / 1500, 1)
    found = s[(abs(step) < 0.1) & (s.imag > 2 * np.pi * 100) & (s.imag < 2 * np.pi * top_hz)]
    found = found[np.argsort(found.imag)]
    found = found[abs(np.diff(found, prepend=0)) > 5]
    return tuple((float(r.imag / (2 * np.pi)), float(abs(r.real) / np.pi)) for r in found)
