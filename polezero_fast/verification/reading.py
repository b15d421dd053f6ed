"""From tables of features to the segments that a system models.

The tables are the same whether they have just been measured or come from a dataset, and so are the
scores.
"""

from __future__ import annotations

from bisect import insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pyarrow as pa

from polezero_fast.corpus.recording import Recording
from polezero_fast.features.arrow import as_arrow, as_numpy
from polezero_fast.features.quality.chunks import Quality
from polezero_fast.pipeline.selection.base import SegmentRows
from polezero_fast.store.parts import Problem
from polezero_fast.store.runs import run_starts, with_whole_runs
from polezero_fast.verification.frames import FrameFile
from polezero_fast.verification.speech import MeasuredChunk, SpeechSegment
from polezero_fast.verification.systems import System

# The rows of one segment have these in common.
_SEGMENT_KEY = ("recording", "segment", "segment_start_s")
# Added to a bandwidth before its log, since the narrowest are mostly noise.
_BANDWIDTH_OFFSET_HZ = 30


@dataclass
class Features:
    """The selected speech of a corpus, and what gave none.

    Attributes:
        segments: In order of recording.
        left_out: Why, by the name of each recording that could not be used.
        notes: Why, by name, a recording's annotation gave no nasals.
        unmeasured: Tokens or segments that had no frame with all the system's values.
        frameless: Tokens that had no frame at all.
    """

    segments: list[SpeechSegment] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    unmeasured: int = 0
    frameless: int = 0


class TableReader:
    """Adds the rows, quality measures and problems of these recordings to its ``features``."""

    def __init__(
        self,
        system: System,
        labels: Sequence[str],
        recordings: Mapping[str, Recording],
        file: FrameFile,
    ) -> None:
        self.features = Features()
        self._system, self._labels, self._recordings, self._file = system, labels, recordings, file
        self._values = [*system.columns, *system.selector.needs_columns]
        self._bandwidths = [n for name, n in file.columns.items() if name.endswith("_bw_hz")]
        self._chunks: dict[str, list[MeasuredChunk]] = defaultdict(list)

    @property
    def columns(self) -> list[str]:
        """The columns that it needs of a table."""
        return [*_SEGMENT_KEY, "speaker", "label", "time_s", *self._values]

    def add_quality(self, name: str, quality: Quality) -> None:
        """Take a chunk's measures. They must come before its rows, which are ignored without."""
        chunk = MeasuredChunk(self._recordings[name], quality, self._file)
        insort(self._chunks[name], chunk, key=_start_s)

    def add_problems(self, problems: Iterable[Problem]) -> None:
        """Leave out the recordings that a problem makes unusable, and note the other problems."""
        features, by_label = self.features, self._system.selector.by_label
        for name, _, kind, reason in problems:
            if kind in ("failed", "several_speakers") or (kind == "no_labels" and by_label):
                features.left_out.setdefault(name, reason)
            elif kind in ("no_labels", "no_nasals"):
                features.notes[name] = reason
            features.frameless += kind == "empty_segment"

    def add_rows(self, tables: Iterable[pa.Table]) -> None:
        """Take tables of frames. A segment or a recording may run on from one into the next."""
        key = _SEGMENT_KEY[:1] if self._system.selector.needs_recording else _SEGMENT_KEY
        for table in with_whole_runs(tables, *key):
            for name, rows in self._by_recording(table):
                if self._chunks.get(name):
                    self._add(self._chunks[name], rows)

    def finished(self) -> Features:
        """The features, without any rows that a recording gave before it failed."""
        features = self.features
        features.segments = [
            s for s in features.segments if s.recording.name not in features.left_out
        ]
        return features

    def _by_recording(self, table: pa.Table) -> Iterator[tuple[str, SegmentRows]]:
        """Each recording's name and rows. A dataset with a shorter hop is thinned to ours."""
        settings, times = self._system.settings, as_numpy(table["time_s"])
        (batch,) = table.select(self._values).combine_chunks().to_batches()
        values = batch.to_tensor(null_to_nan=True).to_numpy()
        steps = (times - settings.window_s / 2) / settings.hop_s
        kept = np.flatnonzero(abs(steps - steps.round()) < 1e-4)
        starts = run_starts(table, *_SEGMENT_KEY)
        firsts = table.select(["recording", "speaker", "label"]).take(as_arrow(starts))
        names, speakers, labels = (c.cast(pa.string()).to_pylist() for c in firsts.columns)
        if len(kept) < len(times):
            times, values, starts = times[kept], values[kept], kept.searchsorted(starts)
        edges = np.r_[starts, len(times)]
        for first, stop in pairwise([*run_starts(firsts, "recording"), len(names)]):
            rows, own = slice(edges[first], edges[stop]), slice(first, stop)
            lengths = np.diff(edges[first : stop + 1])
            yield (
                names[first],
                SegmentRows(times[rows], values[rows], lengths, speakers[own], labels[own]),
            )

    def _add(self, chunks: Sequence[MeasuredChunk], measured: SegmentRows) -> None:
        """Store the frames of one recording that have every value, and note their segments."""
        system = self._system
        times, frames, lengths, speakers, labels = system.selector.segments(
            measured, self._labels, system.settings.hop_s
        )
        edges, usable = np.r_[0, lengths.cumsum()], np.isfinite(frames).all(axis=1)
        stored = np.r_[0, usable.cumsum()][edges]
        kept = np.flatnonzero(np.diff(stored))
        self.features.unmeasured += len(lengths) - len(kept)
        if not len(kept):
            return
        if self._bandwidths or not usable.all():
            frames = frames[usable]  # a copy, which may be changed
            frames[:, self._bandwidths] = np.log(frames[:, self._bandwidths] + _BANDWIDTH_OFFSET_HZ)
        stored += self._file.append(system.selector.normalised(frames))
        starts_s, ends_s = times[edges[kept]], times[edges[kept + 1] - 1]
        owners = np.searchsorted(list(map(_start_s, chunks)), starts_s, "right").clip(1) - 1
        cells = (
            x.tolist() for x in (kept, owners, starts_s, ends_s, stored[kept], stored[kept + 1])
        )
        self.features.segments += [
            SpeechSegment(chunks[owner], speakers[n], str(labels[n]), *times_and_rows)
            for n, owner, *times_and_rows in zip(*cells, strict=True)
        ]


def _start_s(chunk: MeasuredChunk) -> float:
    return chunk.quality.span[0]
