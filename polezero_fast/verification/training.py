"""Training a model, and calibrating it by cross-validation inside its reference population."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from polezero_fast.corpus.sources import Corpus
from polezero_fast.errors import PolezeroError
from polezero_fast.gmm.mixture import one_blas_thread
from polezero_fast.pipeline.dispatch import progress_bar, run_all
from polezero_fast.scores.calibration import calibrate, cross_calibrated
from polezero_fast.store.archive import check_replaceable
from polezero_fast.store.files import FilePath
from polezero_fast.verification.backends.ensemble import Ensemble
from polezero_fast.verification.checks import split_lrs
from polezero_fast.verification.conditions import ValidRange
from polezero_fast.verification.model import Limits, Model
from polezero_fast.verification.plan import Plan, chosen_conditions, make_plan
from polezero_fast.verification.provenance import describe_reference
from polezero_fast.verification.reference import Reference, degradations_for, folds_of, gather
from polezero_fast.verification.simulation import survey_sample
from polezero_fast.verification.speech.hearing import Listener, listening
from polezero_fast.verification.speech.repeats import prints_of
from polezero_fast.verification.speech.sides import ROLES, by_speaker, shuffled, split_speakers
from polezero_fast.verification.speech.source import Reading, Source
from polezero_fast.verification.speech.tokens import Heard
from polezero_fast.verification.systems import SPEECH, System
from polezero_fast.verification.validation import (
    RECORDED,
    Fold,
    Validation,
    ValidationTrials,
    ladder,
    softened,
    validate_fold,
)

logger = logging.getLogger(__name__)

MIN_SPEAKERS = 8
_FEWEST_TRIALS = 4
# A side may hold two voices if the ratio between its halves favours two, and is lower than in all
# but this percentage of the reference speakers' sides. Set on LibriSpeech's dev-clean speakers.
_ONE_VOICE_PERCENTILE = 2


def train(
    corpus: Corpus,
    output: FilePath | None = None,
    system: str = "polezero",
    *,
    labels: str | Sequence[str] | None = None,
    enrol_condition: str | None = None,
    test_condition: str | None = None,
    enrol_like: Corpus | None = None,
    test_like: Corpus | None = None,
    narrowband: bool = False,
    components: int | None = None,
    relevance: float | None = None,
    map_iterations: int | None = None,
    seed: int = 0,
    tier: str | None = None,
    channel: int | str | None = None,
    speaker_folder: int | None = None,
    annotations: FilePath | None = None,
    jobs: int | None = None,
    progress: bool = False,
) -> Model:
    """Build a calibrated model from a reference population.

    Args:
        corpus: Recordings with speakers, or a dataset of them.
        output: Where to save the model, if anywhere.
        system: One of ``verification.names.SYSTEMS``.
        labels: Model only these segments, each apart. By default ``polezero`` and ``mfcc-tuned``
            model all speech, and the nasals too where they are annotated; the others model N.
        enrol_condition, test_condition: Values of the manifest's ``condition`` column, for the two
            sides of a trial. They must be given if it has several.
        enrol_like, test_like: Recordings whose band, noise and room that side of the reference is
            brought to. They need no speakers or labels.
        narrowband: Use nothing above 4 kHz, so that the model can score 8 kHz audio.
        components, relevance, map_iterations: In place of the system's own.
        seed: The same seed and corpus give the same model.
        tier, channel, speaker_folder, annotations, jobs, progress: As for ``extract_corpus``.

    Returns:
        The model. Its ``left_out`` names each recording that could not be used.
    """
    if output is not None:
        check_replaceable(output, "model")
    source = Source.open(
        corpus, Reading(tier, channel, speaker_folder, annotations, jobs, progress)
    )
    conditions = chosen_conditions(source, enrol_condition, test_condition)
    likes = [
        [c for _, c in survey_sample(Source.open(like, Reading(channel=channel, jobs=jobs)))]
        if like
        else []
        for like in (enrol_like, test_like)
    ]
    plan = make_plan(source, survey_sample(source), system, labels, conditions, likes, narrowband)
    plan = replace(plan, system=plan.system.changed(components, relevance, map_iterations))
    with listening(plan.source, plan.system, plan.labels) as listener:
        model = train_on(plan, listener, listener.hear(), seed)
    if output is not None:
        model.save(output)
    return model


def train_on(
    plan: Plan, listener: Listener, heard: Heard, seed: int, case_s: Sequence[float] = ()
) -> Model:
    """Train on what was heard of the reference. ``case_s`` adds a case's two lengths of speech."""
    pairs = shuffled(split_speakers(heard.tokens, plan.conditions), seed)
    if len(pairs) < MIN_SPEAKERS:
        raise PolezeroError(
            f"Only {len(pairs)} speakers have usable speech for both sides of a trial. That is too "
            f"few speakers to train and calibrate: give at least {MIN_SPEAKERS}, and 30 or more "
            f"for real work. {next(iter(heard.left_out.values()), '')}".strip()
        )
    degradations = (
        () if plan.source.stored else degradations_for(plan.system, len(pairs), plan.treatments)
    )
    reference = gather(listener, heard.tokens, pairs, plan.treatments, degradations, seed)
    labels = usable_labels(plan.system, plan.labels, reference, heard)
    with one_blas_thread():
        model, folds = _calibrated(plan, labels, reference, seed, case_s)
    own = by_speaker(heard.tokens)
    facts = describe_reference(plan, reference, degradations, own)
    limits = Limits(
        [_valid_range(folds, role, plan.system) for role in ROLES],
        [_one_voice(model, folds, role) for role in ROLES],
        [prints_of(own[name]) for name in facts["speakers"]],
    )
    return replace(model, limits=limits, reference=facts, left_out=heard.left_out)


def usable_labels(
    system: System, labels: Sequence[str], reference: Reference, heard: Heard
) -> list[str]:
    """Beside all speech, a nasal is modelled only if most speakers have it on both sides."""
    if not system.nasal_streams:
        return list(labels)
    speakers = range(len(reference.pairs))
    held = [
        set.intersection(*({t.label for t in reference.side(n, role)} for role in ROLES))
        for n in speakers
    ]
    kept = [k for k in labels if k == SPEECH or sum(k in own for own in held) > 0.75 * len(held)]
    if len(kept) < len(labels):
        cause = next(iter(heard.notes.values()), "Too few speakers have them annotated.")
        dropped = " and ".join(label for label in labels if label not in kept)
        logger.warning("The streams of %s are left out. %s", dropped, cause)
    return kept


def _calibrated(
    plan: Plan, labels: Sequence[str], reference: Reference, seed: int, case_s: Sequence[float]
) -> tuple[Model, list[Fold]]:
    system, reading = plan.system, plan.source.reading
    held_out, rung_seconds = folds_of(len(reference.pairs)), ladder(reference, system, case_s)
    trainer = Ensemble.trainer(system, labels, reference, seed, reading.jobs)

    def run(n: int) -> tuple[int, Any]:
        if n == len(held_out):  # as it will be read from its file
            return n, Ensemble.from_arrays(system, labels, trainer(()).arrays())
        return n, validate_fold(trainer(set(held_out[n])), reference, held_out[n], rung_seconds)

    results, calls = {}, [(n,) for n in range(len(held_out) + 1)]
    with progress_bar("Training", len(calls), reading.progress) as advance:
        for n, result in run_all(run, calls, reading.jobs, shares_memory=True):
            results[n] = result
            advance(1)
    folds: list[Fold] = [results[n] for n in range(len(held_out))]
    trials = ValidationTrials(
        *map(np.concatenate, zip(*(fold.trials for fold in folds), strict=True))
    )
    _check_enough(trials, labels)
    quality, weights, target = trials.centred(trials.quality), trials.weights(), trials.target
    fold = np.repeat(np.arange(len(folds)), [len(one.trials.kind) for one in folds])
    scores = softened(trials.scores, system)
    log10_lr = cross_calibrated(scores, fold, fold, quality, target=target, weights=weights)
    calibration = calibrate(scores, target, quality=quality, weights=weights)
    validation = Validation(trials, log10_lr, rung_seconds)
    return Model(results[len(held_out)], calibration, validation, None, {}), folds


def _check_enough(trials: ValidationTrials, labels: Sequence[str]) -> None:
    whole = (trials.kind == RECORDED) & ~trials.rungs.any(axis=1)
    for label, scores in zip(labels, trials.scores.T, strict=True):
        if (
            np.bincount(trials.target[whole & np.isfinite(scores)], minlength=2).min()
            < _FEWEST_TRIALS
        ):
            raise PolezeroError(
                f"Too few speakers of one sex have {label!r} on both sides of a trial to calibrate "
                "it. Add speakers, or leave that label out."
            )


def _valid_range(folds: Sequence[Fold], role: int, system: System) -> ValidRange:
    every = np.concatenate([fold.every[role] for fold in folds])
    return ValidRange.of(every, np.concatenate([fold.recorded[role] for fold in folds]), system)


def _one_voice(model: Model, folds: Sequence[Fold], role: int) -> list[float]:
    parts = (split_lrs(model, *fold.splits[role]) for fold in folds)
    log10_lr, degraded = map(np.concatenate, zip(*parts, strict=True))
    kinds = (log10_lr[rows & np.isfinite(log10_lr)] for rows in (~degraded, degraded))
    return [min(float(np.percentile(k, _ONE_VOICE_PERCENTILE)), 0) if len(k) else 0 for k in kinds]
