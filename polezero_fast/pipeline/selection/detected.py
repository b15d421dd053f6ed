"""Selecting speech by voice activity detection, one chunk at a time.

These selectors work on the detector's own frames, which last 40 ms and start every 10 ms.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf

import numpy as np

from polezero_fast.annotations.phone_sets import NASALS, nasal_labels
from polezero_fast.corpus.segments import Segment, Selection, read_segments, tier_speakers
from polezero_fast.errors import PolezeroError
from polezero_fast.features.frames import frame_times, frames_within
from polezero_fast.features.quality.activity import Band, VoiceActivity
from polezero_fast.features.quality.chunks import AudioChunk
from polezero_fast.features.settings import Settings
from polezero_fast.pipeline.plan import Piece
from polezero_fast.pipeline.selection.base import SPEECH, Note, Selector, Stretch
from polezero_fast.pipeline.selection.labelled import LabelledTokens

_SEGMENT_S = 0.25  # detected speech is cut into segments with this much of it


@dataclass(frozen=True)
class DetectedSpeech(Selector, kind="detected"):
    """All the speech that is detected in a band, and any /n/ and /m/ that are annotated.

    A chosen tier, or a tier for each speaker, marks the turns in which speech is sought. Frames in
    which two speakers' turns overlap are left out.
    """

    band: Band
    by_label = False
    keeps_to_chunks = True
    shortest_s = 1.2  # a short phrase

    def marked(
        self, piece: Piece, settings: Settings, selection: Selection, note: Note
    ) -> list[Stretch]:
        recording, tier, rate = piece.recording, selection.tier, piece.info.sample_rate
        turns = [Segment(None, 0, inf, SPEECH, recording.speaker)]
        if recording.annotation is None and tier is None:
            return _cut_at_chunks(turns, piece, settings)
        try:
            labelled = [
                s for s in read_segments(recording, tier, rate, with_context=False) if s.label
            ]
            if tier is not None or any(tier_speakers(recording, tier, rate)):
                turns = [segment._replace(label=SPEECH) for segment in labelled]
        except PolezeroError as error:
            if tier is not None:
                raise
            note("no_labels", str(error))
            return _cut_at_chunks(turns, piece, settings)
        meanings = nasal_labels(segment.label for segment in labelled)
        if not meanings and len(selection.labels) > 1:
            note("no_nasals", f"{recording.annotation} has no /n/ or /m/ in ARPAbet, SAMPA or IPA.")
        nasals = [
            segment._replace(label=meanings[segment.label])
            for segment in labelled
            if meanings.get(segment.label) in selection.labels
        ]
        return _cut_at_chunks(turns + nasals, piece, settings)

    def selected(
        self, chunk: AudioChunk, marked: Sequence[Stretch], settings: Settings
    ) -> list[Stretch]:
        if (activity := chunk.activity) is None:
            return []
        frames, size = activity.excerpt.frames, round(_SEGMENT_S / settings.hop_s)
        found = _usable(activity, [one for one in marked if one.segment.label != SPEECH])
        turns: dict[str | None, np.ndarray] = defaultdict(lambda: np.zeros(len(frames), bool))
        for turn, segment in marked:
            if segment.label == SPEECH:
                turns[segment.speaker][turn.start - frames.start : turn.stop - frames.start] = True
        alone = activity.speech(self.band) & (sum(turns.values()) == 1)
        # A segment's times lie half a hop outside its first and last frames.
        edges_s = frame_times(settings, np.arange(frames.start, frames.stop + 1) - 0.5).tolist()
        for speaker, talking in turns.items():
            for runs in _in_segments(_runs(alone & talking, frames.start), size):
                start_s, end_s = (edges_s[n - frames.start] for n in (runs[0].start, runs[-1].stop))
                segment = Segment(None, start_s, end_s, SPEECH, speaker)
                found += [Stretch(run, segment) for run in runs]
        return found

    def own_labels(self, annotated: bool) -> tuple[str, ...]:
        return (SPEECH, *NASALS) if annotated else (SPEECH,)


@dataclass(frozen=True)
class UsableTokens(Selector, kind="usable_tokens"):
    """The labelled tokens, without their silent, clipped or pure-tone frames.

    Attributes:
        window_s: A token's boundaries are first moved to the centres of frames of this length.
    """

    window_s: float
    keeps_to_chunks = True

    def marked(
        self, piece: Piece, settings: Settings, selection: Selection, note: Note
    ) -> list[Stretch]:
        grid, tokens = replace(settings, window_s=self.window_s), []
        for frames, token in LabelledTokens().marked(piece, grid, selection, note):
            start_s, end_s = frame_times(grid, np.array([frames.start, frames.stop])).tolist()
            tokens.append(token._replace(start_s=start_s, end_s=end_s))
        return _cut_at_chunks(tokens, piece, settings)

    def selected(
        self, chunk: AudioChunk, marked: Sequence[Stretch], settings: Settings
    ) -> list[Stretch]:
        return [] if chunk.activity is None else _usable(chunk.activity, marked)


def _cut_at_chunks(segments: Sequence[Segment], piece: Piece, settings: Settings) -> list[Stretch]:
    """What each of the piece's chunks holds of each segment, as a segment of its own."""
    count, ends = piece.recording_frames(settings).stop, [end_s for _, end_s in piece.spans]
    found = []
    for segment in segments:
        for first_s, last_s in piece.spans[bisect_right(ends, segment.start_s) :]:
            if first_s >= segment.end_s:
                break
            start_s, end_s = max(segment.start_s, first_s), min(segment.end_s, last_s)
            if frames := frames_within(settings, start_s, end_s, count):
                found.append(Stretch(frames, segment._replace(start_s=start_s, end_s=end_s)))
    return found


def _usable(activity: VoiceActivity, marked: Sequence[Stretch]) -> list[Stretch]:
    """The marked stretches without their silent, clipped or pure-tone frames."""
    usable = _runs(activity.usable, activity.excerpt.frames.start)
    overlaps = (
        Stretch(range(max(run.start, frames.start), min(run.stop, frames.stop)), segment)
        for frames, segment in marked
        for run in usable
    )
    return [stretch for stretch in overlaps if stretch.frames]


def _runs(chosen: np.ndarray, first: int) -> list[range]:
    """The runs of consecutive frames that are chosen, where the first frame has this number."""
    edges = (first + np.flatnonzero(np.diff(chosen, prepend=False, append=False))).tolist()
    return list(map(range, edges[::2], edges[1::2]))


def _in_segments(runs: Sequence[range], size: int) -> Iterator[list[range]]:
    """Regroup runs into segments of ``size`` frames. A pause of that length ends one early."""
    segment, room = list[range](), size
    for run in runs:
        if segment and run.start - segment[-1].stop >= size:
            yield segment
            segment, room = [], size
        while run:
            segment.append(run[:room])
            run, room = run[room:], room - len(segment[-1])
            if not room:
                yield segment
                segment, room = [], size
    if segment:
        yield segment
