"""One task: read its pieces, measure them, and write one part."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from polezero_fast.audio.reader import open_audio
from polezero_fast.corpus.recording import Recording
from polezero_fast.corpus.segments import Selection
from polezero_fast.errors import PolezeroError
from polezero_fast.features.arrow import number_array, text_array
from polezero_fast.features.frames import Excerpt, block_frames, frame_count, sample_span
from polezero_fast.features.measure import measure_with_tokens
from polezero_fast.features.quality.chunks import survey_recording
from polezero_fast.features.settings import Settings
from polezero_fast.pipeline.plan import Piece, Task
from polezero_fast.pipeline.stretches import Note, Stretch, middle_rows, stretches_of
from polezero_fast.store.dataset import Footer, Measured, Problem
from polezero_fast.store.schemas import IDENTITY, carried_name
from polezero_fast.store.staging import write_part
from polezero_fast.store.tokens import token_rows

# Frames and samples that are gathered, over as many recordings as it takes, before measuring.
_GATHERED_FRAMES = 16_384
_GATHERED_SAMPLES = 2**22


class Job(NamedTuple):
    """What all tasks of a run share."""

    settings: Settings
    selection: Selection
    sources: str
    weights_hash: str
    carried: tuple[str, ...]  # the manifests' other columns


class _Gathered(NamedTuple):
    settings: Settings
    excerpts: list[Excerpt]
    stretches: list[tuple[Recording, Stretch]]  # the same frames, cut where their labels change


def run_task(job: Job, task: Task, path: Path) -> tuple[Task, Footer]:
    """Measure a task and write its Parquet part. A recording that fails is noted in its footer."""
    footer = Footer(job.settings, job.selection, job.sources, job.weights_hash)
    footer.key, footer.layout, footer.hashes = task.key, task.layout, task.hashes()
    tokens: list[pa.Table] = []
    schema = _table(job, _Gathered(job.settings, [], []), []).schema
    tables = (_table(job, gathered, tokens) for gathered in _gathered(job, task, footer))
    write_part(path, schema, tables, footer, tokens)
    return task._replace(pieces=[]), footer


def _gathered(job: Job, task: Task, footer: Footer) -> Iterator[_Gathered]:
    gathered, frames, samples = _Gathered(job.settings, [], []), 0, 0
    for piece in task.pieces:
        for block in _blocks_or_failure(job, piece, footer):
            full = frames >= _GATHERED_FRAMES or samples >= _GATHERED_SAMPLES
            if full or block.settings != gathered.settings:
                if frames:
                    yield gathered
                gathered, frames, samples = _Gathered(block.settings, [], []), 0, 0
            gathered.excerpts.extend(block.excerpts)
            gathered.stretches.extend(block.stretches)
            frames += sum(len(excerpt.frames) for excerpt in block.excerpts)
            samples += len(block.excerpts[0].samples)
    if frames:
        yield gathered


def _blocks_or_failure(job: Job, piece: Piece, footer: Footer) -> Iterator[_Gathered]:
    recording = piece.recording

    def note(kind: str, reason: str) -> None:
        footer.problems.append(Problem(recording.name, recording.path, kind, reason))

    if piece.failure is not None:
        note("failed", piece.failure)
        return
    try:
        yield from _blocks(job, piece, footer, note)
    except (PolezeroError, OSError) as error:
        note("failed", str(error))


def _blocks(job: Job, piece: Piece, footer: Footer, note: Note) -> Iterator[_Gathered]:
    """Read the piece a block at a time, passing over what no segment needs."""
    recording, settings, rate = piece.recording, job.settings, piece.info.sample_rate
    if piece.ceiling_hz:
        settings = replace(settings, ceiling_hz=piece.ceiling_hz)
    by_block: dict[int, list[Stretch]] = defaultdict(list)
    for stretch in stretches_of(piece, settings, job.selection, note):
        by_block[stretch.frames.start // block_frames(settings)].append(stretch)
    with open_audio(recording.path, recording.channel) as reader:
        for _, stretches in sorted(by_block.items()):
            span = range(stretches[0].frames.start, max(s.frames.stop for s in stretches))
            start, stop = sample_span(settings, rate, span)
            samples = reader.read(start, stop)
            count = frame_count(settings, reader.info.sample_count, rate)  # an MP3 may end early
            stretches = [
                s._replace(frames=s.frames[: max(0, count - s.frames.start)]) for s in stretches
            ]
            runs = [s.frames for s in stretches]
            if not job.selection.labels:
                runs = [range(span.start, min(span.stop, count))]
            excerpts = [Excerpt(samples, rate, frames, start) for frames in runs]
            yield _Gathered(settings, excerpts, [(recording, stretch) for stretch in stretches])
    fingerprints = [list(fingerprint) for fingerprint in piece.fingerprints]
    passages = None
    if "bands" in settings.features and piece.frames.start == piece.whole.start:
        passages = [findings.to_dict() for findings in survey_recording(recording)]
    footer.recordings.append(
        Measured(recording, fingerprints, rate, piece.info.duration_s, passages)
    )


def _table(job: Job, gathered: _Gathered, tokens: list[pa.Table]) -> pa.Table:
    """The measured columns, between those that say where each frame came from.

    What is known of the frames' tokens is added to ``tokens``.
    """
    recordings = [recording for recording, _ in gathered.stretches]
    segments = [stretch.segment for _, stretch in gathered.stretches]
    lengths = np.array([len(stretch.frames) for _, stretch in gathered.stretches], np.intp)

    def repeated(values: list[Any], kind: pa.DataType) -> pa.Array:
        if kind != pa.string():
            return number_array(values, kind, lengths)
        texts = {text: n for n, text in enumerate(dict.fromkeys(filter(None, values)))}
        codes = number_array([texts.get(text) for text in values], pa.int32(), lengths)
        return pa.DictionaryArray.from_arrays(codes, text_array(list(texts)), safe=False)

    identities: dict[str, list[Any]] = {
        "recording": [recording.name for recording in recordings],
        "speaker": [segment.speaker for segment in segments],
        "segment": [segment.number for segment in segments],
        "label": [segment.label for segment in segments],
        "segment_start_s": [segment.number and segment.start_s for segment in segments],
        "segment_end_s": [segment.number and segment.end_s for segment in segments],
    }
    columns = {c.name: repeated(identities[c.name], c.type) for c in IDENTITY}
    middles = middle_rows([stretch for _, stretch in gathered.stretches], job.settings)
    measured, murmurs = measure_with_tokens(
        gathered.excerpts, gathered.settings, list(middles.values())
    )
    tokens.append(token_rows(segments, lengths, gathered.settings, list(middles), murmurs))
    columns |= zip(measured.schema.names, measured.columns, strict=True)
    for name in job.carried:
        cells = [recording.columns.get(name) for recording in recordings]
        columns[carried_name(name, job.settings)] = repeated(cells, pa.string())
    return pa.Table.from_arrays(list(columns.values()), list(columns))
