"""The reference population: its speakers' sides, as recorded and in augmented copies."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Any

import numpy as np

from polezero_fast.backends.base import ROLES, Example, TrainingData
from polezero_fast.errors import PolezeroError
from polezero_fast.verification.sides import ByRecording, Pair
from polezero_fast.verification.speech import (
    Side,
    SpeechSegment,
    StreamFrames,
    read_frames,
    with_label,
)
from polezero_fast.verification.systems import Stream

_FOLDS = 5
# Our back ends learn from so many speakers and segments of a side, however large the reference is.
_MOST_SPEAKERS, _MOST_SEGMENTS = 400, 500
# Each side is also learned from in two or three parts of about this length. Chosen by
# cross-validation on LibriSpeech's dev-clean speakers.
_PART_S, _PARTS = 5, (2, 3)


@dataclass(frozen=True, eq=False)
class Reference:
    """Reference speakers, who stand in a random order.

    Attributes:
        copies: The segments of each role. Copy 0 is in the role's own condition, which may be
            simulated. Each later copy has a degradation as well.
        symmetric: Whether both roles are in one condition.
        groups: The speakers with one number here share the degradation of each copy.
    """

    pairs: Sequence[Pair]
    copies: list[tuple[ByRecording, ByRecording]]
    symmetric: bool
    groups: dict[str, int] = field(default_factory=dict)

    def side(
        self, speaker: int, role: int, copy: int = 0, spare: bool = False
    ) -> list[SpeechSegment]:
        """One speaker's main or spare side in one role. It is empty if that copy was not made."""
        pair = self.pairs[speaker]
        return (pair.spare if spare else pair.main)[role].among(self.copies[copy][role])

    def training_data(self, label: str, stream: Stream) -> TrainingData:
        """One stream's frames of one label, as its back end takes them."""

        def background(without: Collection[int]) -> Iterator[np.ndarray]:
            speakers = (n for n in range(len(self.pairs)) if n not in without)
            sides = (self.side(speaker, role) for speaker in speakers for role in ROLES)
            segments = [segment for side in sides for segment in with_label(side, label)]
            return read_frames(_found(segments, label), stream.columns)

        def frames(side: Side) -> StreamFrames:
            return StreamFrames.of(side, label, stream)

        examples = [
            Example(
                frames(own),
                speaker,
                role,
                list(map(frames, copies)),
                list(map(frames, _parts(own))),
            )
            for speaker, role, (own, *copies) in self._distinct_sides(label)
        ]
        return TrainingData(_found(examples, label), background)

    def _distinct_sides(self, label: str) -> Iterator[tuple[int, int, list[Side]]]:
        """The speaker, role and copies of each side. Speakers who have copies come first."""
        ranked = sorted(
            range(len(self.pairs)), key=lambda n: self.pairs[n].speaker not in self.groups
        )
        for speaker in ranked[:_MOST_SPEAKERS]:
            for role in ROLES[:1] if self.symmetric else ROLES:
                for spare in (False, True):
                    sides = (self.side(speaker, role, n, spare) for n in range(len(self.copies)))
                    copies: list[Side] = [
                        with_label(side, label)[:_MOST_SEGMENTS] for side in sides
                    ]
                    if copies[0]:
                        yield speaker, role, copies


def folds_of(speakers: int) -> list[np.ndarray]:
    """The numbers of the speakers that are held out together in cross-validation."""
    return np.array_split(np.arange(speakers), max(1, min(_FOLDS, speakers // 4)))


def _parts(side: Side) -> list[Side]:
    count = np.clip(round(sum(segment.seconds for segment in side) / _PART_S), *_PARTS)
    size = ceil(len(side) / count)
    return [side[first : first + size] for first in range(0, len(side), size)]


def _found(items: list[Any], label: str) -> list[Any]:
    """Refuse to train on nothing."""
    if not items:
        raise PolezeroError(f"The reference speakers have no {label!r} segment. Check the labels.")
    return items
