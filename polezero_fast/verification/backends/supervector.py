"""Our back end for all speech: cosines of projected supervectors, with adaptive S-norm.

Degraded copies of the reference join the cohort, so that two recordings which are odd in the same
way are judged beside others that are odd in that way too.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from math import ceil

import numpy as np
from numpy.typing import DTypeLike

from polezero_fast.gmm.em import train_ubm
from polezero_fast.gmm.snorm import nearest_cohort, z_scores
from polezero_fast.gmm.supervectors import Aligner, Examples, Projection
from polezero_fast.store.archive import Arrays
from polezero_fast.verification.backends.base import (
    EM_TOLERANCE,
    Backend,
    Trainer,
    check_found,
    stored_ubm,
)
from polezero_fast.verification.reference import Example, Reference
from polezero_fast.verification.speech.tokens import (
    Side,
    Token,
    frames_of,
    mean_normalised,
    with_label,
)
from polezero_fast.verification.systems import Stream, System

_UBM_FRAMES = 80_000
_EM_PASSES = 8
# The rest were chosen by cross-validation on LibriSpeech's dev-clean speakers.
_PART_S, _PARTS = 5, (2, 3)  # each side is learned from in so many parts of about this length
_NEAREST_SHARE, _FEWEST_NEAREST = 0.1, 20
_SIDES_AT_ONCE = 256

Known = dict[tuple[Token, ...], np.ndarray]


@dataclass(frozen=True, eq=False)
class Supervector(Backend):
    """A side is enrolled as its unit vector, then the mean and spread of its nearest in the cohort.

    Attributes:
        cohort: Unit vectors of the reference sides and their copies.
        cohort_roles: A side is normalised by the cohort of the other role, if there are two.
        known: The statistics of the sides that training gathered, which validation meets again.
    """

    aligner: Aligner
    projection: Projection
    cohort: np.ndarray
    cohort_roles: np.ndarray
    known: Known = field(default_factory=dict)

    @classmethod
    def trainer(
        cls, system: System, stream: Stream, label: str, reference: Reference, seed: int
    ) -> Trainer:
        """The alignment knows nothing of speakers, so every fold shares it."""
        examples = list(reference.examples(label))
        check_found(examples, label)
        aligner, known = _fitted_aligner(stream, examples, seed), Known()

        def gathered(sides: list[tuple[Example, Side]]) -> Examples:
            own = [tuple(side) for _, side in sides]
            statistics = _statistics(aligner, stream, own, np.float32, known)
            known.update(zip(own, statistics, strict=True))
            speakers, roles = np.reshape([(e.speaker, e.role) for e, _ in sides], (-1, 2)).T
            return Examples(statistics, speakers.astype(int), roles.astype(int))

        parts = gathered([(one, part) for one in examples for part in _parts(one.hearings[0])])
        clean = gathered([(one, one.hearings[0]) for one in examples])
        copied = [(n, side) for n, one in enumerate(examples) for side in one.hearings[1:] if side]
        copies = gathered([(examples[n], side) for n, side in copied])
        originals = clean.where(np.array([n for n, _ in copied], int))

        def train(without: Collection[int]) -> Backend:
            own = [
                e.where(~np.isin(e.speakers, list(without)))
                for e in (parts, originals, copies, clean)
            ]
            projection = Projection.fit(own[0], own[1], own[2], system.relevance)
            cohort = np.concatenate([projection.embed(e.statistics, e.roles) for e in own[2:]])
            roles = np.concatenate([e.roles for e in own[2:]])
            return cls(
                system, stream, label, aligner.ubm, aligner, projection, cohort, roles, known
            )

        return train

    @classmethod
    def from_arrays(cls, system: System, stream: Stream, label: str, arrays: Arrays) -> Backend:
        """In float64, so that a score does not depend on which others are computed with it."""
        aligner = Aligner(stored_ubm(arrays), arrays["value_means"], arrays["whitening"])
        projection = Projection(*(arrays[name].astype(float) for name in Projection._fields))
        cohort = arrays["cohort"].astype(float), arrays["cohort_roles"]
        return cls(system, stream, label, aligner.ubm, aligner, projection, *cohort)

    def enrol(self, sides: Sequence[Side], role: int) -> np.ndarray:
        others = self.cohort_roles != role if self.cohort_roles.any() else slice(None)
        rows = np.empty((len(sides), self.cohort.shape[1] + 2), np.float32)
        for first in range(0, len(sides), _SIDES_AT_ONCE):
            vectors = self._embedded(sides[first : first + _SIDES_AT_ONCE], role)
            against = (vectors @ self.cohort.T)[:, others]
            count = max(_FEWEST_NEAREST, round(_NEAREST_SHARE * against.shape[1]))
            rows[first : first + len(vectors)] = np.hstack(
                [vectors, nearest_cohort(against, count)]
            )
        return rows

    def scores(
        self, enrolled: np.ndarray, tests: Sequence[Side], role: int, wanted: np.ndarray
    ) -> np.ndarray:
        left, right = (x.astype(self.cohort.dtype) for x in (enrolled, self.enrol(tests, role)))
        cosines = left[:, :-2] @ right[:, :-2].T
        return (z_scores(cosines, left[:, -2:]) + z_scores(cosines.T, right[:, -2:]).T) / 2

    def affinities(self, parts: Sequence[Side], role: int) -> np.ndarray:
        vectors = self._embedded(parts, role)
        return vectors @ vectors.T

    def aligned_frames(self, side: Side) -> np.ndarray:
        tokens = with_label(side, self.label)
        alignment = frames_of(tokens, self.stream.alignment)
        return mean_normalised(alignment, tokens) if tokens else alignment

    def arrays(self) -> Arrays:
        return (
            super().arrays()
            | self.projection._asdict()
            | {
                "value_means": self.aligner.means,
                "whitening": self.aligner.whitening,
                # These two are nearly all of a model's size.
                "nuisance": self.projection.nuisance.astype(np.float16),
                "cohort": self.cohort.astype(np.float16),
                "cohort_roles": self.cohort_roles,
            }
        )

    def _embedded(self, sides: Sequence[Side], role: int) -> np.ndarray:
        own = [with_label(side, self.label) for side in sides]
        statistics = _statistics(self.aligner, self.stream, own, self.cohort.dtype, self.known)
        return self.projection.embed(statistics, role)


def _features(stream: Stream, tokens: Side) -> tuple[np.ndarray, np.ndarray]:
    """The alignment features, and those whose statistics are gathered."""
    alignment, values = np.hsplit(
        frames_of(tokens, stream.alignment + stream.columns), [len(stream.alignment)]
    )
    return mean_normalised(alignment, tokens), values


def _statistics(
    aligner: Aligner, stream: Stream, sides: Sequence[Side], kind: DTypeLike, known: Known
) -> np.ndarray:
    statistics = np.zeros((len(sides), len(aligner.means), len(stream.columns) + 1), kind)
    for n, tokens in enumerate(sides):
        if (gathered := known.get(tuple(tokens))) is not None:
            statistics[n] = gathered
        elif tokens:
            statistics[n] = aligner.statistics(*_features(stream, tokens))
    return statistics


def _fitted_aligner(stream: Stream, examples: Sequence[Example], seed: int) -> Aligner:
    """From a sample of frames, two thirds of them as recorded and the rest from copies."""
    lots = []
    for share, hearings in ((2 / 3, slice(1)), (1 / 3, slice(1, None))):
        sides = [side for one in examples for side in one.hearings[hearings] if side]
        frames = sum(token.stop - token.first for side in sides for token in side)
        every = max(ceil(frames / (share * _UBM_FRAMES)), 1 if hearings.stop else 6)
        lots += [[x[::every].copy() for x in _features(stream, side)] for side in sides]
    alignment, values = map(np.concatenate, zip(*lots, strict=True))
    ubm = train_ubm(
        alignment,
        stream.components,
        stream.covariance,
        iterations=_EM_PASSES,
        tolerance=EM_TOLERANCE,
        seed=seed,
    )
    return Aligner.fit(ubm, alignment, values)


def _parts(tokens: list[Token]) -> list[list[Token]]:
    count = np.clip(round(sum(token.seconds for token in tokens) / _PART_S), *_PARTS)
    size = ceil(len(tokens) / count)
    return [tokens[first : first + size] for first in range(0, len(tokens), size)]
