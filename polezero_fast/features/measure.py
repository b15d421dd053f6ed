"""Running front ends over excerpts, to give a table with a row for each frame."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import accumulate
from math import ceil
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from polezero_fast.features.arrow import as_arrow, nullable_rows, text_array
from polezero_fast.features.batch import Batch, InLanes, regrouped
from polezero_fast.features.columns import STATUS, STATUSES, TIME
from polezero_fast.features.frames import KEY_S, Excerpt, frame_numbers, frame_times
from polezero_fast.features.front_end import AllFrames, FrontEnd
from polezero_fast.features.kinds import front_ends_for
from polezero_fast.features.polezero.fitting import BATCH
from polezero_fast.features.resonances.murmurs import MurmurPool
from polezero_fast.features.settings import Settings
from polezero_fast.features.spectra.power import grid_points
from polezero_fast.kernels.rows import write_columns
from polezero_fast.kernels.stack import with_room_for
from polezero_fast.kernels.status import UNMEASURED

_STATUS_NAMES = text_array(list(STATUSES))
_KEYS_AT_ONCE = 1024  # the arrays of more are fresh memory each time, which is slow


class FrameValues(NamedTuple):
    """Each frame's number, its values by (column, frame) with NaN for none, and its status code."""

    numbers: np.ndarray
    values: np.ndarray
    codes: np.ndarray


def measure(excerpts: Sequence[Excerpt], settings: Settings) -> pa.Table:
    """The features that the settings name, of every frame of these excerpts in order."""
    columns = as_columns([run_front_ends(excerpts, settings)], settings)
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def run_front_ends(
    excerpts: Sequence[Excerpt],
    settings: Settings,
    front_ends: tuple[FrontEnd, ...] | None = None,
    murmurs: MurmurPool | None = None,
) -> FrameValues:
    """Measure every frame of these excerpts, in order.

    Frames of different excerpts share lanes, so short excerpts cost little more than long ones.

    Args:
        excerpts: All of one chunk, if a front end needs that.
        settings: The frames, and how they are analysed.
        front_ends: By default, those of the features that the settings name.
        murmurs: If given, it gathers the evidence for its tokens from each batch.
    """
    layout = _layout(settings, front_ends)
    edges = [0, *accumulate(len(excerpt.frames) for excerpt in excerpts)]
    numbers, codes = frame_numbers(excerpts), np.zeros(edges[-1], np.int8)
    values = np.full((len(layout.names), edges[-1]), np.nan, np.float32)

    def fill(batch: Batch, first: int) -> None:
        for front_end in layout.front_ends:
            for names, found in front_end.measure(batch):
                if isinstance(found, InLanes):
                    write_columns(*found, values, layout.rows(names), first)
                else:
                    values[layout.rows(names), first : first + len(found)] = found.T
        if murmurs is not None:
            murmurs.add(batch.groups, batch.resonances, first)

    size = max(edges[-1], 1) if layout.needs_chunk else _batch_size(settings)
    for first, own in zip(range(0, edges[-1], size), regrouped(excerpts, size), strict=True):
        batch = Batch(own, settings, numbers[first : first + size], codes[first : first + size])
        with_room_for(grid_points(settings), partial(fill, batch, first))
    values[:, np.flatnonzero(codes >= UNMEASURED)] = np.nan
    measured = AllFrames(dict(zip(layout.names, values, strict=True)), codes, edges)
    for front_end in layout.front_ends:
        front_end.finish(measured, settings)
    return FrameValues(numbers, values, codes)


def as_columns(
    parts: Sequence[FrameValues], settings: Settings, front_ends: tuple[FrontEnd, ...] | None = None
) -> dict[str, pa.Array]:
    """What ``run_front_ends`` gave, as the columns ``time_s``, the front ends' and ``status``."""
    numbers, values, codes = (
        parts[0] if len(parts) == 1 else map(np.hstack, zip(*parts, strict=True))
    )
    times = as_arrow(frame_times(settings, numbers))
    columns = [times, *nullable_rows(values), _STATUS_NAMES.take(as_arrow(codes))]
    names = [TIME.name, *_layout(settings, front_ends).names, STATUS.name]
    return dict(zip(names, columns, strict=True))


class _Layout:
    """The names of some front ends' columns, and the row that each has in the array of values."""

    def __init__(self, settings: Settings, front_ends: tuple[FrontEnd, ...] | None) -> None:
        self.front_ends = front_ends_for(settings) if front_ends is None else front_ends
        self.needs_chunk = any(front_end.needs_chunk for front_end in self.front_ends)
        self.names = [c.name for one in self.front_ends for c in one.columns(settings)]
        self._rows: dict[tuple[str, ...], np.ndarray] = {}

    def rows(self, names: tuple[str, ...]) -> np.ndarray:
        if names not in self._rows:
            self._rows[names] = np.array([self.names.index(name) for name in names], np.intp)
        return self._rows[names]


_layout = lru_cache(maxsize=16)(_Layout)


def _batch_size(settings: Settings) -> int:
    return _KEYS_AT_ONCE * min(ceil(KEY_S / settings.hop_s), 5) if settings.steady else BATCH
