"""Training a model, and calibrating it by cross-validation inside its reference population."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from polezero_fast.arguments import checked
from polezero_fast.backends.base import ROLES
from polezero_fast.corpus.options import CorpusOptions
from polezero_fast.corpus.sources import Corpus
from polezero_fast.errors import PolezeroError
from polezero_fast.gmm.mixture import one_blas_thread
from polezero_fast.pipeline.dispatch import run_all, with_progress
from polezero_fast.pipeline.loading import LoadedCorpus
from polezero_fast.scores.calibration import calibrate, cross_calibrated
from polezero_fast.store.archive import check_replaceable
from polezero_fast.store.files import FilePath
from polezero_fast.verification.augmentation import augmented_reference, degradations_for
from polezero_fast.verification.checks import split_lrs
from polezero_fast.verification.conditions import ValidRange
from polezero_fast.verification.ensemble import Ensemble
from polezero_fast.verification.extraction import Extractor
from polezero_fast.verification.model import Limits, Model
from polezero_fast.verification.plan import TrainingPlan, chosen_conditions, make_plan
from polezero_fast.verification.provenance import describe_reference
from polezero_fast.verification.reading import Features
from polezero_fast.verification.reference import Reference, folds_of
from polezero_fast.verification.repeats import fingerprints_of
from polezero_fast.verification.sampling import sample_conditions
from polezero_fast.verification.sides import by_speaker, shuffled, split_speakers
from polezero_fast.verification.systems import System
from polezero_fast.verification.validation import (
    RECORDED,
    Fold,
    Validation,
    ValidationTrials,
    duration_bins,
    validate_fold,
)

logger = logging.getLogger(__name__)

MIN_SPEAKERS = 8
_FEWEST_TRIALS = 4
# A side may hold two voices if the ratio between its halves favours two, and is lower than in all
# but this percentage of the reference speakers' sides. Set on LibriSpeech's dev-clean speakers.
_ONE_VOICE_PERCENTILE = 2


@checked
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
    scheduler: str | None = None,
    progress: bool = False,
) -> Model:
    """Build a calibrated model from a reference population.

    Args:
        corpus: Recordings with speakers, or a dataset of them.
        output: Where to save the model, if anywhere.
        system: The name of a row in ``verification.recipes``.
        labels: Model only the tokens with these labels, each label apart. By default ``polezero``
            and ``mfcc-tuned`` model all speech, and the nasals too where they are annotated. The
            others model N.
        enrol_condition, test_condition: Values of the manifest's ``condition`` column, for the two
            sides of a trial. They must be given if it has several.
        enrol_like, test_like: Recordings whose band, noise and room that side of the reference is
            brought to. They need no speakers or labels.
        narrowband: Use nothing above 4 kHz, so that the model can score 8 kHz audio.
        components, relevance, map_iterations: In place of the system's own.
        seed: The same seed and corpus give the same model.
        tier, channel, speaker_folder, annotations, jobs, scheduler, progress: As for
            ``extract_corpus``.

    Returns:
        The model. Its ``left_out`` names each recording that could not be used.
    """
    if output is not None:
        check_replaceable(output, "model")
    options = CorpusOptions(tier, channel, speaker_folder, annotations, jobs, scheduler, progress)
    reference = LoadedCorpus.open(corpus, options)
    conditions = chosen_conditions(reference, enrol_condition, test_condition)
    like_options = CorpusOptions(channel=channel, jobs=jobs, scheduler=scheduler)
    likes = [
        [c for _, c in sample_conditions(LoadedCorpus.open(like, like_options))] if like else []
        for like in (enrol_like, test_like)
    ]
    plan = make_plan(
        reference, sample_conditions(reference), system, labels, conditions, likes, narrowband
    )
    plan = replace(plan, system=plan.system.changed(components, relevance, map_iterations))
    extractor = Extractor(plan.corpus, plan.system, plan.labels)
    model = train_on(plan, extractor, extractor.features(), seed)
    if output is not None:
        model.save(output)
    return model


def train_on(
    plan: TrainingPlan,
    extractor: Extractor,
    features: Features,
    seed: int,
    case_s: Sequence[float] = (),
) -> Model:
    """Train on the reference's features. ``case_s`` adds a case's two lengths of speech."""
    pairs = shuffled(split_speakers(features.segments, plan.conditions), seed)
    if len(pairs) < MIN_SPEAKERS:
        raise PolezeroError(
            f"Only {len(pairs)} speakers have usable speech for both sides of a trial. That is too "
            f"few speakers to train and calibrate: give at least {MIN_SPEAKERS}, and 30 or more "
            f"for real work. {next(iter(features.left_out.values()), '')}".strip()
        )
    degradations = (
        ()
        if plan.corpus.lacks_audio
        else degradations_for(plan.system, len(pairs), plan.simulations)
    )
    reference = augmented_reference(
        extractor, features.segments, pairs, plan.simulations, degradations, seed
    )
    labels = usable_labels(plan.system, plan.labels, reference, features)
    with one_blas_thread():
        model, folds = _calibrated(plan, labels, reference, seed, case_s)
    own = by_speaker(features.segments)
    facts = describe_reference(plan, reference, degradations, own)
    limits = Limits(
        [_valid_range(folds, role, plan.system) for role in ROLES],
        [_one_voice(model, folds, role) for role in ROLES],
        [fingerprints_of(own[name]) for name in facts["speakers"]],
    )
    return replace(model, limits=limits, reference=facts, left_out=features.left_out)


def usable_labels(
    system: System, labels: Sequence[str], reference: Reference, features: Features
) -> list[str]:
    """Beside all speech, a nasal is modelled only if most speakers have it on both sides."""
    speakers = range(len(reference.pairs))
    held = [
        set.intersection(*({t.label for t in reference.side(n, role)} for role in ROLES))
        for n in speakers
    ]
    kept = [
        k
        for k in labels
        if system.selector.is_main(k) or sum(k in own for own in held) > 0.75 * len(held)
    ]
    if len(kept) < len(labels):
        cause = next(iter(features.notes.values()), "Too few speakers have them annotated.")
        dropped = " and ".join(label for label in labels if label not in kept)
        logger.warning("The streams of %s are left out. %s", dropped, cause)
    return kept


def _calibrated(
    plan: TrainingPlan,
    labels: Sequence[str],
    reference: Reference,
    seed: int,
    case_s: Sequence[float],
) -> tuple[Model, list[Fold]]:
    system, options = plan.system, plan.corpus.options
    held_out, bin_seconds = folds_of(len(reference.pairs)), duration_bins(reference, system, case_s)
    fit = Ensemble.fitter(system, labels, reference, seed, options.jobs)

    def run(fold: np.ndarray | None) -> Any:
        if fold is None:  # the model itself, as it will be read from its file
            return Ensemble.from_arrays(system, labels, fit(()).arrays())
        return validate_fold(fit(set(fold)), reference, fold, bin_seconds)

    calls = [(fold,) for fold in (*held_out, None)]
    results = run_all(run, calls, options.jobs, shares_memory=True)
    *folds, ensemble = with_progress(results, [1] * len(calls), "Training", options.progress)
    trials = ValidationTrials(
        *map(np.concatenate, zip(*(fold.trials for fold in folds), strict=True))
    )
    _check_enough(trials, labels)
    quality, weights, target = trials.centred(trials.quality), trials.weights(), trials.target
    fold = np.repeat(np.arange(len(folds)), [len(one.trials.kind) for one in folds])
    scores = system.backend.for_calibration(trials.scores)
    log10_lr = cross_calibrated(scores, fold, fold, quality, target=target, weights=weights)
    calibration = calibrate(scores, target, quality=quality, weights=weights)
    validation = Validation(trials, log10_lr, bin_seconds)
    return Model(ensemble, calibration, validation, None, {}), folds


def _check_enough(trials: ValidationTrials, labels: Sequence[str]) -> None:
    whole = (trials.kind == RECORDED) & ~trials.bins.any(axis=1)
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
