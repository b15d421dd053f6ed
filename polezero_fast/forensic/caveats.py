"""What a case's report must say beside its number."""

from __future__ import annotations

from polezero_fast.forensic.case import SIDE_NAMES, Case

_ENOUGH_SPEAKERS = 30


def caveats(case: Case) -> list[str]:
    """What bears on how far the case's number can be trusted."""
    reference, count = case.model.reference, len(case.model.reference["speakers"])
    found = list(reference.get("choices", ()))
    for name, sample, simulated in zip(
        SIDE_NAMES, (case.known, case.questioned), reference.get("simulated", ("", "")), strict=True
    ):
        if simulated:
            found.append(
                f"The {name} side's conditions were simulated on the reference: {simulated}. "
                "Reference recordings really made in them would be a better test."
            )
        if set(sample.speakers) & set(reference["speakers"]):
            found.append(
                f"The {name} speaker, {sample.speakers[0]}, has the name of a reference speaker. "
                "If they are one person, the result is biased."
            )
        found += [f"The {name} side: {note}" for note in sample.notes]
    if reference["same_session"]:
        found.append(
            f"For {reference['same_session']} of the {count} reference speakers both sides of a "
            "trial come from one session, or from sessions that are not known. That flatters the "
            "figures below, and overstates support for different speakers."
        )
    if not any(reference["sexes"]):
        found.append(
            "The reference gives no sexes. If it holds both, its trials between a man and a woman "
            "were too easy, and this ratio is too strong: add a sex column."
        )
    if case.model.system.selector.by_label:
        found.append(
            "Single phones cannot tell a voice from its microphone. If both sides were recorded "
            "with the same equipment, this ratio may be far too high: use all speech."
        )
    if count < _ENOUGH_SPEAKERS:
        found.append(f"The reference has only {count} speakers. Use {_ENOUGH_SPEAKERS} or more.")
    return found
