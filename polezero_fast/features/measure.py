"""Running front ends over excerpts, to give a table with a row for each frame."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import accumulate
from math import ceil

import numpy as np
import pyarrow as pa

from polezero_fast.features.arrow import as_arrow, nullable_rows, text_array
from polezero_fast.features.batch import Batch, InLanes, regrouped
from polezero_fast.features.columns import STATUSES, arrow_schema
from polezero_fast.features.frames import KEY_S, Excerpt, frame_times
from polezero_fast.features.front_end import FrontEnd
from polezero_fast.features.kinds import front_ends_for, measured_columns
from polezero_fast.features.polezero.fitting import BATCH
from polezero_fast.features.resonances.murmurs import MurmurPool
from polezero_fast.features.settings import Settings
from polezero_fast.features.spectra.power import grid_points
from polezero_fast.kernels.rows import write_columns
from polezero_fast.kernels.stack import with_room_for
from polezero_fast.kernels.status import UNMEASURED

_STATUS_NAMES = text_array(list(STATUSES))
_KEYS_AT_ONCE = 1024  # the arrays of more are fresh memory each time, which is slow


def measure(
    excerpts: Sequence[Excerpt],
    settings: Settings,
    front_ends: tuple[FrontEnd, ...] | None = None,
    murmurs: MurmurPool | None = None,
) -> pa.Table:
    """Measure every frame of these excerpts, in order.

    Frames of different excerpts share lanes, so short excerpts cost little more than long ones.

    Args:
        excerpts: All of one chunk, if a front end needs that.
        settings: The frames, and how they are analysed.
        front_ends: By default, those of the features that the settings name.
        murmurs: If given, it gathers the evidence for its tokens from each batch.

    Returns:
        The columns ``time_s``, then each front end's, then ``status``.
    """
    front_ends, layout = _layout(settings, front_ends)
    edges = [0, *accumulate(len(excerpt.frames) for excerpt in excerpts)]
    values = np.full((len(layout.names), edges[-1]), np.nan, np.float32)
    codes = np.zeros(edges[-1], np.int8)

    def fill(batch: Batch, first: int) -> None:
        for front_end in front_ends:
            for names, found in front_end.measure(batch):
                if isinstance(found, InLanes):
                    write_columns(*found, values, layout.rows(names), first)
                else:
                    values[layout.rows(names), first : first + len(found)] = found.T
        if murmurs is not None:
            murmurs.add(batch.groups, batch.resonances, first)

    size = _batch_size(settings, front_ends, edges[-1])
    for first, own in zip(range(0, edges[-1], size), regrouped(excerpts, size), strict=True):
        batch = Batch(own, settings, codes[first : first + size])
        with_room_for(grid_points(settings), partial(fill, batch, first))
    values[:, np.flatnonzero(codes >= UNMEASURED)] = np.nan
    by_name = dict(zip(layout.names, values, strict=True))
    for front_end in front_ends:
        front_end.finish(by_name, codes, edges, settings)
    frames = [np.arange(excerpt.frames.start, excerpt.frames.stop) for excerpt in excerpts]
    times = frame_times(settings, np.concatenate([np.empty(0), *frames]))
    columns = [as_arrow(times), *nullable_rows(values), _STATUS_NAMES.take(as_arrow(codes))]
    return pa.Table.from_arrays(columns, schema=layout.schema)


class _Layout:
    """The schema of a table, and the row of the array of values that each name has."""

    def __init__(self, schema: pa.Schema) -> None:
        self.schema = schema
        self.names = [field.name for field in schema if field.type == pa.float32()]
        self._rows: dict[tuple[str, ...], np.ndarray] = {}

    def rows(self, names: tuple[str, ...]) -> np.ndarray:
        if names not in self._rows:
            self._rows[names] = np.array([self.names.index(name) for name in names], np.intp)
        return self._rows[names]


@lru_cache(maxsize=16)
def _layout(
    settings: Settings, front_ends: tuple[FrontEnd, ...] | None
) -> tuple[tuple[FrontEnd, ...], _Layout]:
    front_ends = front_ends_for(settings) if front_ends is None else front_ends
    return front_ends, _Layout(arrow_schema(measured_columns(settings, front_ends)))


def _batch_size(settings: Settings, front_ends: Sequence[FrontEnd], frames: int) -> int:
    if any(front_end.needs_chunk for front_end in front_ends):
        return max(frames, 1)
    return _KEYS_AT_ONCE * min(ceil(KEY_S / settings.hop_s), 5) if settings.steady else BATCH
