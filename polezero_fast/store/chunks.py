"""The columns of a dataset that hold each chunk's quality measures.

They stand on the chunk's first frame, so that a query for them gives one row for each chunk.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from polezero_fast.features.arrow import as_numpy, list_array, nullable, on_rows, side_by_side
from polezero_fast.features.columns import Column, arrow_schema
from polezero_fast.features.quality.activity import CORE
from polezero_fast.features.quality.chunks import Quality
from polezero_fast.features.quality.conditions import Condition

_NUMBERS = (
    ("start_s", "s", "on a chunk's first frame: where that chunk of up to 40 s begins"),
    ("end_s", "s", "where the chunk ends"),
    ("first_frame_s", "s", "centre of the frame that the chunk's first fingerprint describes"),
    ("speech_s", "s", "amount of speech detected in the chunk; null, as the rest are, if none"),
    ("decay_s", "s", "time for the faster decays to fall by 60 dB; it rises with reverberation"),
    ("f0_hz", "Hz", "median f0 of the chunk's speech"),
    ("articulation_db", "dB", "typical change in the spectrum's shape over 30 ms of loud speech"),
    ("snr_db", "dB", f"signal-to-noise ratio from {CORE}, up to 40 dB"),
    ("low_hz", "Hz", "lower edge of the band that the sound fills"),
    ("high_hz", "Hz", "upper edge of that band"),
)
_LISTS = (
    ("speech_db", np.float64, "dB", "long-term spectrum of the speech, from 62.5 to 8000 Hz"),
    ("noise_db", np.float64, "dB", "spectrum of the noise floor, on the same scale"),
    ("fingerprints", np.uint32, "", "an audio fingerprint every 10 ms; 0 where there is no speech"),
)
CHUNK_COLUMNS = [
    *(Column(f"chunk_{name}", pa.float64(), unit, words) for name, unit, words in _NUMBERS),
    *(
        Column(f"chunk_{name}", pa.list_(pa.from_numpy_dtype(dtype)), unit, words)
        for name, dtype, unit, words in _LISTS
    ),
]


class ChunkRow(NamedTuple):
    """A chunk's quality measures, and its first row in a table of frames, if it has a frame."""

    recording: str
    row: int | None
    quality: Quality


def with_chunk_columns(frames: pa.Table, chunks: Sequence[ChunkRow]) -> pa.Table:
    """The frames with the ``CHUNK_COLUMNS`` after their own. A chunk with no frame is left out."""
    placed = {chunk.row: _cells(chunk.quality) for chunk in chunks if chunk.row is not None}
    cells = placed.values()
    columns = [
        nullable(np.array([c.get(name, np.nan) for c in cells], float)) for name, *_ in _NUMBERS
    ]
    columns += [
        list_array([c.get(name, np.empty(0)) for c in cells], kind) for name, kind, *_ in _LISTS
    ]
    table = pa.Table.from_arrays(columns, schema=arrow_schema(CHUNK_COLUMNS))
    return side_by_side(frames, on_rows(table, list(placed), len(frames)))


def qualities_in(table: pa.Table) -> Iterator[tuple[str, Quality]]:
    """Each chunk's recording and measures, from the column ``recording`` and ``CHUNK_COLUMNS``."""
    rows = table.filter(table["chunk_start_s"].is_valid())
    numbers = {name: as_numpy(rows[f"chunk_{name}"]).tolist() for name, *_ in _NUMBERS}
    for n, recording in enumerate(rows["recording"].to_pylist()):
        cells: dict[str, Any] = {name: values[n] for name, values in numbers.items()}
        cells |= {name: as_numpy(rows[f"chunk_{name}"][n].values).copy() for name, *_ in _LISTS}
        condition = None
        if len(cells["speech_db"]):
            condition = Condition(cells["speech_s"], *(cells[k] for k in Condition._fields[1:]))
        span = cells["start_s"], cells["end_s"]
        yield recording, Quality(span, condition, cells["fingerprints"], cells["first_frame_s"])


def _cells(quality: Quality) -> dict[str, Any]:
    cells = {
        "start_s": quality.span[0],
        "end_s": quality.span[1],
        "first_frame_s": quality.first_s,
        "fingerprints": quality.fingerprints,
    }
    if (condition := quality.condition) is None:
        return cells
    summary = {"speech_s": condition.seconds, "snr_db": condition.snr_db(CORE)}
    return cells | condition._asdict() | summary | condition.band._asdict()
