"""Whether a model may give a likelihood ratio for a side and, if not, what will work."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polezero_fast.verification.conditions import Measures, ValidRange, measures_of, quality
from polezero_fast.verification.model import Model
from polezero_fast.verification.repeats import fingerprints_of, without_repeats
from polezero_fast.verification.sides import sex_of
from polezero_fast.verification.speech import Side, SpeechSegment, counted
from polezero_fast.verification.voices import Splits, split_voices

SEX_WORDS = {"m": "men", "f": "women", "": "of unknown sex"}
SAME_SPEECH = "The same speech is on both sides. Give different recordings."
NO_COMMON_LABEL = "The two sides have no label in common. Give more speech."
TRAIN_AGAIN = (
    "The model is from release 0.1.0, which kept too little to check a trial's conditions. "
    "Train it again: `polezero train REFERENCE_CORPUS -o MODEL`."
)
_FOR_THE_CASE = "`polezero compare REFERENCE_CORPUS --known K --questioned Q`"
BOTH_UNUSUAL = (
    "The two sides are both slower, higher or lower than nearly all the reference speech, which "
    f"makes different voices sound alike. Use a corpus more like them: {_FOR_THE_CASE}."
)
_LIKE_OPTIONS = ("--enrol-like", "--test-like")
_FEWEST_OF_A_SEX = 4
_DEGRADED = 0.5  # half-way, on the calibration's measure of departure from the usual
_JOINED_S, _PLACES_NAMED = 1.0, 6


class Checked(NamedTuple):
    """Sides, with an entry in each field for each.

    Attributes:
        sides: Their segments, with any speech that a side held twice taken once.
        measures: Rows of ``Measures``.
        faults: Why no ratio can be given, each with its remedy. None means that one can.
        fingerprints: Those of their speech.
    """

    sides: list[list[SpeechSegment]]
    measures: np.ndarray
    faults: list[list[str]]
    fingerprints: list[np.ndarray]


def check_sides(model: Model, given: Sequence[Side], role: int) -> Checked:
    """Measure each side, and hold it against all that the model was validated on."""
    sides = [without_repeats(side) for side in given]
    measures, fingerprints = (
        measures_of(sides, model.ensemble),
        [fingerprints_of(side) for side in sides],
    )
    checked = Checked(sides, measures, [[] for _ in sides], fingerprints)
    if model.limits is None:
        return checked
    for side, row, faults, own in zip(*checked, strict=True):
        if side:
            faults += _outside(model, side, Measures(*row), role)
            faults += _in_reference(model, own)
    passed = [n for n, faults in enumerate(checked.faults) if not faults]
    splits = split_voices([sides[n] for n in passed], model.ensemble, role)
    log10_lr, degraded = split_lrs(model, splits, measures[passed][splits.sides])
    for n in np.flatnonzero(log10_lr < np.take(model.limits.one_voice[role], degraded)):
        checked.faults[passed[splits.sides[n]]].append(_two_voices(model, splits.minorities[n]))
    return checked


def both_unusual(
    model: Model, enrol: np.ndarray, test: np.ndarray, log10_lr: np.ndarray
) -> np.ndarray:
    """Which trials may owe their support to a style or pitch that is rare in the reference.

    Sharing one can only raise a ratio, so a ratio under 1 stands.
    """
    assert model.limits is not None
    mean = Measures(*((enrol + test) / 2).T)
    usual = ValidRange(*(Measures(*end) for end in np.mean(model.limits.ranges, axis=0)))
    return (log10_lr > 0) & usual.shared_oddness(mean)


def split_lrs(model: Model, splits: Splits, measures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log10 LR between the two groups of each side, and whether its conditions are unusual."""
    first, second = (np.c_[seconds, measures[:, 1:]] for seconds in splits.seconds.T)
    departure = model.validation.trials.centred(quality(first, second))[:, -1]
    return model.terms(splits.scores, first, second).sum(axis=1), departure > _DEGRADED


def stretches(segments: Side) -> dict[str, list[tuple[float, float]]]:
    """By recording, the times that segments cover. Those under a second apart are joined."""
    found: dict[str, list[tuple[float, float]]] = {}
    for segment in sorted(segments, key=lambda segment: (segment.recording.name, segment.start_s)):
        spans = found.setdefault(segment.recording.name, [])
        if spans and segment.start_s - spans[-1][1] < _JOINED_S:
            spans[-1] = spans[-1][0], max(segment.end_s, spans[-1][1])
        else:
            spans.append((segment.start_s, segment.end_s))
    return found


def _outside(model: Model, side: Side, measures: Measures, role: int) -> list[str]:
    assert model.limits is not None
    if np.isnan(measures.snr_db):
        return [
            "Its conditions cannot be measured: no speech was detected, or it is a dataset whose "
            "audio has moved. Give the audio, or extract it again with --for MODEL."
        ]
    valid, found = model.limits.ranges[role], []
    if measures.seconds < valid.least.seconds:
        found.append(
            f"It has too little speech: {measures.seconds:.2f} s, and no validation trial had "
            f"under {valid.least.seconds:.2f} s. Give `polezero compare` or `score` more of it."
        )
    sexes, sex = model.reference["sexes"], sex_of(side)
    if sex and sexes.get(sex, 0) + sexes.get("", 0) < _FEWEST_OF_A_SEX:
        found.append(
            f"Its speaker's sex is {sex.upper()}, and the reference has too few such speakers. "
            f"Use a corpus that has them: {_FOR_THE_CASE}."
        )
    if recording := valid.recording_faults(measures):
        found.append(
            f"{' '.join(recording)} Build a model for it: {_FOR_THE_CASE}, or "
            f"`polezero train REFERENCE_CORPUS {_LIKE_OPTIONS[role]} CORPUS`."
        )
    if voice := valid.voice_faults(measures):
        found.append(f"{' '.join(voice)} Use a corpus of speakers like this one: {_FOR_THE_CASE}.")
    return found


def _in_reference(model: Model, fingerprints: np.ndarray) -> list[str]:
    names = [model.reference["speakers"][n] for n in model.reference_speech.owners_of(fingerprints)]
    if not names:
        return []
    return [
        f"It holds the same speech as the reference speaker {', '.join(names[:3])}, who would be "
        f"compared with themself. Use {_FOR_THE_CASE}, which leaves them out."
    ]


def _two_voices(model: Model, minority: Side) -> str:
    places = [
        f"{name} {start_s:.1f} to {end_s:.1f} s"
        for name, spans in stretches(counted(minority, model.system)).items()
        for start_s, end_s in spans
    ]
    more = f" and {len(places) - _PLACES_NAMED} more" if len(places) > _PLACES_NAMED else ""
    return (
        "It may hold two voices: these parts differ from the rest more than one speaker's do: "
        f"{'; '.join(places[:_PLACES_NAMED])}{more}. Mark one speaker's turns, as `start` and "
        "`end` in a manifest or in a tier chosen with --tier, and run the command again."
    )
