"""Selecting the tokens that have certain labels in the annotation."""

from __future__ import annotations

from functools import partial
from math import inf

import numpy as np

from polezero_fast.annotations.label_hints import pattern_hint
from polezero_fast.corpus.segments import Segment, Selection, read_segments
from polezero_fast.features.frames import block_frames, blocks, frames_within
from polezero_fast.features.settings import Settings
from polezero_fast.pipeline.plan import Piece
from polezero_fast.pipeline.selection.base import Note, Selector, Stretch


class LabelledTokens(Selector, kind="labelled"):
    """Every frame of each token. A token stays whole, and goes with the chunk where it starts."""

    def marked(
        self, piece: Piece, settings: Settings, selection: Selection, note: Note
    ) -> list[Stretch]:
        whole, duration_s = piece.recording_frames(settings), piece.info.duration_s
        # The first piece reports on the whole recording. The others need only their own span.
        span = (-inf, inf) if piece.is_first else (piece.spans[0][0] - 1, piece.spans[-1][1] + 1)
        read = partial(read_segments, piece.recording, selection.tier, piece.info.sample_rate)
        segments, stretches = read(*span, selection), list[Stretch]()
        if piece.is_first and not segments:
            found = {segment.label for segment in read()}
            hints = (pattern_hint(label, found) for label in selection.labels)
            reason = f"No interval is labelled {' or '.join(selection.labels)}."
            note("no_match", " ".join([reason, *filter(None, hints)]))
        for segment in segments:
            frames = frames_within(settings, segment.start_s, segment.end_s, whole.stop)
            frames = range(max(frames.start, whole.start), frames.stop)
            if piece.is_first and not frames:
                note("empty_segment", _why_empty(segment, duration_s))
            runs = [frames] if len(frames) <= block_frames(settings) else blocks(settings, frames)
            stretches += [Stretch(run, segment) for run in runs if run]
        return stretches


class MeanNormalisedTokens(LabelledTokens, kind="labelled_less_mean"):
    """The same tokens, less the mean of all that the recording has of them, as in paper 1."""

    needs_recording = True
    remark = ", less each recording's mean"

    def normalised(self, frames: np.ndarray) -> np.ndarray:
        # NumPy sums a contiguous column pairwise, which loses less precision in float32.
        return frames - np.asfortranarray(frames).mean(axis=0)


def _why_empty(segment: Segment, duration_s: float) -> str:
    fault = "holds no frame's centre"
    if segment.start_s >= duration_s:
        fault = f"lies past the end, at {duration_s:g} s"
    times = f"{segment.start_s:g} to {segment.end_s:g} s"
    return f"Segment {segment.number} ({segment.label}, {times}) {fault}."
