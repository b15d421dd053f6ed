"""Our back end for all speech: cosines of projected supervectors, with adaptive S-norm.

Degraded copies of the reference join the cohort, so that two recordings which are odd in the same
way are judged beside others that are odd in that way too.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace
from math import ceil
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from polezero_fast.backends.base import (
    EM_TOLERANCE,
    ENROL,
    TEST,
    Arrays,
    CohortBackend,
    Example,
    Frames,
    Mask,
    TrainingData,
)
from polezero_fast.caching import cached_property
from polezero_fast.gmm.em import train_ubm
from polezero_fast.gmm.snorm import nearest_cohort, z_scores
from polezero_fast.gmm.supervectors import Aligner, Projection, SideStatistics

_UBM_FRAMES = 80_000
_EM_PASSES = 8
# Chosen by cross-validation on LibriSpeech's dev-clean speakers.
_NEAREST_SHARE, _FEWEST_NEAREST = 0.1, 20
_SIDES_AT_ONCE = 256


@dataclass(frozen=True)
class Supervector(CohortBackend, kind="supervector"):
    """A side is enrolled as its unit vector, then the mean and spread of its nearest in the cohort.

    It learns an ``Aligner``, a ``Projection``, and the ``cohort``, which is the unit vectors of the
    reference sides and their copies. Where the two roles differ in condition, a side is normalised
    by the cohort of the other role.

    Attributes:
        aligned: The UBM models this many of the first columns, and so sorts the frames into sounds.
            Statistics are gathered of the other columns.
        known: The statistics of the sides that training gathered, which validation meets again.
    """

    aligned: int = field(kw_only=True)
    known: dict[Hashable, np.ndarray] = field(default_factory=dict, compare=False, repr=False)

    fold_caveat = (
        "the mixture that sorts frames into sounds, which is fitted to all the reference's speech "
        "without knowing whose it is"
    )

    def fitter(self, data: TrainingData, seed: int) -> Callable[[Collection[int]], Self]:
        examples, aligner = data.examples, self._fitted_aligner(data.examples, seed)
        shared = vars(aligner.ubm) | {"value_means": aligner.means, "whitening": aligner.whitening}
        aligning = replace(self, learned=shared, known={})

        def gathered(sides: list[tuple[Example, Frames]]) -> SideStatistics:
            statistics = aligning._statistics([side for _, side in sides], np.float32)
            for (_, side), own in zip(sides, statistics, strict=True):
                if isinstance(side, Hashable):
                    aligning.known[side] = own
            speakers, roles = np.reshape([(e.speaker, e.role) for e, _ in sides], (-1, 2)).T
            return SideStatistics(statistics, speakers.astype(int), roles.astype(int))

        parts = gathered(
            [(one, part) for one in examples for part in one.parts or np.array_split(one.frames, 2)]
        )
        clean = gathered([(one, one.frames) for one in examples])
        copied = [(n, side) for n, one in enumerate(examples) for side in one.copies if len(side)]
        copies = gathered([(examples[n], side) for n, side in copied])
        originals = clean.where(np.array([n for n, _ in copied], int))

        def fit(without: Collection[int]) -> Any:
            own = [
                e.where(~np.isin(e.speakers, list(without)))
                for e in (parts, originals, copies, clean)
            ]
            projection = Projection.fit(own[0], own[1], own[2], self.relevance)
            cohort = {
                "cohort": np.concatenate(
                    [projection.embed(e.statistics, e.roles) for e in own[2:]]
                ),
                "cohort_roles": np.concatenate([e.roles for e in own[2:]]),
            }
            return replace(aligning, learned=shared | projection._asdict() | cohort)

        return fit

    def enrol(self, sides: Sequence[Frames], role: int = ENROL) -> np.ndarray:
        cohort, roles = self.learned["cohort"], self.learned["cohort_roles"]
        others = roles != role if roles.any() else slice(None)
        rows = np.empty((len(sides), cohort.shape[1] + 2), np.float32)
        for first in range(0, len(sides), _SIDES_AT_ONCE):
            vectors = self._embedded(sides[first : first + _SIDES_AT_ONCE], role)
            against = (vectors @ cohort.T)[:, others]
            count = max(_FEWEST_NEAREST, round(_NEAREST_SHARE * against.shape[1]))
            rows[first : first + len(vectors)] = np.hstack(
                [vectors, nearest_cohort(against, count)]
            )
        return rows

    def score(
        self, enrolled: np.ndarray, tests: Sequence[Frames], role: int = TEST, wanted: Mask = None
    ) -> np.ndarray:
        precision = self.learned["cohort"].dtype
        left, right = (rows.astype(precision) for rows in (enrolled, self.enrol(tests, role)))
        cosines = left[:, :-2] @ right[:, :-2].T
        return (z_scores(cosines, left[:, -2:]) + z_scores(cosines.T, right[:, -2:]).T) / 2

    def describe(self) -> str:
        return "in one pass; cosine scores of supervectors after LDA and soft NAP; adaptive S-norm"

    @property
    def centred_columns(self) -> int:
        return self.aligned

    def affinities(self, parts: Sequence[Frames], role: int) -> np.ndarray:
        vectors = self._embedded(parts, role)
        return vectors @ vectors.T

    def stored(self) -> Arrays:
        """In float16 for the two arrays that are nearly all of a model's size."""
        halved = {name: self.learned[name].astype(np.float16) for name in ("nuisance", "cohort")}
        return self.learned | halved

    def restored(self, arrays: Arrays) -> Self:
        """In float64, so that a score does not depend on which others are computed with it."""
        precise = {name: arrays[name].astype(float) for name in (*Projection._fields, "cohort")}
        return replace(self, learned=arrays | precise, known={})

    @cached_property
    def _aligner(self) -> Aligner:
        return Aligner(self.ubm, self.learned["value_means"], self.learned["whitening"])

    def _embedded(self, sides: Sequence[Frames], role: int) -> np.ndarray:
        projection = Projection(*(self.learned[name] for name in Projection._fields))
        return projection.embed(self._statistics(sides, self.learned["cohort"].dtype), role)

    def _split(self, side: Frames) -> list[np.ndarray]:
        """The columns that the UBM models, and those whose statistics are gathered."""
        return np.hsplit(np.asarray(side), [self.aligned])

    def _statistics(self, sides: Sequence[Frames], precision: DTypeLike) -> np.ndarray:
        components, columns = self._aligner.means.shape
        statistics = np.zeros((len(sides), components, columns + 1), precision)
        for n, side in enumerate(sides):
            known = self.known.get(side) if self.known and isinstance(side, Hashable) else None
            if known is not None:
                statistics[n] = known
            elif len(side):
                statistics[n] = self._aligner.statistics(*self._split(side))
        return statistics

    def _fitted_aligner(self, examples: Sequence[Example], seed: int) -> Aligner:
        """From a sample of frames, two thirds of them as recorded and the rest from copies."""
        recorded = [one.frames for one in examples]
        copies = [side for one in examples for side in one.copies if len(side)]
        lots = []
        for sides, share, least_step in ((recorded, 2 / 3, 1), (copies, 1 / 3, 6)):
            step = max(ceil(sum(map(len, sides)) / (share * _UBM_FRAMES)), least_step)
            lots += [[x[::step].copy() for x in self._split(side)] for side in sides]
        alignment, values = map(np.concatenate, zip(*lots, strict=True))
        ubm = train_ubm(
            alignment,
            self.components,
            self.covariance,
            iterations=_EM_PASSES,
            tolerance=EM_TOLERANCE,
            seed=seed,
        )
        return Aligner.fit(ubm, alignment, values)
