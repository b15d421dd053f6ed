"""Linear scoring of Baum-Welch statistics, with adaptive S-norm.

With a frame's alignment to the components held fixed, its log ratio is linear in the frame. A
whole side is then its statistics, and all trials are one matrix product.
"""

from __future__ import annotations

import numpy as np

from polezero_fast.gmm.mixture import one_blas_thread
from polezero_fast.gmm.snorm import nearest_cohort, z_scores

# Beyond this, scores grow as a logarithm: a side of two odd tokens can score in the thousands.
_LINEAR_UP_TO = 3


def normalised_scores(
    enrolled: np.ndarray,
    tested: np.ndarray,
    cohorts: tuple[np.ndarray, np.ndarray],
    relevance: float,
    nearest: int,
) -> np.ndarray:
    """Score every enrolled side against every tested one, with adaptive S-norm.

    All sides are given as ``CentredStatistics``. A trial is scored with each side as
    the MAP-adapted model in turn, and the two scores are averaged.

    Args:
        cohorts: Reference sides like the enrolled ones, and like the tested ones.
        nearest: How many of a side's highest scores against a cohort normalise it.

    Returns:
        Shape ``(enrolled, tested)``, in standard deviations above the top cohort scores.
    """
    with one_blas_thread():
        forward = _one_way(enrolled, tested, cohorts, relevance, nearest)
        return (forward + _one_way(tested, enrolled, cohorts[::-1], relevance, nearest).T) / 2


def _one_way(
    models: np.ndarray,
    tests: np.ndarray,
    cohorts: tuple[np.ndarray, np.ndarray],
    relevance: float,
    nearest: int,
) -> np.ndarray:
    models, cohort_models = (_as_models(sums, relevance) for sums in (models, cohorts[0]))
    tests, cohort_tests = _as_tests(tests), _as_tests(cohorts[1])
    scores = models @ tests.T
    by_model = _standardised(scores, models @ cohort_tests.T, nearest)
    return (by_model + _standardised(scores.T, tests @ cohort_models.T, nearest).T) / 2


def _as_models(sums: np.ndarray, relevance: float) -> np.ndarray:
    shifts = sums[..., :-1] / (sums[..., -1:] + relevance)  # MAP
    rows = np.concatenate([shifts, -0.5 * (shifts**2).sum(axis=-1, keepdims=True)], axis=-1)
    return rows.reshape(len(sums), -1)


def _as_tests(sums: np.ndarray) -> np.ndarray:
    return sums.reshape(len(sums), -1) / np.maximum(sums[..., -1].sum(axis=1, keepdims=True), 1e-9)


def _standardised(scores: np.ndarray, against_cohort: np.ndarray, nearest: int) -> np.ndarray:
    z = z_scores(scores, nearest_cohort(against_cohort, nearest))
    return _LINEAR_UP_TO * np.arcsinh(z / _LINEAR_UP_TO)
