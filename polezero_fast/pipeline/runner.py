"""Running tasks whose features go straight to a speaker model, and not into a dataset."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from polezero_fast.corpus.options import CorpusOptions
from polezero_fast.corpus.segments import Segment, Selection
from polezero_fast.features.frames import frames_within
from polezero_fast.features.quality.chunks import AudioChunk
from polezero_fast.features.settings import Settings
from polezero_fast.pipeline.analysis import Analysis
from polezero_fast.pipeline.dispatch import run_all, with_progress
from polezero_fast.pipeline.plan import Piece, TaskSize
from polezero_fast.pipeline.selection.base import Note, Selector, Stretch
from polezero_fast.pipeline.tables import Job
from polezero_fast.pipeline.worker import Measurements, TaskLog, measure_pieces
from polezero_fast.store.parts import Problem

# A task's tables are held in memory until they are read, so these are smaller than a dataset's.
TASK_SIZE = TaskSize(tasks=24, least_s=8, most_s=64)


class _QualityAlone(Selector):
    """Visits every chunk, and selects no frame of it."""

    def marked(
        self, piece: Piece, settings: Settings, selection: Selection, note: Note
    ) -> list[Stretch]:
        count, nobody = piece.recording_frames(settings).stop, Segment(None, 0, 0, "", None)
        return [Stretch(frames_within(settings, *span, count), nobody) for span in piece.spans]

    def selected(
        self, chunk: AudioChunk, marked: Sequence[Stretch], settings: Settings
    ) -> list[Stretch]:
        return []


# The quality measures of any audio that is sampled at 8 kHz or more, with no features.
QUALITY_ALONE = Analysis(Settings(), (), _QualityAlone(), Selection(), model_hz=4000)


def measure_tasks(
    analysis: Analysis,
    tasks: Sequence[Sequence[Piece]],
    options: CorpusOptions,
    title: str | None = "Measuring",
) -> Iterator[tuple[list[Measurements], list[Problem]]]:
    """What each task measured and its problems, in order. ``title`` is that of the progress bar."""
    calls = [(Job(analysis), pieces) for pieces in tasks]
    results = run_all(_measured, calls, options.jobs, options.scheduler)
    seconds = [sum(piece.seconds for piece in pieces) for pieces in tasks]
    return with_progress(results, seconds, title or "", options.progress and title is not None)


def _measured(job: Job, pieces: Sequence[Piece]) -> tuple[list[Measurements], list[Problem]]:
    log = TaskLog()
    return list(measure_pieces(job, pieces, log)), log.problems
