"""The papers' experiments: who plays which role, and how each trial is calibrated."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polezero_fast.backends.base import ROLES
from polezero_fast.backends.gmm_ubm import GmmUbm
from polezero_fast.errors import PolezeroError
from polezero_fast.scores import metrics
from polezero_fast.scores.calibration import calibrate, cross_calibrated
from polezero_fast.verification.ensemble import Ensemble, segment_counts
from polezero_fast.verification.reference import Reference
from polezero_fast.verification.sides import Pair, attribute, by_speaker, comparable, shuffled
from polezero_fast.verification.speech import SpeechSegment
from polezero_fast.verification.systems import System

_FEWEST = {"background": 3, "development": 5, "test": 5}
# Paper 2 chooses among these. A system with a thousand components is not varied.
_COMPONENTS, _MAP_ITERATIONS = (2, 4, 8, 16), (1, 2, 5)
_MOST_VARIED = 64


class Roles(NamedTuple):
    """Three sets of speakers with nobody in common. Only paper 2 has development speakers."""

    background: list[Pair]
    development: list[Pair]
    test: list[Pair]


def assign_roles(
    segments: Sequence[SpeechSegment], pairs: Sequence[Pair], paper: str, seed: int
) -> Roles:
    """Divide the speakers by the ``role`` column, or at random in the paper's numbers."""
    given = {
        name: attribute((segment.recording for segment in own), "role", name)
        for name, own in by_speaker(segments).items()
    }
    order = shuffled(pairs, seed)
    if any(given.values()):
        if odd := [name for name, role in given.items() if role not in Roles._fields]:
            raise PolezeroError(f"Speaker {odd[0]} needs a role: {', '.join(Roles._fields)}.")
        roles = Roles(*([p for p in order if given[p.speaker] == role] for role in Roles._fields))
    elif paper == "paper2":
        count = min(20, len(order) // 3)
        roles = Roles(order[:count], order[count : 2 * count], order[2 * count :])
    else:
        count = min(30, round(0.4 * len(order)))
        roles = Roles(order[:count], [], order[count:])
    for role, speakers in roles._asdict().items():
        if len(speakers) < _FEWEST[role] and (role != "development" or paper == "paper2"):
            raise PolezeroError(
                f"Too few speakers: {len(pairs)} have speech for both sides of a trial, which "
                f"leaves {len(speakers)} for the {role} set, and it needs {_FEWEST[role]}."
            )
    return roles if paper == "paper2" else roles._replace(development=[])


class TrialGrid(NamedTuple):
    """Every enrolment side of some speakers against every comparable test side."""

    pairs: Sequence[Pair]
    enrol: np.ndarray  # numbers into pairs
    test: np.ndarray

    @classmethod
    def among(cls, pairs: Sequence[Pair]) -> TrialGrid:
        """All trials between these speakers that stay within a sex."""
        return cls(pairs, *np.nonzero(comparable(pairs)))

    @property
    def target(self) -> np.ndarray:
        """Which trials have one speaker on both sides."""
        return self.enrol == self.test


@dataclass(frozen=True, eq=False)
class Subsystem:
    """One label's raw scores under one system, in one condition."""

    system: System
    label: str
    tokens: int  # or segments of detected speech, on both sides of the test speakers
    test: np.ndarray
    development: np.ndarray  # empty without development speakers


def candidates(
    system: System, label: str, background: Reference, varied: bool, seed: int
) -> Iterator[Ensemble]:
    """Back ends for one label: the system's own or, if ``varied``, each that paper 2 tries."""
    varied, backend = varied and system.selector.by_label, system.backend
    sizes = _COMPONENTS if varied and backend.components <= _MOST_VARIED else [None]
    passes = (
        _MAP_ITERATIONS if varied and isinstance(backend, GmmUbm) and not backend.top else [None]
    )
    for components in sizes:
        sized = system.changed(components)
        arrays = Ensemble.fitter(sized, [label], background, seed, jobs=1)(()).arrays()
        for iterations in passes:
            yield Ensemble.from_arrays(sized.changed(map_iterations=iterations), [label], arrays)


def run_label(
    tried: Sequence[Ensemble], development: Reference | None, test: Reference
) -> Subsystem:
    """Score the test speakers, with the candidate that does best on the development speakers."""
    best, known = tried[0], np.empty(0)
    if development is not None:
        target = TrialGrid.among(development.pairs).target
        scored = ((ensemble, _scores(ensemble, development)[0]) for ensemble in tried)
        best, known = min(scored, key=lambda pair: _cllr(pair[1], target))
    scores, tokens = _scores(best, test)
    return Subsystem(best.system, best.labels[0], tokens, scores, known)


def calibrated(subsystems: Sequence[Subsystem], roles: Roles) -> np.ndarray:
    """Log10 LRs of the test trials from these subsystems together."""
    scores = np.transpose([one.system.backend.for_calibration(one.test) for one in subsystems])
    if not roles.development:
        test = TrialGrid.among(roles.test)
        return cross_calibrated(scores, test.enrol, test.test)
    known = np.transpose(
        [one.system.backend.for_calibration(one.development) for one in subsystems]
    )
    return calibrate(known, TrialGrid.among(roles.development).target).log10_lr(scores)


def _scores(ensemble: Ensemble, speakers: Reference) -> tuple[np.ndarray, int]:
    """A raw score for each trial among the speakers, and how many segments their sides have."""
    trials = TrialGrid.among(speakers.pairs)
    enrol, test = ([speakers.side(n, role) for n in range(len(speakers.pairs))] for role in ROLES)
    scores = ensemble.scores(ensemble.enrol(enrol), test, trials.enrol, trials.test)
    return scores[:, 0], int(segment_counts(enrol + test, ensemble.labels[0]).sum())


def _cllr(scores: np.ndarray, target: np.ndarray) -> float:
    log10_lr = calibrate(scores, target).log10_lr(scores)
    scored = np.isfinite(log10_lr)
    return metrics.cllr(log10_lr[scored & target], log10_lr[scored & ~target])
