"""A whole corpus to a Parquet dataset."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from polezero_fast.audio.reader import parse_channel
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
from polezero_fast.features.resonances.weights import shipped_weights
from polezero_fast.features.settings import Settings
from polezero_fast.pipeline.ceilings import with_ceilings
from polezero_fast.pipeline.dispatch import progress_bar, run_all
from polezero_fast.pipeline.plan import Piece, Task, digest, plan, probe_all
from polezero_fast.pipeline.resume import Done, Stock, complete
from polezero_fast.pipeline.worker import Job
from polezero_fast.store.dataset import Dataset, Problem, is_dataset
from polezero_fast.store.files import FilePath
from polezero_fast.store.scratch import scratch_folder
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
    staging, corpus = Staging(output), listed(corpus)
    recordings = load_corpus(
        with_datasets_opened(corpus),
        channel=channel,
        speaker_folder=speaker_folder,
        annotations=annotations,
    )
    wholes = probe_all(recordings, chosen, jobs)
    unmatched, found = unmatched_labels(wholes, selection)
    if unmatched:
        raise PolezeroError(no_such_label(unmatched[0], found))
    if chosen.auto_ceiling:
        wholes = with_ceilings(wholes, chosen, jobs)
    sources = _sources_hash(corpus, channel, speaker_folder, annotations)
    carried = tuple(sorted({name for recording in recordings for name in recording.columns}))
    job = Job(chosen, selection, sources, shipped_weights().weights_hash, carried)
    context = [chosen.to_dict(), selection.labels, selection.tier, job.weights_hash, carried]
    tasks = plan(wholes, chosen, context)
    mine = {task.key: task for task in tasks[shard[0] - 1 :: shard[1]]}

    summary = Summary(len({p.recording.name for task in mine.values() for p in task.pieces}))
    # Checked before the lock as well, so that a run that is refused leaves no trace.
    before = staging.footers()
    stock = Stock(staging.folder, before)
    summary.removed = stock.check(job, wholes)
    with staging.locked(digest([task.key for task in tasks]), shard):
        if (footers := staging.footers()).keys() != before.keys():
            stock = Stock(staging.folder, footers)
            summary.removed = stock.check(job, wholes)
        for done in _complete_all(job, mine, stock, staging, jobs, scheduler, progress):
            summary.frames += done.rows
            summary.kept_frames += done.rows * done.kept
            summary.problems += done.problems
        summary.whole = staging.publish([task.key for task in tasks], mine)
    summary.problems = sorted(set(summary.problems))
    return summary


def _sources_hash(
    corpus: Corpus,
    channel: int | str | None,
    speaker_folder: int | None,
    annotations: FilePath | None,
) -> str:
    """What tells a corpus that has been edited from another one: how it was asked for."""
    paths = sorted(os.path.abspath(s) for s in listed(corpus) if not isinstance(s, Recording))  # noqa: PTH100
    given = [source.to_dict() for source in listed(corpus) if isinstance(source, Recording)]
    options = [
        channel and parse_channel(channel),
        speaker_folder,
        annotations and os.path.abspath(annotations),  # noqa: PTH100
    ]
    return digest([*paths, *given, *([options] if any(options) else [])])


def _complete_all(
    job: Job,
    tasks: Mapping[str, Task],
    stock: Stock,
    staging: Staging,
    jobs: int | None,
    scheduler: str | None,
    progress: bool,
) -> list[Done]:
    """What came of each task: in an earlier run, or else now."""
    finished = {key: done for key, task in tasks.items() if (done := stock.finished(task))}
    # Longest first, so that no core is left with a long task at the end.
    to_do = sorted((t for t in tasks.values() if t.key not in finished), key=lambda t: -t.seconds)
    staging.begin(task.key for task in to_do)
    if scheduler is None and len(to_do) > 1:
        _compile(job.settings)
    calls = [(job, task, staging.path(task.key), stock.earlier(task)) for task in to_do]
    results = list(finished.values())
    with progress_bar("Measuring", sum(task.seconds for task in to_do), progress) as advance:
        for done in run_all(complete, calls, jobs, scheduler):
            results.append(done)
            advance(done.seconds)
    return results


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
    with scratch_folder() as folder:
        failed = extract_corpus(sources, folder, labels=labels, **choices).failed
        yield Dataset(folder), {problem.recording: problem.reason for problem in failed}


def with_datasets_opened(corpus: Corpus, opened: Mapping[str, Dataset] | None = None) -> Corpus:
    """The same sources, with the recordings of each dataset in its place.

    ``opened`` holds datasets that need not be read again, by their source as text.
    """
    sources = []
    for source in listed(corpus):
        if isinstance(source, Recording) or not is_dataset(source):
            sources.append(source)
        else:
            dataset = (opened or {}).get(str(source)) or Dataset(source)
            sources += [measured.recording for measured in dataset.recordings.values()]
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
