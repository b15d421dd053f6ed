"""Running systems through a protocol, and collecting what the report shows."""

from __future__ import annotations

import logging
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from polezero_fast.bulk.dispatch import run_all
from polezero_fast.errors import PolezeroError
from polezero_fast.evaluation.protocols import (
    Roles,
    Subsystem,
    Trials,
    assign_roles,
    calibrated,
    run_label,
)
from polezero_fast.features.arrow import nullable
from polezero_fast.features.columns import arrow_schema
from polezero_fast.features.settings import check_choice
from polezero_fast.gmm.mixture import one_blas_thread
from polezero_fast.scores import metrics
from polezero_fast.simulate.channels import parse_channel_chain
from polezero_fast.store.schemas import TRIALS
from polezero_fast.verification.names import PROTOCOLS, SYSTEMS
from polezero_fast.verification.sides import split_speakers, tokens_of
from polezero_fast.verification.speech import Speech
from polezero_fast.verification.tokens import Tokens

logger = logging.getLogger(__name__)

_DEFAULT_SYSTEMS = {
    "paper1": ("polezero", "polezero-six", "formants", "mfcc"),
    "paper2": ("polezero", "polezero-six", "mfcc", "generic"),
    "mismatch": ("polezero", "polezero-six", "mfcc"),
}
_DEFAULT_CHANNELS = ("g711", "gsm", "amr", "noise:20", "noise:20+gsm")
CLEAN = "as recorded"


class Design(NamedTuple):
    """What to run. ``report.evaluation.evaluate`` describes each field."""

    systems: Sequence[str]
    protocol: str = "paper1"
    labels: str | Sequence[str] | None = None
    conditions: tuple[str | None, str | None] = (None, None)
    simulate: Sequence[str] = ()
    narrowband: bool = False
    seed: int = 0

    @property
    def real_conditions(self) -> tuple[str, str] | None:
        """The manifest's enrolment and test conditions, if they are used."""
        enrol, test = self.conditions
        return (enrol, test) if enrol and test else None


@dataclass(frozen=True, eq=False)
class Result:
    """One system, label or fusion in one condition."""

    system: str
    condition: str
    subsystems: Sequence[Subsystem]
    log10_lr: np.ndarray  # for each of the experiment's trials; NaN if a side lacks the label
    tokens: int  # on both sides of the test speakers


@dataclass(frozen=True, eq=False)
class Experiment:
    """The results of a protocol."""

    design: Design
    roles: Roles
    trials: Trials
    results: list[Result]
    passed_over: dict[str, str]
    without_two_sides: list[str]

    def classes(self, result: Result) -> tuple[np.ndarray, np.ndarray]:
        """The target and the non-target log10 LRs."""
        scored, target = np.isfinite(result.log10_lr), self.trials.target
        return result.log10_lr[scored & target], result.log10_lr[scored & ~target]

    def summary(self) -> dict[str, Any]:
        """Metrics, counts and settings, as plain values."""
        first, test = self.results[0].condition, self.roles.test
        return {
            "protocol": self.design.protocol,
            "labels": list(self.design.labels or ()),
            "simulated": list(self.design.simulate),
            "seed": self.design.seed,
            "same_sex_trials": any(pair.sex for pair in test),
            "same_session_targets": sum(pair.same_session for pair in test),
            "speakers": {
                r: sorted(p.speaker for p in ps) for r, ps in self.roles._asdict().items()
            },
            "without_two_sides": self.without_two_sides,
            "left_out": self.passed_over,
            "systems": {
                r.system + (f" | {r.condition}" if r.condition != first else ""): self._figures(r)
                for r in self.results
            },
        }

    def table(self) -> pa.Table:
        """Every trial of every result."""
        trials, count = self.trials, len(self.trials.enrol)
        names = pa.array([pair.speaker for pair in trials.pairs])
        shared = (
            np.array([pair.same_session for pair in trials.pairs])[trials.enrol] & trials.target
        )
        tables = []
        for result in self.results:
            score = result.subsystems[0].test if len(result.subsystems) == 1 else result.log10_lr
            columns = [pa.repeat(result.system, count), pa.repeat(result.condition, count)]
            columns += [names.take(trials.enrol), names.take(trials.test)]
            columns += [nullable(score), nullable(result.log10_lr), trials.target, shared]
            tables.append(pa.table(columns, schema=arrow_schema(TRIALS)))
        return pa.concat_tables(tables)

    def _figures(self, result: Result) -> dict[str, Any]:
        target, nontarget = self.classes(result)
        scored, trials = np.isfinite(result.log10_lr), self.trials
        return {
            "system": result.system,
            "condition": result.condition,
            "eer": metrics.eer(target, nontarget),
            "cllr": metrics.cllr(target, nontarget),
            "min_cllr": metrics.min_cllr(target, nontarget),
            "intervals": metrics.intervals(
                result.log10_lr[scored], trials.enrol[scored], trials.test[scored]
            ),
            "target_trials": len(target),
            "nontarget_trials": len(nontarget),
            "tokens": result.tokens,
            "settings": [one.backend.system.description() for one in result.subsystems],
        }


def run_experiment(speech: Speech, design: Design) -> Experiment:
    """Measure, assign roles, train, score and calibrate."""
    design = _settled(design, speech)
    paper, seed = "paper2" if design.protocol == "paper2" else "paper1", design.seed
    labels = speech.labels(design.labels, ("N", "M") if paper == "paper2" else ("N",))
    recorded = []
    for name in design.systems:
        logger.info("Measuring for %s", name)
        recorded.append(
            speech.tokens(speech.system(name, labels, design.narrowband, paper), labels)
        )
    # Labelled tokens decide the sides, so that every system is given the same trials.
    guide = min(recorded, key=lambda tokens: tokens.system.all_speech)
    pairs = split_speakers(guide, design.real_conditions)
    roles = assign_roles(guide, pairs, paper, seed)
    tested = {name for pair in (*roles.development, *roles.test) for name in pair.test.spans}
    base = " against ".join(design.real_conditions or [CLEAN])
    heard = {base: recorded}
    for chain in design.simulate:
        logger.info("Measuring through %s", chain)
        sent = speech.transmitted(chain, tested)
        heard[chain if base == CLEAN else f"{base}, {chain}"] = [
            sent.tokens(t.system, labels) for t in recorded
        ]
    logger.info("Training and scoring")
    calls = [
        (t, label, roles, seed) for t in zip(*heard.values(), strict=True) for label in t[0].labels
    ]
    results: list[Result] = []
    with one_blas_thread():
        scored = dict(run_all(_scored, calls, speech.jobs, shares_memory=True))
        for n, (condition, tests) in enumerate(heard.items()):
            subsystems = {key: by_condition[n] for key, by_condition in scored.items()}
            results += _results(
                condition, subsystems, list(zip(recorded, tests, strict=True)), roles
            )
    speech.report_passed_over()
    unused = {r.speaker for r in speech.recordings if r.speaker} - {pair.speaker for pair in pairs}
    return Experiment(
        design._replace(labels=labels),
        roles,
        Trials.among(roles.test),
        results,
        speech.passed_over,
        sorted(unused),
    )


def _settled(design: Design, speech: Speech) -> Design:
    """Checked, and with the protocol's defaults filled in."""
    check_choice("protocol", design.protocol, PROTOCOLS)
    systems = list(dict.fromkeys(design.systems)) or _DEFAULT_SYSTEMS[design.protocol]
    for name in systems:
        check_choice("system", name, SYSTEMS)
    simulate, seek = design.simulate, design.protocol == "mismatch" and not design.simulate
    conditions = _conditions(speech, design.conditions, seek)
    if seek and not any(conditions):
        simulate = [chain for chain in _DEFAULT_CHANNELS if chain != "amr" or shutil.which("sox")]
    stages = [stage for chain in simulate for stage in parse_channel_chain(chain)]
    narrowband = design.narrowband or any(not stage.startswith("noise") for stage in stages)
    return design._replace(
        systems=systems, conditions=conditions, simulate=simulate, narrowband=narrowband
    )


def _scored(
    heard: Sequence[Tokens], label: str, roles: Roles, seed: int
) -> tuple[tuple[str, str], list[Subsystem]]:
    system = heard[0].system
    return (system.name, label), run_label(system, label, heard[0], heard, roles, seed)


def _results(
    condition: str,
    scored: dict[tuple[str, str], Subsystem],
    heard: list[tuple[Tokens, Tokens]],
    roles: Roles,
) -> Iterator[Result]:
    """Each label, the fusion of a system's labels, and that fused with the generic system."""
    counts: dict[Subsystem, int] = {}
    for enrol, test in heard:
        sides = tokens_of(enrol, [p.enrol for p in roles.test]) + tokens_of(
            test, [p.test for p in roles.test]
        )
        for label in enrol.labels:
            subsystem = scored[enrol.system.name, label]
            counts[subsystem] = int(subsystem.backend.counts(sides).sum())

    def result(name: str, parts: list[Subsystem]) -> Result:
        return Result(
            name, condition, parts, calibrated(parts, roles), sum(counts[p] for p in parts)
        )

    generic = [subsystem for subsystem in counts if subsystem.backend.system.all_speech]
    for tokens, _ in heard:
        name = tokens.system.name
        parts = [scored[name, label] for label in tokens.labels]
        if len(parts) > 1:
            yield from (result(f"{name} /{part.backend.label}/", [part]) for part in parts)
        yield result(name, parts)
        if generic and parts != generic:
            yield result(f"{name} + generic", parts + generic)


def _conditions(
    speech: Speech, given: tuple[str | None, str | None], find: bool
) -> tuple[str | None, str | None]:
    """The enrolment and test conditions: as given, or the only two that the manifest has."""
    present = list(
        dict.fromkeys(filter(None, (r.columns.get("condition") for r in speech.recordings)))
    )
    if not any(given) and not (find and len(present) > 1):
        return given
    others = [condition for condition in present if condition not in given]
    chosen = [condition or (others.pop(0) if len(present) == 2 else "") for condition in given]
    if not set(chosen) <= set(present) or chosen[0] == chosen[1]:
        raise PolezeroError(
            "Give --enrol-condition and --test-condition as two of the manifest's conditions: "
            f"{', '.join(present) or 'it has no condition column'}."
        )
    return chosen[0], chosen[1]
