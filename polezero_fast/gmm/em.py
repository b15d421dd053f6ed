"""Training a universal background model (UBM) by expectation-maximisation."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from polezero_fast.arguments import checked
from polezero_fast.errors import PolezeroError
from polezero_fast.features.settings import check_choice
from polezero_fast.gmm.mixture import (
    Densities,
    Mixture,
    Whitening,
    checked_frames,
    one_blas_thread,
)
from polezero_fast.gmm.statistics import baum_welch

FrameStream = Callable[[], Iterable[ArrayLike]]

MAX_COMPONENTS = 8192
# No variance, in any direction, falls below this share of the data's own. This and the
# sizes of the k-means start were set by judgement.
VARIANCE_FLOOR = 1e-3
_SEED_FRAMES_PER_COMPONENT, _MIN_SEED_FRAMES, _KMEANS_PASSES = 20, 8000, 8
# A training set up to this size is read once and kept; a larger one is read on every pass.
_KEPT_BYTES = 2**28


@checked
def train_ubm(
    frames: ArrayLike | FrameStream,
    components: int = 8,
    covariance: str = "full",
    *,
    iterations: int = 100,
    tolerance: float = 1e-3,
    seed: int = 0,
) -> Mixture:
    """Fit a Gaussian mixture by maximum likelihood.

    Args:
        frames: Shape ``(frames, dimensions)``. For a set too large for memory, a function that
            yields it afresh, in arrays of that shape, each time it is called.
        components: Number of Gaussians.
        covariance: ``"full"`` or ``"diag"``.
        iterations: The most passes of EM.
        tolerance: Stop when a pass gains less mean log likelihood than this.
        seed: The same seed and frames give the same model.

    Example:
        >>> frames = np.random.default_rng(0).normal(size=(500, 3))
        >>> train_ubm(frames, components=2, covariance="diag").covariances.shape
        (2, 3)
    """
    check_choice("covariance", covariance, ("full", "diag", "diagonal"))
    if not 1 <= components <= MAX_COMPONENTS:
        raise PolezeroError(f"components cannot be {components}. Give 1 to {MAX_COMPONENTS}.")
    stream = frames if callable(frames) else lambda: [frames]
    rng = np.random.default_rng(seed)
    with one_blas_thread():
        whitening, count, sample = _moments_and_sample(
            stream, components, covariance == "full", rng
        )
        mixture = _seeded(whitening.whiten(sample), components, whitening.full, rng)

        def whitened() -> Iterator[np.ndarray]:
            return (whitening.whiten(piece).astype(np.float32) for piece in _pieces(stream))

        kept = (
            [np.concatenate(list(whitened()))]
            if 4 * count * sample.shape[1] < _KEPT_BYTES
            else None
        )
        before = -np.inf
        for _ in range(iterations):
            mixture, likelihood = em_step(mixture, kept or whitened())
            if abs(likelihood - before) < tolerance:
                break
            before = likelihood
        return whitening.unwhitened(mixture)


def em_step(mixture: Mixture, pieces: Iterable[np.ndarray]) -> tuple[Mixture, float]:
    """One EM step on whitened frames: the new mixture, and the old one's mean log likelihood."""
    sums, likelihood = baum_welch(Densities(mixture), pieces)
    size, full = mixture.means.shape[1], mixture.covariances.ndim == 3
    counts = sums[:, -1]
    moments = sums / np.maximum(counts, 1e-10)[:, None]
    means = moments[:, -size - 1 : -1]
    if full:
        rows, columns = np.tril_indices(size)
        seconds = np.empty((len(means), size, size))
        seconds[:, rows, columns] = seconds[:, columns, rows] = moments[:, : len(rows)]
        variances, axes = np.linalg.eigh(seconds - means[:, :, None] * means[:, None])
        covariances = axes * np.maximum(variances, VARIANCE_FLOOR)[:, None] @ axes.mT
    else:
        covariances = np.maximum(moments[:, :size] - means**2, VARIANCE_FLOOR)
    total = counts.sum()
    for empty in np.flatnonzero(counts < 0.5):  # it takes half of the heaviest component
        heavy = counts.argmax()
        nudge = 0.2 * np.sqrt(np.diag(covariances[heavy]) if full else covariances[heavy])
        means[empty], means[heavy] = means[heavy] + nudge, means[heavy] - nudge
        counts[[empty, heavy]], covariances[empty] = counts[heavy] / 2, covariances[heavy]
    return Mixture(counts / counts.sum(), means, covariances), likelihood / total


def _pieces(stream: FrameStream) -> Iterator[np.ndarray]:
    size = None
    for piece in stream():
        frames = checked_frames(piece, size)
        size = frames.shape[1]
        yield from (frames[first : first + 2**15] for first in range(0, len(frames), 2**15))


def _moments_and_sample(
    stream: FrameStream, components: int, full: bool, rng: np.random.Generator
) -> tuple[Whitening, int, np.ndarray]:
    """In one pass: the frames' whitening, their number, and a uniform sample of them."""
    wanted = max(_MIN_SEED_FRAMES, _SEED_FRAMES_PER_COMPONENT * components)
    count, lots, sample = 0, np.empty(0), np.empty(0)
    for piece in _pieces(stream):
        if not count:
            origin, sample = piece[0].astype(float), piece[:0]
            total, products = np.zeros(len(origin)), np.zeros((len(origin), len(origin)))
        offsets = piece - origin
        count, total, products = (
            count + len(piece),
            total + offsets.sum(axis=0),
            products + offsets.T @ offsets,
        )
        drawn = rng.random(len(piece))
        lucky = drawn < (lots[-1] if len(lots) == wanted else 1)
        lots, sample = np.r_[lots, drawn[lucky]], np.concatenate([sample, piece[lucky]])
        winners = np.argsort(lots)[:wanted]
        lots, sample = lots[winners], sample[winners]
    if count < 2 * components:
        raise PolezeroError(
            f"{count} frames are too few for {components} components. Give more speech, or use "
            "fewer components."
        )
    mean = total / count
    covariance = products / count - np.outer(mean, mean)
    constant = np.flatnonzero(np.diag(covariance) <= 0)
    covariance[constant, constant] = 1
    return Whitening.of(origin + mean, covariance if full else np.diag(covariance)), count, sample


def _seeded(sample: np.ndarray, components: int, full: bool, rng: np.random.Generator) -> Mixture:
    """A start for EM: greedy k-means++ on the sample, then a few passes of k-means."""
    x = sample.astype(np.float32)
    lengths = (x * x).sum(axis=1)

    def distances(centres: np.ndarray) -> np.ndarray:
        return np.maximum(
            (centres * centres).sum(axis=1)[:, None] - 2 * centres @ x.T + lengths, 1e-9
        )

    centres = np.empty((components, x.shape[1]), np.float32)
    nearest = np.full(len(x), 1e9, np.float32)
    for c in range(components):
        cumulative = nearest.cumsum(dtype=float)
        tried = x[cumulative.searchsorted(rng.random(4) * cumulative[-1])]
        outcomes = np.minimum(distances(tried), nearest)
        best = outcomes.sum(axis=1).argmin()
        centres[c], nearest = tried[best], outcomes[best]
    for _ in range(_KMEANS_PASSES):
        halves = 0.5 * (centres * centres).sum(axis=1)
        owners = np.concatenate(
            [
                (part @ centres.T - halves).argmax(axis=1)
                for part in np.array_split(x, 1 + len(x) // 512)
            ]
        )
        counts, totals = np.bincount(owners, minlength=components) + 1, centres.copy()
        np.add.at(totals, owners, x)
        centres = (totals / counts[:, None]).astype(np.float32)
    spread = np.maximum(((x - centres[owners]) ** 2).mean(axis=0, dtype=float), VARIANCE_FLOOR)
    covariances = np.repeat([np.diag(spread) if full else spread], components, axis=0)
    return Mixture(counts / counts.sum(), centres.astype(float), covariances)
