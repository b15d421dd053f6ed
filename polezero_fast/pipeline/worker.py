"""One task's work: read each chunk, select its speech, and run the front ends over that.

This is the only place where a corpus's audio becomes features, whether they go into a dataset,
straight to a speaker model, or into the degraded copies that training makes.
"""

from __future__ import annotations

import zlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from polezero_fast.audio.reader import open_audio
from polezero_fast.corpus.recording import Recording
from polezero_fast.errors import PolezeroError
from polezero_fast.features.frames import Excerpt, Span, frame_times, frames_within, read_span
from polezero_fast.features.quality.chunks import AudioChunk, Quality
from polezero_fast.features.settings import Settings
from polezero_fast.pipeline.plan import Piece
from polezero_fast.pipeline.selection.base import Note, Stretch
from polezero_fast.pipeline.tables import Job, frame_table
from polezero_fast.simulate.degradation import Channel
from polezero_fast.store.chunks import ChunkRow
from polezero_fast.store.dataset import Measured, Problem

# Frames and samples that are gathered, over as many recordings as it takes, before measuring.
_GATHERED_FRAMES = 16_384
_GATHERED_SAMPLES = 2**22


class Measurements(NamedTuple):
    """The frames and the quality measures of some chunks, after the channel numbered ``copy``."""

    copy: int
    frames: pa.Table
    chunks: list[ChunkRow]


@dataclass
class TaskLog:
    """The recordings that a task has finished, those that failed, and why anything gave no rows."""

    recordings: list[Measured] = field(default_factory=list)
    failed: list[Recording] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


class _Selected(NamedTuple):
    """One copy of one chunk, ready to be measured."""

    copy: int
    recording: Recording
    settings: Settings
    stretches: list[Stretch]
    excerpts: list[Excerpt]  # the same frames, in the runs that are analysed as a whole
    quality: Quality | None


class _Gathered:
    """Chunks that wait to be measured together, so that short ones share the kernels' lanes."""

    def __init__(self) -> None:
        self.chunks, self.rows = list[_Selected](), list[ChunkRow]()
        self.frames = self.samples = 0

    def add(self, chunk: _Selected) -> None:
        if chunk.quality is not None:
            row = self.frames if chunk.excerpts else None
            self.rows.append(ChunkRow(chunk.recording.name, row, chunk.quality))
        self.chunks.append(chunk)
        self.frames += sum(len(excerpt.frames) for excerpt in chunk.excerpts)
        self.samples += sum(len(excerpt.samples) for excerpt in chunk.excerpts[:1])

    def measure(self, job: Job) -> Measurements:
        stretches = [(c.recording, stretch) for c in self.chunks for stretch in c.stretches]
        excerpts = [excerpt for chunk in self.chunks for excerpt in chunk.excerpts]
        first = self.chunks[0]
        return Measurements(
            first.copy, frame_table(job, first.settings, stretches, excerpts), self.rows
        )


def measure_pieces(job: Job, pieces: Sequence[Piece], log: TaskLog) -> Iterator[Measurements]:
    """Measure the pieces in order. A recording that fails is noted, and stops no other."""
    one_at_a_time = any(front_end.needs_chunk for front_end in job.analysis.front_ends)
    waiting: dict[int, _Gathered] = defaultdict(_Gathered)
    for chunk in (chunk for piece in pieces for chunk in _chunks_or_failure(job, piece, log)):
        if chunk.copy in waiting and waiting[chunk.copy].chunks[0].settings != chunk.settings:
            yield waiting.pop(chunk.copy).measure(job)
        (own := waiting[chunk.copy]).add(chunk)
        if one_at_a_time or own.frames >= _GATHERED_FRAMES or own.samples >= _GATHERED_SAMPLES:
            yield waiting.pop(chunk.copy).measure(job)
    for own in waiting.values():
        yield own.measure(job)


def _chunks_or_failure(job: Job, piece: Piece, log: TaskLog) -> Iterator[_Selected]:
    recording, info = piece.recording, piece.info

    def note(kind: str, reason: str) -> None:
        log.problems.append(Problem(recording.name, recording.path, kind, reason))

    try:
        if piece.failure is not None:
            raise PolezeroError(piece.failure)
        yield from _chunks(job, piece, note)
    except (PolezeroError, OSError) as error:
        note("failed", str(error))
        log.failed.append(recording)
    else:
        stamps = [list(stamp) for stamp in piece.stamps]
        log.recordings.append(Measured(recording, stamps, info.sample_rate, info.duration_s))


def _chunks(job: Job, piece: Piece, note: Note) -> Iterator[_Selected]:
    """Read the piece a chunk at a time, passing over those in which nothing is marked."""
    analysis, recording = job.analysis, piece.recording
    selector, settings = analysis.selector, analysis.settings
    if piece.ceiling_hz:
        settings = replace(settings, ceiling_hz=piece.ceiling_hz)
    whole, needs_chunk = (
        piece.recording_frames(settings),
        any(f.needs_chunk for f in analysis.front_ends),
    )

    def anchor(stretch: Stretch) -> int:
        return max(selector.anchor(stretch, settings), whole.start)

    marked = sorted(selector.marked(piece, settings, analysis.selection, note), key=anchor)
    with open_audio(recording.path, recording.channel) as reader:
        for span in piece.spans:
            frames = frames_within(settings, *span, whole.stop)
            own = marked[
                bisect_left(marked, frames.start, key=anchor) : bisect_left(
                    marked, frames.stop, key=anchor
                )
            ]
            if not own:
                continue
            extent = span if selector.keeps_to_chunks else _extent(own, settings)
            if analysis.measures_quality:
                extent = span[0], max(span[1], extent[1])
            recorded = read_span(reader, extent, settings)
            for copy, channel in enumerate(piece.channels):
                seed = [zlib.crc32(ascii(recording.name).encode()), int(span[0]), copy]
                chunk = AudioChunk(_through(channel, recorded, seed), span)
                quality = None
                if analysis.measures_quality:
                    quality = (channel is None and piece.known.get(span)) or chunk.quality()
                stretches, audio = selector.selected(chunk, own, settings), chunk.audio
                excerpts = [
                    Excerpt(
                        audio.samples,
                        audio.sample_rate,
                        run,
                        audio.offset,
                        chunk if needs_chunk else None,
                    )
                    for run in selector.runs(stretches, settings)
                ]
                yield _Selected(copy, recording, settings, stretches, excerpts, quality)


def _extent(stretches: Sequence[Stretch], settings: Settings) -> Span:
    edges = stretches[0].frames.start, max(stretch.frames.stop for stretch in stretches)
    start_s, end_s = frame_times(settings, np.array(edges)).tolist()
    return start_s, end_s


def _through(channel: Channel | None, audio: Excerpt, seed: list[int]) -> Excerpt:
    if channel is None or not len(audio.samples):
        return audio
    rng = np.random.default_rng(seed)
    samples, rate = channel(np.nan_to_num(audio.samples), audio.sample_rate, rng)
    offset = round(audio.offset * rate / audio.sample_rate)
    return Excerpt(np.ascontiguousarray(samples, np.float32), rate, range(0), offset)
