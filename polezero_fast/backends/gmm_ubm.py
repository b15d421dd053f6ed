"""The papers' back end: MAP-adapted means, and the test's mean log likelihood ratio."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from polezero_fast.backends.base import (
    ENROL,
    TEST,
    Backend,
    Frames,
    Mask,
    TrainingData,
)
from polezero_fast.gmm.adapt import adapted_means
from polezero_fast.gmm.score import Scorer


@dataclass(frozen=True)
class GmmUbm(Backend, kind="gmm_ubm"):
    """A side is enrolled as its adapted means (Reynolds, Quatieri and Dunn, 2000).

    Attributes:
        top: Score only this many of each frame's likeliest components.

    Example:
        >>> from polezero_fast.backends.base import Example
        >>> rng = np.random.default_rng(0)
        >>> sides = [rng.normal(n % 3, 1, (200, 2)) for n in range(6)]
        >>> data = TrainingData([Example(side, n) for n, side in enumerate(sides[:3])])
        >>> backend = GmmUbm(2, "diag").fit(data)
        >>> backend.score(backend.enrol(sides[:3]), sides[3:]).argmax(axis=0)
        array([0, 1, 2])
    """

    relevance: float = 16
    top: int | None = None

    def fitter(self, data: TrainingData, seed: int) -> Callable[[Collection[int]], Self]:
        return lambda without: replace(self, learned=vars(self.fitted_ubm(data, without, seed)))

    def enrol(self, sides: Sequence[Frames], role: int = ENROL) -> np.ndarray:
        present = [n for n, side in enumerate(sides) if len(side)]
        speakers = (np.asarray(sides[n]) for n in present)
        means = np.zeros((len(sides), *self.ubm.means.shape))
        means[present] = adapted_means(self.ubm, speakers, self.relevance, self.map_iterations)
        return means

    def score(
        self, enrolled: np.ndarray, tests: Sequence[Frames], role: int = TEST, wanted: Mask = None
    ) -> np.ndarray:
        scorer, scores = Scorer(self.ubm, enrolled, self.top), np.zeros((len(enrolled), len(tests)))
        for n, side in enumerate(tests):
            speakers = np.arange(len(enrolled)) if wanted is None else np.flatnonzero(wanted[:, n])
            if len(speakers):
                scores[speakers, n] = scorer.scores(np.asarray(side), speakers)
        return scores

    def describe(self) -> str:
        top = f", on each frame's {self.top} likeliest components" if self.top else ""
        passes = "one pass" if self.map_iterations == 1 else f"{self.map_iterations} passes"
        return f"in {passes}; the mean log likelihood ratio per frame{top}"
