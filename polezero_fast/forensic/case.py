"""One case: a known speaker against a questioned recording."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from polezero_fast.backends.base import ENROL, TEST
from polezero_fast.corpus.recording import Recording
from polezero_fast.errors import PolezeroError
from polezero_fast.features.frames import Span
from polezero_fast.features.quality.fingerprint import FingerprintIndex
from polezero_fast.forensic.sides import CaseSide
from polezero_fast.gmm.mixture import one_blas_thread
from polezero_fast.pipeline.loading import NoSpeechError
from polezero_fast.scores import metrics
from polezero_fast.verification.checks import (
    BOTH_UNUSUAL,
    NO_COMMON_LABEL,
    SAME_SPEECH,
    TRAIN_AGAIN,
    Checked,
    both_unusual,
    check_sides,
    stretches,
)
from polezero_fast.verification.conditions import Measures, quality
from polezero_fast.verification.datasets import check_settings
from polezero_fast.verification.ensemble import by_label
from polezero_fast.verification.model import Model
from polezero_fast.verification.provenance import hashes
from polezero_fast.verification.speech import counted, seconds_of, with_label

SIDE_NAMES = ("known", "questioned")
# A few phones are too few to rest a case on, whatever the validation says.
MIN_TOKENS, MIN_SECONDS = 5, 0.25


@dataclass
class Sample:
    """What one side of a case consists of.

    Attributes:
        files: The SHA-256 of each file that was read, lists of recordings included.
        used: How many tokens, or segments of detected speech, there are of each label.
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


def weigh(model: Model, known: CaseSide, questioned: CaseSide) -> Case:
    """Compare the two sides, or find why they cannot be."""
    with one_blas_thread():
        reasons = [] if model.limits else [TRAIN_AGAIN]
        known_sample, enrol = _examine(model, known, ENROL, reasons)
        questioned_sample, test = _examine(model, questioned, TEST, reasons)
        case = Case(model, known_sample, questioned_sample, reasons)
        if len(FingerprintIndex(enrol.fingerprints).owners_of(test.fingerprints[0])):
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
    for (label, own), (scores,), term in zip(ensemble.streams.items(), streams, terms, strict=True):
        case.contributions += [
            Contribution(label, stream.name, float(score), float(term * score / scores.sum()))
            for stream, score in zip(own, scores, strict=True)
            if np.isfinite(score)
        ]
    validation, like = model.validation, quality(enrol.measures, test.measures)[0]
    bins = validation.bins_of([known_sample.seconds, questioned_sample.seconds])
    rows = validation.nearest(bins, like)
    case.validation, case.bounds = validation.classes(rows), validation.bounds(bins, like)
    case.figures = metrics.figures(validation.log10_lr[rows], *validation.trials.speakers[rows].T)
    case.offset, case.unbounded_log10_lr = float(offset), float(all_terms.sum())
    case.log10_lr = float(np.clip(case.unbounded_log10_lr, *case.bounds))
    return case


def _examine(
    model: Model, given: CaseSide, role: int, reasons: list[str]
) -> tuple[Sample, Checked]:
    corpus, system, name = given.corpus, model.system, SIDE_NAMES[role]
    for dataset in corpus.datasets:
        check_settings(dataset, system)
        if changed := [path for path in dataset.changed_files() if Path(path).is_file()]:
            raise PolezeroError(
                f"{changed[0]} has changed since {dataset.folder} was extracted, so a report could "
                "not say what was measured. Give the audio, or extract it again."
            )
    sample = Sample(hashes(given.files), corpus.recordings)
    try:
        features = given.features(system, model.labels)
    except NoSpeechError as error:
        reasons.append(f"The {name} side cannot be used. {error}")
        return sample, check_sides(model, [[]], role)
    sample.speakers = sorted({one.speaker for one in features.segments if one.speaker})
    if len(sample.speakers) > 1:
        raise PolezeroError(
            f"The {name} side holds several speakers ({', '.join(sample.speakers[:4])}). "
            "Give one: list only that speaker's recordings, or choose their tier."
        )
    checked = check_sides(model, [features.segments], role)
    (side,), faults = checked.sides, [*list(features.left_out.values())[:1], *checked.faults[0]]
    if len(features.left_out) > 1:
        faults[0] += f" ({len(features.left_out) - 1} more of its recordings cannot be used.)"
    sample.used = dict(Counter(segment.label for segment in side))
    sample.left_out = {
        "too short, or at an end of the recording": features.frameless,
        "no frame could be measured": features.unmeasured,
        "the same speech again": len(features.segments) - len(side),
    }
    sample.seconds, sample.stretches = seconds_of(side, system), stretches(counted(side, system))
    sample.spans = {
        label: [(t.recording, (t.start_s, t.end_s)) for t in with_label(side, label)]
        for label in sample.used
    }
    sample.notes = list(features.notes.values()) if len(model.labels) > 1 else []
    if repeated_s := seconds_of(features.segments, system) - sample.seconds:
        sample.notes.append(f"{repeated_s:.1f} s of it repeat other speech, and count only once.")
    if np.isfinite((measures := Measures(*checked.measures[0].tolist())).snr_db):
        sample.measures, sample.band_hz = measures, (measures.low_hz, measures.high_hz)
    if not side and not faults:
        faults.append(system.selector.absence(model.labels))
    elif (
        side
        and system.selector.by_label
        and (len(side) < MIN_TOKENS or sample.seconds < MIN_SECONDS)
    ):
        faults.insert(
            0,
            f"It has too little speech: {len(side)} usable tokens lasting {sample.seconds:.2f} s. "
            f"It needs {MIN_TOKENS} tokens and {MIN_SECONDS} s.",
        )
    reasons += [f"The {name} side cannot be used. {fault}" for fault in faults]
    return sample, checked
