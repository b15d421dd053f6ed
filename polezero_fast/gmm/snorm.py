"""Adaptive S-norm (Matějka et al., 2017): scores relative to each side's nearest in a cohort."""

from __future__ import annotations

import numpy as np


def nearest_cohort(against_cohort: np.ndarray, count: int) -> np.ndarray:
    """The mean and standard deviation of each row's ``count`` highest scores."""
    nearest = np.sort(against_cohort, axis=1)[:, -count:]
    return np.column_stack([nearest.mean(axis=1), nearest.std(axis=1) + 1e-9])


def z_scores(scores: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """Each row of scores, standardised by that row of ``nearest_cohort``."""
    return (scores - moments[:, :1]) / moments[:, 1:]
