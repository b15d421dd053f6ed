"""Random polynomials to test the fit with."""

import numpy as np


def stable(rng, order, radii=(0.5, 0.95)):
    angles = (
        np.pi * (np.arange(order // 2) + rng.uniform(0.2, 0.8, order // 2)) / max(order // 2, 1)
    )
    pairs = rng.uniform(*radii, order // 2) * np.exp(1j * angles)
    return np.atleast_1d(np.poly([*pairs, *pairs.conj(), *rng.uniform(-0.8, 0.8, order % 2)]).real)
