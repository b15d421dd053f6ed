"""What every way of selecting speech does.

Selection has three steps. ``marked`` reads the annotation, before any audio is decoded.
``selected`` may then look at a chunk's audio. ``segments`` works on the measured rows, whether they
have just been measured or come from a dataset.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from typing import ClassVar, NamedTuple

import numpy as np

from polezero_fast.component import Component
from polezero_fast.corpus.segments import Segment, Selection
from polezero_fast.features.frames import frame_count
from polezero_fast.features.quality.chunks import AudioChunk
from polezero_fast.features.settings import Settings
from polezero_fast.pipeline.plan import Piece

# The label of all the speech that was found, where other labels are those of an annotation.
SPEECH = "speech"

Note = Callable[[str, str], None]  # takes the kind of a problem and its reason


class Stretch(NamedTuple):
    """Consecutive frames of one segment."""

    frames: range
    segment: Segment


class SegmentRows(NamedTuple):
    """The measured frames of consecutive segments of one recording.

    Attributes:
        times, values: Of each frame. The values are by (frame, column).
        lengths, speakers, labels: Of each segment. A length is a number of frames.
    """

    times: np.ndarray
    values: np.ndarray
    lengths: np.ndarray
    speakers: list[str | None]
    labels: list[str | None]


@dataclass(frozen=True)
class Selector(Component, ABC):
    """A way to select speech.

    Attributes:
        by_label: Whether the user's labels say what is selected. Otherwise it is all speech.
        shortest_s: The least speech that a side of a trial is validated with.
        keeps_to_chunks: Whether its stretches are cut where chunks end. Otherwise one may run on.
        needs_recording: Whether ``segments`` and ``normalised`` need all of a recording at once.
        needs_columns: Measured columns that ``segments`` reads, after those that are modelled.
        remark: What ``normalised`` does, as words to follow the description of the features.
    """

    by_label: ClassVar[bool] = True
    shortest_s: ClassVar[float] = 0.12  # about two phones
    keeps_to_chunks: ClassVar[bool] = False
    needs_recording: ClassVar[bool] = False
    needs_columns: ClassVar[tuple[str, ...]] = ()
    remark: ClassVar[str] = ""

    @abstractmethod
    def marked(
        self, piece: Piece, settings: Settings, selection: Selection, note: Note
    ) -> list[Stretch]:
        """The stretches that the annotation offers, at least as far as they begin in the piece."""

    def anchor(self, stretch: Stretch, settings: Settings) -> int:
        """The frame that decides which chunk a stretch is measured with."""
        return stretch.frames.start

    def selected(
        self, chunk: AudioChunk, marked: Sequence[Stretch], settings: Settings
    ) -> list[Stretch]:
        """What to measure of a chunk's marked stretches. By default, all that the audio reaches."""
        audio = chunk.audio  # an MP3 may end before its header says
        count = frame_count(settings, audio.offset + len(audio.samples), audio.sample_rate)
        return [
            one if one.frames.stop <= count else one._replace(frames=range(one.frames.start, count))
            for one in marked
            if one.frames.start < count
        ]

    def runs(self, stretches: Sequence[Stretch], settings: Settings) -> list[range]:
        """The same frames, in the runs that are analysed and tracked as a whole."""
        return [stretch.frames for stretch in stretches]

    def segments(self, rows: SegmentRows, labels: Sequence[str], hop_s: float) -> SegmentRows:
        """The segments to model, each under the first of these labels or patterns that it fits."""
        chosen = {found: _first_match(tuple(labels), found) for found in set(rows.labels)}
        rows = rows._replace(labels=[chosen[found] for found in rows.labels])
        if all(chosen.values()):
            return rows
        kept = np.array([label is not None for label in rows.labels])
        frames = kept.repeat(rows.lengths)
        speakers, found = (list(compress(cells, kept)) for cells in (rows.speakers, rows.labels))
        return SegmentRows(
            rows.times[frames], rows.values[frames], rows.lengths[kept], speakers, found
        )

    def normalised(self, frames: np.ndarray) -> np.ndarray:
        """The segments' usable frames as they are modelled."""
        return frames

    def selection(self, labels: Sequence[str], tier: str | None) -> Selection:
        """What ``marked`` must be given to serve a model of these labels."""
        return Selection(tuple(labels), tier)

    def own_labels(self, annotated: bool) -> tuple[str, ...]:
        """The labels that it gives, for a corpus with or without annotations. Empty if by label."""
        return ()

    def is_main(self, label: str) -> bool:
        """Whether this label counts toward a side's amount of speech, as no part of another."""
        return self.by_label or label == SPEECH

    def absence(self, labels: Sequence[str]) -> str:
        """The reason to give for a side of a trial in which nothing was selected."""
        if self.by_label:
            return f"It has no measurable segment labelled {' or '.join(labels)}. Check its labels."
        return "No speech was found in it. Check the recording, and its channel."


@lru_cache(maxsize=1024)
def _first_match(patterns: tuple[str, ...], label: str | None) -> str | None:
    return next((one for one in patterns if Selection((one,)).matches(label or "")), None)
