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
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from polezero_fast.audio.reader import open_audio
from polezero_fast.corpus.recording import Recording
from polezero_fast.errors import PolezeroError
from polezero_fast.features.frames import Excerpt, Span, frame_times, frames_within, read_span
from polezero_fast.features.quality.chunks import AudioChunk, Quality
from polezero_fast.features.settings import Settings
from polezero_fast.pipeline.analysis import Analysis
from polezero_fast.pipeline.plan import Piece
from polezero_fast.pipeline.selection.base import Note, Stretch
from polezero_fast.pipeline.tables import FrameTable, Job
from polezero_fast.simulate import Channel
from polezero_fast.store.chunks import ChunkRow
from polezero_fast.store.parts import Measured, Problem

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
    """One copy of one chunk, and what is to be measured of it."""

    copy: int
    chunk: AudioChunk
    stretches: list[Stretch]
    quality: Quality | None


def measure_pieces(job: Job, pieces: Sequence[Piece], log: TaskLog) -> Iterator[Measurements]:
    """Measure the pieces in order. A recording that fails is noted, and stops no other."""
    for ceiling_hz, alike in groupby(pieces, lambda piece: piece.ceiling_hz):
        settings = job.analysis.settings
        settings = replace(settings, ceiling_hz=ceiling_hz) if ceiling_hz else settings
        tables: dict[int, FrameTable] = defaultdict(partial(FrameTable, job, settings))
        chunks: dict[int, list[ChunkRow]] = defaultdict(list)
        for piece in alike:
            for copy, chunk, stretches, quality in _chunks_or_failure(
                job.analysis, settings, piece, log
            ):
                table = tables[copy]
                if quality is not None:
                    row = table.frames if stretches else None
                    chunks[copy].append(ChunkRow(piece.recording.name, row, quality))
                table.add(piece.recording, chunk, stretches)
                if table.frames >= _GATHERED_FRAMES or table.samples >= _GATHERED_SAMPLES:
                    yield Measurements(copy, tables.pop(copy).finish(), chunks.pop(copy, []))
        for copy, table in tables.items():
            yield Measurements(copy, table.finish(), chunks[copy])


def _chunks_or_failure(
    analysis: Analysis, settings: Settings, piece: Piece, log: TaskLog
) -> Iterator[_Selected]:
    recording, info = piece.recording, piece.info

    def note(kind: str, reason: str) -> None:
        log.problems.append(Problem(recording.name, recording.path, kind, reason))

    try:
        if piece.failure is not None:
            raise PolezeroError(piece.failure)
        yield from _chunks(analysis, settings, piece, note)
    except (PolezeroError, OSError) as error:
        note("failed", str(error))
        log.failed.append(recording)
    else:
        stamps = [list(stamp) for stamp in piece.stamps]
        log.recordings.append(Measured(recording, stamps, info.sample_rate, info.duration_s))


def _chunks(
    analysis: Analysis, settings: Settings, piece: Piece, note: Note
) -> Iterator[_Selected]:
    """Read the piece a chunk at a time, passing over those in which nothing is marked."""
    recording, selector, whole = (
        piece.recording,
        analysis.selector,
        piece.recording_frames(settings),
    )
    anchor = partial(selector.anchor, settings=settings)
    marked = sorted(selector.marked(piece, settings, analysis.selection, note), key=anchor)
    anchors = [max(anchor(stretch), whole.start) for stretch in marked]
    with open_audio(recording.path, recording.channel) as reader:
        for span in piece.spans:
            frames = frames_within(settings, *span, whole.stop)
            own = marked[bisect_left(anchors, frames.start) : bisect_left(anchors, frames.stop)]
            if not own:
                continue
            extent = span if selector.keeps_to_chunks else _extent(own, settings)
            if analysis.measures_quality:  # which takes the whole chunk
                extent = span[0], max(span[1], extent[1])
            recorded = read_span(reader, extent, settings)
            for copy, channel in enumerate(piece.channels):
                seed = [zlib.crc32(ascii(recording.name).encode()), int(span[0]), copy]
                chunk, quality = AudioChunk(_through(channel, recorded, seed), span), None
                if analysis.measures_quality and channel is None:
                    quality = piece.known.get(span) or chunk.quality(with_fingerprints=True)
                elif analysis.measures_quality:  # nothing looks for repeated speech in a copy
                    quality = chunk.quality(with_fingerprints=False)
                yield _Selected(copy, chunk, selector.selected(chunk, own, settings), quality)


def _extent(stretches: Sequence[Stretch], settings: Settings) -> Span:
    edges = stretches[0].frames.start, max(stretch.frames.stop for stretch in stretches)
    start_s, end_s = frame_times(settings, np.array(edges)).tolist()
    return start_s, end_s


def _through(channel: Channel | None, audio: Excerpt, seed: list[int]) -> Excerpt:
    if channel is None or not len(audio.samples):
        return audio
    rng = np.random.default_rng(seed)
    finite = audio.samples if np.isfinite(audio.samples).all() else np.nan_to_num(audio.samples)
    samples, rate = channel(finite, audio.sample_rate, rng)
    offset = round(audio.offset * rate / audio.sample_rate)
    return Excerpt(np.ascontiguousarray(samples, np.float32), rate, range(0), offset)
