"""A dataset as CSV, for R and spreadsheets, or as Praat Formant files."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from polezero_fast.arguments import checked
from polezero_fast.corpus.options import CorpusOptions
from polezero_fast.corpus.segments import Selection, no_such_label, warn_of_other_forms
from polezero_fast.corpus.sources import Corpus, listed
from polezero_fast.errors import PolezeroError
from polezero_fast.export.names import EXPORT_ROWS
from polezero_fast.export.praat import write_formant_files
from polezero_fast.export.speakers import speaker_table
from polezero_fast.export.tokens import token_tables
from polezero_fast.features.arrow import text_array
from polezero_fast.features.columns import arrow_schema
from polezero_fast.features.settings import Settings, check_choice
from polezero_fast.pipeline.temporary import as_dataset
from polezero_fast.store.dataset import Dataset
from polezero_fast.store.files import METADATA_KEY, FilePath
from polezero_fast.store.outputs import EXPORT, check_folder, check_output
from polezero_fast.store.schemas import PROBLEMS
from polezero_fast.store.spreadsheet import write_csv


@checked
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
        per: What a row is. ``"token"`` gives each labelled segment's context, estimates, medians
            and values at ``points``; ``"speaker"`` pools the estimates for each speaker and label;
            ``"problem"`` lists what gave no frames.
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
    _check_points(points)
    corpus = listed(corpus)
    if praat:
        check_folder(output)
    else:
        check_output(output, EXPORT, [*corpus, annotations])
    options = CorpusOptions(tier, channel, speaker_folder, annotations, jobs, progress=progress)
    with as_dataset(corpus, labels, options, preset, settings) as (dataset, left_out):
        if not praat:  # only now are the annotations known
            check_output(output, EXPORT, (one.recording for one in dataset.recordings.values()))
        if praat:
            write_formant_files(
                dataset, selected(dataset.tables(dataset.frame_columns), labels), Path(output)
            )
        elif per == "problem":
            problems = dataset.problems()
            columns = [text_array([p[n] for p in problems]) for n in range(len(PROBLEMS))]
            write_csv([pa.Table.from_arrays(columns, schema=arrow_schema(PROBLEMS))], output)
        else:
            write_csv(summarised(dataset, per, labels, points), output)
    return left_out


@checked
def estimates(
    corpus: Corpus,
    per: str = "token",
    *,
    points: Sequence[float] = (20, 50, 80),
    labels: str | Iterable[str] | None = None,
    tier: str | None = None,
    channel: int | str | None = None,
    speaker_folder: int | None = None,
    annotations: FilePath | None = None,
    jobs: int | None = None,
    preset: str | Settings | None = None,
    **settings: Any,
) -> pa.Table:
    """The table that ``export`` writes for each ``"token"`` or ``"speaker"``, in memory.

    The arguments are those of ``export``. ``left_out`` names the recordings that failed.
    """
    check_choice("per", per, ("token", "speaker"))
    _check_points(points)
    options = CorpusOptions(tier, channel, speaker_folder, annotations, jobs)
    with as_dataset(corpus, labels, options, preset, settings) as (dataset, failed):
        table = pa.concat_tables(summarised(dataset, per, labels, points))
    return table.replace_schema_metadata({METADATA_KEY: json.dumps({"left_out": failed})})


def summarised(
    dataset: Dataset, per: str, labels: str | Iterable[str] | None, points: Sequence[float] = ()
) -> Iterable[pa.Table]:
    """The rows of the frames, tokens or speakers that have these labels."""
    if per == "frame":
        return selected(dataset.tables(dataset.frame_columns), labels)
    if per == "speaker":
        return [speaker_table(token_estimates(dataset, labels), dataset.settings)]
    frames = selected(dataset.tables_with_tokens(), labels or "*")
    return token_tables(frames, dataset.columns, dataset.settings, points)


def token_estimates(dataset: Dataset, labels: str | Iterable[str] | None) -> Iterator[pa.Table]:
    """The tokens' rows, without the medians and points that take most of the time."""
    if not dataset.has_estimates:
        raise PolezeroError(
            f"{dataset.folder} holds no estimates of its tokens. Extract it again, with the "
            "features polezero and the default roots."
        )
    frames = selected(dataset.tables_with_tokens(), labels or "*")
    return token_tables(frames, dataset.columns, dataset.settings, None)


def _check_points(points: Sequence[float]) -> None:
    if not all(0 <= point <= 100 for point in points):
        raise PolezeroError(f"points cannot be {list(points)}. Give percentages from 0 to 100.")


def selected(tables: Iterable[pa.Table], labels: str | Iterable[str] | None) -> Iterator[pa.Table]:
    """The rows that have these labels, or all rows. Raises if a label matches none."""
    selection, found, any_row = Selection.of(labels), set[str](), False
    for table in tables:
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
    warn_of_other_forms(selection, found)
