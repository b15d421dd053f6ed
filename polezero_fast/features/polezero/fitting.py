"""Fitting B(z) / A(z) to log magnitudes, and finding its roots."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from polezero_fast.arguments import checked
from polezero_fast.errors import PolezeroError
from polezero_fast.features.settings import Settings
from polezero_fast.kernels import lanes
from polezero_fast.kernels.bfgs import refine, refine_groups
from polezero_fast.kernels.grid import make_grid
from polezero_fast.kernels.roots import NO_ROOT, resonances
from polezero_fast.kernels.stack import with_room_for
from polezero_fast.kernels.start import start

DB_PER_NEPER = 20 / np.log(10)
MAX_POINTS = 4096
# Frames that go through the kernels together. Fewer cost Python time, and more leave the cache.
BATCH = 2048


class Effort(NamedTuple):
    """Passes of the start, rounds of BFGS, steps in a round, and steps from a key frame."""

    passes: int
    rounds: int
    steps: int
    group_steps: int


# Set by judgement. docs/accuracy.md compares normal and high with BFGS run to convergence.
EFFORT = {"low": Effort(4, 1, 3, 1), "normal": Effort(7, 2, 4, 1), "high": Effort(20, 5, 16, 6)}


class Models(NamedTuple):
    """Minimum-phase fits, in blocks of lanes. Roots are as ``kernels.roots`` lists them."""

    b: np.ndarray
    a: np.ndarray
    zeros: np.ndarray
    poles: np.ndarray
    failed: np.ndarray

    @classmethod
    def of(cls, thetas: np.ndarray, errors_db: np.ndarray, settings: Settings) -> Models:
        """Find the roots of what ``fit_blocks`` gave, and reflect them into the unit circle."""
        b, a = thetas[:, : settings.zeros + 1].copy(), thetas[:, settings.zeros :].copy()
        a[:, 0] = 1
        failed = (~np.isfinite(errors_db)).astype(np.float32)
        return cls(b, a, roots_of(b, settings, failed), roots_of(a, settings, failed), failed)

    def coefficients(self, log_gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The filter coefficients b and a, with this log gain put into b, and a_0 = 1."""
        # A pole can converge onto the unit circle, and rounding could leave it just outside.
        inward = np.float32(1 - 2e-5) ** np.arange(self.a.shape[1], dtype=np.float32)[:, None]
        return self.b * np.exp(log_gains) / self.a[:, :1], self.a / self.a[:, :1] * inward


@dataclass(frozen=True)
class Fit:
    """Fitted models, one row per frame. A frame that could not be fitted is all NaN.

    Attributes:
        b: Numerators, shape ``(frames, zeros + 1)``, with the gain.
        a: Denominators, shape ``(frames, poles + 1)``, with ``a[:, 0] == 1``.
        rms_db: RMS distance from each model to its input, in dB.
    """

    b: np.ndarray
    a: np.ndarray
    rms_db: np.ndarray


@checked
def fit_spectra(
    log_magnitude: ArrayLike, zeros: int = 11, poles: int = 11, *, effort: str = "normal"
) -> Fit:
    """Fit a stable, minimum-phase pole-zero model to each spectrum, by least squared log error.

    Args:
        log_magnitude: Shape ``(frames, K)``: natural logs, at ``w_k = pi * (k + 0.5) / K``.
        zeros: Order of the numerator.
        poles: Order of the denominator.
        effort: ``"low"``, ``"normal"`` or ``"high"``.

    Example:
        >>> w = np.pi * (np.arange(64) + 0.5) / 64
        >>> one_pair = -np.log(abs(1 - np.exp(-1j * w) + 0.8 * np.exp(-2j * w)))
        >>> fit_spectra([one_pair], zeros=0, poles=2).a.round(3)
        array([[ 1. , -1. ,  0.8]])
    """
    settings = Settings(zeros=zeros, poles=poles, effort=effort)
    spectra = _checked(log_magnitude, settings.zeros + settings.poles + 1)
    frames = len(spectra)
    b, a = np.empty((frames, settings.zeros + 1)), np.empty((frames, settings.poles + 1))
    rms_db = np.empty(frames)
    for first in range(0, frames, BATCH):
        rows = slice(first, first + BATCH)
        count, means = len(spectra[rows]), spectra[rows].mean(axis=1, keepdims=True, dtype=float)
        blocks = lanes.pack((spectra[rows] - means).astype(np.float32))
        thetas, errors_db = with_room_for(spectra.shape[1], partial(fit_blocks, blocks, settings))
        models = Models.of(thetas, errors_db, settings)
        valid = np.where(models.failed, np.nan, 1)
        batch_b, batch_a = models.coefficients(np.zeros(1))
        b[rows] = lanes.unpack(batch_b * valid, count) * np.exp(means)
        a[rows] = lanes.unpack(batch_a * valid, count)
        rms_db[rows] = lanes.unpack(errors_db * valid, count)[:, 0]
    return Fit(b, a, rms_db)


def fit_blocks(
    log_magnitudes: np.ndarray, settings: Settings, keys: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The parameters and RMS error in dB of a pole-zero model of each zero-mean log magnitude.

    The first ``keys`` blocks, by default all, get least squares and then BFGS. Each later frame
    starts from the model that lies a multiple of ``keys`` blocks before it.
    """
    blocks, points, _ = log_magnitudes.shape
    grid, effort = make_grid(points, settings.zeros, settings.poles), EFFORT[settings.effort]
    thetas, costs = lanes.empty(blocks, grid.zeros + grid.poles + 1), lanes.empty(blocks, 1)
    start(grid, log_magnitudes, effort.passes, thetas[:keys])
    refine(grid, log_magnitudes, effort.rounds, effort.steps, thetas[:keys], costs)
    if keys and keys < blocks:
        refine_groups(grid, log_magnitudes, keys, effort.group_steps, thetas, costs)
    return thetas, np.sqrt(costs * np.float32(DB_PER_NEPER**2 / points))


def paired(roots: np.ndarray) -> np.ndarray:
    """What ``roots_of`` gave, with each frequency before its bandwidth, and NaN for no root."""
    hz, bandwidths = np.split(roots, 2, axis=1)
    pairs = np.where(
        hz[:, :, None] < NO_ROOT, np.stack([hz, bandwidths], axis=2), np.float32("nan")
    )
    return pairs.reshape(roots.shape)


def roots_of(polynomials: np.ndarray, settings: Settings, failed: np.ndarray) -> np.ndarray:
    """Frequencies, then bandwidths, of the complex roots. Marks ``failed`` where none settle."""
    roots = lanes.empty(len(polynomials), (polynomials.shape[1] - 1) // 2 * 2)
    resonances(polynomials, float(settings.analysis_rate), roots, failed)
    return roots


def _checked(log_magnitude: ArrayLike, parameters: int) -> np.ndarray:
    spectra = np.atleast_2d(log_magnitude)
    if spectra.ndim != 2 or spectra.dtype.kind not in "fiu":
        raise PolezeroError(
            f"log_magnitude is {spectra.dtype} of shape {spectra.shape}. "
            "Give real numbers of shape (frames, K)."
        )
    if not parameters <= spectra.shape[1] <= MAX_POINTS:
        raise PolezeroError(
            f"log_magnitude has {spectra.shape[1]} frequencies. These orders need from "
            f"{parameters} to {MAX_POINTS}: change the grid or the orders."
        )
    unusable = ~np.isfinite(spectra).all(axis=1)
    if unusable.any():
        raise PolezeroError(
            f"Frame {unusable.argmax()} of log_magnitude holds NaN or infinity. "
            "Put a floor under the magnitude before taking its log."
        )
    return spectra
