"""From excerpts to a table of features, one row per frame."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import accumulate, pairwise
from math import ceil

import numpy as np
import pyarrow as pa

from polezero_fast.features.arrow import as_arrow, nullable_rows, text_array
from polezero_fast.features.cepstra.mfcc import mfcc_columns
from polezero_fast.features.columns import (
    STATUSES,
    arrow_schema,
    formant_order,
    measured_columns,
)
from polezero_fast.features.frames import KEY_S, Excerpt, frame_times
from polezero_fast.features.polezero.fitted import FittedFrames, band_cepstra
from polezero_fast.features.polezero.fitting import BATCH, roots_of
from polezero_fast.features.polezero.tracks import track
from polezero_fast.features.resonances.murmurs import Murmurs, Pool
from polezero_fast.features.resonances.nasality import nasality_columns
from polezero_fast.features.resonances.roots import Resonances
from polezero_fast.features.settings import BANDS, FITTED_KINDS, Settings
from polezero_fast.features.spectra.keyframes import Groups
from polezero_fast.features.spectra.power import Spectra, grid_points
from polezero_fast.features.spectra.prediction import predictors
from polezero_fast.kernels import status
from polezero_fast.kernels.choice import P_ALL_POLE, TOO_HIGH
from polezero_fast.kernels.roots import NO_ROOT
from polezero_fast.kernels.rows import write_columns
from polezero_fast.kernels.stack import with_room_for

_STATUS_NAMES = text_array(list(STATUSES))
_NAN = np.float32("nan")
_KEYS_AT_ONCE = 1024  # the arrays of more are fresh memory each time, which is slow


def measure(excerpts: Sequence[Excerpt], settings: Settings) -> pa.Table:
    """The ``measured_columns`` of every frame of these excerpts, in order.

    Frames of different excerpts share lanes, so short ones cost little more than long ones.
    """
    return measure_with_tokens(excerpts, settings, ())[0]


def measure_with_tokens(
    excerpts: Sequence[Excerpt], settings: Settings, middles: Sequence[range]
) -> tuple[pa.Table, Murmurs | None]:
    """The table of ``measure``, and the estimates of the murmurs that these runs of its rows hold.

    There are no estimates unless the detector chooses the roots.
    """
    schema, points = _schema(settings), grid_points(settings)
    edges = [0, *accumulate(len(excerpt.frames) for excerpt in excerpts)]
    values, codes = np.empty((len(schema) - 2, edges[-1]), np.float32), np.empty(edges[-1], np.int8)
    pool = Pool(middles, settings) if middles and settings.detects else None
    size = _KEYS_AT_ONCE * min(ceil(KEY_S / settings.hop_s), 5) if settings.steady else BATCH
    for first, batch in zip(range(0, edges[-1], size), batches(excerpts, size), strict=True):
        with_room_for(points, partial(_Batch(batch, settings, values, codes, first).fill, pool))
    if "polezero" in settings.features:
        poles, zeros = settings.poles // 2 * 2, settings.zeros // 2 * 2
        roots = values[schema.get_field_index("pole1_hz") - 1 :]
        for start, stop in pairwise(edges) if settings.track and not settings.steady else ():
            track(roots[:poles, start:stop], settings)
            track(roots[poles : poles + zeros, start:stop], settings)
        missing = np.isnan(roots[: min(poles, 6) : 2]).any(axis=0)
        codes[missing & (codes == status.OK)] = status.FEW_POLES
    frames = [np.arange(excerpt.frames.start, excerpt.frames.stop) for excerpt in excerpts]
    times = frame_times(settings, np.concatenate([np.empty(0), *frames]))
    columns = [as_arrow(times), *nullable_rows(values), _STATUS_NAMES.take(as_arrow(codes))]
    murmurs = with_room_for(points, pool.murmurs) if pool else None
    return pa.Table.from_arrays(columns, schema=schema), murmurs


def batches(excerpts: Sequence[Excerpt], size: int) -> Iterator[list[Excerpt]]:
    """Regroup excerpts into batches of ``size`` frames. Only the last is smaller."""
    batch, room = [], size
    for excerpt in excerpts:
        rest = excerpt.frames
        while rest:
            batch.append(replace(excerpt, frames=rest[:room]))
            rest, room = rest[room:], room - len(batch[-1].frames)
            if not room:
                yield batch
                batch, room = [], size
    if batch:
        yield batch


class _Batch:
    """Writes a batch's frames into the table's values and status codes, from frame ``first``."""

    def __init__(
        self,
        excerpts: list[Excerpt],
        settings: Settings,
        values: np.ndarray,
        codes: np.ndarray,
        first: int,
    ) -> None:
        self.excerpts, self.settings, self.values, self.first = excerpts, settings, values, first
        self.frames = slice(first, first + sum(len(excerpt.frames) for excerpt in excerpts))
        self.codes = codes[self.frames]
        self.column, self.places = 0, np.arange(len(self.codes))

    def fill(self, pool: Pool | None) -> None:
        """Write every column, in order, and add to the tokens' evidence."""
        settings, kinds = self.settings, set(self.settings.features)
        self.column = measurements = int(settings.auto_ceiling)
        self.values[:measurements, self.frames] = settings.ceiling_hz
        if kinds & FITTED_KINDS:
            self._fitted(FittedFrames(Groups(self.excerpts, settings)), pool)
        if kinds & {"bands", "mfcc", "formants"}:
            alone = replace(settings, features=("formants",), auto_ceiling=False)
            spectra, self.places = Spectra(self.excerpts, alone), np.arange(len(self.codes))
            if not kinds & FITTED_KINDS:
                self._begin(spectra.codes, None if kinds == {"mfcc"} else spectra.pitch)
        if "bands" in kinds:
            self._write(*(band_cepstra(self.excerpts, settings, band) for band in BANDS))
        if "mfcc" in kinds:
            self._write(*mfcc_columns(spectra))
        if "formants" in kinds:
            failed = np.zeros_like(spectra.codes)
            polynomials = predictors(spectra.powers, alone, formant_order(settings))
            self._write(_paired(roots_of(polynomials, settings, failed)))
            self._mark(failed > 0, status.NO_FIT)
        self.values[measurements:, self.first + np.flatnonzero(self.codes >= status.UNMEASURED)] = (
            np.nan
        )

    def _fitted(self, fitted: FittedFrames, pool: Pool | None) -> None:
        settings, kinds, groups = self.settings, self.settings.features, fitted.groups
        self.places = groups.places
        self._begin(groups.codes, groups.pitch)
        if settings.detects:
            found = Resonances(fitted)
            for roots, order in ((found.poles, settings.poles), (found.zeros, settings.zeros)):
                self._write(roots[:, : order // 2 * 2], columns=order // 2 * 2)
            self._write(found.nasal_pair, found.verdicts[:, P_ALL_POLE, None])
            if "nasality" in kinds:
                self._write(*nasality_columns(groups, found))
            self._mark(found.verdicts[:, TOO_HIGH] > 0, status.HIGH_F0, status.UNVOICED)
            if pool:
                pool.add(groups, found, self.first)
        elif "polezero" in kinds:
            self._write(_paired(fitted.models.poles), _paired(fitted.models.zeros))
        if "coefficients" in kinds:
            b, a = fitted.models.coefficients(fitted.log_gains)
            self._write(b, a[:, 1:])
        if "cepstrum" in kinds:
            self._write(fitted.cepstra())
        self._write(fitted.errors_db)
        self._mark(groups.codes[: groups.blocks] >= status.UNMEASURED, status.NO_FIT)  # no start
        rooted = "coefficients" in kinds or settings.roots == "plain"
        self._mark(
            fitted.models.failed > 0 if rooted else ~(fitted.errors_db < np.inf), status.NO_FIT
        )

    def _begin(self, codes: np.ndarray, pitch: np.ndarray | None) -> None:
        self.codes[:] = codes.reshape(-1)[self.places]
        if pitch is not None:
            self._write(np.where(pitch[:, :1] > 0, pitch[:, :1], _NAN))
            self._mark(pitch[:, :1] == 0, status.UNVOICED)

    def _write(self, *arrays: np.ndarray, columns: int | None = None) -> None:
        """Append the columns of each array, padded to so many. One of key frames serves all."""
        for blocks in arrays:
            write_columns(blocks, self.places, self.values, self.column, self.first)
            stop = self.column + (blocks.shape[1] if columns is None else columns)
            if stop > self.column + blocks.shape[1]:
                self.values[self.column + blocks.shape[1] : stop, self.frames] = _NAN
            self.column = stop

    def _mark(self, where: np.ndarray, code: int, below: int = status.UNMEASURED) -> None:
        marked = where.reshape(-1).take(self.places, mode="wrap")
        self.codes[marked & (self.codes < below)] = code


def _paired(roots: np.ndarray) -> np.ndarray:
    """A list of ``kernels.roots``, with each frequency before its bandwidth and NaN for none."""
    hz, bandwidths = np.split(roots, 2, axis=1)
    pairs = np.where(hz[:, :, None] < NO_ROOT, np.stack([hz, bandwidths], axis=2), _NAN)
    return pairs.reshape(roots.shape)


@lru_cache(maxsize=8)
def _schema(settings: Settings) -> pa.Schema:
    return arrow_schema(measured_columns(settings))
