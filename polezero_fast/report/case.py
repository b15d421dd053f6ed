"""Comparing two speakers, and the page that reports it."""

from __future__ import annotations

import platform
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from polezero_fast.arguments import checked
from polezero_fast.corpus.options import CorpusOptions
from polezero_fast.corpus.sources import Corpus, is_corpus, listed
from polezero_fast.errors import PolezeroError
from polezero_fast.forensic.case import SIDE_NAMES, Case, weigh
from polezero_fast.forensic.caveats import caveats
from polezero_fast.forensic.sides import CaseSide
from polezero_fast.forensic.training import model_for_case
from polezero_fast.pipeline.loading import LoadedCorpus, resolve_shared_annotations
from polezero_fast.pipeline.selection.base import SPEECH
from polezero_fast.plots.performance import tippett
from polezero_fast.plots.style import COLOURS
from polezero_fast.report.pages import write_page
from polezero_fast.report.roots import root_distributions, root_histograms
from polezero_fast.store.archive import check_replaceable
from polezero_fast.store.files import FilePath
from polezero_fast.store.outputs import PAGES, check_output
from polezero_fast.verification.checks import SEX_WORDS
from polezero_fast.verification.model import Model
from polezero_fast.verification.provenance import hashes


@checked
def compare(
    model: Model | Corpus,
    known: Corpus,
    questioned: Corpus,
    output: FilePath | None = None,
    *,
    note: str = "",
    labelled_by: str = "",
    system: str | None = None,
    labels: str | Sequence[str] | None = None,
    sex: str | None = None,
    enrol_condition: str | None = None,
    test_condition: str | None = None,
    seed: int | None = None,
    save_model: FilePath | None = None,
    tier: str | None = None,
    channel: int | str | None = None,
    known_tier: str | None = None,
    questioned_tier: str | None = None,
    known_channel: int | str | None = None,
    questioned_channel: int | str | None = None,
    speaker_folder: int | None = None,
    annotations: FilePath | None = None,
    known_annotations: FilePath | None = None,
    questioned_annotations: FilePath | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Case:
    """Weigh one known speaker against one questioned speaker.

    Args:
        model: A reference corpus, from which a model is built and validated for this very case.
            Or a model from ``train``, or its file.
        known, questioned: Each is one speaker's recordings, or a dataset of them.
        output: An HTML file to write, if any.
        note: A line for the top of the report.
        labelled_by: Who or what made the annotations, for the report.
        system, labels, enrol_condition, test_condition, seed: With a corpus, as for ``train``. By
            default the conditions are those that measure most like each side.
        sex: With a corpus: ``"M"`` or ``"F"``. By default the manifests or the pitch decide.
        save_model: With a corpus: a file for the model that was built.
        tier, channel, annotations: For the two sides, as for ``extract_corpus``. Those that begin
            with ``known_`` or ``questioned_`` set one side.
        speaker_folder: For the reference corpus or, given a model, for the two sides.
        jobs, scheduler, progress: As for ``extract_corpus``.

    Returns:
        The case. Its ``log10_lr`` is None where ``reasons`` says why there can be none.
    """
    if output is not None:
        check_output(output, PAGES["case.html"])
        if save_model is not None and Path(save_model).resolve() == Path(output).resolve():
            raise PolezeroError(f"{output} cannot hold both the report and the model. Give two.")
    builds = not isinstance(model, Model) and is_corpus(model)
    workers = CorpusOptions(jobs=jobs, scheduler=scheduler)
    shared = replace(workers, speaker_folder=None if builds else speaker_folder)
    side_options = [
        replace(shared, tier=t or tier, channel=c or channel, annotations=a or annotations)
        for t, c, a in (
            (known_tier, known_channel, known_annotations),
            (questioned_tier, questioned_channel, questioned_annotations),
        )
    ]
    sides = [
        LoadedCorpus.open(*pair) for pair in zip((known, questioned), side_options, strict=True)
    ]
    model_file = save_model
    if isinstance(model, Model) or not builds:
        building = system, labels, sex, enrol_condition, test_condition, seed, save_model
        if any(option is not None for option in building):
            raise PolezeroError(
                "The system, labels, sex, conditions and seed belong to the model, which is "
                "trained already. Leave them out, or give a reference corpus instead."
            )
        model_file = None if isinstance(model, Model) else str(listed(model)[0])
        chosen = model if isinstance(model, Model) else Model.load(str(model_file))
        reference = None
    else:
        if save_model is not None:
            check_replaceable(save_model, "model")
        reference = LoadedCorpus.open(
            model, replace(workers, speaker_folder=speaker_folder, progress=progress)
        )
    both = [CaseSide(side) for side in resolve_shared_annotations(*sides)]
    if reference is not None:
        conditions = enrol_condition, test_condition
        chosen = model_for_case(
            reference, both, system or "polezero", labels, sex, conditions, seed or 0
        )
        if save_model is not None:
            chosen.save(save_model)
    case = weigh(chosen, *both)
    if output is not None:
        _write(output, case, sides, note, labelled_by, model_file)
    return case


def _write(
    output: FilePath,
    case: Case,
    corpora: Sequence[LoadedCorpus],
    note: str,
    labelled_by: str,
    model_file: FilePath | None,
) -> None:
    sides = dict(zip(SIDE_NAMES, (case.known, case.questioned), strict=True))
    shown = [k for k in case.model.labels if all(k in side.spans for side in sides.values())]
    shown = [label for label in shown if label != SPEECH] or shown
    roots = None
    if shown and not any(corpus.lacks_audio for corpus in corpora):
        spans = {k: [s for label in shown for s in side.spans[label]] for k, side in sides.items()}
        roots = root_distributions({name: root_histograms(own) for name, own in spans.items()})
    write_page(
        output,
        "case.html",
        case=case,
        sides=sides,
        options=dict(zip(SIDE_NAMES, (corpus.options for corpus in corpora), strict=True)),
        note=note,
        labelled_by=labelled_by,
        caveats=caveats(case),
        sex_words=SEX_WORDS,
        settings=case.model.system.describe(),
        model_file=hashes([str(Path(model_file).absolute())] if model_file else []),
        libraries={"Python": platform.python_version()}
        | {name: version(name) for name in ("numpy", "numba", "soundfile")},
        roots=roots,
        shown=shown,
        validation=_validation(case),
    )


def _validation(case: Case) -> dict[str, Any] | None:
    if case.validation is None or case.log10_lr is None or case.bounds is None:
        return None
    target, nontarget = case.validation
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    ax = tippett({"": case.validation}, figure.add_subplot())
    ax.lines[0].set(color=COLOURS[2], label="same speaker")
    ax.lines[1].set(linestyle="--", label="different speakers")
    ax.axvspan(*case.bounds, color="0.93", zorder=-1, label="within the bounds")
    ax.axvline(case.log10_lr, color=COLOURS[1], linewidth=2, label="this case")
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return {"figure": figure, "misleading": (int((target < 0).sum()), int((nontarget > 0).sum()))}
