"""Which frames of a piece are analysed, and the segment that each belongs to."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import inf
from typing import NamedTuple

from polezero_fast.annotations.label_hints import pattern_hint
from polezero_fast.corpus.segments import Segment, Selection, read_segments, tier_speakers
from polezero_fast.errors import PolezeroError
from polezero_fast.features.frames import block_frames, blocks, frames_within
from polezero_fast.features.settings import Settings
from polezero_fast.pipeline.plan import Piece

Note = Callable[[str, str], None]  # takes the kind of a problem and its reason


class Stretch(NamedTuple):
    """Consecutive frames of one segment."""

    frames: range
    segment: Segment


def stretches_of(
    piece: Piece, settings: Settings, selection: Selection, note: Note
) -> list[Stretch]:
    """The frames of the selected segments or, with no labels, every frame; in order of time."""
    if selection.labels:
        return sorted(_selected(piece, settings, selection, note), key=lambda s: s.frames.start)
    recording, rate = piece.recording, piece.info.sample_rate
    speakers, segments = list[str | None](), []
    if recording.annotation or selection.tier:
        try:
            speakers = tier_speakers(recording, selection.tier, rate)
            segments = read_segments(recording, selection.tier, rate, *_span(piece, settings))
        except PolezeroError as error:
            if selection.tier:
                raise
            note("no_labels", str(error))
    if len(speakers) > 1:
        reason = "has a tier for each speaker. Choose one with --tier, or segments with --labels."
        note("several_speakers", f"{recording.annotation} {reason}")
        speakers, segments = [], []
    speaker = recording.speaker or next(iter(speakers), None)
    return list(_covering(piece, settings, segments, speaker))


def middle_rows(stretches: Sequence[Stretch], settings: Settings) -> dict[int, range]:
    """Which rows, of all the stretches' frames, are the middle half of each labelled one's token.

    The rows keep to the block that holds the token's midpoint, however the token was cut.
    """
    middles, row, size = {}, 0, block_frames(settings)
    for n, (frames, segment) in enumerate(stretches):
        if segment.label:
            quarter_s = (segment.end_s - segment.start_s) / 4
            half = frames_within(
                settings, segment.start_s + quarter_s, segment.end_s - quarter_s, 2**62
            )
            if (middle := (half.start + half.stop) // 2) in frames:
                first = max(half.start, frames.start, middle // size * size)
                stop = min(max(half.stop, middle + 1), frames.stop, (middle // size + 1) * size)
                middles[n] = range(row + first - frames.start, row + stop - frames.start)
        row += len(frames)
    return middles


def _span(piece: Piece, settings: Settings) -> tuple[float, float]:
    """Times that take in the centres of a piece's frames."""
    first, stop = piece.frames.start, piece.frames.stop
    return first * settings.hop_s, stop * settings.hop_s + settings.window_s


def _frames(piece: Piece, settings: Settings, segment: Segment) -> range:
    frames = frames_within(settings, segment.start_s, segment.end_s, piece.whole.stop)
    return range(max(frames.start, piece.whole.start), frames.stop)


def _selected(
    piece: Piece, settings: Settings, selection: Selection, note: Note
) -> Iterator[Stretch]:
    recording, is_first = piece.recording, piece.frames.start == piece.whole.start
    # The first piece reports on the whole recording. The others need only their own span.
    from_s, to_s = (-inf, inf) if is_first else _span(piece, settings)
    read = partial(read_segments, recording, selection.tier, piece.info.sample_rate)
    segments = read(from_s, to_s, selection)
    if is_first and not segments:
        found = {segment.label for segment in read()}
        hints = (pattern_hint(label, found) for label in selection.labels)
        reason = f"No interval is labelled {' or '.join(selection.labels)}."
        note("no_match", " ".join([reason, *filter(None, hints)]))
    duration_s = piece.info.duration_s
    for segment in segments:
        frames = _frames(piece, settings, segment)
        if is_first and not frames:
            outside = segment.start_s >= duration_s
            note(
                "empty_segment",
                f"Segment {segment.number} ({segment.label}, {segment.start_s:g} to "
                f"{segment.end_s:g} s) "
                + (
                    f"lies past the end, at {duration_s:g} s."
                    if outside
                    else "holds no frame's centre."
                ),
            )
        # A token stays whole, for the tracker's sake, and belongs to the piece where it starts.
        runs = [frames] if len(frames) <= block_frames(settings) else blocks(settings, frames)
        yield from (Stretch(run, segment) for run in runs if run and run.start in piece.frames)


def _covering(
    piece: Piece, settings: Settings, segments: list[Segment], speaker: str | None
) -> Iterator[Stretch]:
    unlabelled, done = Segment(None, 0, 0, "", speaker), piece.frames.start
    for segment in sorted(segments, key=lambda s: s.start_s):
        frames = frames_within(settings, segment.start_s, segment.end_s, piece.frames.stop)
        for owner, stop in ((unlabelled, frames.start), (segment, frames.stop)):
            if stop > done:
                yield from (Stretch(run, owner) for run in blocks(settings, range(done, stop)))
                done = stop
    yield from (
        Stretch(run, unlabelled) for run in blocks(settings, range(done, piece.frames.stop))
    )
