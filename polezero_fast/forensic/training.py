"""A model for one case: of the right sex, in both sides' conditions, at their amounts of speech."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polezero_fast.corpus.design_columns import check_sexes, likeness, sex_code
from polezero_fast.errors import PolezeroError
from polezero_fast.features.quality.activity import CORE
from polezero_fast.features.quality.conditions import Condition
from polezero_fast.features.quality.fingerprint import FingerprintIndex
from polezero_fast.forensic.sides import CaseSide
from polezero_fast.pipeline.loading import LoadedCorpus
from polezero_fast.pipeline.selection.base import SPEECH
from polezero_fast.verification.checks import SEX_WORDS
from polezero_fast.verification.extraction import Extractor
from polezero_fast.verification.model import Model
from polezero_fast.verification.plan import chosen_conditions, make_plan
from polezero_fast.verification.repeats import fingerprints_of, without_repeats
from polezero_fast.verification.sampling import SampledConditions, sample_conditions
from polezero_fast.verification.sides import attribute, by_speaker
from polezero_fast.verification.speech import Side, SpeechSegment, seconds_of
from polezero_fast.verification.training import MIN_SPEAKERS, train_on

# Pitch decides the sex only if it makes one this many times likelier than the other.
_SURE_ODDS = 20
_LEAST_F0_SPREAD = 0.1  # of its log, between speakers of one sex


def model_for_case(
    reference: LoadedCorpus,
    case: Sequence[CaseSide],
    system: str = "polezero",
    labels: str | Sequence[str] | None = None,
    sex: str | None = None,
    named_conditions: tuple[str | None, str | None] = (None, None),
    seed: int = 0,
) -> Model:
    """Train and validate on the reference, for the known and the questioned side.

    The model's ``reference["choices"]`` says, in words, what was decided on the way.
    """
    check_sexes(reference.recordings)
    sides = [side.corpus for side in case]
    likes = [[condition for _, condition in sample_conditions(side)] for side in sides]
    sampled, choices = sample_conditions(reference), list[str]()
    if sex := _chosen_sex(reference, sampled, sides, likes, sex, choices):
        reference = reference.only(r for r in reference.recordings if _sex(r.columns) == sex)
        sampled = [(r, c) for r, c in sampled if _sex(r.columns) == sex] or sample_conditions(
            reference
        )
    enrol, test = named_conditions
    if len(reference.cells("condition")) > 1 and not (enrol or test):
        enrol, test = (_nearest_condition(sampled, Condition.pooled(like)) for like in likes)
        choices.append(
            f"Of the reference's conditions, {enrol} measures most like the known side, and "
            f"{test} most like the questioned side."
        )
    conditions = chosen_conditions(reference, enrol, test)
    plan = make_plan(reference, sampled, system, labels, conditions, likes)
    if plan.system.nasal_streams and not all(side.is_annotated for side in sides):
        plan = replace(plan, labels=(SPEECH,))
    own = [without_repeats(side.features(plan.system, plan.labels).segments) for side in case]
    extractor = Extractor(plan.corpus, plan.system, plan.labels)
    features = extractor.features()
    involved = _involved(by_speaker(features.segments), own, choices)
    features.segments = [one for one in features.segments if one.speaker not in involved]
    model = train_on(plan, extractor, features, seed, [seconds_of(s, plan.system) for s in own])
    return replace(model, reference=model.reference | {"choices": choices})


def _sex(columns: dict[str, str]) -> str:
    return sex_code(columns.get("sex", ""))


def _chosen_sex(
    reference: LoadedCorpus,
    sampled: SampledConditions,
    sides: Sequence[LoadedCorpus],
    likes: Sequence[Sequence[Condition]],
    given: str | None,
    choices: list[str],
) -> str:
    """As given, or as the case's manifests or pitch say. Empty for the whole corpus."""
    held = {(_sex(r.columns), r.speaker) for r in reference.recordings}
    counts = {sex: sum(sex == own for own, _ in held) for sex, _ in held if sex}
    stated = [attribute(side.recordings, "sex", side.name) for side in reversed(sides)]
    sex = sex_code(given or "") or next(filter(None, stated), "")
    if not counts and not given:
        return ""
    if sex:
        if counts.get(sex, 0) < MIN_SPEAKERS:
            raise PolezeroError(
                f"{reference.name} has {counts.get(sex, 0)} speakers of the sex {sex.upper()}, and "
                f"the case needs {MIN_SPEAKERS} or more. Give a corpus of them, with a sex column."
            )
        return sex
    f0_hz, densities = Condition.pooled([c for like in likes for c in like]).f0_hz, {}
    for name in sorted(sex for sex, count in counts.items() if count >= MIN_SPEAKERS):
        logs = np.log([c.f0_hz for r, c in sampled if _sex(r.columns) == name and c.f0_hz > 0])
        if len(logs):
            spread = max(logs.std(), _LEAST_F0_SPREAD)
            densities[name] = -0.5 * ((np.log(f0_hz) - logs.mean()) / spread) ** 2 - np.log(spread)
    if len(densities) < 2:
        return ""
    *_, second, best = sorted(densities, key=densities.__getitem__)
    if not densities[best] - densities[second] > np.log(_SURE_ODDS):
        choices.append(
            f"A pitch of {f0_hz:.0f} Hz does not settle the speakers' sex, so the whole reference "
            "was used, in trials within each sex. --sex states it."
        )
        return ""
    choices.append(
        f"The reference's {SEX_WORDS.get(best, best)} were used, from the case's pitch of "
        f"{f0_hz:.0f} Hz. --sex states the sex."
    )
    return best


def _nearest_condition(sampled: SampledConditions, like: Condition) -> str:
    def place(condition: Condition) -> np.ndarray:
        """In units of about what separates two kinds of recording."""
        low_hz, high_hz = condition.band
        return np.array([
            condition.snr_db(CORE) / 10, 2 * np.log(condition.decay_s), low_hz / 150,
            min(high_hz, 6000) / 700,
        ])  # fmt: skip

    groups: dict[str, list[Condition]] = {}
    for recording, condition in sampled:
        if name := recording.columns.get("condition"):
            groups.setdefault(name, []).append(condition)
    return min(
        groups, key=lambda k: np.nansum((place(Condition.pooled(groups[k])) - place(like)) ** 2)
    )


def _involved(
    speakers: dict[str, list[SpeechSegment]], sides: Sequence[Side], choices: list[str]
) -> set[str]:
    """The reference speakers who are in the case, by their speech or by their name."""
    names, index = (
        list(speakers),
        FingerprintIndex([fingerprints_of(own) for own in speakers.values()]),
    )
    same_speech = {names[n] for side in sides for n in index.owners_of(fingerprints_of(side))}
    in_case = set(map(likeness, {segment.speaker or "" for side in sides for segment in side}))
    named = {name for name in names if likeness(name) in in_case}
    for name in sorted(map(str, same_speech | named)):
        cause = "the case holds the same speech" if name in same_speech else "a side has that name"
        choices.append(f"The reference speaker {name} was left out, because {cause}.")
    return set(map(str, same_speech | named))
