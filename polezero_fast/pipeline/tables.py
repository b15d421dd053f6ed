"""The table of frames: the measured columns, between those that say where each came from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from polezero_fast.corpus.recording import Recording
from polezero_fast.features.arrow import number_array, text_array
from polezero_fast.features.frames import Excerpt, block_frames, frames_within
from polezero_fast.features.measure import FrameValues, as_columns, run_front_ends
from polezero_fast.features.quality.chunks import AudioChunk
from polezero_fast.features.resonances.murmurs import MurmurPool
from polezero_fast.features.settings import Settings
from polezero_fast.pipeline.analysis import Analysis
from polezero_fast.pipeline.selection.base import Stretch
from polezero_fast.store.schemas import IDENTITY
from polezero_fast.store.tokens import CONTEXT, murmur_columns


class Job(NamedTuple):
    """What all tasks of a run share.

    Attributes:
        carried: The manifests' other columns, each with its name in our table.
        describes_tokens: Whether to add each token's context and the roots of its murmur.
    """

    analysis: Analysis
    carried: tuple[tuple[str, str], ...] = ()
    describes_tokens: bool = False


class FrameTable:
    """Gathers the selected frames of several chunks, so that short ones share the kernels' lanes.

    Attributes:
        frames, samples: How many frames it holds, and how many samples wait to be measured.
    """

    def __init__(self, job: Job, settings: Settings) -> None:
        self.job, self.settings, self.frames, self.samples = job, settings, 0, 0
        self._recordings, self._stretches = list[Recording](), list[Stretch]()
        self._waiting, self._measured = list[Excerpt](), list[FrameValues]()

    def add(self, recording: Recording, chunk: AudioChunk, stretches: Sequence[Stretch]) -> None:
        """Take these stretches of a chunk."""
        analysis, audio = self.job.analysis, chunk.audio
        self._recordings += [recording] * len(stretches)
        self._stretches += stretches
        runs = analysis.selector.runs(stretches, self.settings)
        self.frames += sum(map(len, runs))
        whole = chunk if analysis.needs_chunk else None
        excerpts = [
            Excerpt(audio.samples, audio.sample_rate, run, audio.offset, whole) for run in runs
        ]
        if analysis.needs_chunk:
            self._measured.append(run_front_ends(excerpts, self.settings, analysis.front_ends))
        elif excerpts:
            self._waiting += excerpts
            self.samples += len(audio.samples)

    def finish(self) -> pa.Table:
        """Measure what still waits, and label every row."""
        job, settings, front_ends = self.job, self.settings, self.job.analysis.front_ends
        segments = [stretch.segment for stretch in self._stretches]
        lengths = np.array([len(stretch.frames) for stretch in self._stretches], np.intp)
        identities: dict[str, list[Any]] = {
            "recording": [recording.name for recording in self._recordings],
            "speaker": [segment.speaker for segment in segments],
            "segment": [segment.number for segment in segments],
            "label": [segment.label for segment in segments],
            "segment_start_s": [s.start_s if s.number or s.label else None for s in segments],
            "segment_end_s": [s.end_s if s.number or s.label else None for s in segments],
        }
        columns = {c.name: _repeated(identities[c.name], lengths, c.type) for c in IDENTITY}
        has_murmurs = job.describes_tokens and settings.detects
        middles = _middle_rows(self._stretches, settings) if has_murmurs else []
        pool = MurmurPool(middles, settings) if middles else None
        parts = self._measured or [run_front_ends(self._waiting, settings, front_ends, pool)]
        columns |= as_columns(parts, settings, front_ends)
        for name, ours in job.carried:
            cells = [recording.columns.get(name) for recording in self._recordings]
            columns[ours] = _repeated(cells, lengths, pa.string())
        for name, column in CONTEXT.items() if job.describes_tokens else ():
            columns[column.name] = _repeated(
                [getattr(s, name) for s in segments], lengths, column.type
            )
        if has_murmurs:
            rows = [middle[len(middle) // 2] for middle in middles]
            columns |= murmur_columns(pool.murmurs() if pool else None, settings, rows, self.frames)
        return pa.Table.from_arrays(list(columns.values()), list(columns))


def _repeated(values: list[Any], lengths: np.ndarray, kind: pa.DataType) -> pa.Array:
    if kind != pa.string():
        return number_array(values, kind, lengths)
    texts = {text: n for n, text in enumerate(dict.fromkeys(filter(None, values)))}
    codes = number_array([texts.get(text) for text in values], pa.int32(), lengths)
    return pa.DictionaryArray.from_arrays(codes, text_array(list(texts)), safe=False)


def _middle_rows(stretches: Sequence[Stretch], settings: Settings) -> list[range]:
    """Which rows, of all the stretches' frames, are the middle half of each labelled token.

    The rows keep to the block that holds the token's midpoint, however the token was cut.
    """
    middles, row, size = [], 0, block_frames(settings)
    for frames, segment in stretches:
        if segment.label:
            quarter_s = (segment.end_s - segment.start_s) / 4
            half = frames_within(
                settings, segment.start_s + quarter_s, segment.end_s - quarter_s, 2**62
            )
            if (middle := (half.start + half.stop) // 2) in frames:
                first = max(half.start, frames.start, middle // size * size)
                stop = min(max(half.stop, middle + 1), frames.stop, (middle // size + 1) * size)
                middles.append(range(row + first - frames.start, row + stop - frames.start))
        row += len(frames)
    return middles
