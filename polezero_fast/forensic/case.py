"""One case: a known speaker against a questioned recording."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from polezero_fast.corpus.recording import Recording
from polezero_fast.errors import PolezeroError
from polezero_fast.features.quality.chunks import Span
from polezero_fast.features.quality.fingerprint import Index
from polezero_fast.forensic.sides import CaseSource
from polezero_fast.gmm.mixture import one_blas_thread
from polezero_fast.scores import metrics
from polezero_fast.verification.backends.ensemble import by_label
from polezero_fast.verification.checks import (
    BOTH_UNUSUAL,
    NO_COMMON_LABEL,
    SAME_SPEECH,
    TRAIN_AGAIN,
    Checked,
    both_unusual,
    check_sides,
    no_speech,
    stretches,
)
from polezero_fast.verification.conditions import Measures, quality
from polezero_fast.verification.model import Model
from polezero_fast.verification.provenance import hashes
from polezero_fast.verification.speech.sides import ENROL, TEST
from polezero_fast.verification.speech.source import NoSpeechError
from polezero_fast.verification.speech.stored import check_settings
from polezero_fast.verification.speech.tokens import counted, seconds_of, with_label

SIDE_NAMES = ("known", "questioned")
# A few phones are too few to rest a case on, whatever the validation says.
MIN_TOKENS, MIN_SECONDS = 5, 0.25


@dataclass
class Sample:
    """What one side of a case consists of.

    Attributes:
        files: The SHA-256 of each file that was read, lists of recordings included.
        used: How many tokens there are of each label.
        left_out: How many tokens were not used, by reason.
        seconds: Of the speech that was used.
        measures: Its conditions, if it has any speech.
        stretches: By the name of each recording, the spans of time that were used.
        spans: By label, each token's recording and span of time.
        notes: What a reader should know of it.
    """

    files: dict[str, str]
    recordings: list[Recording]
    used: dict[str, int] = field(default_factory=dict)
    left_out: dict[str, int] = field(default_factory=dict)
    seconds: float = 0.0
    band_hz: tuple[float, float] | None = None
    speakers: list[str] = field(default_factory=list)
    measures: Measures | None = None
    stretches: dict[str, list[Span]] = field(default_factory=dict)
    spans: dict[str, list[tuple[Recording, Span]]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class Contribution(NamedTuple):
    """One stream's raw score, and what it adds to the log10 LR before the bounds."""

    label: str
    stream: str
    score: float
    log10_lr: float


@dataclass
class Case:
    """The outcome of a comparison.

    Attributes:
        log10_lr: Calibrated, and bounded to what the validation supports. None if ``reasons``
            says why no number can be given.
        unbounded_log10_lr: Before the bounds: the ``contributions`` and the ``offset``, summed.
        bounds: The lower and upper bound on ``log10_lr``.
        validation: Target and non-target log10 LRs of the reference trials most like the case.
        figures: Their EER, Cllr and so on, as from ``metrics.figures``.
    """

    model: Model
    known: Sample
    questioned: Sample
    reasons: list[str]
    log10_lr: float | None = None
    unbounded_log10_lr: float | None = None
    bounds: tuple[float, float] | None = None
    validation: tuple[np.ndarray, np.ndarray] | None = None
    figures: dict[str, Any] | None = None
    contributions: list[Contribution] = field(default_factory=list)
    offset: float | None = None


def weigh(model: Model, known: CaseSource, questioned: CaseSource) -> Case:
    """Compare the two sides, or find why they cannot be."""
    with one_blas_thread():
        reasons = [] if model.limits else [TRAIN_AGAIN]
        known_sample, enrol = _examine(model, known, ENROL, reasons)
        questioned_sample, test = _examine(model, questioned, TEST, reasons)
        case = Case(model, known_sample, questioned_sample, reasons)
        if len(Index(enrol.prints).owners_of(test.prints[0])):
            reasons.insert(0, SAME_SPEECH)
        if reasons:
            return case
        only, ensemble = np.zeros(1, int), model.ensemble
        streams = ensemble.stream_scores(ensemble.enrol(enrol.sides), test.sides, only, only)
    *terms, offset = all_terms = model.terms(by_label(streams), enrol.measures, test.measures)[0]
    if np.isnan(offset):
        reasons.append(NO_COMMON_LABEL)
    elif both_unusual(model, enrol.measures, test.measures, all_terms.sum(keepdims=True))[0]:
        reasons.append(BOTH_UNUSUAL)
    if reasons:
        return case
    for (label, backends), (scores,), term in zip(
        ensemble.backends.items(), streams, terms, strict=True
    ):
        case.contributions += [
            Contribution(
                label, backend.stream.name, float(score), float(term * score / scores.sum())
            )
            for backend, score in zip(backends, scores, strict=True)
            if np.isfinite(score)
        ]
    validation, like = model.validation, quality(enrol.measures, test.measures)[0]
    rungs = validation.rungs_of([known_sample.seconds, questioned_sample.seconds])
    rows = validation.nearest(rungs, like)
    case.validation, case.bounds = validation.classes(rows), validation.bounds(rungs, like)
    case.figures = metrics.figures(validation.log10_lr[rows], *validation.trials.speakers[rows].T)
    case.offset, case.unbounded_log10_lr = float(offset), float(all_terms.sum())
    case.log10_lr = float(np.clip(case.unbounded_log10_lr, *case.bounds))
    return case


def _examine(
    model: Model, given: CaseSource, role: int, reasons: list[str]
) -> tuple[Sample, Checked]:
    source, system, name = given.source, model.system, SIDE_NAMES[role]
    if source.dataset is not None:
        check_settings(system, source.dataset)
        if changed := [path for path in source.dataset.changed_files() if Path(path).is_file()]:
            raise PolezeroError(
                f"{changed[0]} has changed since {source.name} was extracted, so a report could "
                "not say what was measured. Give the audio, or extract it again."
            )
    sample = Sample(hashes(given.files), source.recordings)
    try:
        heard = given.hear(system, model.labels)
    except NoSpeechError as error:
        reasons.append(f"The {name} side cannot be used. {error}")
        return sample, check_sides(model, [[]], role)
    sample.speakers = sorted({token.speaker for token in heard.tokens if token.speaker})
    if len(sample.speakers) > 1:
        raise PolezeroError(
            f"The {name} side holds several speakers ({', '.join(sample.speakers[:4])}). "
            "Give one: list only that speaker's recordings, or choose their tier."
        )
    checked = check_sides(model, [heard.tokens], role)
    (side,), faults = checked.sides, [*list(heard.left_out.values())[:1], *checked.faults[0]]
    if len(heard.left_out) > 1:
        faults[0] += f" ({len(heard.left_out) - 1} more of its recordings cannot be used.)"
    sample.used = dict(Counter(token.label for token in side))
    sample.left_out = {
        "too short, or at an end of the recording": heard.frameless,
        "no frame could be measured": heard.unmeasured,
        "the same speech again": len(heard.tokens) - len(side),
    }
    sample.seconds, sample.stretches = seconds_of(side, system), stretches(counted(side, system))
    sample.spans = {
        label: [(t.recording, (t.start_s, t.end_s)) for t in with_label(side, label)]
        for label in sample.used
    }
    sample.notes = list(heard.notes.values()) if len(model.labels) > 1 else []
    if repeated_s := seconds_of(heard.tokens, system) - sample.seconds:
        sample.notes.append(f"{repeated_s:.1f} s of it repeat other speech, and count only once.")
    if np.isfinite((measures := Measures(*checked.measures[0].tolist())).snr_db):
        sample.measures, sample.band_hz = measures, (measures.low_hz, measures.high_hz)
    if not side and not faults:
        faults.append(no_speech(model))
    elif (
        side and not system.all_speech and (len(side) < MIN_TOKENS or sample.seconds < MIN_SECONDS)
    ):
        faults.insert(
            0,
            f"It has too little speech: {len(side)} usable tokens lasting {sample.seconds:.2f} s. "
            f"It needs {MIN_TOKENS} tokens and {MIN_SECONDS} s.",
        )
    reasons += [f"The {name} side cannot be used. {fault}" for fault in faults]
    return sample, checked
