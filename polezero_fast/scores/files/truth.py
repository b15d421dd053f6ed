"""Which trials are targets, and whose speech is on each side."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from polezero_fast.corpus.design_columns import check_speakers
from polezero_fast.errors import PolezeroError
from polezero_fast.scores.files.cells import Coded
from polezero_fast.scores.files.join import Joined
from polezero_fast.scores.files.trials import without_suffix

_PREFIX = re.compile(r"[^/\\_-]*")


class Truth(NamedTuple):
    """What is known of the trials whose answer is known.

    Attributes:
        rows: Those trials, among the joined ones.
        target: Whether each is a target.
        enrol, test: The number of the speaker on each side.
        key_from: ``"key"``, ``"speaker columns"`` or ``"names"``.
        speakers_from: ``"speaker columns"``, ``"names"`` or ``"target trials"``.
        conflicts: Trials whose key disagrees with the speaker columns, or with the other trials.
    """

    rows: np.ndarray
    target: np.ndarray
    enrol: np.ndarray
    test: np.ndarray
    key_from: str
    speakers_from: str
    conflicts: int


def truth_of(joined: Joined, files: str) -> Truth:
    """From the key or, failing that, from speaker columns or from equal names."""
    key, key_from = _key(joined, files)
    rows = np.flatnonzero(joined.listed & (key >= 0))
    target = key[rows] == 1
    names = joined.enrol.take(rows), joined.test.take(rows)
    labels = joined.enrol_speaker.codes[rows], joined.test_speaker.codes[rows]
    labelled = (labels[0] > 0) & (labels[1] > 0)
    # Lists such as VoxCeleb's begin each name with its speaker. The key shows if this one does.
    prefixes = Coded(joined.enrol.values, np.arange(len(joined.enrol.values))).mapped(_prefix).codes
    for source, (left, right) in (
        ("speaker columns", labels),
        ("names", (prefixes[names[0].codes], prefixes[names[1].codes])),
        ("names", (names[0].codes, names[1].codes)),
    ):
        usable = labelled.all() if source == "speaker columns" else not np.any(labels)
        if usable and np.array_equal(left == right, target):
            return Truth(rows, target, *_renumbered(left, right, target), key_from, source, 0)
    # A name on both sides is one recording or speaker, unless each side is numbered on its own.
    options = [_linked(names, labels, target, shift) for shift in (0, len(names[0].values))]
    left, right = min(options, key=lambda o: np.count_nonzero((o[0] == o[1]) & ~target))
    conflicts = ((left == right) != target) | (labelled & ((labels[0] == labels[1]) != target))
    sides = _renumbered(left, right, target)
    return Truth(rows, target, *sides, key_from, "target trials", int(np.count_nonzero(conflicts)))


def _key(joined: Joined, files: str) -> tuple[np.ndarray, str]:
    if joined.key.max() >= 0:
        return joined.key, "key"
    left, right = joined.enrol_speaker.codes, joined.test_speaker.codes
    if (known := (left > 0) & (right > 0)).any():
        check_speakers(joined.enrol_speaker.values, files)
        return np.where(known, left == right, -1), "speaker columns"
    same = joined.enrol.codes == joined.test.codes
    # A file against itself is no target trial, and one speaker's other files are no impostors.
    are_files = any(without_suffix(name) != name for name in joined.enrol.values)
    if not same.any() or are_files or left.any() or right.any():
        raise PolezeroError(
            f"Nothing in {files} says which trials are targets. Add a column target with 1 or 0, "
            "or give a key with --trials."
        )
    check_speakers(joined.enrol.values, files)
    return same.astype(int), "names"


def _prefix(name: str) -> str:
    return _PREFIX.findall(name)[0]


def _linked(
    names: tuple[Coded, Coded],
    labels: tuple[np.ndarray, np.ndarray],
    target: np.ndarray,
    shift: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Connected components, where a target trial or a speaker's name links two names."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    sides, first_label = (names[0].codes, names[1].codes + shift), 2 * len(names[0].values)
    links = [(sides[0][target], sides[1][target])]
    links += [(s[k > 0], k[k > 0] + first_label) for s, k in zip(sides, labels, strict=True)]
    starts, ends = np.concatenate(links, axis=1)
    size = first_label + max(k.max(initial=0) for k in labels) + 1
    graph = coo_array((np.ones(len(starts), bool), (starts, ends)), shape=(size, size))
    component = connected_components(graph, directed=False)[1]
    return component[sides[0]], component[sides[1]]


def _renumbered(
    left: np.ndarray, right: np.ndarray, target: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """By falling count of target trials, so that the groups that are left out share them evenly."""
    size = max(left.max(initial=0), right.max(initial=0)) + 1
    order = np.argsort(-np.bincount(left[target], minlength=size), kind="stable")
    number = np.argsort(order).astype(np.int32)
    return number[left], number[right]
