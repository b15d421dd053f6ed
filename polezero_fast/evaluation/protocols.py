"""The papers' experiments: who plays which role, and how each trial is calibrated."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from polezero_fast.errors import PolezeroError
from polezero_fast.scores import metrics
from polezero_fast.scores.calibration import calibrate, cross_calibrated
from polezero_fast.verification.backend import Backend
from polezero_fast.verification.sides import (
    Pair,
    attribute,
    both_sides,
    by_speaker,
    comparable,
    shuffled,
    tokens_of,
)
from polezero_fast.verification.systems import System
from polezero_fast.verification.tokens import Tokens

_ROLES = ("background", "development", "test")
_FEWEST = {"background": 3, "development": 5, "test": 5}
# Paper 2 chooses among these. A system with a thousand components is not varied.
_COMPONENTS, _MAP_ITERATIONS = (2, 4, 8, 16), (1, 2, 5)
_MOST_VARIED = 64


class Roles(NamedTuple):
    """Three sets of speakers with nobody in common. Only paper 2 has development speakers."""

    background: list[Pair]
    development: list[Pair]
    test: list[Pair]


def assign_roles(tokens: Tokens, pairs: Sequence[Pair], paper: str, seed: int) -> Roles:
    """From the manifest's ``role`` column, or at random in the paper's numbers."""
    given = {name: attribute(tokens, own, "role") for name, own in by_speaker(tokens).items()}
    order = shuffled(pairs, seed)
    if any(given.values()):
        if odd := [name for name, role in given.items() if role not in _ROLES]:
            raise PolezeroError(f"Speaker {odd[0]} needs a role: {', '.join(_ROLES)}.")
        roles = Roles(*([pair for pair in order if given[pair.speaker] == role] for role in _ROLES))
    elif paper == "paper2":
        count = min(20, len(order) // 3)
        roles = Roles(order[:count], order[count : 2 * count], order[2 * count :])
    else:
        count = min(30, round(0.4 * len(order)))
        roles = Roles(order[:count], [], order[count:])
    for role, speakers in roles._asdict().items():
        if len(speakers) < _FEWEST[role] and (role != "development" or paper == "paper2"):
            raise PolezeroError(
                f"Too few speakers: {len(pairs)} have tokens for both sides of a trial, which "
                f"leaves {len(speakers)} for the {role} set, and it needs {_FEWEST[role]}."
            )
    return roles if paper == "paper2" else roles._replace(development=[])


class Trials(NamedTuple):
    """Every enrolment side of some speakers against every comparable test side."""

    pairs: Sequence[Pair]
    enrol: np.ndarray  # numbers into pairs
    test: np.ndarray

    @classmethod
    def among(cls, pairs: Sequence[Pair]) -> Trials:
        """Of these speakers."""
        return cls(pairs, *np.nonzero(comparable(pairs)))

    @property
    def target(self) -> np.ndarray:
        """Which trials are of one speaker."""
        return self.enrol == self.test

    def scores(self, backend: Backend, enrol_tokens: Tokens, test_tokens: Tokens) -> np.ndarray:
        """A raw score for each trial."""
        enrolled = backend.enrol(
            enrol_tokens, tokens_of(enrol_tokens, [p.enrol for p in self.pairs])
        )
        tests = tokens_of(test_tokens, [pair.test for pair in self.pairs])
        return backend.scores(enrolled, test_tokens, tests, comparable(self.pairs))[
            self.enrol, self.test
        ]


@dataclass(frozen=True, eq=False)
class Subsystem:
    """One back end's raw scores in one condition."""

    backend: Backend
    test: np.ndarray
    development: np.ndarray | None


def run_label(
    system: System,
    label: str,
    tokens: Tokens,
    conditions: Sequence[Tokens],
    roles: Roles,
    seed: int,
) -> list[Subsystem]:
    """Train on the background speakers, and score with the test side from each condition."""
    sides = both_sides(tokens, roles.background)
    test = Trials.among(roles.test)
    if not roles.development:
        backend = Backend.train(system, label, tokens, sides, seed)
        return [Subsystem(backend, test.scores(backend, tokens, one), None) for one in conditions]
    development, candidates = Trials.among(roles.development), []
    for variant in _sizes(system):
        trained = Backend.train(variant, label, tokens, sides, seed)
        for iterations in (1,) if system.normalised or system.top else _MAP_ITERATIONS:
            candidates.append(replace(trained, system=variant.changed(map_iterations=iterations)))
    subsystems = []
    for one in conditions:
        tried = [(backend, development.scores(backend, tokens, one)) for backend in candidates]
        backend, scores = min(tried, key=lambda pair: _cllr(pair[1], development.target))
        subsystems.append(Subsystem(backend, test.scores(backend, tokens, one), scores))
    return subsystems


def calibrated(subsystems: Sequence[Subsystem], roles: Roles) -> np.ndarray:
    """Log10 LRs of the test trials from these subsystems together."""
    scores, test = np.transpose([one.test for one in subsystems]), Trials.among(roles.test)
    if not roles.development:
        return cross_calibrated(scores, test.enrol, test.test)
    known = np.transpose([one.development for one in subsystems])
    return calibrate(known, Trials.among(roles.development).target).log10_lr(scores)


def _sizes(system: System) -> Iterator[System]:
    if system.views[0].components > _MOST_VARIED:
        return iter([system])
    return (system.changed(count) for count in _COMPONENTS)


def _cllr(scores: np.ndarray, target: np.ndarray) -> float:
    log10_lr = calibrate(scores, target).log10_lr(scores)
    scored = np.isfinite(log10_lr)
    return metrics.cllr(log10_lr[scored & target], log10_lr[scored & ~target])
