"""Running systems through a protocol."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from polezero_fast.errors import PolezeroError
from polezero_fast.evaluation.design import Design
from polezero_fast.evaluation.protocols import (
    Roles,
    Subsystem,
    TrialGrid,
    assign_roles,
    calibrated,
    candidates,
    run_label,
)
from polezero_fast.evaluation.results import Experiment, Result
from polezero_fast.gmm.mixture import one_blas_thread
from polezero_fast.pipeline.dispatch import run_all
from polezero_fast.pipeline.loading import LoadedCorpus
from polezero_fast.simulate.channels import Chain, parse_stages
from polezero_fast.verification.augmentation import (
    Simulation,
    Simulations,
    augmented_reference,
    degradations_for,
    load_talkers,
)
from polezero_fast.verification.ensemble import Ensemble
from polezero_fast.verification.extraction import Extractor
from polezero_fast.verification.plan import TrainingPlan, make_plan
from polezero_fast.verification.reading import Features
from polezero_fast.verification.recipes import (
    TELEPHONE,
)
from polezero_fast.verification.sampling import sample_conditions
from polezero_fast.verification.sides import split_speakers
from polezero_fast.verification.speech import SpeechSegment
from polezero_fast.verification.systems import System
from polezero_fast.verification.training import usable_labels

logger = logging.getLogger(__name__)

_AS_RECORDED = "as recorded"


class _Extracted(NamedTuple):
    plan: TrainingPlan
    extractor: Extractor
    features: Features


def run_experiment(corpus: LoadedCorpus, design: Design) -> Experiment:
    """Measure, assign roles, train, score and calibrate."""
    design, sampled = design.settled(corpus), sample_conditions(corpus)
    if design.simulate and corpus.lacks_audio:
        raise PolezeroError(f"The audio of {corpus.name} has moved. Give it, to simulate channels.")
    by_system: dict[System, _Extracted] = {}

    def extracted(name: str, chain: str = "") -> _Extracted:
        """A telephone's band leaves our systems only that band to use."""
        band = TELEPHONE if chain and "telephone" in dict(parse_stages(chain)) else None
        choices = design.labels, design.real_conditions, ((), ()), design.narrowband
        plan = make_plan(corpus, sampled, name, *choices, design.paper, band)
        if plan.system not in by_system:
            logger.info("Measuring for %s", name)
            extractor = Extractor(plan.corpus, plan.system, plan.labels)
            by_system[plan.system] = _Extracted(plan, extractor, extractor.features())
        return by_system[plan.system]

    with one_blas_thread():
        # Labelled tokens decide the sides, so that every system is given the same trials.
        guide = max(
            map(extracted, design.systems), key=lambda one: one.plan.system.selector.by_label
        )
        pairs = split_speakers(guide.features.segments, guide.plan.conditions)
        roles = assign_roles(guide.features.segments, pairs, design.paper, design.seed)
        base, results = " against ".join(design.real_conditions or [_AS_RECORDED]), list[Result]()
        trained: dict[System, list[list[Ensemble]]] = {}
        for chain in ("", *design.simulate):
            condition = (
                ", ".join(filter(None, [base if design.real_conditions else "", chain])) or base
            )
            logger.info("Training and scoring: %s", condition)
            simulations = _simulations(chain, design, corpus, guide.features.segments)
            scored = {
                name: _subsystems(extracted(name, chain), roles, simulations, trained, design.seed)
                for name in design.systems
            }
            results += _results(condition, scored, roles)
    left_out = {k: why for one in by_system.values() for k, why in one.features.left_out.items()}
    unused = {r.speaker for r in corpus.recordings if r.speaker} - {pair.speaker for pair in pairs}
    design = design._replace(labels=guide.plan.labels)
    return Experiment(design, roles, TrialGrid.among(roles.test), results, left_out, sorted(unused))


def _simulations(
    chain: str, design: Design, corpus: LoadedCorpus, segments: Sequence[SpeechSegment]
) -> Simulations:
    if not chain:
        return None, None
    rates = [piece.info.sample_rate for piece in corpus.pieces() if piece.failure is None]
    stages, rate = parse_stages(chain), min(*rates, 16000)
    talkers = load_talkers(segments, rate) if "babble" in dict(stages) else ()
    channel = Chain(stages, rate, talkers, design.seed)
    simulation: Simulation = lambda rng: channel  # noqa: E731
    return (
        None if design.simulate_on == "test" else simulation,
        None if design.simulate_on == "enrol" else simulation,
    )


def _subsystems(
    extracted: _Extracted,
    roles: Roles,
    simulations: Simulations,
    trained: dict[System, list[list[Ensemble]]],
    seed: int,
) -> list[Subsystem]:
    """Ours learn each channel from the background speakers, as in `train`; the papers' do not."""
    plan, extractor, features = extracted
    system, jobs = plan.system, plan.corpus.options.jobs
    learns = system.backend.learns_from_copies and not plan.corpus.lacks_audio
    if learns or system not in trained:
        copies = degradations_for(system, len(roles.background), simulations) if learns else ()
        own = simulations if learns else (None, None)
        background = augmented_reference(
            extractor, features.segments, roles.background, own, copies, seed
        )
        labels = usable_labels(system, plan.labels, background, features)

        def train(label: str) -> list[Ensemble]:
            return list(candidates(system, label, background, bool(roles.development), seed))

        trained[system] = list(run_all(train, [(k,) for k in labels], jobs, shares_memory=True))
    development, test = (
        augmented_reference(extractor, features.segments, p, simulations, (), seed)
        for p in roles[1:]
    )
    return [
        run_label(one, development if development.pairs else None, test) for one in trained[system]
    ]


def _results(condition: str, scored: dict[str, list[Subsystem]], roles: Roles) -> Iterator[Result]:
    """Each label, the fusion of a system's labels, and that fused with the generic system."""

    def result(name: str, parts: list[Subsystem]) -> Result:
        return Result(name, condition, parts, calibrated(parts, roles))

    for name, parts in scored.items():
        if len(parts) > 1:
            yield from (result(f"{name} /{part.label.strip('/')}/", [part]) for part in parts)
        yield result(name, parts)
        if "generic" in scored and name != "generic":
            yield result(f"{name} + generic", parts + scored["generic"])
