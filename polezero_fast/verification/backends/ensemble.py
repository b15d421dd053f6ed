"""All of a system's back ends together: one for each stream of each label."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polezero_fast.pipeline.dispatch import run_in_order
from polezero_fast.store.archive import Arrays
from polezero_fast.verification.backends.base import Backend, Trainer
from polezero_fast.verification.backends.gmm_ubm import GmmUbm
from polezero_fast.verification.backends.linear import Linear
from polezero_fast.verification.backends.supervector import Supervector
from polezero_fast.verification.reference import Reference
from polezero_fast.verification.speech.sides import ENROL, TEST
from polezero_fast.verification.speech.tokens import Side
from polezero_fast.verification.systems import Stream, System

_BACKENDS: dict[str, type[Backend]] = {
    "gmm-ubm": GmmUbm,
    "linear": Linear,
    "supervector": Supervector,
}


class Enrolled(NamedTuple):
    """Sides as the back ends of one label keep them."""

    counts: np.ndarray  # of tokens
    models: list[np.ndarray]  # for each stream


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The back ends of each label. A label's score is the mean of its streams' scores."""

    system: System
    backends: dict[str, list[Backend]]

    @classmethod
    def trainer(
        cls,
        system: System,
        labels: Sequence[str],
        reference: Reference,
        seed: int,
        jobs: int | None,
    ) -> Callable[[Collection[int]], Ensemble]:
        """A function that trains on all the reference speakers but those numbered."""
        streams = [(label, stream) for label in labels for stream in system.streams_of(label)]

        def prepare(label: str, stream: Stream) -> Trainer:
            return _BACKENDS[stream.backend].trainer(system, stream, label, reference, seed)

        trainers = run_in_order(prepare, streams, jobs, shares_memory=True)

        def train(without: Collection[int]) -> Ensemble:
            backends = [trainer(without) for trainer in trainers]
            return cls(system, {k: [b for b in backends if b.label == k] for k in labels})

        return train

    @classmethod
    def from_arrays(cls, system: System, labels: Sequence[str], arrays: Arrays) -> Ensemble:
        """The inverse of ``arrays``. Other arrays among them are passed over."""
        backends: dict[str, list[Backend]] = {label: [] for label in labels}
        for n, label in enumerate(labels):
            for s, stream in enumerate(system.streams_of(label)):
                prefix = f"{n}/{s}/"
                own = {k.removeprefix(prefix): a for k, a in arrays.items() if k.startswith(prefix)}
                backends[label].append(
                    _BACKENDS[stream.backend].from_arrays(system, stream, label, own)
                )
        return cls(system, backends)

    @property
    def labels(self) -> list[str]:
        """The labels that are modelled apart and fused."""
        return list(self.backends)

    def arrays(self) -> Arrays:
        """All that was learned, under names that number the label and the stream."""
        return {
            f"{n}/{s}/{name}": array
            for n, backends in enumerate(self.backends.values())
            for s, backend in enumerate(backends)
            for name, array in backend.arrays().items()
        }

    def enrol(self, sides: Sequence[Side], role: int = ENROL) -> list[Enrolled]:
        """What each label's back ends keep of the sides."""
        return [
            Enrolled(
                token_counts(sides, label), [backend.enrol(sides, role) for backend in backends]
            )
            for label, backends in self.backends.items()
        ]

    def stream_scores(
        self,
        enrolled: Sequence[Enrolled],
        tests: Sequence[Side],
        left: np.ndarray,
        right: np.ndarray,
        role: int = TEST,
    ) -> list[np.ndarray]:
        """For each label, by (trial, stream): enrolled side ``left`` against test ``right``.

        A score is NaN where either side lacks the label.
        """
        found = []
        for (label, backends), own in zip(self.backends.items(), enrolled, strict=True):
            usable = (own.counts[left] > 0) & (token_counts(tests, label)[right] > 0)
            wanted = np.zeros((len(own.counts), len(tests)), bool)
            wanted[left[usable], right[usable]] = True
            scores = np.full((len(left), len(backends)), np.nan)
            for n, backend in enumerate(backends if usable.any() else ()):
                matrix = backend.scores(own.models[n], tests, role, wanted)
                scores[usable, n] = matrix[left[usable], right[usable]]
            found.append(scores)
        return found

    def scores(
        self,
        enrolled: Sequence[Enrolled],
        tests: Sequence[Side],
        left: np.ndarray,
        right: np.ndarray,
        role: int = TEST,
    ) -> np.ndarray:
        """Raw scores by (trial, label). The arguments are those of ``stream_scores``."""
        return by_label(self.stream_scores(enrolled, tests, left, right, role))


def by_label(stream_scores: Sequence[np.ndarray]) -> np.ndarray:
    """The mean of each label's streams."""
    return np.column_stack([scores.mean(axis=1) for scores in stream_scores])


def token_counts(sides: Sequence[Side], label: str) -> np.ndarray:
    """How many tokens of one label each side has."""
    return np.array([sum(token.label == label for token in side) for side in sides], int)
