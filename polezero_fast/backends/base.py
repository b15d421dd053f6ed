"""What every back end does: ``fit`` to reference speakers, ``enrol`` sides, and ``score`` trials.

A side is all the speech on one side of a trial, as an array of shape ``(frames, columns)``.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from polezero_fast.caching import cached_property
from polezero_fast.component import Component
from polezero_fast.gmm.em import train_ubm
from polezero_fast.gmm.mixture import Densities, Mixture, Whitening, evaluator

ENROL, TEST = ROLES = (0, 1)  # a side's place in a trial
# EM stops early, because the papers' UBMs are fitted again for each fold of cross-validation.
EM_PASSES, EM_TOLERANCE = 15, 1e-2

Arrays = dict[str, np.ndarray]
Mask = np.ndarray | None  # booleans, where None stands for all true


class Frames(Protocol):
    """A side's frames: an array, or an object that reads them when ``np.asarray`` asks for them."""

    def __len__(self) -> int: ...

    def __array__(self) -> Any: ...


class Example(NamedTuple):
    """One side of one reference speaker.

    Attributes:
        speaker: The speaker's number.
        role: ``ENROL`` for every example, unless the two roles are in different conditions.
        copies: The same speech after each of several degradations.
        parts: The same speech, cut into a few parts. By default it is cut in half.
    """

    frames: Frames
    speaker: int
    role: int = ENROL
    copies: Sequence[Frames] = ()
    parts: Sequence[Frames] = ()


class TrainingData(NamedTuple):
    """What a back end learns from.

    Attributes:
        background: Gives the frames for a UBM, an array at a time, without those of the speakers
            whose numbers it is given. By default they are the frames of the examples.
    """

    examples: Sequence[Example]
    background: Callable[[Collection[int]], Iterable[np.ndarray]] | None = None

    def pooled(self, without: Collection[int]) -> Iterable[np.ndarray]:
        """The frames for a UBM, without those of these speakers."""
        if self.background is not None:
            return self.background(without)
        return (np.asarray(one.frames) for one in self.examples if one.speaker not in without)


@dataclass(frozen=True)
class Backend(Component, ABC):
    """A way to compare sides, under a universal background model (UBM) of Gaussians.

    Attributes:
        components, covariance: The UBM's number of Gaussians, and ``"full"`` or ``"diag"``.
        relevance, map_iterations: Of MAP adaptation.
        learned: The arrays that ``fit`` found. A recipe's back end has none yet.
        learns_from_copies: Whether degraded copies teach it to discount noise, rooms and codecs.
        score_meaning: What a raw score is, in words for a report, if it has a plain meaning.
        fold_caveat: What ``fitter`` learns once from all speakers, in words for a report.
    """

    components: int
    covariance: str
    relevance: float
    map_iterations: int = 1
    learned: Arrays = field(default_factory=dict, compare=False, repr=False, kw_only=True)

    learns_from_copies: ClassVar[bool] = False
    score_meaning: ClassVar[str] = ""
    fold_caveat: ClassVar[str] = ""

    def fit(self, data: TrainingData, seed: int = 0) -> Self:
        """A copy of this back end that has learned from the reference speakers."""
        return self.fitter(data, seed)(())

    @abstractmethod
    def fitter(self, data: TrainingData, seed: int) -> Callable[[Collection[int]], Self]:
        """A function that fits to all speakers but those numbered, for cross-validation.

        Work that every fold can share is done only once.
        """

    @abstractmethod
    def enrol(self, sides: Sequence[Frames], role: int = ENROL) -> np.ndarray:
        """What is kept of each side, along the first axis. A side may have no frames."""

    @abstractmethod
    def score(
        self, enrolled: np.ndarray, tests: Sequence[Frames], role: int = TEST, wanted: Mask = None
    ) -> np.ndarray:
        """Raw scores of shape (enrolled, tests). Only those that are ``wanted`` need be right."""

    @abstractmethod
    def describe(self) -> str:
        """How it adapts and scores, as a phrase for a report."""

    @property
    def centred_columns(self) -> int:
        """How many of its first columns must come with each chunk's mean taken out."""
        return 0

    def affinities(self, parts: Sequence[Frames], role: int) -> np.ndarray:
        """How alike each two parts of one side are, on any scale."""
        return self.score(self.enrol(parts, role), parts, role)

    def typicality(self, side: Frames) -> float:
        """The mean log likelihood under the UBM, of a side with just the columns that it models."""
        frames, (whitening, densities) = np.asarray(side), self._evaluator
        total = densities.weighted_sums(whitening.whiten(frames), 0)[1]
        return total / len(frames) if len(frames) else np.nan

    def for_calibration(self, scores: np.ndarray) -> np.ndarray:
        """Raw scores as the calibration takes them."""
        return scores

    def stored(self) -> Arrays:
        """What was learned, as a model file keeps it."""
        return self.learned

    def restored(self, arrays: Arrays) -> Self:
        """The inverse of ``stored``."""
        return replace(self, learned=arrays)

    @cached_property
    def ubm(self) -> Mixture:
        """The mixture that was learned."""
        return Mixture(*(self.learned[name] for name in ("weights", "means", "covariances")))

    def fitted_ubm(
        self, data: TrainingData, without: Collection[int], seed: int, every: int = 1
    ) -> Mixture:
        """A UBM of every background frame, or of every so many."""
        return train_ubm(
            lambda: (frames[::every] for frames in data.pooled(without)),
            self.components,
            self.covariance,
            iterations=EM_PASSES,
            tolerance=EM_TOLERANCE,
            seed=seed,
        )

    @cached_property
    def _evaluator(self) -> tuple[Whitening, Densities]:
        return evaluator(self.ubm)


class CohortBackend(Backend):
    """A back end whose scores are normalised by a cohort of reference sides and their copies."""

    learns_from_copies = True
    score_meaning = (
        "A raw score is how far these two sides are more alike than each is to its nearest "
        "reference speakers, in standard deviations."
    )

    def for_calibration(self, scores: np.ndarray) -> np.ndarray:
        """Level off the scores that lie below the nearest of the cohort.

        Some speakers sound unlike themselves on another day, so once two sides are no more alike
        than strangers, a still lower score is hardly more evidence. This softplus keeps 0 at 0.
        """
        with np.errstate(invalid="ignore"):
            return 2 * (np.logaddexp(0, scores / 2 + 1) - np.logaddexp(0, 1))
