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
from polezero_fast.features.settings import check_choice
from polezero_fast.verification.names import SYSTEMS
from polezero_fast.verification.reference import Treatments
from polezero_fast.verification.simulation import Imitation, Surveyed, common_band
from polezero_fast.verification.speech.nasals import NASALS
from polezero_fast.verification.speech.source import Source
from polezero_fast.verification.speech.stored import adopted
from polezero_fast.verification.systems import (
    ALL_SPEECH_SYSTEMS,
    NARROW,
    SPEECH,
    WIDE,
    System,
    named_system,
)

MAX_LABELS = 6


@dataclass(frozen=True, eq=False)
class Plan:
    """How a reference corpus is to be used.

    Attributes:
        source: Only the recordings of the chosen conditions.
        conditions: The manifest's condition for each role, if they differ.
        treatments: What each role's recordings are sent through, if anything.
    """

    source: Source
    system: System
    labels: Sequence[str]
    conditions: tuple[str, str] | None = None
    treatments: Treatments = (None, None)


def chosen_conditions(
    source: Source, enrol: str | None, test: str | None
) -> tuple[str, str] | None:
    """The manifest's condition for each role. Of two, one follows from the other."""
    present = source.cells("condition")
    if not enrol and not test:
        if len(present) < 2:
            return None
        raise PolezeroError(
            f"{source.name} has several conditions: {', '.join(present[:8])}. Name those of a "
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
    source: Source,
    surveyed: Surveyed,
    name: str,
    labels: str | Sequence[str] | None,
    conditions: tuple[str, str] | None = None,
    likes: Sequence[Sequence[Condition]] = ((), ()),
    narrowband: bool = False,
    paper: str = "paper1",
    band: Band | None = None,
) -> Plan:
    """The named system, in the band that the reference and the ``likes`` of both roles share.

    Args:
        surveyed: A sample of the source's conditions.
        band: In place of the one that they share.
    """
    check_choice("system", name, SYSTEMS)
    check_sexes(source.recordings)
    usual = [
        [c for r, c in surveyed if conditions is None or r.columns.get("condition") == wanted]
        or [c for _, c in surveyed]
        for wanted in conditions or ("", "")
    ]
    if conditions is not None:
        source = source.only(
            r for r in source.recordings if r.columns.get("condition") in conditions
        )
    band = band or common_band([*usual, *filter(None, likes)], narrowband)
    if source.stored:  # its columns are of these bands only
        band = WIDE if band.high_hz > 4000 else NARROW
    chosen = _labels(source, name, labels, ("N", "M") if paper == "paper2" else ("N",))
    system = named_system(name, band, bool(labels) or chosen[0] != SPEECH, paper)
    system = adopted(system, source.dataset) if source.dataset else system
    filled_hz = min(median(float(c.band.high_hz) for c in group) for group in usual)
    enrol, test = (
        Imitation.of(like, own, band) if like else None
        for like, own in zip(likes, usual, strict=True)
    )
    if source.stored and (enrol or test):
        raise PolezeroError(
            f"The audio of {source.name} has moved. Give it, to imitate conditions."
        )
    if conditions is not None and conditions[0] == conditions[1]:
        conditions = None
    return Plan(source, replace(system, filled_hz=filled_hz), chosen, conditions, (enrol, test))


def _labels(
    source: Source, name: str, labels: str | Sequence[str] | None, default: tuple[str, ...]
) -> tuple[str, ...]:
    """Those asked for; or all speech, if the system can; or the dataset's; or the default."""
    chosen = Selection.of(labels).labels
    if len(chosen) > MAX_LABELS:
        raise PolezeroError(
            f"{len(chosen)} labels are more than the {MAX_LABELS} that can be fused. "
            "Name fewer with --labels; a pattern such as 'A*' counts as one."
        )
    if name == "generic":
        return (SPEECH,)
    if not chosen and name in ALL_SPEECH_SYSTEMS and not source.stored and len(default) == 1:
        annotated = any(recording.annotation for recording in source.recordings)
        return (SPEECH, *NASALS) if annotated else (SPEECH,)
    return chosen or (source.dataset.selection.labels if source.dataset else ()) or default
