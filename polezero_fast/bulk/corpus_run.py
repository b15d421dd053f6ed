"""A whole corpus to a Parquet dataset."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from polezero_fast.bulk.dispatch import progress_bar, run_all
from polezero_fast.bulk.plan import Piece, digest, plan, probe
from polezero_fast.bulk.worker import Job, run_task
from polezero_fast.corpus.recording import Recording
from polezero_fast.corpus.segments import (
    Selection,
    no_such_label,
    read_segments,
    warn_of_other_forms,
)
from polezero_fast.corpus.sources import Corpus, listed, load_corpus
from polezero_fast.errors import PolezeroError
from polezero_fast.features.frames import Excerpt
from polezero_fast.features.measure import measure
from polezero_fast.features.selector import shipped_selector
from polezero_fast.features.settings import Settings
from polezero_fast.store.dataset import Dataset, Footer, Problem, is_dataset
from polezero_fast.store.files import FilePath
from polezero_fast.store.staging import Staging


@dataclass
class Summary:
    """What a run did, with the work of earlier runs that it kept.

    Attributes:
        recordings: How many there were.
        frames: Rows in the dataset, or in this shard of it.
        kept_frames: Those of them that an earlier run had measured.
        removed: Recordings that the dataset held and the corpus no longer does.
        problems: Failed files, and segments and recordings that gave no frame.
        whole: False while other shards are still to finish.
    """

    recordings: int
    frames: int = 0
    kept_frames: int = 0
    removed: int = 0
    problems: list[Problem] = field(default_factory=list)
    whole: bool = True

    @property
    def failed(self) -> list[Problem]:
        """The recordings that could not be measured."""
        return [problem for problem in self.problems if problem.kind == "failed"]


def extract_corpus(
    corpus: Corpus,
    output: FilePath,
    preset: str | Settings | None = None,
    *,
    labels: str | Iterable[str] | None = None,
    tier: str | None = None,
    channel: int | str | None = None,
    speaker_folder: int | None = None,
    annotations: FilePath | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    shard: tuple[int, int] = (1, 1),
    progress: bool = False,
    **settings: Any,
) -> Summary:
    """Measure a corpus into a folder of Parquet files, or finish a run that was stopped.

    Args:
        corpus: Audio files, folders, manifests, Kaldi data folders or datasets.
        output: A new folder, or one that the same call wrote before.
        preset: The name of a preset, or a ``Settings``.
        labels: Analyse only intervals with these labels. ``*`` stands for any text.
        tier: Name or number of the tier, where it is not plain which holds the phones.
        channel: Counted from 1, for recordings whose manifest names none.
        speaker_folder: Take the speaker from a folder's name; 1 is the folder that holds the file.
        annotations: A folder of annotations, or one CTM or CSV file for the whole corpus.
        jobs: Workers on this machine. By default, one for each core.
        scheduler: Address of a Dask scheduler whose workers see the same paths.
        shard: ``(i, n)`` does the i-th of n shares, counted from 1.
        progress: Show progress on standard error.
        settings: Fields of ``Settings`` to change.

    Returns:
        A summary. One bad file raises nothing: look at ``summary.failed``.
    """
    chosen, selection = Settings.of(preset, **settings), Selection.of(labels, tier)
    if not 1 <= shard[0] <= shard[1]:
        raise PolezeroError(f"There is no shard {shard[0]}/{shard[1]}. Count them from 1 to N.")
    staging = Staging(output)
    recordings = load_corpus(
        with_datasets_opened(corpus),
        channel=channel,
        speaker_folder=speaker_folder,
        annotations=annotations,
    )
    wholes = [probe(recording, chosen) for recording in recordings]
    unmatched, found = unmatched_labels(wholes, selection)
    if unmatched:
        raise PolezeroError(no_such_label(unmatched[0], found))
    sources = sorted(os.path.abspath(s) for s in listed(corpus) if not isinstance(s, Recording))  # noqa: PTH100
    carried = tuple(sorted({name for recording in recordings for name in recording.columns}))
    job = Job(chosen, selection, digest(sources), shipped_selector().weights_hash, carried)
    context = [chosen.to_dict(), selection.labels, selection.tier, job.weights_hash, carried]
    tasks = plan(wholes, chosen, context)
    mine = {task.key: task for task in tasks[shard[0] - 1 :: shard[1]]}

    summary = Summary(len({p.recording.name for task in mine.values() for p in task.pieces}))
    to_do = dict(mine)
    _take_stock(staging, job, wholes, to_do, summary)
    staging.begin(to_do)
    if scheduler is None and len(to_do) > 1:
        _compile(chosen)
    # Longest first, so that no core is left with a long task at the end.
    ordered = sorted(to_do.values(), key=lambda task: -task.seconds)
    calls = [(job, task, staging.path(task.key)) for task in ordered]
    with progress_bar("Measuring", sum(task.seconds for task in ordered), progress) as advance:
        for task, footer in run_all(run_task, calls, jobs, scheduler):
            summary.frames += footer.rows
            summary.problems += footer.problems
            advance(task.seconds)
    summary.problems = sorted(set(summary.problems))
    summary.whole = staging.publish([task.key for task in tasks], mine)
    return summary


@contextmanager
def as_dataset(
    corpus: Corpus, labels: str | Iterable[str] | None, **choices: Any
) -> Iterator[tuple[Dataset, dict[str, str]]]:
    """The corpus itself if it is a dataset, or else a temporary one from ``extract_corpus``.

    With it comes the reason for each recording, by name, that failed to be measured just now.
    """
    sources = listed(corpus)
    if len(sources) == 1 and is_dataset(sources[0]):
        ignored = [k for k, v in choices.items() if v is not None and k not in ("jobs", "progress")]
        if ignored:
            raise PolezeroError(
                f"{sources[0]} is measured already, so {ignored[0]} cannot be set. Give the audio."
            )
        yield Dataset(str(sources[0])), {}
        return
    with TemporaryDirectory(prefix="polezero-") as folder:
        failed = extract_corpus(sources, folder, labels=labels, **choices).failed
        yield Dataset(folder), {problem.recording: problem.reason for problem in failed}


def with_datasets_opened(corpus: Corpus) -> Corpus:
    """The same sources, with the recordings of each dataset in its place."""
    sources = []
    for source in listed(corpus):
        if isinstance(source, Recording) or not is_dataset(source):
            sources.append(source)
        else:
            sources += [measured.recording for measured in Dataset(source).recordings.values()]
    return sources


def _compile(settings: Settings) -> None:
    """Compile the kernels into Numba's cache, or every worker would compile for itself."""
    rate = 2 * settings.analysis_rate
    measure([Excerpt(np.zeros(rate // 8, np.float32), rate, range(1))], settings)


def unmatched_labels(wholes: Iterable[Piece], selection: Selection) -> tuple[list[str], set[str]]:
    """The labels that nothing matches, and the labels found. Reads only until all are matched.

    Raises if no recording can be read at all.
    """
    unmatched, found, failures, any_read = list(selection.labels), set[str](), [], False
    for piece in wholes:
        try:
            if piece.failure is not None:
                raise PolezeroError(piece.failure)
            if unmatched:
                segments = read_segments(piece.recording, selection.tier, piece.info.sample_rate)
                new = {segment.label for segment in segments} - found
                unmatched = [u for u in unmatched if not any(map(Selection((u,)).matches, new))]
                found |= new
        except (PolezeroError, OSError) as error:
            failures.append(str(error))
            continue
        any_read = True
        if not unmatched:
            break
    if not any_read:
        if len(failures) == 1:
            raise PolezeroError(failures[0])
        raise PolezeroError(
            f"None of the {len(failures)} recordings can be used. The first: {failures[0]}"
        )
    warn_of_other_forms(selection, found)
    return unmatched, found


def _take_stock(
    staging: Staging, job: Job, wholes: Sequence[Piece], to_do: dict[str, Any], summary: Summary
) -> None:
    """Strike finished parts off ``to_do``. Refuse a folder whose contents would be lost."""
    held: dict[str, str] = {}
    for key, footer in staging.footers():
        _check_same_job(staging, job, footer)
        held |= {measured.recording.path: footer.sources for measured in footer.recordings}
        # A failure may have been a passing one, so its part is made again.
        if key in to_do and all(problem.kind != "failed" for problem in footer.problems):
            del to_do[key]
            summary.kept_frames += footer.rows
            summary.problems += footer.problems
    summary.frames = summary.kept_frames
    lost = held.keys() - {piece.recording.path for piece in wholes if piece.failure is None}
    summary.removed = len(lost)
    if any(held[path] != job.sources for path in lost) or 2 * len(lost) > len(held):
        raise PolezeroError(
            f"{staging.folder} holds {len(lost)} recordings that this corpus lacks or cannot read, "
            f"such as {min(lost)}. Their rows would be lost. Choose a new folder."
        )


def _check_same_job(staging: Staging, job: Job, footer: Footer) -> None:
    differences = footer.settings.differences(job.settings)
    if footer.selection != job.selection:
        differences.append(f"{footer.selection.describe()}, not {job.selection.describe()}")
    if differences:
        raise PolezeroError(
            f"{staging.folder} was made with other settings: {'; '.join(differences)}. "
            "Use the same ones, or choose a new folder."
        )
