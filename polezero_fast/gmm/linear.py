"""Linear scoring of Baum-Welch statistics, with adaptive S-norm.

With a frame's alignment to the components held fixed, its log ratio is linear in the frame. A
whole side is then its statistics, and all trials are one matrix product.
"""

from __future__ import annotations

import numpy as np

from polezero_fast.gmm.mixture import one_blas_thread

# The back end was chosen on the errors of LibriSpeech's dev-clean speakers; no comparison of these
# values with others is on record.
# Adaptive S-norm takes this share of a side's highest scores against the cohort.
_TOP_SHARE, _FEWEST_TOP = 1 / 3, 6
# Beyond this, scores grow as a logarithm: a side of two odd tokens can score in the thousands.
_LINEAR_UP_TO = 3


def normalised_scores(
    enrolled: np.ndarray, tested: np.ndarray, cohort: np.ndarray, relevance: float
) -> np.ndarray:
    """Score every enrolled side against every tested one, with adaptive S-norm.

    Each argument holds ``CentredStatistics`` for its sides. A trial is scored with each side as
    the MAP-adapted model in turn, and the two scores are averaged.

    Returns:
        Shape ``(enrolled, tested)``, in standard deviations above the top cohort scores.
    """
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
    count = max(_FEWEST_TOP, round(_TOP_SHARE * against_cohort.shape[1]))
    top = np.sort(against_cohort, axis=1)[:, -count:]
    z = (scores - top.mean(axis=1, keepdims=True)) / (top.std(axis=1, keepdims=True) + 1e-9)
    return _LINEAR_UP_TO * np.arcsinh(z / _LINEAR_UP_TO)
