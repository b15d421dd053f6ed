"""Linear scoring of Baum-Welch statistics, with adaptive S-norm.

With a frame's alignment to the components held fixed, its log ratio is linear in the frame. A
whole side is then its statistics, and all trials are one matrix product.
"""

from __future__ import annotations

import numpy as np

from polezero_fast.gmm.mixture import one_blas_thread

# A side's scores are normalised by this share of its highest against the cohort.
_ALIKE_SHARE, _FEWEST_ALIKE = 1 / 3, 6
# Beyond this, scores grow as a logarithm: a side of two odd tokens can score in the thousands.
_LINEAR_UP_TO = 3


def normalised_scores(
    enrolled: np.ndarray, tested: np.ndarray, cohort: np.ndarray, relevance: float
) -> np.ndarray:
    """The mean of both directions, each in standard deviations above the nearest of the cohort."""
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
