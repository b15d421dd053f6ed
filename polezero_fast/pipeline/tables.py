"""The table of frames: the measured columns, between those that say where each came from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from polezero_fast.corpus.recording import Recording
from polezero_fast.features.arrow import number_array, on_rows, text_array
from polezero_fast.features.frames import Excerpt, block_frames, frames_within
from polezero_fast.features.measure import measure
from polezero_fast.features.resonances.murmurs import MurmurPool
from polezero_fast.features.settings import Settings
from polezero_fast.pipeline.analysis import Analysis
from polezero_fast.pipeline.selection.base import Stretch
from polezero_fast.store.schemas import IDENTITY
from polezero_fast.store.tokens import CONTEXT, murmur_table


class Job(NamedTuple):
    """What all tasks of a run share.

    Attributes:
        carried: The manifests' other columns, each with its name in our table.
        describes_tokens: Whether to add each token's context and the roots of its murmur.
    """

    analysis: Analysis
    carried: tuple[tuple[str, str], ...] = ()
    describes_tokens: bool = False


def frame_table(
    job: Job,
    settings: Settings,
    stretches: Sequence[tuple[Recording, Stretch]],
    excerpts: Sequence[Excerpt],
) -> pa.Table:
    """Measure the excerpts, whose frames are those of the stretches, and label every row."""
    recordings = [recording for recording, _ in stretches]
    segments = [stretch.segment for _, stretch in stretches]
    lengths = np.array([len(stretch.frames) for _, stretch in stretches], np.intp)
    identities: dict[str, list[Any]] = {
        "recording": [recording.name for recording in recordings],
        "speaker": [segment.speaker for segment in segments],
        "segment": [segment.number for segment in segments],
        "label": [segment.label for segment in segments],
        "segment_start_s": [s.start_s if s.number or s.label else None for s in segments],
        "segment_end_s": [s.end_s if s.number or s.label else None for s in segments],
    }
    columns = {c.name: _repeated(identities[c.name], lengths, c.type) for c in IDENTITY}
    for name, column in CONTEXT.items() if job.describes_tokens else ():
        columns[column.name] = _repeated([getattr(s, name) for s in segments], lengths, column.type)
    has_murmurs = job.describes_tokens and settings.detects
    middles = _middle_rows([stretch for _, stretch in stretches], settings) if has_murmurs else []
    pool = MurmurPool(middles, settings) if middles else None
    measured = measure(excerpts, settings, job.analysis.front_ends, pool)
    if has_murmurs:
        murmurs = murmur_table(pool.murmurs() if pool else None, settings)
        murmurs = on_rows(murmurs, [rows[len(rows) // 2] for rows in middles], len(measured))
        columns |= zip(murmurs.schema.names, murmurs.columns, strict=True)
    columns |= zip(measured.schema.names, measured.columns, strict=True)
    for name, ours in job.carried:
        columns[ours] = _repeated([r.columns.get(name) for r in recordings], lengths, pa.string())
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
