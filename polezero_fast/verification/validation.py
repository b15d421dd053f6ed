"""Cross-validation inside the reference population: the trials that calibrate and bound a model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from polezero_fast.backends.base import ROLES
from polezero_fast.scores.bounds import elub
from polezero_fast.verification.conditions import measures_of, quality
from polezero_fast.verification.ensemble import Ensemble
from polezero_fast.verification.reference import Reference
from polezero_fast.verification.sides import Pair, comparable
from polezero_fast.verification.speech import Side, cut_by_duration, seconds_of
from polezero_fast.verification.systems import System
from polezero_fast.verification.voices import Splits, split_voices

# A trial's sides are as recorded, or share one degradation, or differ in theirs.
RECORDED, SHARED, UNSHARED = range(3)
# Their weights in calibration, by judgement: the second was raised to lower false support.
_KIND_WEIGHTS = (0.45, 0.35, 0.2)
# A simulated trial stands for a case only if it is nearer by this: 4 dB of noise on one side.
_SIMULATED_DISTANCE = 0.4
_MOST_IN_FOLD = 60
_LONGEST_S = 300  # of a validation side's speech
_BIN_RATIO = 4


class ValidationTrials(NamedTuple):
    """Trials between speakers whom the back ends had not learned from.

    Attributes:
        scores: Raw, by (trial, label).
        quality: By (trial, measure).
        speakers: The numbers of the two.
        bins: The duration bin of each of the two sides: 0 if it is whole, and higher the shorter
            it was cut.
        kind: ``RECORDED``, ``SHARED`` or ``UNSHARED``.
    """

    scores: np.ndarray
    quality: np.ndarray
    speakers: np.ndarray
    bins: np.ndarray
    kind: np.ndarray

    @property
    def target(self) -> np.ndarray:
        """Which trials have one speaker on both sides."""
        return self.speakers[:, 0] == self.speakers[:, 1]

    def centred(self, measures: np.ndarray) -> np.ndarray:
        """Quality measures for the calibration: held to these trials' range, and about their usual.

        One more says whether the noise and room depart from the usual at all. It lets ordinary
        trials have a calibration of their own.
        """
        usual = np.median(self.quality[self.kind == RECORDED], axis=0)
        offsets = measures.clip(self.quality.min(axis=0), self.quality.max(axis=0)) - usual
        departure = np.maximum(abs(offsets[:, 1:3]).sum(axis=1) - _SIMULATED_DISTANCE / 2, 0)
        return np.column_stack([offsets, np.tanh(2 * departure)])

    def weights(self) -> np.ndarray:
        """Every kind and length of trial weighs its classes alike, and a speaker is worth one."""
        cells = np.column_stack([self.kind, self.bins, self.target])
        _, cell, counts = np.unique(cells, axis=0, return_inverse=True, return_counts=True)
        weights = np.take(_KIND_WEIGHTS, self.kind) / counts[cell]
        return weights * len(set(self.speakers[self.target, 0])) / weights[self.target].sum()


@dataclass(frozen=True, eq=False)
class Validation:
    """What a model keeps of its cross-validation.

    Attributes:
        log10_lr: Of each trial, from a calibration that did not see its speakers.
        bin_seconds: By (role, duration bin): the typical amount of speech.
    """

    trials: ValidationTrials
    log10_lr: np.ndarray
    bin_seconds: np.ndarray

    def nearest(self, bins: Sequence[int] = (0, 0), like: np.ndarray | None = None) -> np.ndarray:
        """One trial of this length for each speaker and each pair of speakers.

        It is the one as recorded or, given a case's quality measures, the one most like the case.
        Further trials of the same people would count as evidence that they are not.
        """
        trials = self.trials
        rows = np.flatnonzero((trials.bins == bins).all(axis=1) & np.isfinite(self.log10_lr))
        if like is None:
            rows = rows[trials.kind[rows] == RECORDED]
        else:
            distances = abs(trials.quality[rows, 1:] - like[1:]).sum(axis=1)
            distances[trials.kind[rows] != RECORDED] += _SIMULATED_DISTANCE
            rows = rows[distances.argsort(kind="stable")]
        pairs = np.sort(trials.speakers[rows], axis=1)
        return rows[np.unique(pairs, axis=0, return_index=True)[1]]

    def classes(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The target and the non-target log10 LRs among these trials."""
        target = self.trials.target[rows]
        return self.log10_lr[rows][target], self.log10_lr[rows][~target]

    def bins_of(self, seconds: Sequence[float]) -> tuple[int, int]:
        """The duration bins nearest to a trial's two amounts of speech."""
        enrol, test = abs(np.log(self.bin_seconds / np.c_[seconds])).argmin(axis=1)
        return int(enrol), int(test)

    def bounds(self, bins: Sequence[int], like: np.ndarray) -> tuple[float, float]:
        """ELUB at these lengths. Less speech never permits a stronger ratio than more would."""
        longer = product(*(range(duration_bin + 1) for duration_bin in bins))
        classes = (self.classes(self.nearest(lengths, like)) for lengths in longer)
        lows, highs = zip(*(elub(*c) if all(map(len, c)) else (0, 0) for c in classes), strict=True)
        return float(max(lows)), float(min(highs))


class Fold(NamedTuple):
    """What one fold's held-out speakers gave, with a list entry for each role."""

    trials: ValidationTrials
    every: list[np.ndarray]  # the measures of every side
    recorded: list[np.ndarray]  # and of the whole, undegraded ones
    splits: list[tuple[Splits, np.ndarray]]  # of single voices, with their sides' measures


class _Sides(NamedTuple):
    sides: list[Side]
    speakers: np.ndarray
    copies: np.ndarray
    spare: np.ndarray
    bins: np.ndarray


def duration_bins(reference: Reference, system: System, case_s: Sequence[float] = ()) -> np.ndarray:
    """The amounts of speech at which sides are validated, by (role, bin).

    They run from that of the typical whole side down to the shortest, and include a case's own.
    """
    speakers = range(len(reference.pairs))
    whole = [np.median([seconds_of(reference.side(n, r), system) for n in speakers]) for r in ROLES]
    whole = np.clip(whole, 1.01 * system.selector.shortest_s, _LONGEST_S)
    steps = max(2, round(np.log(max(whole) / system.selector.shortest_s) / np.log(_BIN_RATIO)))
    bins = np.geomspace(whole, system.selector.shortest_s, steps + 1, axis=1)
    if len(case_s):
        bins = -np.sort(-np.c_[bins, np.clip(case_s, system.selector.shortest_s, 0.99 * whole)])
    return bins


def validate_fold(
    ensemble: Ensemble, reference: Reference, fold: np.ndarray, bin_seconds: np.ndarray
) -> Fold:
    """Try a fold's speakers against each other, with back ends that did not learn from them."""
    held = fold[:_MOST_IN_FOLD]
    a, b = both = [
        _sides(reference, held, role, bin_seconds[role], ensemble.system) for role in ROLES
    ]
    left, right, kind = _trials(reference, a, b)
    scores = ensemble.scores(ensemble.enrol(a.sides), b.sides, left, right)
    every = [measures_of(one.sides, ensemble) for one in both]
    trials = ValidationTrials(
        scores,
        quality(every[0][left], every[1][right]),
        np.c_[a.speakers[left], b.speakers[right]].astype(np.int32),
        np.c_[a.bins[left], b.bins[right]].astype(np.int8),
        kind.astype(np.int8),
    )
    usable = np.isfinite(trials.quality).all(axis=1) & np.isfinite(scores).any(axis=1)
    splits = []
    for role in ROLES[:1] if reference.symmetric else ROLES:
        sides = list(_single_voices(reference, held, role, ensemble.system))
        found = split_voices(sides, ensemble, role)
        splits.append((found, measures_of([sides[n] for n in found.sides], ensemble)))
    return Fold(
        ValidationTrials(*(column[usable] for column in trials)),
        every,
        [rows[(one.copies == 0) & (one.bins == 0)] for rows, one in zip(every, both, strict=True)],
        [splits[0], splits[-1]],
    )


def same_session_targets(pairs: Sequence[Pair]) -> int:
    """How many calibrate the model. They are too easy, so none do if most speakers have better."""
    count = sum(pair.same_session for pair in pairs)
    return count if 2 * count > len(pairs) else 0


def _sides(
    reference: Reference, held: np.ndarray, role: int, bin_seconds: np.ndarray, system: System
) -> _Sides:
    """Each speaker's sides in each copy and at each length. Copies are of main sides only."""
    sides, facts = list[Side](), []
    copies = [(0, False), (0, True), *((n, False) for n in range(1, len(reference.copies)))]
    for (copy, spare), speaker in product(copies, held):
        whole = reference.side(speaker, role, copy, spare)
        if seconds_of(whole, system) >= system.selector.shortest_s:
            for duration_bin, seconds in enumerate([_LONGEST_S, *bin_seconds[1:]]):
                parts = cut_by_duration(whole, system, seconds)
                # Not always the start, which is often a title or a greeting.
                sides.append(
                    parts[(copy + speaker) % max(len(parts) - 1, 1) if duration_bin else 0]
                )
                facts.append((speaker, copy, spare, duration_bin))
    return _Sides(sides, *np.array(facts, int).reshape(-1, 4).T)


def _trials(reference: Reference, a: _Sides, b: _Sides) -> tuple[np.ndarray, ...]:
    """The enrolment side, the test side and the kind of each trial."""
    pairs, copies = reference.pairs, len(reference.copies) - 1
    allowed = comparable(pairs)
    if not same_session_targets(pairs):
        allowed &= ~np.diag([pair.same_session for pair in pairs])
    left, right = np.nonzero(allowed[a.speakers][:, b.speakers] & (a.spare[:, None] == b.spare))
    first, second = a.copies[left], b.copies[right]
    groups = np.array([reference.groups.get(pair.speaker, -1) for pair in pairs])
    together = groups[a.speakers[left]] == groups[b.speakers[right]]
    # Mismatched trials pair each degraded copy with the next copy, and with the clean audio.
    neighbours = (first > 0) & (second == first % max(copies, 1) + 1) & (first != second)
    one_sided = ((first == 0) & (second % 2 == 1)) | (
        (second == 0) & (first > 0) & (first % 2 == 0)
    )
    kind = np.select(
        [(first == 0) & (second == 0), (first == second) & together, neighbours | one_sided],
        [RECORDED, SHARED, UNSHARED],
        -1,
    )
    return left[kind >= 0], right[kind >= 0], kind[kind >= 0]


def _single_voices(
    reference: Reference, held: np.ndarray, role: int, system: System
) -> Iterator[Side]:
    """Each speaker's sides, apart and together, as recorded and in a few of the copies."""
    for speaker in held:
        for copy in {0, *((3 * speaker + n) % len(reference.copies) for n in range(3))}:
            sides = [reference.side(speaker, role, copy, spare) for spare in (False, True)]
            main, spare = (cut_by_duration(side, system, _LONGEST_S)[0] for side in sides)
            yield from (main, spare, main + spare) if copy == 0 and spare else [main]
