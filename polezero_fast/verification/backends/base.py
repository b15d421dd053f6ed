"""What every back end does."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from polezero_fast.errors import PolezeroError
from polezero_fast.gmm.em import train_ubm
from polezero_fast.gmm.mixture import Densities, Mixture, Whitening, evaluator
from polezero_fast.store.archive import Arrays
from polezero_fast.verification.reference import Reference
from polezero_fast.verification.speech.sides import ROLES
from polezero_fast.verification.speech.tokens import Side, Token, frames_of, stream_of, with_label
from polezero_fast.verification.systems import Stream, System

# Gives a back end that has learned from all the reference speakers but those numbered.
Trainer = Callable[[Collection[int]], "Backend"]

_MIXTURE_FIELDS = ("weights", "means", "covariances")
# EM stops early, because the papers' UBMs are fitted again for each fold.
EM_PASSES, EM_TOLERANCE = 15, 1e-2


@dataclass(frozen=True, eq=False)
class Backend(ABC):
    """Scores one stream of one label. A side may hold other labels, or none of this one."""

    system: System
    stream: Stream
    label: str
    ubm: Mixture

    @classmethod
    @abstractmethod
    def trainer(
        cls, system: System, stream: Stream, label: str, reference: Reference, seed: int
    ) -> Trainer:
        """Do the part of training that all folds of cross-validation can share."""

    @classmethod
    @abstractmethod
    def from_arrays(cls, system: System, stream: Stream, label: str, arrays: Arrays) -> Backend:
        """The inverse of ``arrays``."""

    @abstractmethod
    def enrol(self, sides: Sequence[Side], role: int) -> np.ndarray:
        """What is kept of each side, along the first axis."""

    @abstractmethod
    def scores(
        self, enrolled: np.ndarray, tests: Sequence[Side], role: int, wanted: np.ndarray
    ) -> np.ndarray:
        """Raw scores of shape (enrolled, tests). Only those ``wanted`` need be right."""

    def affinities(self, parts: Sequence[Side], role: int) -> np.ndarray:
        """How alike each two parts of one side are, on any scale."""
        wanted = np.ones((len(parts), len(parts)), bool)
        return self.scores(self.enrol(parts, role), parts, role, wanted)

    def typicality(self, side: Side) -> float:
        """The mean log likelihood of the side's frames under the UBM."""
        frames, (whitening, densities) = self.aligned_frames(side), self._evaluator
        total = densities.weighted_sums(whitening.whiten(frames), 0)[1]
        return total / len(frames) if len(frames) else np.nan

    def arrays(self) -> Arrays:
        """All that was learned, for a model file."""
        return {name: getattr(self.ubm, name) for name in _MIXTURE_FIELDS}

    def frames(self, side: Side) -> np.ndarray:
        """The stream's columns of the side's frames of this label."""
        return frames_of(with_label(side, self.label), self.stream.columns)

    def aligned_frames(self, side: Side) -> np.ndarray:
        """The side's frames as the UBM models them."""
        return self.frames(side)

    @cached_property
    def _evaluator(self) -> tuple[Whitening, Densities]:
        return evaluator(self.ubm)


def stored_ubm(arrays: Arrays) -> Mixture:
    """The mixture among a back end's stored arrays."""
    return Mixture(*(arrays[name] for name in _MIXTURE_FIELDS))


def main_sides(reference: Reference, without: Collection[int]) -> list[list[Token]]:
    """The enrolment side and the test side of each speaker who is not held out."""
    speakers = (n for n in range(len(reference.pairs)) if n not in without)
    return [reference.side(speaker, role) for speaker in speakers for role in ROLES]


def ubm_of(sides: Sequence[Side], stream: Stream, label: str, seed: int, every: int = 1) -> Mixture:
    """A UBM of every frame, or every so many, streamed from the scratch file."""
    tokens = [token for side in sides for token in with_label(side, label)]
    check_found(tokens, label)
    read = partial(stream_of, tokens, stream.columns)
    return train_ubm(
        lambda: (frames[::every] for frames in read()),
        stream.components,
        stream.covariance,
        iterations=EM_PASSES,
        tolerance=EM_TOLERANCE,
        seed=seed,
    )


def check_found(tokens: Sequence[object], label: str) -> None:
    """Refuse to train on nothing."""
    if not tokens:
        raise PolezeroError(f"The reference speakers have no {label!r} segment. Check the labels.")
