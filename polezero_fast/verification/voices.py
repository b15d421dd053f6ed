"""Whether one side holds two voices: its parts are split in two, and the halves compared."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from polezero_fast.verification.ensemble import Ensemble
from polezero_fast.verification.speech import Side, SpeechSegment, cut_by_duration, seconds_of

_FEWEST_PARTS, _MOST_PARTS = 4, 200
_SIDES_AT_ONCE = 128


class Splits(NamedTuple):
    """The sides that are long enough to split, and how the two groups of each compare.

    Attributes:
        sides: The number of each.
        minorities: The segments of its smaller group.
        scores: Raw, by (side, label).
        seconds: By (side, group).
    """

    sides: np.ndarray
    minorities: list[list[SpeechSegment]]
    scores: np.ndarray
    seconds: np.ndarray


def split_voices(sides: Sequence[Side], ensemble: Ensemble, role: int) -> Splits:
    """Find each side's two most different groups of parts, and score one against the other."""
    system, numbers, groups = ensemble.system, [], []
    for number, side in enumerate(sides):
        parts = cut_by_duration(side, system, 1.25 * system.selector.shortest_s)
        if len(parts) > _FEWEST_PARTS:
            parts[-2] += parts.pop()
            # Of a long side, a sample: longer parts would each hold both voices.
            parts = parts[:: ceil(len(parts) / _MOST_PARTS)]
            apart = _two_groups(ensemble.affinities(parts, role))
            numbers.append(number)
            groups.append(
                [[t for n in np.flatnonzero(apart == k) for t in parts[n]] for k in (False, True)]
            )
    scores = [np.empty((0, len(ensemble.labels)))]
    for start in range(0, len(groups), _SIDES_AT_ONCE):
        majorities, minorities = zip(*groups[start : start + _SIDES_AT_ONCE], strict=True)
        each = np.arange(len(majorities))
        scores.append(
            ensemble.scores(ensemble.enrol(majorities, role), minorities, each, each, role)
        )
    seconds = [[seconds_of(group, system) for group in both] for both in groups]
    return Splits(
        np.array(numbers, int),
        [minority for _, minority in groups],
        np.concatenate(scores),
        np.reshape(seconds, (-1, 2)),
    )


def _two_groups(affinities: np.ndarray) -> np.ndarray:
    """Spectral bisection: True for the smaller group, on either side of the widest parting."""
    count = len(affinities)
    matrix = (affinities + affinities.T) / 2
    matrix[np.diag_indices(count)] = (matrix.sum() - matrix.trace()) / (count * (count - 1))
    matrix = matrix - matrix.mean(axis=0) - matrix.mean(axis=1)[:, None] + matrix.mean()
    axis = np.linalg.eigh(matrix)[1][:, -1]
    order, sizes = axis.argsort(), np.arange(1, count)
    cut = 1 + np.argmax((axis[order] - axis.mean()).cumsum()[:-1] ** 2 / (sizes * (count - sizes)))
    apart = np.isin(np.arange(count), order[:cut])
    np.fill_diagonal(matrix, 0)
    for _ in range(3):  # each part joins the group whose other parts it is nearer to
        groups = np.c_[~apart, apart]
        nearer = (matrix @ groups / np.maximum(groups.sum(axis=0) - groups, 1)).argmax(axis=1) == 1
        apart = nearer if 0 < nearer.sum() < count else apart
    return apart if (2 * apart.sum(), apart[0]) < (count, True) else ~apart
