"""Frames to fit mixtures to, and scikit-learn's copy of a mixture. The tests use them too."""

import numpy as np
from sklearn.mixture import GaussianMixture


def frames(seed, count=3000, size=6):
    """Clusters of correlated values, on the scale of frequencies."""
    shape, rng = np.random.default_rng(0), np.random.default_rng(seed)
    centres, mixing = (
        shape.normal(0, 3, (5, size)),
        shape.normal(size=(size, size)) + 2 * np.eye(size),
    )
    points = (
        centres[rng.integers(5, size=count)]
        + rng.normal(size=(count, size))
        + rng.normal(0, 0.3, size)
    )
    return 2000 + 40 * points @ mixing


def as_sklearn(mixture, **options):
    full = mixture.covariances.ndim == 3
    precisions = np.linalg.inv(mixture.covariances) if full else 1 / mixture.covariances
    model = GaussianMixture(
        len(mixture.weights),
        covariance_type="full" if full else "diag",
        weights_init=mixture.weights,
        means_init=mixture.means,
        precisions_init=precisions,
        reg_covar=0,
        **options,
    )
    model.weights_, model.means_ = mixture.weights, mixture.means
    model.precisions_cholesky_ = np.linalg.cholesky(precisions) if full else np.sqrt(precisions)
    return model
