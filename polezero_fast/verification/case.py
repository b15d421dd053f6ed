"""One case: a known speaker against a questioned recording."""

from __future__ import annotations

import hashlib
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from polezero_fast.corpus.sources import Corpus
from polezero_fast.errors import PolezeroError
from polezero_fast.scores.bounds import elub
from polezero_fast.store.files import FilePath
from polezero_fast.verification.model import Model
from polezero_fast.verification.speech import NoSpeechError, Speech, open_speech
from polezero_fast.verification.suitability import unlike_lower_edge
from polezero_fast.verification.tokens import Tokens
from polezero_fast.verification.training import low_edge_hz, root_histograms
from polezero_fast.verification.workflow import trial_scores

MIN_TOKENS, MIN_SECONDS = 5, 0.25


@dataclass
class Sample:
    """What one side of a case consists of."""

    files: dict[str, str]  # the SHA-256 of each
    used: dict[str, int] = field(default_factory=dict)  # tokens, by label
    left_out: dict[str, int] = field(default_factory=dict)  # tokens, by reason
    seconds: float = 0.0
    band_hz: tuple[float, float] | None = None
    roots: dict[str, list[int]] = field(default_factory=dict)
    speakers: list[str] = field(default_factory=list)


@dataclass
class Case:
    """The outcome of a comparison.

    Attributes:
        log10_lr: Calibrated, and bounded to what the validation supports. None if ``reasons``
            says why no number can be given.
        unbounded_log10_lr: Before the bounds.
        bounds: The lower and upper bound on ``log10_lr``.
        validation: Target and non-target log10 LRs of reference trials with about as many tokens.
    """

    model: Model
    known: Sample
    questioned: Sample
    reasons: list[str]
    log10_lr: float | None = None
    unbounded_log10_lr: float | None = None
    bounds: tuple[float, float] | None = None
    validation: tuple[np.ndarray, np.ndarray] | None = None


def sha256(path: FilePath) -> str:
    """The hash of a file's bytes."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def weigh(
    model: Model,
    known: Corpus,
    questioned: Corpus,
    known_reading: dict[str, Any],
    questioned_reading: dict[str, Any],
) -> Case:
    """Compare the two sides, or find why they cannot be."""
    with (
        open_speech(known, **known_reading) as first,
        open_speech(questioned, **questioned_reading) as second,
    ):
        reasons: list[str] = []
        known_sample, enrol = _examine(model, first, "known", reasons)
        questioned_sample, test = _examine(model, second, "questioned", reasons)
        case = Case(model, known_sample, questioned_sample, reasons)
        if enrol is None or test is None or reasons:
            return case
        if _heard(enrol, known_sample) & _heard(test, questioned_sample):
            reasons.append("The same speech is on both sides. Give different recordings.")
            return case
        enrolled, only = [b.enrol(enrol, [enrol.all]) for b in model.backends], np.zeros(1, int)
        scores, scarcities = trial_scores(model, enrolled, test, [test.all], only, only)
    log10_lr = float(model.log10_lrs(scores, scarcities)[0])
    if np.isnan(log10_lr):
        reasons.append("The two sides have no label in common. Give more speech.")
        return case
    case.validation = model.validation_lrs(_likest_length(model, scarcities[0]))
    case.bounds, case.unbounded_log10_lr = elub(*case.validation), log10_lr
    case.log10_lr = float(np.clip(log10_lr, *case.bounds))
    return case


def _examine(
    model: Model, speech: Speech, side: str, reasons: list[str]
) -> tuple[Sample, Tokens | None]:
    speech.check_settings(model.system)
    paths = [path for r in speech.recordings for path in r.files]
    paths += map(str, speech.dataset.parts if speech.dataset else ())
    sample = Sample({path: sha256(path) for path in dict.fromkeys(paths) if Path(path).is_file()})
    try:
        tokens = speech.tokens(model.system, model.labels, shown=True)
    except NoSpeechError as error:
        reasons.append(f"The {side} side cannot be used. {error}")
        return sample, None
    sample.speakers = sorted({token.speaker for token in tokens.all if token.speaker})
    if len(sample.speakers) > 1:
        raise PolezeroError(
            f"The {side} side holds several speakers ({', '.join(sample.speakers[:4])}). "
            "Give one: list only that speaker's recordings, or choose their tier."
        )
    reasons += [f"The {side} side cannot be used whole. {r}" for r in speech.passed_over.values()]
    sample.used = dict(Counter(token.label for token in tokens.all))
    sample.left_out = {
        "too short, or at an end of the recording": tokens.frameless,
        "no frame could be measured": tokens.unmeasured,
    }
    sample.seconds = sum(t.stop - t.first for t in tokens.all) * model.system.settings.hop_s
    sample.roots = root_histograms(tokens, tokens.all)
    low_hz = low_edge_hz(tokens, tokens.all)
    sample.band_hz = low_hz, min(m.band_hz[1] for m in tokens.measured.values() if m.band_hz)
    if len(tokens.all) < MIN_TOKENS or sample.seconds < MIN_SECONDS:
        reasons.append(
            f"The {side} side has too little speech: {len(tokens.all)} usable tokens lasting "
            f"{sample.seconds:.2f} s. It needs {MIN_TOKENS} tokens and {MIN_SECONDS} s."
        )
    if unlike := unlike_lower_edge(low_hz, model.reference["low_edge_hz"]):
        reasons.append(f"The {side} side cannot be used. {unlike}")
    return sample, tokens


def _heard(tokens: Tokens, sample: Sample) -> set[tuple[object, ...]]:
    """Each token, as its file's contents, channel and time."""
    places = ((tokens.recording(token), token.start_s) for token in tokens.all)
    return {(sample.files.get(r.path, r.path), r.channel or 1, start_s) for r, start_s in places}


def _likest_length(model: Model, scarcities: np.ndarray) -> int:
    lengths, seen = model.validation.length, model.validation.scarcity.min(axis=1)
    return int(
        min(np.unique(lengths), key=lambda n: abs(np.median(seen[lengths == n]) - scarcities.min()))
    )
