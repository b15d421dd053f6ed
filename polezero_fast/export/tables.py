"""A dataset as CSV, for R and spreadsheets, or as Praat Formant files."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polezero_fast.bulk.corpus_run import as_dataset
from polezero_fast.corpus.segments import Selection, no_such_label
from polezero_fast.corpus.sources import Corpus, listed
from polezero_fast.errors import PolezeroError
from polezero_fast.export.names import EXPORT_ROWS
from polezero_fast.export.praat import write_formant_files
from polezero_fast.features.arrow import as_arrow, as_numpy, nullable, text_array
from polezero_fast.features.columns import arrow_schema
from polezero_fast.features.settings import Settings, check_choice
from polezero_fast.store.dataset import Dataset, run_starts
from polezero_fast.store.files import FilePath
from polezero_fast.store.outputs import EXPORT, check_folder, check_output
from polezero_fast.store.schemas import PROBLEMS
from polezero_fast.store.spreadsheet import write_csv


def export(
    corpus: Corpus,
    output: FilePath,
    per: str = "frame",
    *,
    praat: bool = False,
    points: Sequence[float] = (20, 50, 80),
    labels: str | Iterable[str] | None = None,
    tier: str | None = None,
    channel: int | str | None = None,
    speaker_folder: int | None = None,
    annotations: FilePath | None = None,
    jobs: int | None = None,
    progress: bool = False,
    preset: str | Settings | None = None,
    **settings: Any,
) -> dict[str, str]:
    """Write features as CSV, or as Praat Formant files.

    Args:
        corpus: A dataset, or recordings to measure now.
        output: A CSV file or, for Praat, a folder.
        per: What a row is. ``"token"`` gives each labelled segment's duration, medians and values
            at ``points``; ``"problem"`` lists what gave no frames.
        praat: Write NAME.poles.Formant and NAME.zeros.Formant for each recording.
        points: Percentages of a token's duration.
        labels: Keep only segments with these labels.
        tier, channel, speaker_folder, annotations, jobs, progress, preset, settings: As for
            ``extract_corpus``, where the corpus is audio.

    Returns:
        Why each recording that could not be measured was left out, by name. For a dataset it is
        empty: ``Dataset.problems`` lists what failed when that was made.
    """
    check_choice("per", per, EXPORT_ROWS)
    if not all(0 <= point <= 100 for point in points):
        raise PolezeroError(f"points cannot be {list(points)}. Give percentages from 0 to 100.")
    corpus = listed(corpus)
    if praat:
        check_folder(output)
    else:
        check_output(output, EXPORT, [*corpus, annotations])
    with as_dataset(
        corpus,
        labels,
        tier=tier,
        channel=channel,
        speaker_folder=speaker_folder,
        annotations=annotations,
        jobs=jobs,
        progress=progress,
        preset=preset,
        **settings,
    ) as (dataset, left_out):
        if not praat:  # only now are the annotations known
            check_output(output, EXPORT, (one.recording for one in dataset.recordings.values()))
        if praat:
            write_formant_files(dataset, selected(dataset, labels), Path(output))
        elif per == "problem":
            problems = dataset.problems()
            columns = [text_array([p[n] for p in problems]) for n in range(len(PROBLEMS))]
            write_csv([pa.Table.from_arrays(columns, schema=arrow_schema(PROBLEMS))], output)
        elif per == "token":
            tables = _whole_tokens(selected(dataset, labels or "*"))
            write_csv((_per_token(table, dataset.columns, points) for table in tables), output)
        else:
            write_csv(selected(dataset, labels), output)
    return left_out


def selected(
    dataset: Dataset, labels: str | Iterable[str] | None, columns: Sequence[str] | None = None
) -> Iterator[pa.Table]:
    """The rows that have these labels, or all rows. Raises if a label matches none."""
    selection, found, any_row = Selection.of(labels), set[str](), False
    for table in dataset.tables(columns):
        if selection.labels:
            found.update(filter(None, table["label"].unique().to_pylist()))
            table = table.filter(
                pc.is_in(table["label"], text_array([k for k in found if selection.matches(k)]))
            )
        if len(table):
            any_row = True
            yield table
    if not any_row and not found:
        raise PolezeroError(
            "The corpus has no labelled frame. Add annotations, or run `polezero align`."
        )
    for label in selection.labels:
        if not any(map(Selection((label,)).matches, found)):
            raise PolezeroError(no_such_label(label, found))


def _whole_tokens(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The same rows, with no token split between two tables."""
    held: list[pa.Table] = []
    for table in tables:
        joined = pa.concat_tables([*held, table])
        last = run_starts(joined, "recording", "segment")[-1]
        if last:
            yield joined.slice(0, last)
        held = [joined.slice(last)]
    yield from held


def _per_token(table: pa.Table, measured: Sequence[str], points: Sequence[float]) -> pa.Table:
    """A row for each token: its duration, and each column's median and values at ``points``."""
    starts = run_starts(table, "recording", "segment")
    counts = np.diff(starts, append=len(table))
    owners, times = np.arange(len(starts)).repeat(counts), as_numpy(table["time_s"])
    firsts = table.drop_columns(list(measured)).take(as_arrow(starts))
    start_s, end_s = as_numpy(firsts["segment_start_s"]), as_numpy(firsts["segment_end_s"])
    columns = dict(zip(firsts.schema.names, firsts.columns, strict=True))
    if "duration_s" in columns:
        columns["manifest_duration_s"] = columns.pop("duration_s")
    columns |= {"duration_s": as_arrow((end_s - start_s).round(9)), "frames": as_arrow(counts)}
    nearest = {
        point: np.lexsort(
            (abs(times - (start_s + (end_s - start_s) * point / 100)[owners]), owners)
        )[starts]
        for point in points
    }
    for name in measured[1:-1]:  # between time_s and status
        values = as_numpy(table[name])
        ordered = values[np.lexsort((values, owners))]  # NaN last
        present = np.maximum(np.add.reduceat(np.isfinite(values), starts, dtype=int), 1)
        middle = (ordered[starts + (present - 1) // 2] + ordered[starts + present // 2]) / 2
        columns[f"{name}_median"] = nullable(middle)
        columns |= {
            f"{name}_at{point:g}": nullable(values[rows]) for point, rows in nearest.items()
        }
    return pa.Table.from_arrays(list(columns.values()), list(columns))
