"""Elementary functions on lanes, each good to a few float32 roundings."""

from __future__ import annotations

from math import log as _ln
from math import pi

from polezero_fast.kernels.jit import inline
from polezero_fast.kernels.lanes import (
    Lanes,
    exponent,
    floor,
    maximum,
    minimum,
    scale,
    where,
)

_LN2 = _ln(2)


@inline
def log(x: Lanes) -> Lanes:
    """The natural log of a positive, normal x, by the artanh series of its mantissa."""
    power = exponent(x * 2**0.5)
    mantissa = scale(x, -power)
    t = (mantissa - 1) / (mantissa + 1)
    t2 = t * t
    return power * _LN2 + t * (2 + t2 * (2 / 3 + t2 * (2 / 5 + t2 * (2 / 7))))


@inline
def exp(x: Lanes) -> Lanes:
    """The exponential, which saturates outside [-80, 80]."""
    x = minimum(maximum(x, -80), 80)
    power = floor(x * (1 / _LN2) + 0.5)
    r = x - power * _LN2
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return scale(series, power)


@inline
def cos_sin(angle: Lanes) -> tuple[Lanes, Lanes]:
    """The cosine and sine, from the series of the half angle."""
    h = 0.5 * angle - pi * floor(angle * (0.5 / pi) + 0.5)
    q = h * h
    cos = 1 - q * (1 / 2 - q * (1 / 24 - q * (1 / 720 - q * (1 / 40320 - q * (1 / 3628800)))))
    sin = h * (1 - q * (1 / 6 - q * (1 / 120 - q * (1 / 5040 - q * (1 / 362880 - q / 39916800)))))
    return cos * cos - sin * sin, 2 * sin * cos


@inline
def angle_of(re: Lanes, im: Lanes) -> Lanes:
    """The angle of re + j|im|, in [0, pi]."""
    x, y = abs(re), abs(im)
    ratio = minimum(x, y) / maximum(maximum(x, y), 1e-30)
    t = (ratio - 0.41421356) / (1 + 0.41421356 * ratio)  # turned back by pi / 8
    q = t * t
    series = 1 - q * (1 / 3 - q * (1 / 5 - q * (1 / 7 - q * (1 / 9 - q * (1 / 11 - q * 0.067)))))
    octant = pi / 8 + t * series
    quadrant = where(y > x, pi / 2 - octant, octant)
    return where(re < 0, pi - quadrant, quadrant)
