"""An evaluation: from a corpus to a report, metrics and scores."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from polezero_fast.arguments import checked
from polezero_fast.corpus.options import CorpusOptions
from polezero_fast.corpus.sources import Corpus
from polezero_fast.evaluation.design import Design
from polezero_fast.evaluation.experiment import run_experiment
from polezero_fast.pipeline.loading import LoadedCorpus
from polezero_fast.plots.performance import det_and_tippett, write_plots
from polezero_fast.report.folder import REPORT, SCORES, check_results, write_metrics
from polezero_fast.report.pages import write_page
from polezero_fast.store.files import FilePath, stamp
from polezero_fast.store.scores import write_scores


@checked
def evaluate(
    corpus: Corpus,
    output: FilePath,
    systems: str | Sequence[str] | None = None,
    protocol: str = "paper1",
    *,
    labels: str | Sequence[str] | None = None,
    enrol_condition: str | None = None,
    test_condition: str | None = None,
    simulate: Sequence[str] = (),
    simulate_on: str = "test",
    narrowband: bool = False,
    seed: int = 0,
    note: str = "",
    tier: str | None = None,
    channel: int | str | None = None,
    speaker_folder: int | None = None,
    annotations: FilePath | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> dict[str, Any]:
    """Run a speaker-verification experiment, and write report.html, metrics.json, scores.parquet.

    Args:
        corpus: Recordings with speakers, or a dataset of them.
        output: A folder.
        systems: Names of rows in ``verification.recipes``. Each protocol has its defaults.
        protocol: ``"paper1"``, ``"paper2"`` or ``"mismatch"``.
        labels: As for ``train``, but N and M by default for ``"paper2"``.
        enrol_condition, test_condition: Values of the manifest's ``condition`` column.
        simulate: Channels to test through as well, such as ``["gsm", "room:0.5+pink:15"]``.
        simulate_on: The side that goes through them: ``"test"``, ``"enrol"`` or ``"both"``.
        narrowband: Use nothing above 4 kHz. A simulated codec implies it.
        seed: Decides which speakers play which role.
        note: A line for the top of the report.
        tier, channel, speaker_folder, annotations, jobs, scheduler, progress: As for
            ``extract_corpus``.

    Returns:
        What metrics.json holds. ``["systems"][name]`` has ``eer``, ``cllr`` and ``min_cllr``,
        and ``["left_out"]`` names each recording that could not be used.
    """
    folder = Path(output)
    check_results(folder, "evaluation.html", {})
    names = systems.split(",") if isinstance(systems, str) else systems or ()
    channels = [simulate] if isinstance(simulate, str) else simulate
    design = Design(
        [n.strip() for n in names],
        protocol,
        labels,
        (enrol_condition, test_condition),
        channels,
        simulate_on,
        narrowband,
        seed,
    )
    options = CorpusOptions(tier, channel, speaker_folder, annotations, jobs, scheduler, progress)
    loaded = LoadedCorpus.open(corpus, options)
    experiment = run_experiment(loaded, design)
    summary = stamp("metrics") | {"corpus": loaded.name, "note": note} | experiment.summary()
    curves: dict[str, dict[str, Any]] = defaultdict(dict)
    for result in experiment.results:
        curves[result.condition][result.system] = experiment.classes(result)
    figures = {condition: det_and_tippett(lines) for condition, lines in curves.items()}
    write_metrics(folder, summary)
    for number, lines in enumerate(curves.values(), 1):
        write_plots(lines, folder, f"{number}-" if number > 1 else "")
    write_scores(folder / SCORES, experiment.table())
    write_page(folder / REPORT, "evaluation.html", figures=figures, **summary)
    return summary
