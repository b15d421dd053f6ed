"""The report on one case."""

from __future__ import annotations

import platform
from importlib.metadata import version
from typing import Any

from matplotlib.figure import Figure

from polezero_fast.corpus.sources import Corpus
from polezero_fast.plots.performance import root_distributions, tippett
from polezero_fast.plots.style import COLOURS
from polezero_fast.report.pages import write_page
from polezero_fast.scores import metrics
from polezero_fast.store.files import FilePath, check_output
from polezero_fast.verification.case import Case, sha256, weigh
from polezero_fast.verification.model import Model


def compare(
    model: Model | FilePath,
    known: Corpus,
    questioned: Corpus,
    output: FilePath | None = None,
    *,
    note: str = "",
    **reading: Any,
) -> Case:
    """Weigh one known speaker against one questioned speaker.

    Args:
        model: From ``train``, or its file.
        known, questioned: Each is one speaker's recordings, or a dataset of them.
        output: An HTML file to write, if any.
        note: A line for the top of the report.
        reading: As for ``train``. ``known_tier``, ``questioned_channel`` and so on set one side.

    Returns:
        The case. Its ``log10_lr`` is None where ``reasons`` says why there can be none.
    """
    if output is not None:
        check_output(output, ".html", ".htm")
    given = {name: value for name, value in reading.items() if value is not None}
    shared = {k: v for k, v in given.items() if not k.startswith(("known_", "questioned_"))}
    readings = [
        shared | {k.removeprefix(side): v for k, v in given.items() if k.startswith(side)}
        for side in ("known_", "questioned_")
    ]
    case = weigh(Model.load(model), known, questioned, *readings)
    if output is not None:
        sides = {"known": case.known, "questioned": case.questioned}
        reference, roots = (
            case.model.reference["roots"],
            {k: side.roots for k, side in sides.items()},
        )
        write_page(
            output,
            "case.html",
            case=case,
            sides=sides,
            note=note,
            model_file={} if isinstance(model, Model) else {str(model): sha256(model)},
            reading={
                name: value for name, value in given.items() if name not in ("jobs", "progress")
            },
            libraries={"Python": platform.python_version()}
            | {n: version(n) for n in ("numpy", "numba", "soundfile")},
            roots=root_distributions(reference, roots)
            if reference and all(roots.values())
            else None,
            validation=_validation(case),
        )
    return case


def _validation(case: Case) -> dict[str, Any] | None:
    if case.validation is None or case.log10_lr is None or case.bounds is None:
        return None
    target, nontarget = case.validation
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    ax = figure.add_subplot()
    tippett({"": case.validation}, ax)
    ax.lines[0].set(color=COLOURS[2], label="same speaker")
    ax.lines[1].set(linestyle="--", label="different speakers")
    ax.axvspan(*case.bounds, color="0.93", zorder=-1, label="within the bounds")
    ax.axvline(case.log10_lr, color=COLOURS[1], linewidth=2, label="this case")
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return {
        "figure": figure,
        "targets": len(target),
        "nontargets": len(nontarget),
        "cllr": metrics.cllr(target, nontarget),
        "min_cllr": metrics.min_cllr(target, nontarget),
        "eer": metrics.eer(target, nontarget),
        "misleading": (int((target < 0).sum()), int((nontarget > 0).sum())),
    }
