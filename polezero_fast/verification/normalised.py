"""Symmetric scores from each side's sums, normalised by the most alike reference speakers.

With a frame's alignment to the components held fixed, its log ratio is linear in the frame. A
whole side is then its sums, and all trials are one matrix product.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from polezero_fast.verification.gmm import shares
from polezero_fast.verification.mixture import Densities, Mixture, Space, one_blas_thread

# A side's scores are normalised by this share of its highest against the cohort.
_ALIKE_SHARE, _FEWEST_ALIKE = 1 / 3, 6
# Beyond this, scores grow as a logarithm: a side of two odd tokens can score in the thousands.
_LINEAR_UP_TO = 3
# The variance of speakers' whitened means, and how many overlapping frames tell as much as one.
_SPEAKER_VARIANCE, _FRAMES_PER_OBSERVATION = 0.15, 8


class Sums:
    """For each component, the sum of frames' whitened offsets from its mean, then their count.

    A microphone or room shifts every component's cepstra alike, and a speaker shifts each in its
    own way. Given ``channel``, the prior spread of that common shift in each column, its MAP
    estimate is taken out of the sums.
    """

    def __init__(self, ubm: Mixture, channel: Sequence[float] = ()) -> None:
        self._space = Space.around(ubm)
        self._prior = self._space.standardised(ubm)
        self._densities, covariances = Densities(self._prior), self._prior.covariances
        if not self._space.full:
            covariances = covariances[:, :, None] * np.eye(covariances.shape[1])
        self._whitening = np.linalg.inv(np.linalg.cholesky(covariances))
        spreads = np.diag(channel or np.zeros(ubm.means.shape[1]))
        self._loadings = self._whitening @ self._space.enter(self._space.centre + spreads).T
        self._overlaps = self._loadings.mT @ self._loadings

    def of(self, frames: np.ndarray) -> np.ndarray:
        """Shape (components, dimensions + 1)."""
        size = frames.shape[1]
        with one_blas_thread():
            sums, _ = shares(self._densities, [self._space.enter(frames)], last=size + 1)
            counts = sums[:, -1:]
            offsets = (self._whitening @ (sums[:, :-1] - counts * self._prior.means)[..., None])[
                ..., 0
            ]
            trust = 1 / (_SPEAKER_VARIANCE * counts + _FRAMES_PER_OBSERVATION)
            precision = np.eye(size) + np.tensordot((trust * counts)[:, 0], self._overlaps, 1)
            shift = np.linalg.solve(precision, np.tensordot(trust * offsets, self._loadings, 2))
            return np.hstack([offsets - counts * (self._loadings @ shift), counts])


def normalised_scores(
    enrolled: np.ndarray, tested: np.ndarray, cohort: np.ndarray, relevance: float
) -> np.ndarray:
    """The mean of both directions, each in standard deviations above the alike reference sides."""
    with one_blas_thread():
        forward = _one_way(enrolled, tested, cohort, relevance)
        return (forward + _one_way(tested, enrolled, cohort, relevance).T) / 2


def _one_way(
    models: np.ndarray, tests: np.ndarray, cohort: np.ndarray, relevance: float
) -> np.ndarray:
    models, cohort_models = (_as_models(sums, relevance) for sums in (models, cohort))
    tests, cohort_tests = _as_tests(tests), _as_tests(cohort)
    scores = models @ tests.T
    by_model = _standardised(scores, models @ cohort_tests.T)
    return (by_model + _standardised(scores.T, tests @ cohort_models.T).T) / 2


def _as_models(sums: np.ndarray, relevance: float) -> np.ndarray:
    shifts = sums[..., :-1] / (sums[..., -1:] + relevance)  # MAP
    rows = np.concatenate([shifts, -0.5 * (shifts**2).sum(axis=-1, keepdims=True)], axis=-1)
    return rows.reshape(len(sums), -1)


def _as_tests(sums: np.ndarray) -> np.ndarray:
    return sums.reshape(len(sums), -1) / np.maximum(sums[..., -1].sum(axis=1, keepdims=True), 1e-9)


def _standardised(scores: np.ndarray, against_cohort: np.ndarray) -> np.ndarray:
    count = max(_FEWEST_ALIKE, round(_ALIKE_SHARE * against_cohort.shape[1]))
    alike = np.sort(against_cohort, axis=1)[:, -count:]
    z = (scores - alike.mean(axis=1, keepdims=True)) / (alike.std(axis=1, keepdims=True) + 1e-9)
    return _LINEAR_UP_TO * np.arcsinh(z / _LINEAR_UP_TO)
