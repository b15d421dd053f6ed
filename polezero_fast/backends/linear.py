"""Our back end for one phone: linear scoring of Baum-Welch statistics, with adaptive S-norm."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from polezero_fast.backends.base import (
    ENROL,
    ROLES,
    TEST,
    Arrays,
    CohortBackend,
    Frames,
    Mask,
    TrainingData,
)
from polezero_fast.caching import cached_property
from polezero_fast.gmm.linear import normalised_scores
from polezero_fast.gmm.mixture import Mixture, one_blas_thread
from polezero_fast.gmm.statistics import CentredStatistics

# A side is normalised by so many of the cohort for each undegraded side in it. Chosen on
# LibriSpeech's dev-clean speakers.
_NEAREST_SHARE, _FEWEST_NEAREST = 1 / 3, 6


@dataclass(frozen=True)
class Linear(CohortBackend, kind="linear"):
    """A side is enrolled as its centred statistics, and each trial is scored in both directions.

    Besides the UBM it learns ``centres``, the mean offset of each role where the two differ in
    condition; the ``cohort``, which is the statistics of the reference sides and their copies, with
    the ``cohort_roles``; and how many of the ``nearest`` in the cohort normalise a side.

    Attributes:
        channel_nepers: For cepstra. A channel is expected to shift the nth coefficient by this over
            the root of n, and such a shift is taken out.
    """

    channel_nepers: float = 0

    def fitter(self, data: TrainingData, seed: int) -> Callable[[Collection[int]], Self]:
        def fit(without: Collection[int]) -> Any:
            ubm = self.fitted_ubm(data, without, seed, every=2)
            own = [one for one in data.examples if one.speaker not in without]
            sides = [
                (one.role, side) for one in own for side in (one.frames, *one.copies) if len(side)
            ]
            roles, gatherer = np.array([role for role, _ in sides]), self._gatherer_under(ubm)
            with one_blas_thread():
                cohort = np.array([gatherer.of(np.asarray(side)) for _, side in sides])
            centres = np.zeros((1, *ubm.means.shape))
            if roles.any():
                totals = np.array([cohort[roles == role].sum(axis=0) for role in ROLES])
                centres = totals[..., :-1] / (totals[..., -1:] + self.relevance)
            cohort[..., :-1] -= cohort[..., -1:] * centres[roles]
            nearest = max(_FEWEST_NEAREST, round(_NEAREST_SHARE * len(own) / len(centres)))
            learned = {
                "centres": centres,
                "cohort": cohort,
                "cohort_roles": roles,
                "nearest": np.array(nearest),
            }
            return replace(self, learned=vars(ubm) | learned)

        return fit

    def enrol(self, sides: Sequence[Frames], role: int = ENROL) -> np.ndarray:
        centres = self.learned["centres"]
        statistics = np.zeros((len(sides), *self.learned["cohort"].shape[1:]))
        with one_blas_thread():
            for n, side in enumerate(sides):
                if len(side):
                    statistics[n] = self._gatherer.of(np.asarray(side))
        statistics[..., :-1] -= statistics[..., -1:] * centres[role % len(centres)]
        return statistics

    def score(
        self, enrolled: np.ndarray, tests: Sequence[Frames], role: int = TEST, wanted: Mask = None
    ) -> np.ndarray:
        cohort, roles = self.learned["cohort"], self.learned["cohort_roles"]
        cohorts = (
            (cohort[roles == ENROL], cohort[roles == TEST]) if roles.any() else (cohort, cohort)
        )
        tested, nearest = self.enrol(tests, role), int(self.learned["nearest"])
        return normalised_scores(enrolled, tested, cohorts, self.relevance, nearest)

    def describe(self) -> str:
        return "in one pass; linear scoring in both directions; adaptive S-norm"

    def affinities(self, parts: Sequence[Frames], role: int) -> np.ndarray:
        statistics = self.enrol(parts, role)
        counts = statistics[..., -1:] + self.relevance
        vectors = (statistics[..., :-1] / np.sqrt(counts)).reshape(len(parts), -1)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
        return vectors @ vectors.T

    def stored(self) -> Arrays:
        return self.learned | {"cohort": self.learned["cohort"].astype(np.float32)}

    @cached_property
    def _gatherer(self) -> CentredStatistics:
        return self._gatherer_under(self.ubm)

    def _gatherer_under(self, ubm: Mixture) -> CentredStatistics:
        numbers = range(1, ubm.means.shape[1] + 1)
        return CentredStatistics(ubm, [round(self.channel_nepers / n**0.5, 5) for n in numbers])
