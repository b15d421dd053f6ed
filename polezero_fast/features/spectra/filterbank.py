"""Banks of filters on a spectrum, each of which weighs only a run of neighbouring bins."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polezero_fast.kernels import lanes
from polezero_fast.kernels.bands import sum_bands


class FilterBank(NamedTuple):
    """Weights of shape ``(filters, bins)``, and where each row's begin and end."""

    weights: np.ndarray
    spans: np.ndarray

    @classmethod
    def of(cls, weights: np.ndarray) -> FilterBank:
        """The bank with these weights."""
        used = weights != 0
        stops = np.where(used.any(axis=1), used.shape[1] - used[:, ::-1].argmax(axis=1), 0)
        return cls(weights.astype(np.float32, order="C"), np.stack([used.argmax(axis=1), stops], 1))

    @classmethod
    def between(cls, edges: np.ndarray) -> FilterBank:
        """Plain sums of the bins from each edge up to the next."""
        bins = np.arange(edges[-1])
        return cls.of((edges[:-1, None] <= bins) & (bins < edges[1:, None]))

    def apply(self, spectra: np.ndarray) -> np.ndarray:
        """Each filter's output for spectra in blocks of lanes."""
        out = lanes.empty(len(spectra), len(self.weights))
        sum_bands(self.weights, self.spans, spectra, out)
        return out
