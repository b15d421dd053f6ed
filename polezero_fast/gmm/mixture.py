"""Gaussian mixtures, and their densities as one matrix product.

A Gaussian's log density is linear in the terms (x_i x_j, x_i, 1) of a frame, and Baum-Welch
statistics are sums of the same terms. Frames are whitened first, so that float32 is enough.
"""

from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from polezero_fast.arguments import check_fields
from polezero_fast.caching import cached_property
from polezero_fast.errors import PolezeroError
from polezero_fast.kernels import lanes
from polezero_fast.kernels.posteriors import TILE, log_posteriors, sum_statistics

MAX_DIMENSIONS = 256
_FRAMES_PER_SUM = 4096  # longer sums go on in float64


@dataclass(frozen=True, eq=False)
class Mixture:
    """A Gaussian mixture model.

    Attributes:
        weights: Shape ``(components,)``.
        means: Shape ``(components, dimensions)``.
        covariances: Shape ``(components, dimensions, dimensions)``, or that of the means if they
            are diagonal.
    """

    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    def __post_init__(self) -> None:
        check_fields(self)


@dataclass(frozen=True, eq=False)
class Whitening:
    """The affine map that gives frames zero mean and unit covariance (or unit variances)."""

    centre: np.ndarray
    spread: np.ndarray  # a Cholesky factor, or standard deviations

    @classmethod
    def of(cls, centre: np.ndarray, covariance: np.ndarray) -> Whitening:
        """The whitening of frames with this mean and this full or diagonal covariance."""
        if covariance.ndim == 1:
            return cls(centre, np.sqrt(covariance))
        return cls(centre, np.linalg.cholesky(covariance + 1e-9 * np.diag(np.diag(covariance))))

    @classmethod
    def around(cls, mixture: Mixture) -> Whitening:
        """The whitening of the frames that a mixture describes."""
        centre = mixture.weights @ mixture.means
        offsets, within = (
            mixture.means - centre,
            np.tensordot(mixture.weights, mixture.covariances, 1),
        )
        between = offsets.T * mixture.weights @ offsets
        return cls.of(centre, within + (between if within.ndim == 2 else np.diag(between)))

    @property
    def full(self) -> bool:
        """Whether covariances are full."""
        return self.spread.ndim == 2

    @cached_property
    def _inverse(self) -> np.ndarray:
        return np.linalg.inv(self.spread) if self.full else 1 / self.spread

    def whiten(self, points: np.ndarray) -> np.ndarray:
        """Map each row to the whitened coordinates."""
        if self.full:
            return (points - self.centre) @ self._inverse.T
        return (points - self.centre) / self.spread

    def unwhiten(self, points: np.ndarray) -> np.ndarray:
        """The inverse of ``whiten``."""
        return self.centre + (points @ self.spread.T if self.full else points * self.spread)

    def whitened(self, mixture: Mixture) -> Mixture:
        """The same mixture, in the whitened coordinates."""
        return Mixture(
            mixture.weights, self.whiten(mixture.means), _scaled(mixture.covariances, self._inverse)
        )

    def unwhitened(self, mixture: Mixture) -> Mixture:
        """The inverse of ``whitened``."""
        return Mixture(
            mixture.weights, self.unwhiten(mixture.means), _scaled(mixture.covariances, self.spread)
        )


class Densities:
    """Evaluates the weighted log density of each component of a whitened mixture."""

    def __init__(self, mixture: Mixture) -> None:
        means, covariances = mixture.means, mixture.covariances
        self.full = covariances.ndim == 3
        if self.full:
            self.precisions, log_volumes = (
                np.linalg.inv(covariances),
                np.linalg.slogdet(covariances)[1],
            )
            rows, columns = np.tril_indices(means.shape[1])
            quadratic = self.precisions[:, rows, columns] * np.where(rows == columns, -0.5, -1)
        else:
            self.precisions, log_volumes = 1 / covariances, np.log(covariances).sum(axis=1)
            quadratic = -0.5 * self.precisions
        linear = self.times_precisions(means)
        constant = np.log(np.maximum(mixture.weights, 1e-300))
        constant -= 0.5 * (log_volumes + (linear * means).sum(axis=1))
        self.coefficients = _floats(np.column_stack([quadratic, linear, constant]))

    def times_precisions(self, vectors: np.ndarray) -> np.ndarray:
        """Multiply vectors ``(..., components, dimensions)`` by their inverse covariances."""
        if self.full:
            return (self.precisions @ vectors[..., None])[..., 0]
        return self.precisions * vectors

    def log_posteriors(self, frames: np.ndarray) -> np.ndarray:
        """Of each component, in shape ``(frames, components)``."""
        count, width = self.coefficients.shape
        blocks = lanes.empty(ceil(len(frames) / lanes.WIDTH), count)
        log_posteriors(self.coefficients, _floats(frames), lanes.empty(1, width), blocks)
        return lanes.unpack(blocks, len(frames))

    def weighted_sums(
        self, frames: np.ndarray, kept: int, values: np.ndarray | None = None
    ) -> tuple[np.ndarray, float]:
        """Sum the last ``kept`` of the frames' terms (x_i x_j, x_i, 1) and any further ``values``.

        Returns:
            For each component, the sums weighted by its posteriors. Then the frames' total log
            likelihood, which lacks a constant.
        """
        values = frames[:, :0] if values is None else values
        (count, width), blocks = self.coefficients.shape, ceil(kept / lanes.WIDTH)
        room = lanes.empty(1, count + width + values.shape[1] + blocks * TILE)
        odds = lanes.empty(count, TILE // lanes.WIDTH).reshape(count, TILE)
        part = lanes.empty(blocks, count)
        sums, likelihood = np.zeros(part.shape), 0.0
        for first in range(0, len(frames), _FRAMES_PER_SUM):
            chunks = (_floats(rows[first : first + _FRAMES_PER_SUM]) for rows in (frames, values))
            likelihood += sum_statistics(self.coefficients, *chunks, kept, room, odds, part)
            sums += part
        return sums.transpose(1, 0, 2).reshape(count, -1)[:, :kept], likelihood


def evaluator(mixture: Mixture) -> tuple[Whitening, Densities]:
    """A mixture's own whitening, and its densities for frames so whitened."""
    whitening = Whitening.around(mixture)
    return whitening, Densities(whitening.whitened(mixture))


def checked_frames(frames: ArrayLike, dimensions: int | None = None) -> np.ndarray:
    """Refuse anything but finite rows of the right length."""
    array = np.asarray(frames)
    width = array.shape[1] if array.ndim == 2 else 0
    if array.dtype.kind not in "fiu" or not 0 < width <= MAX_DIMENSIONS or not len(array):
        raise PolezeroError(
            f"The frames are {array.dtype} of shape {array.shape}. Give numbers of shape "
            f"(frames, dimensions), with one frame or more and up to {MAX_DIMENSIONS} dimensions."
        )
    if dimensions not in (None, width):
        raise PolezeroError(
            f"The frames have {width} dimensions and the model has {dimensions}. "
            "Use the features that it was trained on."
        )
    if not np.isfinite(array).all():
        raise PolezeroError("The frames hold NaN or infinity. Drop those rows first.")
    return array


def one_blas_thread() -> AbstractContextManager[Any]:
    """Limit BLAS to one thread: more gain nothing on small products, and change their rounding."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _floats(rows: np.ndarray) -> np.ndarray:
    """In the one form that the kernels are compiled for."""
    return np.require(rows, np.float32, ["C", "W", "A"])


def _scaled(covariances: np.ndarray, scale: np.ndarray) -> np.ndarray:
    return scale @ covariances @ scale.T if scale.ndim == 2 else covariances * scale**2
