"""Baum-Welch statistics: the sufficient statistics of speech under a Gaussian mixture."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from polezero_fast.gmm.mixture import Densities, Mixture, Whitening

# The variance of speakers' whitened means, and how many overlapping frames tell as much as one.
# Both were chosen on the errors of LibriSpeech's dev-clean speakers.
_SPEAKER_VARIANCE, _FRAMES_PER_OBSERVATION = 0.15, 8


def baum_welch(
    densities: Densities, pieces: Iterable[np.ndarray], last: int = 0
) -> tuple[np.ndarray, float]:
    """Accumulate second-, first- and zeroth-order statistics, in that order: the E-step of EM.

    ``last`` keeps only so many final columns: ``dimensions + 1`` leaves out the second order.

    Returns:
        The statistics, a row for each component, and the frames' total log likelihood.
    """
    count, width = densities.coefficients.shape
    statistics, likelihood = np.zeros((count, last or width)), 0.0
    for piece in pieces:
        sums, total = densities.weighted_sums(piece, last or width)
        statistics, likelihood = statistics + sums, likelihood + total
    return statistics, likelihood


class CentredStatistics:
    """First-order statistics about each component's mean, whitened, then the zeroth-order ones.

    A microphone or room shifts every component's cepstra alike, and a speaker shifts each in its
    own way. Given ``channel``, the prior spread of that common shift in each column, its MAP
    estimate is taken out of the statistics.
    """

    def __init__(self, ubm: Mixture, channel: Sequence[float] = ()) -> None:
        self._whitening = whitening = Whitening.around(ubm)
        self._prior = whitening.whitened(ubm)
        self._densities, covariances = Densities(self._prior), self._prior.covariances
        if not whitening.full:
            covariances = covariances[:, :, None] * np.eye(covariances.shape[1])
        self._roots = np.linalg.inv(np.linalg.cholesky(covariances))
        spreads = np.diag(channel or np.zeros(ubm.means.shape[1]))
        self._loadings = self._roots @ whitening.whiten(whitening.centre + spreads).T
        self._overlaps = self._loadings.mT @ self._loadings

    def of(self, frames: np.ndarray) -> np.ndarray:
        """The statistics of one side's frames, of shape ``(components, dimensions + 1)``."""
        size = frames.shape[1]
        sums, _ = self._densities.weighted_sums(self._whitening.whiten(frames), size + 1)
        counts = sums[:, -1:]
        offsets = (self._roots @ (sums[:, :-1] - counts * self._prior.means)[..., None])[..., 0]
        trust = 1 / (_SPEAKER_VARIANCE * counts + _FRAMES_PER_OBSERVATION)
        overlap = (trust * counts).T @ self._overlaps.reshape(len(counts), -1)
        pull = (trust * offsets).reshape(-1) @ self._loadings.reshape(-1, size)
        shift = np.linalg.solve(np.eye(size) + overlap.reshape(size, size), pull)
        return np.hstack([offsets - counts * (self._loadings @ shift), counts])
