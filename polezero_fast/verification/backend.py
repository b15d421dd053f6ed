"""A system's UBMs for one label, and the raw scores that they give."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from polezero_fast.errors import PolezeroError
from polezero_fast.gmm.adapt import adapted_means
from polezero_fast.gmm.em import train_ubm
from polezero_fast.gmm.linear import normalised_scores
from polezero_fast.gmm.mixture import Mixture
from polezero_fast.gmm.score import Scorer
from polezero_fast.gmm.statistics import CentredStatistics
from polezero_fast.verification.systems import System, View
from polezero_fast.verification.tokens import Token, Tokens

Sides = Sequence[Sequence[Token]]

MAX_COHORT = 1000
# EM stops early, because `train` fits every UBM again for each fold.
_EM_PASSES, _EM_TOLERANCE = 15, 1e-2


class Enrolled(NamedTuple):
    """Sides as a back end keeps them: for each view, their adapted means or their sums."""

    counts: np.ndarray  # of tokens
    models: list[np.ndarray]


@dataclass(frozen=True, eq=False)
class Backend:
    """For each view a UBM and, if scores are normalised, the sums of the reference sides."""

    system: System
    label: str
    ubms: list[Mixture]
    cohorts: list[np.ndarray]

    @classmethod
    def train(cls, system: System, label: str, tokens: Tokens, sides: Sides, seed: int) -> Backend:
        """From the reference speakers' sides."""
        own = [token for side in sides for token in side if token.label == label]
        if not own:
            raise PolezeroError(
                f"The reference speakers have no {label!r} segment. Check the labels."
            )

        every = 2 if system.normalised else 1  # their wide views are slow, and neighbours alike

        def stream(view: View) -> Iterator[np.ndarray]:
            return (frames[::every, tokens.places(view.columns)] for frames in tokens.stream(own))

        ubms = [
            train_ubm(
                partial(stream, view),
                view.components,
                view.covariance,
                iterations=_EM_PASSES,
                tolerance=_EM_TOLERANCE,
                seed=seed,
            )
            for view in system.views
        ]
        cohorts = []
        if system.normalised:
            cohort = cls(system, label, ubms, []).enrol(tokens, sides[:MAX_COHORT])
            cohorts = [sums[cohort.counts > 0] for sums in cohort.models]
        return cls(system, label, ubms, cohorts)

    def enrol(self, tokens: Tokens, sides: Sides) -> Enrolled:
        """A side without this label gets zeros, and a count of 0."""
        system, counts = self.system, self.counts(sides)
        models = [
            np.zeros((len(sides), len(ubm.means), ubm.means.shape[1] + system.normalised))
            for ubm in self.ubms
        ]
        for n, views in self._frames(tokens, sides):
            for v, frames in enumerate(views):
                if system.normalised:
                    models[v][n] = self._sums[v].of(frames)
                else:
                    adapted = adapted_means(
                        self.ubms[v], [frames], system.relevance, system.map_iterations
                    )
                    models[v][n] = adapted[0]
        return Enrolled(counts, models)

    def scores(
        self, enrolled: Enrolled, tokens: Tokens, tests: Sides, wanted: np.ndarray
    ) -> np.ndarray:
        """Shape (enrolled, tests). NaN where a side lacks the label, or a trial is not wanted."""
        usable = wanted & (enrolled.counts > 0)[:, None] & (self.counts(tests) > 0)
        total = np.zeros(usable.shape)
        if self.system.normalised:
            tested = self.enrol(tokens, tests).models
            for sums in zip(enrolled.models, tested, self.cohorts, strict=True):
                total += normalised_scores(*sums, self.system.relevance)
        else:
            scorers = [
                Scorer(u, m, self.system.top)
                for u, m in zip(self.ubms, enrolled.models, strict=True)
            ]
            for n, views in self._frames(tokens, tests):
                speakers = np.flatnonzero(usable[:, n])
                for scorer, frames in zip(scorers, views, strict=True):
                    total[speakers, n] += scorer.scores(frames, speakers)
        return np.where(usable, total / len(self.ubms), np.nan)

    def counts(self, sides: Sides) -> np.ndarray:
        """How many tokens of this label each side has."""
        return np.array([sum(token.label == self.label for token in side) for side in sides], int)

    @cached_property
    def _sums(self) -> list[CentredStatistics]:
        return [
            CentredStatistics(ubm, view.channel)
            for ubm, view in zip(self.ubms, self.system.views, strict=True)
        ]

    def _frames(self, tokens: Tokens, sides: Sides) -> Iterator[tuple[int, list[np.ndarray]]]:
        places = [tokens.places(view.columns) for view in self.system.views]
        for n, side in enumerate(sides):
            frames = tokens.frames(token for token in side if token.label == self.label)
            if len(frames):
                yield n, [frames[:, columns] for columns in places]
