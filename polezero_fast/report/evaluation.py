"""An evaluation: from a corpus to a report, metrics and scores."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from polezero_fast.corpus.sources import Corpus
from polezero_fast.errors import PolezeroError
from polezero_fast.evaluation.experiment import Design, run_experiment
from polezero_fast.plots.performance import det_and_tippett
from polezero_fast.report.pages import write_page
from polezero_fast.store.dataset import is_dataset
from polezero_fast.store.files import FilePath, stamp, write_text
from polezero_fast.store.scores import write_scores
from polezero_fast.verification.speech import open_speech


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
    narrowband: bool = False,
    seed: int = 0,
    note: str = "",
    **reading: Any,
) -> dict[str, Any]:
    """Run a speaker-verification experiment, and write report.html, metrics.json, scores.parquet.

    Args:
        corpus: Recordings with speakers, or a dataset of them.
        output: A folder.
        systems: From ``verification.names.SYSTEMS``. Each protocol has its defaults.
        protocol: ``"paper1"``, ``"paper2"`` or ``"mismatch"``.
        labels: By default N, or N and M for ``"paper2"``.
        enrol_condition, test_condition: Values of the manifest's ``condition`` column.
        simulate: Channels for the test side, such as ``["gsm", "noise:15+amr"]``.
        narrowband: Use nothing above 4 kHz. A simulated codec implies it.
        seed: Decides which speakers play which role.
        note: A line for the top of the report.
        reading: As for ``train``.

    Returns:
        What metrics.json holds. ``["systems"][name]`` has ``eer``, ``cllr`` and ``min_cllr``.
    """
    folder = Path(output)
    if folder.is_file() or is_dataset(folder):
        raise PolezeroError(f"{output} is a file or a dataset. Give a folder for the results.")
    names = systems.split(",") if isinstance(systems, str) else systems or ()
    channels = [simulate] if isinstance(simulate, str) else simulate
    design = Design(
        [n.strip() for n in names],
        protocol,
        labels,
        (enrol_condition, test_condition),
        channels,
        narrowband,
        seed,
    )
    with open_speech(corpus, **reading) as speech:
        experiment = run_experiment(speech, design)
    summary = stamp("metrics") | {"corpus": speech.name, "note": note} | experiment.summary()
    curves: dict[str, dict[str, Any]] = defaultdict(dict)
    for result in experiment.results:
        curves[result.condition][result.system] = experiment.classes(result)
    figures = {condition: det_and_tippett(lines) for condition, lines in curves.items()}
    write_scores(folder / "scores.parquet", experiment.table())
    write_text(folder / "metrics.json", json.dumps(summary, indent=1) + "\n")
    write_page(folder / "report.html", "evaluation.html", figures=figures, **summary)
    return summary
