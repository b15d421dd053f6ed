"""Running systems through a protocol."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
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
from polezero_fast.pipeline.dispatch import run_in_order
from polezero_fast.simulate.channels import Chain, parse_stages
from polezero_fast.verification.backends.ensemble import Ensemble
from polezero_fast.verification.plan import Plan, make_plan
from polezero_fast.verification.reference import (
    Treatment,
    Treatments,
    degradations_for,
    gather,
    load_talkers,
)
from polezero_fast.verification.simulation import survey_sample
from polezero_fast.verification.speech.hearing import Listener, listening
from polezero_fast.verification.speech.sides import split_speakers
from polezero_fast.verification.speech.source import Source
from polezero_fast.verification.speech.tokens import Heard, Token
from polezero_fast.verification.systems import TELEPHONE, System
from polezero_fast.verification.training import usable_labels

logger = logging.getLogger(__name__)

_AS_RECORDED = "as recorded"


class _Hearing(NamedTuple):
    plan: Plan
    listener: Listener
    heard: Heard


def run_experiment(source: Source, design: Design) -> Experiment:
    """Measure, assign roles, train, score and calibrate."""
    design, surveyed = design.settled(source), survey_sample(source)
    if design.simulate and source.stored:
        raise PolezeroError(f"The audio of {source.name} has moved. Give it, to simulate channels.")
    with ExitStack() as stack, one_blas_thread():
        hearings: dict[System, _Hearing] = {}

        def hearing(name: str, chain: str = "") -> _Hearing:
            """A telephone's band leaves our systems only that band to use."""
            band = TELEPHONE if chain and "telephone" in dict(parse_stages(chain)) else None
            choices = design.labels, design.real_conditions, ((), ()), design.narrowband
            plan = make_plan(source, surveyed, name, *choices, design.paper, band)
            if plan.system not in hearings:
                logger.info("Measuring for %s", name)
                listener = stack.enter_context(listening(plan.source, plan.system, plan.labels))
                earlier = [token for one in hearings.values() for token in one.heard.tokens]
                hearings[plan.system] = _Hearing(plan, listener, listener.hear(earlier))
            return hearings[plan.system]

        # Labelled tokens decide the sides, so that every system is given the same trials.
        guide = min(map(hearing, design.systems), key=lambda one: one.plan.system.all_speech)
        pairs = split_speakers(guide.heard.tokens, guide.plan.conditions)
        roles = assign_roles(guide.heard.tokens, pairs, design.paper, design.seed)
        base, results = " against ".join(design.real_conditions or [_AS_RECORDED]), list[Result]()
        trained: dict[System, list[list[Ensemble]]] = {}
        for chain in ("", *design.simulate):
            condition = (
                ", ".join(filter(None, [base if design.real_conditions else "", chain])) or base
            )
            logger.info("Training and scoring: %s", condition)
            treatments = _treatments(chain, design, source, guide.heard.tokens)
            scored = {
                name: _subsystems(hearing(name, chain), roles, treatments, trained, design.seed)
                for name in design.systems
            }
            results += _results(condition, scored, roles)
    left_out = {k: why for one in hearings.values() for k, why in one.heard.left_out.items()}
    unused = {r.speaker for r in source.recordings if r.speaker} - {pair.speaker for pair in pairs}
    design = design._replace(labels=guide.plan.labels)
    return Experiment(design, roles, TrialGrid.among(roles.test), results, left_out, sorted(unused))


def _treatments(chain: str, design: Design, source: Source, tokens: Sequence[Token]) -> Treatments:
    if not chain:
        return None, None
    stages, rate = parse_stages(chain), min(min(source.rates), 16000)
    talkers = load_talkers(tokens, rate) if "babble" in dict(stages) else ()
    channel = Chain(stages, rate, talkers, design.seed)
    treatment: Treatment = lambda rng: channel  # noqa: E731
    return (
        None if design.simulate_on == "test" else treatment,
        None if design.simulate_on == "enrol" else treatment,
    )


def _subsystems(
    hearing: _Hearing,
    roles: Roles,
    treatments: Treatments,
    trained: dict[System, list[list[Ensemble]]],
    seed: int,
) -> list[Subsystem]:
    """Ours learn each channel from the background speakers, as in `train`; the papers' do not."""
    plan, listener, heard = hearing
    system, jobs = plan.system, plan.source.reading.jobs
    learns = system.robust and not plan.source.stored
    if learns or system not in trained:
        copies = degradations_for(system, len(roles.background), treatments) if learns else ()
        own = treatments if learns else (None, None)
        background = gather(listener, heard.tokens, roles.background, own, copies, seed)
        labels = usable_labels(system, plan.labels, background, heard)

        def train(label: str) -> list[Ensemble]:
            return list(candidates(system, label, background, bool(roles.development), seed))

        trained[system] = run_in_order(train, [(k,) for k in labels], jobs, shares_memory=True)
    development, test = (gather(listener, heard.tokens, p, treatments, (), seed) for p in roles[1:])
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
