"""Praat Formant files, in Praat's short text form."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from polezero_fast.corpus.recording import file_name
from polezero_fast.errors import PolezeroError
from polezero_fast.features.arrow import as_numpy
from polezero_fast.features.frames import frame_count
from polezero_fast.features.settings import Settings
from polezero_fast.store.dataset import Dataset
from polezero_fast.store.outputs import FORMANT, replacing
from polezero_fast.store.parts import Measured
from polezero_fast.store.runs import run_starts

_EMPTY_FRAME = "0\n0\n"


def write_formant_files(dataset: Dataset, tables: Iterable[pa.Table], folder: Path) -> None:
    """Write a file of each recording's poles, and one of its zeros. Unmeasured frames are empty."""
    kinds = {
        kind: names
        for kind in ("pole", "zero", "formant")
        if (names := [name for name in dataset.columns if name.startswith(kind)])
    }
    if not kinds:
        raise PolezeroError(
            f"{dataset.folder} has no pole columns. Extract it with --features polezero."
        )
    for name, parts in groupby(_by_recording(tables), lambda part: part["recording"][0].as_py()):
        table = pa.concat_tables(parts)
        speakers = np.array(table["speaker"].to_pylist())
        for speaker in (everyone := set(speakers)):  # tiers of two speakers may overlap in time
            stem = file_name(name if len(everyone) == 1 else f"{name}.{speaker}")
            own = speakers == speaker
            for kind, names in kinds.items():
                values = np.transpose([as_numpy(table[column])[own] for column in names])
                lines = _lines(
                    dataset.recordings[name],
                    dataset.settings,
                    as_numpy(table["time_s"])[own],
                    values,
                )
                output = folder / f"{stem}.{kind}s.Formant"
                with replacing(output, FORMANT) as path, path.open("w") as file:
                    file.writelines(lines)


def _by_recording(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    for table in tables:
        for start, stop in pairwise([*run_starts(table, "recording"), len(table)]):
            yield table.slice(start, stop - start)


def _lines(
    measured: Measured, settings: Settings, times: np.ndarray, values: np.ndarray
) -> Iterator[str]:
    rate, first_s = measured.sample_rate, settings.window_s / 2
    count, places = (
        frame_count(settings, round(measured.duration_s * rate), rate),
        values.shape[1] // 2,
    )
    yield 'File type = "ooTextFile"\nObject class = "Formant 2"\n\n'
    yield f"0\n{measured.duration_s}\n{count}\n{settings.hop_s}\n{first_s}\n{places}\n"
    frames, rows = np.unique(
        np.rint((times - first_s) / settings.hop_s).astype(int), return_index=True
    )
    # Praat's own frames end at their first gap, and its statistics fail on any that does not.
    used = np.isfinite(values[:, ::2]).cumprod(axis=1).sum(axis=1)
    forms = [_EMPTY_FRAME, *(f"1\n{n}\n" + "%.2f\n" * (2 * n) for n in range(1, places + 1))]
    done = 0
    for frame, row in zip(frames.tolist(), rows.tolist(), strict=True):
        text = forms[used[row]] % tuple(values[row, : 2 * used[row]].tolist())
        yield _EMPTY_FRAME * (frame - done) + text
        done = frame + 1
    yield _EMPTY_FRAME * (count - done)
