"""One task of a dataset's run, and the Parquet file that it becomes."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from os.path import basename
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from polezero_fast import __version__
from polezero_fast.annotations.formats import timit_words
from polezero_fast.audio.identity import content_hash, file_stamp
from polezero_fast.corpus.recording import Recording
from polezero_fast.errors import PolezeroError
from polezero_fast.pipeline.plan import Piece
from polezero_fast.pipeline.tables import FrameTable, Job
from polezero_fast.pipeline.worker import TaskLog, measure_pieces
from polezero_fast.store.chunks import ChunkRow, with_chunk_columns
from polezero_fast.store.parts import Footer, Problem, part_schema, part_tables
from polezero_fast.store.staging import write_part


class Task(NamedTuple):
    """Pieces that are measured into one part.

    Attributes:
        key: A hash of all that their rows depend on. Files count by their paths, sizes and times.
        layout: The same without folders and times, so that it is the same in a copy of the corpus.
    """

    key: str
    layout: str
    pieces: list[Piece]
    seconds: float

    @classmethod
    def of(cls, pieces: list[Piece], context: Any) -> Task:
        """``context`` is whatever else the rows depend on, as plain values."""
        described = [
            (
                p.recording.to_dict() | {"path": None, "annotation": None},
                [(basename(path), was[0]) for path, was in p.files],  # noqa: PTH119 (pathlib is slow)
                (p.spans, p.ceiling_hz),
                (words := timit_words(p.recording.annotation or ""))
                and content_hash(words, file_stamp(words)),
            )
            for p in pieces
        ]
        layout = digest([__version__, context, described])
        key = digest([layout, [(p.recording.files, p.stamps) for p in pieces]])
        return cls(key, layout, pieces, sum(piece.seconds for piece in pieces))

    def hashes(self) -> dict[str, str]:
        """The SHA-256, by path, of the files of the recordings that begin here."""
        files = (file for piece in self.pieces if piece.is_first for file in piece.files)
        return {path: found for path, was in files if (found := content_hash(path, was))}

    def all_hashes(self) -> list[str | None]:
        """That of each piece's files in turn, or None for one that has changed since the plan."""
        return [content_hash(*file) for piece in self.pieces for file in piece.files]


class EarlierPart(NamedTuple):
    """A part that holds a task's rows, if the task's files have the contents of these hashes."""

    path: Path
    hashes: list[str]  # of each piece's files in turn


class Done(NamedTuple):
    """What came of a task. ``kept`` says that its rows are an earlier run's."""

    rows: int
    problems: list[Problem]
    kept: bool


def digest(value: Any) -> str:
    """A short hash of plain values."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


def complete(job: Job, shared: Footer, task: Task, path: Path, earlier: EarlierPart | None) -> Done:
    """Write a task's part: from an earlier one if its files are unchanged, or else by measuring.

    ``shared`` holds what the footers of all the run's parts have in common.
    """
    footer = replace(shared, key=task.key, layout=task.layout, hashes=task.hashes())
    if earlier is not None and task.all_hashes() == earlier.hashes:
        try:
            return _carry_over(replace(footer), task, path, earlier.path)
        except PolezeroError:  # damaged, or just set aside by another shard
            pass
    return _measure(job, footer, task, path)


def _measure(job: Job, footer: Footer, task: Task, path: Path) -> Done:
    def stored(frames: pa.Table, chunks: Sequence[ChunkRow]) -> pa.Table:
        return with_chunk_columns(frames, chunks) if job.analysis.measures_quality else frames

    log = TaskLog()
    # These lists fill as the tables are taken, and the footer is written after the last.
    footer.recordings, footer.failed, footer.problems = log.recordings, log.failed, log.problems
    schema = stored(FrameTable(job, job.analysis.settings).finish(), []).schema
    tables = (stored(one.frames, one.chunks) for one in measure_pieces(job, task.pieces, log))
    write_part(path, schema, tables, footer)
    return Done(footer.rows, footer.problems, False)


def _carry_over(footer: Footer, task: Task, path: Path, earlier: Path) -> Done:
    """Copy a part's rows under a footer that gives the files' present places."""
    old = Footer.read(earlier)
    pairs = list(zip(old.recordings, task.pieces, strict=True))
    by_name = {was.recording.name: (was.recording, now.recording) for was, now in pairs}
    footer.recordings = [
        was._replace(recording=now.recording, fingerprints=list(map(list, now.stamps)))
        for was, now in pairs
    ]
    footer.problems = [_moved(problem, *by_name[problem.recording]) for problem in old.problems]
    write_part(path, part_schema(earlier), part_tables(earlier), footer)
    return Done(footer.rows, footer.problems, True)


def _moved(problem: Problem, old: Recording, new: Recording) -> Problem:
    reason = problem.reason
    for was, now in zip(old.files, new.files, strict=True):
        reason = reason.replace(was, now)
    return problem._replace(path=new.path, reason=reason)
