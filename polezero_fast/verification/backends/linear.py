"""Linear scoring of Baum-Welch statistics, in both directions, with adaptive S-norm."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polezero_fast.gmm.linear import normalised_scores
from polezero_fast.gmm.mixture import one_blas_thread
from polezero_fast.gmm.statistics import CentredStatistics
from polezero_fast.store.archive import Arrays
from polezero_fast.verification.backends.base import (
    Backend,
    Trainer,
    main_sides,
    stored_ubm,
    ubm_of,
)
from polezero_fast.verification.reference import Reference
from polezero_fast.verification.speech.sides import ENROL, ROLES, TEST
from polezero_fast.verification.speech.tokens import Side, frames_of
from polezero_fast.verification.systems import Stream, System

_STORED = ("centres", "cohort", "cohort_roles", "nearest")
# A side is normalised by so many of the cohort for each undegraded side in it. Chosen on
# LibriSpeech's dev-clean speakers.
_NEAREST_SHARE, _FEWEST_NEAREST = 1 / 3, 6


@dataclass(frozen=True, eq=False)
class Linear(Backend):
    """A side is enrolled as its centred statistics.

    Attributes:
        centres: Where the roles differ in condition, each one's mean offset, which is taken out.
        cohort: The statistics of the reference sides and their degraded copies.
        nearest: How many of them normalise a side.
    """

    centres: np.ndarray
    cohort: np.ndarray
    cohort_roles: np.ndarray
    nearest: np.ndarray

    @classmethod
    def trainer(
        cls, system: System, stream: Stream, label: str, reference: Reference, seed: int
    ) -> Trainer:
        examples = list(reference.examples(label))

        def train(without: Collection[int]) -> Backend:
            ubm = ubm_of(main_sides(reference, without), stream, label, seed, every=2)
            own = [one for one in examples if one.speaker not in without]
            sides = [(one.role, side) for one in own for side in one.hearings if side]
            roles, gatherer = (
                np.array([r for r, _ in sides]),
                CentredStatistics(ubm, stream.channel),
            )
            with one_blas_thread():
                cohort = np.array([gatherer.of(frames_of(s, stream.columns)) for _, s in sides])
            centres = np.zeros((1, *ubm.means.shape))
            if roles.any():
                totals = np.array([cohort[roles == role].sum(axis=0) for role in ROLES])
                centres = totals[..., :-1] / (totals[..., -1:] + system.relevance)
            cohort[..., :-1] -= cohort[..., -1:] * centres[roles]
            nearest = max(_FEWEST_NEAREST, round(_NEAREST_SHARE * len(own) / len(centres)))
            return cls(system, stream, label, ubm, centres, cohort, roles, np.array(nearest))

        return train

    @classmethod
    def from_arrays(cls, system: System, stream: Stream, label: str, arrays: Arrays) -> Backend:
        return cls(system, stream, label, stored_ubm(arrays), *(arrays[name] for name in _STORED))

    def enrol(self, sides: Sequence[Side], role: int) -> np.ndarray:
        statistics = np.zeros((len(sides), *self.cohort.shape[1:]))
        with one_blas_thread():
            for n, side in enumerate(sides):
                if len(frames := self.frames(side)):
                    statistics[n] = self._gatherer.of(frames)
        statistics[..., :-1] -= statistics[..., -1:] * self.centres[role % len(self.centres)]
        return statistics

    def scores(
        self, enrolled: np.ndarray, tests: Sequence[Side], role: int, wanted: np.ndarray
    ) -> np.ndarray:
        cohorts = self.cohort, self.cohort
        if self.cohort_roles.any():
            cohorts = (
                self.cohort[self.cohort_roles == ENROL],
                self.cohort[self.cohort_roles == TEST],
            )
        tested, relevance = self.enrol(tests, role), self.system.relevance
        return normalised_scores(enrolled, tested, cohorts, relevance, int(self.nearest))

    def affinities(self, parts: Sequence[Side], role: int) -> np.ndarray:
        statistics = self.enrol(parts, role)
        counts = statistics[..., -1:] + self.system.relevance
        vectors = (statistics[..., :-1] / np.sqrt(counts)).reshape(len(parts), -1)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
        return vectors @ vectors.T

    def arrays(self) -> Arrays:
        stored = {name: getattr(self, name) for name in _STORED}
        return super().arrays() | stored | {"cohort": self.cohort.astype(np.float32)}

    @cached_property
    def _gatherer(self) -> CentredStatistics:
        return CentredStatistics(self.ubm, self.stream.channel)
