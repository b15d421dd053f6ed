"""The results of an experiment, as a summary and as a table of trials."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from polezero_fast.evaluation.design import Design
from polezero_fast.evaluation.protocols import Roles, Subsystem, TrialGrid
from polezero_fast.features.arrow import nullable
from polezero_fast.features.columns import arrow_schema
from polezero_fast.scores import metrics
from polezero_fast.store.schemas import TRIALS


@dataclass(frozen=True, eq=False)
class Result:
    """One system, label or fusion in one condition."""

    system: str
    condition: str
    subsystems: Sequence[Subsystem]
    log10_lr: np.ndarray  # for each of the experiment's trials; NaN if a side lacks the label


@dataclass(frozen=True, eq=False)
class Experiment:
    """The results of a protocol."""

    design: Design
    roles: Roles
    trials: TrialGrid
    results: list[Result]
    left_out: dict[str, str]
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
            "simulated_on": self.design.simulate_on,
            "seed": self.design.seed,
            "same_sex_trials": any(pair.sex for pair in test),
            "same_session_targets": sum(pair.same_session for pair in test),
            "speakers": {
                r: sorted(p.speaker for p in ps) for r, ps in self.roles._asdict().items()
            },
            "without_two_sides": self.without_two_sides,
            "left_out": self.left_out,
            "systems": {
                r.system + (f" | {r.condition}" if r.condition != first else ""): self._figures(r)
                for r in self.results
            },
        }

    def table(self) -> pa.Table:
        """A row for every trial of every result."""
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
        return {
            "system": result.system,
            "condition": result.condition,
            **metrics.figures(result.log10_lr, self.trials.enrol, self.trials.test),
            "tokens": sum(one.tokens for one in result.subsystems),
            "settings": [one.system.describe() for one in result.subsystems],
        }
