"""A corpus's features for one system: from its datasets where they serve, or else measured now."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from polezero_fast.features.quality.chunks import Quality
from polezero_fast.features.quality.conditions import NARROW_AT_MOST_HZ, Condition
from polezero_fast.pipeline.analysis import too_narrow
from polezero_fast.pipeline.loading import LoadedCorpus
from polezero_fast.pipeline.plan import Piece, plan
from polezero_fast.pipeline.runner import TASK_SIZE, measure_tasks
from polezero_fast.pipeline.worker import Measurements
from polezero_fast.simulate import Channel
from polezero_fast.store.dataset import Dataset
from polezero_fast.verification.datasets import rows_serve, stored_problems
from polezero_fast.verification.frames import FrameFile
from polezero_fast.verification.reading import Features, TableReader
from polezero_fast.verification.speech import MeasuredChunk, SpeechSegment, chunks_of
from polezero_fast.verification.systems import System


class Copying(NamedTuple):
    """Chunks that are to be measured again, once through each of these channels."""

    chunks: Sequence[MeasuredChunk]
    channels: Sequence[Channel]


class Extractor:
    """Gives one system's features of one corpus, as recorded or through simulated channels."""

    def __init__(self, corpus: LoadedCorpus, system: System, labels: Sequence[str]) -> None:
        self.corpus, self.system, self.labels = corpus, system, labels
        self._analysis = system.analysis(labels, corpus.options.tier)
        self._recordings = {recording.name: recording for recording in corpus.recordings}
        self._file = FrameFile(system.columns, system.settings.hop_s)

    def features(self) -> Features:
        """The corpus as recorded, less any recording that is unreadable or lacks the band."""
        reader, rest = self._reader(), dict(self._recordings)
        for dataset in self.corpus.datasets:
            if rows_serve(dataset, self.system, self.labels):
                self._read(dataset, reader)
                for recording in dataset.listed:
                    rest.pop(recording.name, None)
        if len(rest) == len(self._recordings):
            self.corpus.check_usable(self.corpus.pieces(), self._analysis.required_labels)
        if rest:
            reader.add_rows(self._measured(self.corpus.only(rest.values()), reader))
        reader.features.left_out |= self._lacking_band(reader.finished().segments)
        features, order = reader.finished(), {name: n for n, name in enumerate(self._recordings)}
        features.segments.sort(key=lambda segment: order[segment.recording.name])
        return features

    def copies(self, work: Sequence[Copying], title: str) -> list[list[SpeechSegment]]:
        """The segments of all chunks through their first channel, then their second, and so on."""
        wholes = {p.recording.name: p for p in self.corpus.pieces(self.system.settings)}
        tasks = [list(_pieces(wholes, *one)) for one in work]
        readers = [self._reader() for _ in range(max(len(one.channels) for one in work))]
        for measured, problems in measure_tasks(self._analysis, tasks, self.corpus.options, title):
            for copy, reader in enumerate(readers):
                reader.add_problems(problems)
                reader.add_rows(_tables([one for one in measured if one.copy == copy], reader))
        return [reader.finished().segments for reader in readers]

    def _reader(self) -> TableReader:
        return TableReader(self.system, self.labels, self._recordings, self._file)

    def _measured(self, corpus: LoadedCorpus, reader: TableReader) -> Iterator[pa.Table]:
        tasks = plan(corpus.pieces_for(self._analysis), TASK_SIZE)
        for measured, problems in measure_tasks(self._analysis, tasks, corpus.options):
            reader.add_problems(problems)
            corpus.remember(chunk for one in measured for chunk in one.chunks)
            yield from _tables(measured, reader)

    def _read(self, dataset: Dataset, reader: TableReader) -> None:
        unwanted = {recording.name for recording in dataset.listed} - self._recordings.keys()
        reader.add_problems(
            p for p in stored_problems(dataset, self.system) if p.recording not in unwanted
        )
        for name in self._recordings.keys() & dataset.recordings.keys():
            unknown = Quality(
                (0, dataset.recordings[name].duration_s), None, np.empty(0, np.uint32), 0
            )
            for quality in dataset.qualities.get(name) or [unknown]:
                reader.add_quality(name, quality)
        reader.add_rows(dataset.tables(reader.columns))

    def _lacking_band(self, segments: Sequence[SpeechSegment]) -> dict[str, str]:
        """The recordings that were upsampled from a narrower band than the system needs."""
        system, conditions = self.system, defaultdict(list)
        for chunk in chunks_of(segments):
            if chunk.quality.condition:
                conditions[chunk.recording.name].append(chunk.quality.condition)
        needed_hz = 0.8 * min(system.band.high_hz, system.filled_hz or np.inf)
        return {
            name: too_narrow(self._recordings[name].path, high_hz, system.top_hz)
            for name, own in conditions.items()
            if (high_hz := Condition.pooled(own).band.high_hz) < min(needed_hz, NARROW_AT_MOST_HZ)
        }


def _tables(measured: Iterable[Measurements], reader: TableReader) -> Iterator[pa.Table]:
    """Yield each table of frames, once the reader has the quality measures that go with it."""
    for one in measured:
        for name, row, quality in one.chunks:
            if row is not None:
                reader.add_quality(name, quality)
        yield one.frames


def _pieces(
    wholes: dict[str, Piece], chunks: Sequence[MeasuredChunk], channels: Sequence[Channel]
) -> Iterator[Piece]:
    for name, own in groupby(chunks, lambda chunk: chunk.recording.name):
        spans = sorted(chunk.quality.span for chunk in own)
        yield wholes[name]._replace(spans=spans, channels=channels)
