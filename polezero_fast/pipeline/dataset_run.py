"""A whole corpus to a Parquet dataset."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from polezero_fast.audio.reader import parse_channel
from polezero_fast.corpus.options import CorpusOptions
from polezero_fast.corpus.recording import Recording
from polezero_fast.corpus.sources import Corpus
from polezero_fast.errors import PolezeroError
from polezero_fast.features.frames import Excerpt
from polezero_fast.features.kinds import measured_columns
from polezero_fast.features.measure import measure
from polezero_fast.features.resonances.weights import shipped_weights
from polezero_fast.features.settings import Settings
from polezero_fast.pipeline.analysis import Analysis
from polezero_fast.pipeline.ceilings import with_ceilings
from polezero_fast.pipeline.dispatch import run_all, with_progress
from polezero_fast.pipeline.loading import LoadedCorpus
from polezero_fast.pipeline.plan import TaskSize, plan
from polezero_fast.pipeline.resume import EarlierParts
from polezero_fast.pipeline.tables import Job
from polezero_fast.pipeline.tasks import Done, Task, complete, digest
from polezero_fast.store.files import FilePath
from polezero_fast.store.parts import Footer, Problem
from polezero_fast.store.schemas import carried_names
from polezero_fast.store.staging import Staging

# Each task becomes one Parquet file. Set by judgement.
_TASK_SIZE = TaskSize(tasks=64, least_s=64, most_s=1024)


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


def write_dataset(
    corpus: Corpus,
    output: FilePath,
    analysis: Analysis,
    options: CorpusOptions,
    shard: tuple[int, int] = (1, 1),
) -> Summary:
    """Measure a corpus, or share ``i`` of ``n`` of it, into a folder. Finished parts are kept."""
    if not 1 <= shard[0] <= shard[1]:
        raise PolezeroError(f"There is no shard {shard[0]}/{shard[1]}. Count them from 1 to N.")
    staging = Staging(output)
    # Only the given tier counts here, and not that of a dataset which stands for its recordings.
    loaded = replace(LoadedCorpus.open(corpus, options), options=options)
    wholes = loaded.pieces_for(analysis)
    loaded.check_usable(wholes, analysis.required_labels, every_label=analysis.model_hz is None)
    if analysis.settings.auto_ceiling:
        wholes = with_ceilings(wholes, analysis.settings, options.jobs)
    job, footer = _job_and_footer(loaded, analysis)
    context = [footer.analysis_values(), job.carried, job.describes_tokens]
    tasks = [Task.of(pieces, context) for pieces in plan(wholes, _TASK_SIZE)]
    mine = {task.key: task for task in tasks[shard[0] - 1 :: shard[1]]}

    summary = Summary(len({p.recording.name for task in mine.values() for p in task.pieces}))
    # Checked before the lock as well, so that a run that is refused leaves no trace.
    before = staging.footers()
    earlier = EarlierParts(staging.folder, before)
    summary.removed = earlier.check(footer, wholes)
    with staging.locked(digest([task.key for task in tasks]), shard):
        if (footers := staging.footers()).keys() != before.keys():
            earlier = EarlierParts(staging.folder, footers)
            summary.removed = earlier.check(footer, wholes)
        for done in _complete_all(job, footer, mine, earlier, staging, options):
            summary.frames += done.rows
            summary.kept_frames += done.rows * done.kept
            summary.problems += done.problems
        summary.whole = staging.publish([task.key for task in tasks], mine)
    summary.problems = sorted(set(summary.problems))
    return summary


def _job_and_footer(corpus: LoadedCorpus, analysis: Analysis) -> tuple[Job, Footer]:
    """What every task measures, and what every part says about how it was made."""
    settings = analysis.settings
    measured = [column.name for column in measured_columns(settings, analysis.front_ends)]
    others = sorted({name for recording in corpus.recordings for name in recording.columns})
    carried = tuple(zip(others, carried_names(others, measured, settings), strict=True))
    job = Job(analysis, carried, corpus.is_annotated and analysis.follows_settings)
    weights_hash = shipped_weights().weights_hash
    footer = Footer(
        settings,
        analysis.selection,
        _sources_hash(corpus),
        weights_hash,
        analysis.for_model(),
    )
    return job, footer


def _sources_hash(corpus: LoadedCorpus) -> str:
    """What tells a corpus that has been edited from another one: how it was asked for."""
    paths = sorted(os.path.abspath(s) for s in corpus.sources if not isinstance(s, Recording))  # noqa: PTH100
    given = [source.to_dict() for source in corpus.sources if isinstance(source, Recording)]
    channel, annotations = corpus.options.channel, corpus.options.annotations
    options = [
        channel and parse_channel(channel),
        corpus.options.speaker_folder,
        annotations and os.path.abspath(annotations),  # noqa: PTH100
    ]
    return digest([*paths, *given, *([options] if any(options) else [])])


def _complete_all(
    job: Job,
    footer: Footer,
    tasks: Mapping[str, Task],
    earlier: EarlierParts,
    staging: Staging,
    options: CorpusOptions,
) -> list[Done]:
    """What came of each task: in an earlier run, or else now."""
    finished = {key: done for key, task in tasks.items() if (done := earlier.finished(task))}
    # Longest first, so that no core is left with a long task at the end.
    to_do = sorted((t for t in tasks.values() if t.key not in finished), key=lambda t: -t.seconds)
    staging.begin(task.key for task in to_do)
    if options.scheduler is None and len(to_do) > 1 and job.analysis.follows_settings:
        _compile(job.analysis.settings)
    calls = [(job, footer, t, staging.path(t.key), earlier.same_layout(t)) for t in to_do]
    results = run_all(complete, calls, options.jobs, options.scheduler)
    seconds = [task.seconds for task in to_do]
    return [*finished.values(), *with_progress(results, seconds, "Measuring", options.progress)]


def _compile(settings: Settings) -> None:
    """Compile the kernels into Numba's cache, or every worker would compile for itself."""
    rate = 2 * settings.analysis_rate
    measure([Excerpt(np.zeros(rate // 8, np.float32), rate, range(1))], settings)
