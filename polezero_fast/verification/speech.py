"""Selected speech: short segments of frames, and the sides of trials that they are pooled into."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise
from typing import Any, NamedTuple

import numpy as np

from polezero_fast.corpus.recording import Recording
from polezero_fast.features.quality.chunks import Quality
from polezero_fast.pipeline.selection.base import SPEECH
from polezero_fast.verification.frames import FrameFile
from polezero_fast.verification.systems import Stream, System

_FRAMES_PER_READ = 2**15
# A chunk's own mean counts as much as its side's once it has this many frames.
_OWN_MEAN_FRAMES = 100


@dataclass(frozen=True, eq=False)
class MeasuredChunk:
    """Up to 40 s of a recording, as recorded or in one copy, and the file that has its frames."""

    recording: Recording
    quality: Quality
    file: FrameFile


class SpeechSegment(NamedTuple):
    """The usable frames of one token, or of a short run of detected speech.

    Attributes:
        label: The label or pattern that selected it.
        start_s, end_s: The centres of its first and last frames.
        first, stop: Its rows in the chunk's file.
    """

    chunk: MeasuredChunk
    speaker: str | None
    label: str
    start_s: float
    end_s: float
    first: int
    stop: int

    @property
    def recording(self) -> Recording:
        """Where it came from."""
        return self.chunk.recording

    @property
    def seconds(self) -> float:
        """How long its frames last."""
        return (self.stop - self.first) * self.chunk.file.hop_s


Side = Sequence[SpeechSegment]  # all that is pooled on one side of a trial


@dataclass(frozen=True)
class StreamFrames:
    """One stream's columns of some segments, as a back end takes them. They are read on demand."""

    segments: tuple[SpeechSegment, ...]
    columns: tuple[str, ...]
    centred_columns: int

    @classmethod
    def of(cls, side: Side, label: str, stream: Stream) -> StreamFrames:
        """The side's frames of one label."""
        return cls(tuple(with_label(side, label)), stream.columns, stream.backend.centred_columns)

    def __len__(self) -> int:
        return sum(segment.stop - segment.first for segment in self.segments)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        parts = list(read_frames(self.segments, self.columns))
        if not parts:
            return np.empty((0, len(self.columns)), np.float32)
        frames = parts[0] if len(parts) == 1 else np.concatenate(parts)
        if self.centred_columns:
            _subtract_chunk_means(frames[:, : self.centred_columns], self.segments)
        return frames


def with_label(side: Side, label: str) -> list[SpeechSegment]:
    """The side's segments of one label."""
    return [segment for segment in side if segment.label == label]


def counted(side: Side, system: System) -> Side:
    """The segments that make up a side's amount of speech. Nasals may be part of all speech."""
    if system.selector.by_label:
        return side
    return with_label(side, SPEECH)


def seconds_of(side: Side, system: System) -> float:
    """How much speech a side has."""
    return sum(segment.seconds for segment in counted(side, system))


def chunks_of(side: Side) -> list[MeasuredChunk]:
    """The chunks that a side draws on, in order."""
    return list(dict.fromkeys(segment.chunk for segment in side))


def cut_by_duration(side: Side, system: System, seconds: float) -> list[list[SpeechSegment]]:
    """The side in order of time, cut wherever a part has so much speech. The last has less."""
    order, main = {chunk: n for n, chunk in enumerate(chunks_of(side))}, _main_labels(side, system)
    parts: list[list[SpeechSegment]] = [[]]
    held = 0.0
    for segment in sorted(side, key=lambda segment: (order[segment.chunk], segment.start_s)):
        if segment.label in main:
            if held >= seconds:
                parts.append([])
                held = 0
            held += segment.seconds
        parts[-1].append(segment)
    return parts


def read_frames(segments: Iterable[SpeechSegment], columns: Sequence[str]) -> Iterator[np.ndarray]:
    """These columns of the segments' frames, in arrays of a bounded size."""
    for file, group in groupby(segments, lambda segment: segment.chunk.file):
        ranges, count = list[list[int]](), 0
        for segment in group:
            if ranges and ranges[-1][1] == segment.first:
                ranges[-1][1] = segment.stop
            else:
                ranges.append([segment.first, segment.stop])
            count += segment.stop - segment.first
            if count >= _FRAMES_PER_READ:
                yield file.read(ranges, columns)
                ranges, count = [], 0
        if count:
            yield file.read(ranges, columns)


def _main_labels(side: Side, system: System) -> set[str]:
    return set(filter(system.selector.is_main, {segment.label for segment in side}))


def _subtract_chunk_means(frames: np.ndarray, segments: Side) -> None:
    """In place. The mean of a chunk that has few frames leans on that of the whole side."""
    sizes = [sum(s.stop - s.first for s in own) for _, own in groupby(segments, lambda s: s.chunk)]
    parts = list(pairwise([0, *accumulate(sizes)]))
    sums = np.array([np.einsum("tk->k", frames[first:stop]) for first, stop in parts], float)
    mean, counts = sums.sum(axis=0) / len(frames), np.c_[sizes]
    means = mean + (sums - counts * mean) / (counts + _OWN_MEAN_FRAMES)
    for (first, stop), own in zip(parts, means.astype(frames.dtype), strict=True):
        frames[first:stop] -= own
