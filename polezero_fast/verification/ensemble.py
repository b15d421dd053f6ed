"""All of a system's back ends together: one for each stream of each label."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polezero_fast.backends.base import ENROL, TEST, Backend
from polezero_fast.pipeline.dispatch import run_all
from polezero_fast.store.archive import Arrays
from polezero_fast.verification.reference import Reference
from polezero_fast.verification.speech import Side, StreamFrames
from polezero_fast.verification.systems import Stream, System


class Enrolled(NamedTuple):
    """Sides as the back ends of one label keep them."""

    counts: np.ndarray  # of segments
    models: list[np.ndarray]  # for each stream


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Each label's streams, with their back ends fitted. A label scores the mean of its streams."""

    system: System
    streams: dict[str, list[Stream]]

    @classmethod
    def fitter(
        cls,
        system: System,
        labels: Sequence[str],
        reference: Reference,
        seed: int,
        jobs: int | None,
    ) -> Callable[[Collection[int]], Ensemble]:
        """A function that fits to all the reference speakers but those numbered."""
        every = [(label, stream) for label in labels for stream in system.streams_of(label)]

        def prepare(label: str, stream: Stream) -> Callable[[Collection[int]], Backend]:
            return stream.backend.fitter(reference.training_data(label, stream), seed)

        fitters = list(run_all(prepare, every, jobs, shares_memory=True))

        def fit(without: Collection[int]) -> Ensemble:
            streams: dict[str, list[Stream]] = {label: [] for label in labels}
            for (label, stream), fitter in zip(every, fitters, strict=True):
                streams[label].append(stream._replace(backend=fitter(without)))
            return cls(system, streams)

        return fit

    @classmethod
    def from_arrays(cls, system: System, labels: Sequence[str], arrays: Arrays) -> Ensemble:
        """The inverse of ``arrays``. Other arrays among them are passed over."""
        streams: dict[str, list[Stream]] = {label: [] for label in labels}
        for n, label in enumerate(labels):
            for s, stream in enumerate(system.streams_of(label)):
                prefix = f"{n}/{s}/"
                own = {k.removeprefix(prefix): a for k, a in arrays.items() if k.startswith(prefix)}
                streams[label].append(stream._replace(backend=stream.backend.restored(own)))
        return cls(system, streams)

    @property
    def labels(self) -> list[str]:
        """The labels that are modelled apart and fused."""
        return list(self.streams)

    def arrays(self) -> Arrays:
        """All that was learned, under names that number the label and the stream."""
        return {
            f"{n}/{s}/{name}": array
            for n, streams in enumerate(self.streams.values())
            for s, stream in enumerate(streams)
            for name, array in stream.backend.stored().items()
        }

    def typicality(self, side: Side) -> float:
        """The mean log likelihood of a side's frames under the first stream's UBM."""
        label, (stream, *_) = next(iter(self.streams.items()))
        modelled = stream._replace(columns=stream.columns[: stream.backend.ubm.means.shape[1]])
        return stream.backend.typicality(StreamFrames.of(side, label, modelled))

    def affinities(self, parts: Sequence[Side], role: int) -> np.ndarray:
        """How alike each two parts of one side are, by the first stream of each main label."""
        matrices = [
            stream.backend.affinities(_frames(parts, label, stream), role)
            for label, (stream, *_) in self.streams.items()
            if self.system.selector.is_main(label)
        ]
        return np.sum(matrices, axis=0)

    def enrol(self, sides: Sequence[Side], role: int = ENROL) -> list[Enrolled]:
        """What each label's back ends keep of the sides."""
        return [
            Enrolled(
                segment_counts(sides, label),
                [stream.backend.enrol(_frames(sides, label, stream), role) for stream in streams],
            )
            for label, streams in self.streams.items()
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
        for (label, streams), own in zip(self.streams.items(), enrolled, strict=True):
            usable = (own.counts[left] > 0) & (segment_counts(tests, label)[right] > 0)
            wanted = np.zeros((len(own.counts), len(tests)), bool)
            wanted[left[usable], right[usable]] = True
            scores = np.full((len(left), len(streams)), np.nan)
            for n, stream in enumerate(streams if usable.any() else ()):
                matrix = stream.backend.score(
                    own.models[n], _frames(tests, label, stream), role, wanted
                )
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


def segment_counts(sides: Sequence[Side], label: str) -> np.ndarray:
    """How many segments of one label each side has."""
    return np.array([sum(segment.label == label for segment in side) for side in sides], int)


def _frames(sides: Sequence[Side], label: str, stream: Stream) -> list[StreamFrames]:
    return [StreamFrames.of(side, label, stream) for side in sides]
