"""From excerpts to a table of features, one row per frame."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from polezero_fast.features.arrow import as_arrow, nullable, text_array
from polezero_fast.features.columns import STATUSES, arrow_schema, formant_order, measured_columns
from polezero_fast.features.fitting import BATCH, roots_of
from polezero_fast.features.formants import predictors
from polezero_fast.features.frames import Excerpt, frame_times
from polezero_fast.features.mfcc import mfcc_columns
from polezero_fast.features.polezero import FittedFrames, band_cepstra
from polezero_fast.features.resonances import find_resonances
from polezero_fast.features.settings import BANDS, FITTED_KINDS, Settings
from polezero_fast.features.spectra import Spectra
from polezero_fast.features.tracks import track
from polezero_fast.kernels import status
from polezero_fast.kernels.lanes import WIDTH
from polezero_fast.kernels.rows import write_roots, write_values

_STATUS_NAMES = text_array(list(STATUSES))


def measure(excerpts: Sequence[Excerpt], settings: Settings) -> pa.Table:
    """The ``measured_columns`` of every frame of these excerpts, in order.

    Frames of different excerpts share lanes, so many short ones cost no more than one long one.
    """
    schema = _schema(settings)
    edges = [0, *accumulate(len(excerpt.frames) for excerpt in excerpts)]
    width, count = len(schema) - 2, edges[-1]  # less time_s and status
    poles, zeros = settings.poles // 2 * 2, settings.zeros // 2 * 2
    tracking = settings.track and "polezero" in settings.features
    room = count + -count % WIDTH
    rows = width + poles + zeros if tracking else width  # the tracker's candidates come last
    values = np.empty((rows, room), np.float32)
    codes = np.empty(room, np.int8)
    for n, batch in enumerate(batches(excerpts)):
        _measure_batch(Spectra(batch, settings), values, codes, n * BATCH)
    if tracking:
        for start, stop in pairwise(edges):
            found, candidates = (
                values[1 : 1 + poles + zeros, start:stop],
                values[width:, start:stop],
            )
            track(found[:poles], candidates[:poles], settings)
            track(found[poles:], candidates[poles:], settings)
    if "polezero" in settings.features:
        missing = np.isnan(values[1 : 1 + min(poles, 6) : 2]).any(axis=0)
        codes[missing & (codes == status.OK)] = status.FEW_POLES
    frames = [np.arange(excerpt.frames.start, excerpt.frames.stop) for excerpt in excerpts]
    times = frame_times(settings, np.concatenate([np.empty(0), *frames]))
    columns = [
        as_arrow(times),
        *map(nullable, values[:width, :count]),
        _STATUS_NAMES.take(as_arrow(codes[:count])),
    ]
    return pa.Table.from_arrays(columns, schema=schema)


def batches(excerpts: Sequence[Excerpt]) -> Iterator[list[Excerpt]]:
    """Regroup excerpts into batches of ``BATCH`` frames. Only the last is smaller."""
    batch, room = [], BATCH
    for excerpt in excerpts:
        rest = excerpt.frames
        while rest:
            batch.append(replace(excerpt, frames=rest[:room]))
            rest, room = rest[room:], room - len(batch[-1].frames)
            if not room:
                yield batch
                batch, room = [], BATCH
    if batch:
        yield batch


def _measure_batch(spectra: Spectra, values: np.ndarray, codes: np.ndarray, first: int) -> None:
    """Fill in the frames from ``first``: the columns in order, then the tracker's candidates."""
    settings, kinds = spectra.settings, set(spectra.settings.features)
    columns: list[tuple[Any, np.ndarray]] = []
    candidates: list[np.ndarray] = []
    failed, code = np.zeros_like(spectra.codes), spectra.codes
    if kinds != {"mfcc"}:
        f0 = spectra.pitch[:, :1]
        columns.append((write_values, np.where(f0 > 0, f0, np.float32("nan"))))
        code = np.where((f0 == 0) & (code == status.OK), np.float32(status.UNVOICED), code)
    if kinds & FITTED_KINDS:
        fitted = FittedFrames(spectra)
        models, failed = fitted.models, fitted.models.failed
        if "polezero" in kinds and settings.roots == "plain":
            candidates = [models.poles, models.zeros]
            columns += [(write_roots, roots) for roots in candidates]
        elif "polezero" in kinds:
            found = find_resonances(fitted)
            candidates = [found.pole_candidates, found.zero_candidates]
            columns += [(write_roots, found.poles), (write_roots, found.zeros)]
            columns.append((write_values, found.p_all_pole))
        if "coefficients" in kinds:
            b, a = models.coefficients(fitted.log_gains)
            columns += [(write_values, b), (write_values, a[:, 1:].copy())]
        if "cepstrum" in kinds:
            columns.append((write_values, fitted.cepstra()))
        columns.append((write_values, models.errors_db))
    if "bands" in kinds:
        columns += [
            (write_values, band_cepstra(spectra.excerpts, settings, band)) for band in BANDS
        ]
    if "mfcc" in kinds:
        columns += [(write_values, blocks) for blocks in mfcc_columns(spectra)]
    if "formants" in kinds:
        polynomials = predictors(spectra, formant_order(settings))
        columns.append((write_roots, roots_of(polynomials, settings, failed)))
    if settings.track:
        columns += [(write_roots, roots) for roots in candidates]
    code = np.where((failed > 0) & (code < status.UNMEASURED), np.float32(status.NO_FIT), code)
    codes[first : first + code.size] = code.reshape(-1)
    row = 0
    for write, blocks in columns:
        write(blocks, code, values, row, first)
        row += blocks.shape[1]


@lru_cache(maxsize=8)
def _schema(settings: Settings) -> pa.Schema:
    return arrow_schema(measured_columns(settings))
