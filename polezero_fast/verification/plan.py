"""Deciding what a model will be: its labels, its band, and the condition of each side."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

from polezero_fast.corpus.design_columns import check_sexes
from polezero_fast.corpus.segments import Selection
from polezero_fast.errors import PolezeroError
from polezero_fast.features.quality.activity import Band
from polezero_fast.features.quality.conditions import Condition
from polezero_fast.pipeline.loading import LoadedCorpus
from polezero_fast.pipeline.selection.base import SPEECH
from polezero_fast.verification.augmentation import Simulations
from polezero_fast.verification.datasets import with_settings_of
from polezero_fast.verification.recipes import (
    NARROW,
    WIDE,
    check_system,
    named_system,
)
from polezero_fast.verification.sampling import SampledConditions, common_band
from polezero_fast.verification.simulation import ChannelSimulation
from polezero_fast.verification.systems import System

MAX_LABELS = 6


@dataclass(frozen=True, eq=False)
class TrainingPlan:
    """How a reference corpus is to be used.

    Attributes:
        corpus: Only the recordings of the chosen conditions.
        conditions: The manifest's condition for each role, if they differ.
        simulations: The channel that each role's recordings are sent through, if any.
    """

    corpus: LoadedCorpus
    system: System
    labels: Sequence[str]
    conditions: tuple[str, str] | None = None
    simulations: Simulations = (None, None)


def chosen_conditions(
    corpus: LoadedCorpus, enrol: str | None, test: str | None
) -> tuple[str, str] | None:
    """The manifest's condition for each role. Of two, one follows from the other."""
    present = corpus.cells("condition")
    if not enrol and not test:
        if len(present) < 2:
            return None
        raise PolezeroError(
            f"{corpus.name} has several conditions: {', '.join(present[:8])}. Name those of a "
            "trial's two sides with --enrol-condition and --test-condition (they may be the same), "
            "or remove the column to pool them."
        )
    spelt = {one.casefold(): one for one in present}
    enrol, test = (name and spelt.get(name.casefold(), name) for name in (enrol, test))
    others = [one for one in present if one not in (enrol, test)] if len(present) == 2 else []
    enrol, test = (name or next(iter(others), "") for name in (enrol, test))
    if not {enrol, test} <= set(present):
        raise PolezeroError(
            "Give --enrol-condition and --test-condition as two of the manifest's conditions: "
            f"{', '.join(present[:8]) or 'it has no condition column'}."
        )
    return enrol, test


def make_plan(
    corpus: LoadedCorpus,
    sampled: SampledConditions,
    name: str,
    labels: str | Sequence[str] | None,
    conditions: tuple[str, str] | None = None,
    likes: Sequence[Sequence[Condition]] = ((), ()),
    narrowband: bool = False,
    paper: str = "paper1",
    band: Band | None = None,
) -> TrainingPlan:
    """The named system, in the band that the reference and the ``likes`` of both roles share.

    Args:
        sampled: The conditions of a sample of the corpus.
        band: In place of the one that they share.
    """
    check_system(name)
    check_sexes(corpus.recordings)
    usual = [
        [c for r, c in sampled if conditions is None or r.columns.get("condition") == wanted]
        or [c for _, c in sampled]
        for wanted in conditions or ("", "")
    ]
    if conditions is not None:
        corpus = corpus.only(
            r for r in corpus.recordings if r.columns.get("condition") in conditions
        )
    band = band or common_band([*usual, *filter(None, likes)], narrowband)
    if corpus.lacks_audio:  # its columns are of these bands only
        band = WIDE if band.high_hz > 4000 else NARROW
    system, chosen = _system_and_labels(corpus, name, labels, band, paper)
    system = with_settings_of(corpus.dataset, system) if corpus.dataset else system
    filled_hz = min(median(float(c.band.high_hz) for c in group) for group in usual)
    enrol, test = (
        ChannelSimulation.of(like, own, band) if like else None
        for like, own in zip(likes, usual, strict=True)
    )
    if corpus.lacks_audio and (enrol or test):
        raise PolezeroError(
            f"The audio of {corpus.name} has moved. Give it, to simulate conditions."
        )
    if conditions is not None and conditions[0] == conditions[1]:
        conditions = None
    return TrainingPlan(
        corpus, replace(system, filled_hz=filled_hz), chosen, conditions, (enrol, test)
    )


def _system_and_labels(
    corpus: LoadedCorpus, name: str, labels: str | Sequence[str] | None, band: Band, paper: str
) -> tuple[System, tuple[str, ...]]:
    """The labels are the selector's own; or those asked for; or the dataset's; or the paper's."""
    asked = Selection.of(labels).labels
    if len(asked) > MAX_LABELS:
        raise PolezeroError(
            f"{len(asked)} labels are more than the {MAX_LABELS} that can be fused. "
            "Name fewer with --labels; a pattern such as 'A*' counts as one."
        )
    stored = corpus.dataset.selection.labels if corpus.dataset else ()
    if any(d.for_model and SPEECH in d.selection.labels for d in corpus.datasets):
        if corpus.lacks_audio:
            raise PolezeroError(
                f"The audio of {corpus.name} has moved or changed. Give it: training on all speech "
                "must make degraded copies of the audio."
            )
        stored = ()
    system = named_system(name, band, bool(asked) or corpus.lacks_audio or paper == "paper2", paper)
    default = ("N", "M") if paper == "paper2" else ("N",)
    return system, system.selector.own_labels(corpus.is_annotated) or asked or stored or default
