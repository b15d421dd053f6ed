"""Selecting every frame of a recording, or its loud ones."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from polezero_fast.corpus.segments import Segment, Selection, read_segments, tier_speakers
from polezero_fast.errors import PolezeroError
from polezero_fast.features.frames import block_frames, blocks, frames_within
from polezero_fast.features.settings import Settings
from polezero_fast.pipeline.plan import Piece
from polezero_fast.pipeline.selection.base import SPEECH, Note, SegmentRows, Selector, Stretch

# Loud speech lies within this many dB of a recording's loudest frames, and is counted in segments
# of about a phone's length.
_LOUD_DB, _SEGMENT_S = 30, 0.1


class EveryFrame(Selector, kind="every_frame"):
    """All frames, each under the interval of the annotation that holds it, if there is one."""

    by_label = False

    def marked(
        self, piece: Piece, settings: Settings, selection: Selection, note: Note
    ) -> list[Stretch]:
        recording, rate, size = piece.recording, piece.info.sample_rate, block_frames(settings)
        whole = piece.recording_frames(settings)
        own = frames_within(settings, piece.spans[0][0], piece.spans[-1][1], whole.stop)
        # Whole blocks, so that neighbouring pieces cut the frames between them alike.
        first, stop = own.start // size * size, -(-own.stop // size) * size
        frames = range(max(first, whole.start), min(stop, whole.stop))
        speakers, segments = list[str | None](), []
        if recording.annotation or selection.tier:
            span = frames.start * settings.hop_s, frames.stop * settings.hop_s + settings.window_s
            try:
                speakers = tier_speakers(recording, selection.tier, rate)
                segments = read_segments(recording, selection.tier, rate, *span)
            except PolezeroError as error:
                if selection.tier:
                    raise
                note("no_labels", str(error))
        if len(speakers) > 1:
            remedy = "Choose one with --tier, or segments with --labels."
            note(
                "several_speakers", f"{recording.annotation} has a tier for each speaker. {remedy}"
            )
            speakers, segments = [], []
        speaker = recording.speaker or next(iter(speakers), None)
        return list(_covering(frames, settings, segments, speaker))

    def anchor(self, stretch: Stretch, settings: Settings) -> int:
        if settings.track and settings.roots == "plain":  # they are tracked through a whole block
            return stretch.frames.start // block_frames(settings) * block_frames(settings)
        return stretch.frames.start

    def runs(self, stretches: Sequence[Stretch], settings: Settings) -> list[range]:
        if not stretches:
            return []
        return blocks(settings, range(stretches[0].frames.start, stretches[-1].frames.stop))


class LoudFrames(EveryFrame, kind="loud_frames"):
    """The frames within 30 dB of a recording's loudest, as in paper 2's generic system."""

    shortest_s = 1.2  # a short phrase
    needs_recording = True
    needs_columns = ("level_db",)

    def segments(self, rows: SegmentRows, labels: Sequence[str], hop_s: float) -> SegmentRows:
        size, levels = (
            max(1, round(_SEGMENT_S / hop_s)),
            np.nan_to_num(rows.values[:, -1], nan=-999),
        )
        parts, speakers = list[np.ndarray](), list[str | None]()
        for speaker in dict.fromkeys(compress(rows.speakers, rows.lengths)):
            own = np.flatnonzero(np.repeat([one == speaker for one in rows.speakers], rows.lengths))
            loud = own[levels[own] > np.percentile(levels[own], 99) - _LOUD_DB]
            parts += [loud[first : first + size] for first in range(0, len(loud), size)]
            speakers += [speaker] * (len(parts) - len(speakers))
        kept, lengths = (
            np.concatenate([np.empty(0, int), *parts]),
            np.array(list(map(len, parts)), int),
        )
        return SegmentRows(
            rows.times[kept], rows.values[kept, :-1], lengths, speakers, [SPEECH] * len(parts)
        )

    def selection(self, labels: Sequence[str], tier: str | None) -> Selection:
        return Selection((), tier)

    def own_labels(self, annotated: bool) -> tuple[str, ...]:
        return (SPEECH,)


def _covering(
    frames: range, settings: Settings, segments: list[Segment], speaker: str | None
) -> Iterator[Stretch]:
    unlabelled, done = Segment(None, 0, 0, "", speaker), frames.start
    for segment in sorted(segments, key=lambda s: s.start_s):
        own = frames_within(settings, segment.start_s, segment.end_s, frames.stop)
        for owner, stop in ((unlabelled, own.start), (segment, own.stop)):
            if stop > done:
                yield from (Stretch(run, owner) for run in blocks(settings, range(done, stop)))
                done = stop
    yield from (Stretch(run, unlabelled) for run in blocks(settings, range(done, frames.stop)))
