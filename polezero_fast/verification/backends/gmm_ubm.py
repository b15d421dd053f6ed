"""The papers' back end: MAP-adapted means, and the test's mean log likelihood ratio."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from polezero_fast.gmm.adapt import adapted_means
from polezero_fast.gmm.score import Scorer
from polezero_fast.store.archive import Arrays
from polezero_fast.verification.backends.base import (
    Backend,
    Trainer,
    main_sides,
    stored_ubm,
    ubm_of,
)
from polezero_fast.verification.reference import Reference
from polezero_fast.verification.speech.tokens import Side
from polezero_fast.verification.systems import Stream, System


class GmmUbm(Backend):
    """A side is enrolled as its adapted means (Reynolds, Quatieri and Dunn, 2000)."""

    @classmethod
    def trainer(
        cls, system: System, stream: Stream, label: str, reference: Reference, seed: int
    ) -> Trainer:
        return lambda without: cls(
            system, stream, label, ubm_of(main_sides(reference, without), stream, label, seed)
        )

    @classmethod
    def from_arrays(cls, system: System, stream: Stream, label: str, arrays: Arrays) -> Backend:
        return cls(system, stream, label, stored_ubm(arrays))

    def enrol(self, sides: Sequence[Side], role: int) -> np.ndarray:
        present = [any(token.label == self.label for token in side) for side in sides]
        speakers = (self.frames(side) for side, has in zip(sides, present, strict=True) if has)
        means = np.zeros((len(sides), *self.ubm.means.shape))
        means[present] = adapted_means(
            self.ubm, speakers, self.system.relevance, self.system.map_iterations
        )
        return means

    def scores(
        self, enrolled: np.ndarray, tests: Sequence[Side], role: int, wanted: np.ndarray
    ) -> np.ndarray:
        scorer, scores = Scorer(self.ubm, enrolled, self.system.top), np.zeros(wanted.shape)
        for n, side in enumerate(tests):
            if wanted[:, n].any():
                scores[wanted[:, n], n] = scorer.scores(
                    self.frames(side), np.flatnonzero(wanted[:, n])
                )
        return scores
