"""Joining several systems' scores, and a key, on the two names of each trial."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polezero_fast.errors import PolezeroError
from polezero_fast.features.arrow import as_arrow, as_numpy
from polezero_fast.scores.calibration import MAX_SYSTEMS
from polezero_fast.scores.files.cells import Coded
from polezero_fast.scores.files.systems import ScoreColumn
from polezero_fast.scores.files.tables import Table, with_sides
from polezero_fast.scores.files.trials import without_suffix

_WHOLE_NUMBER = re.compile(r"0*(\d+)(?:\.0+)?")


@dataclass(frozen=True, eq=False)
class Joined:
    """A row for each trial that any system lists, in order of first appearance.

    Attributes:
        enrol, test: Names. The two share their ``values``, which are sorted.
        scores: By (trial, system), with NaN where there is none.
        key: 1, 0, or -1 where no table says.
        listed: Whether the trial list, if there is one, has the trial.
        unscored: How many trials of that list no system has.
        reason: Why a ratio was withheld, or "".
        enrol_speaker, test_speaker: "" where no table says. They too share their ``values``.
    """

    enrol: Coded
    test: Coded
    scores: np.ndarray
    key: np.ndarray
    listed: np.ndarray
    unscored: int
    reason: Coded
    enrol_speaker: Coded
    test_speaker: Coded

    @property
    def withheld(self) -> np.ndarray:
        """Whether any table withholds each trial's ratio."""
        return self.reason.codes > 0


class _Part(NamedTuple):
    """Rows of a table, and the number of the trial in each."""

    table: Table
    rows: np.ndarray
    trials: np.ndarray


def join(systems: Sequence[ScoreColumn], trial_list: Table | None = None) -> Joined:
    """Refuses a trial that a system has twice, and tables that disagree or have none in common."""
    if len(systems) > MAX_SYSTEMS:
        raise PolezeroError(f"There are over {MAX_SYSTEMS} systems. Choose some with --systems.")
    sources = [(system.table, system.rows) for system in systems]
    if trial_list is not None:
        sources.append((trial_list, np.arange(len(trial_list.channel))))
    tables = list(dict.fromkeys(table for table, _ in sources))
    names, sides = _shared([(t.enrol, with_sides(t.test, t.channel)) for t in tables])
    pairs = {t: e * np.int64(len(names)) + s for t, (e, s) in zip(tables, sides, strict=True)}
    every = np.concatenate([pairs[table][rows] for table, rows in sources])
    encoded = as_arrow(every).dictionary_encode()
    ends = np.cumsum([len(rows) for _, rows in sources])[:-1]
    numbers = np.split(as_numpy(encoded.indices), ends)
    parts = [_Part(*source, own) for source, own in zip(sources, numbers, strict=True)]
    count = max(own.max() for own in numbers[: len(systems)]) + 1  # the list's own trials are last
    scores = _scores(systems, parts, count)
    listed = np.full(len(encoded.dictionary), trial_list is None)
    if trial_list is not None:
        listed[parts[-1].trials] = True
    _check_overlap(parts)
    enrol, test = np.divmod(np.asarray(encoded.dictionary)[:count], len(names))
    key = _merged(parts, {table: table.key() for table in tables}, len(listed), "the key")
    return Joined(
        Coded(names, enrol.astype(np.int32)),
        Coded(names, test.astype(np.int32)),
        scores,
        key[:count],
        listed[:count],
        len(listed) - int(count),
        _reasons(parts, tables, len(listed)).take(np.arange(count)),
        *(side.take(np.arange(count)) for side in _speakers(parts, tables, len(listed))),
    )


def _scores(systems: Sequence[ScoreColumn], parts: Sequence[_Part], count: int) -> np.ndarray:
    scores = np.full((count, len(systems)), np.nan)
    for n, (system, part) in enumerate(zip(systems, parts, strict=False)):
        if (repeats := np.bincount(part.trials)).max() > 1:
            row = part.rows[(part.trials == repeats.argmax()).argmax()]
            raise PolezeroError(f"{part.table.place(row)} is listed more than once. Keep one.")
        scores[part.trials, n] = system.scores
    return scores


def _check_overlap(parts: Sequence[_Part]) -> None:
    """No trial in common means that the tables write their names differently."""
    sources = np.zeros(max(part.trials.max() for part in parts) + 1, np.uint8)
    for part in parts:
        sources[part.trials] += 1
    for part in reversed(parts if len(parts) > 1 else ()):
        if sources[part.trials].max() == 1:
            other = parts[1] if part is parts[0] else parts[0]
            raise PolezeroError(
                f"{part.table.path} has no trial in common with the other scores. Write the names "
                f"alike, and the sides in the same order: compare {part.table.place(part.rows[0])} "
                f"with {other.table.place(other.rows[0])}."
            )


def _shared(tables: Sequence[Sequence[Coded]]) -> tuple[list[str], list[list[np.ndarray]]]:
    """Sorted names, and each table's columns as numbers of those.

    Programs turn 007 into 7 or 7.0, and drop a file's suffix. Such spellings are one name, unless
    some table uses two of them.
    """
    own = [{value for column in table for value in column.values} for table in tables]
    spellings = sorted(set().union(*own), key=lambda name: (len(name), name))
    meaning = dict(zip(spellings, spellings, strict=True))
    for loose in (_as_number, _as_stem) if len(tables) > 1 else ():
        trial = {name: loose(so_far) for name, so_far in meaning.items()}
        if all(len({trial[name] for name in names}) == len(names) for names in own):
            meaning = trial
    shown = {meaning[name]: name for name in spellings}  # the fullest
    names = sorted(shown.values())
    numbers = {meaning[name]: n for n, name in enumerate(names)}
    return names, [[c.numbered(lambda v: numbers[meaning[v]]) for c in table] for table in tables]


def _as_number(name: str) -> str:
    return match[1] if (match := _WHOLE_NUMBER.fullmatch(name)) else name


def _as_stem(name: str) -> str:
    stem, colon, side = name.rpartition(":") if name.endswith(":B") else (name, "", "")
    return without_suffix(stem) + colon + side


def _merged(
    parts: Sequence[_Part], columns: Mapping[Table, np.ndarray | None], count: int, what: str | None
) -> np.ndarray:
    """A value for each trial, or -1. Unless ``what`` is None, all that give one must agree."""
    merged = np.full(count, -1, np.int32)
    given = [
        (part, column[part.rows])
        for part in parts
        if (column := columns.get(part.table)) is not None
    ]
    for part, values in reversed(given):
        merged[part.trials[values >= 0]] = values[values >= 0]
    for part, values in given if what else ():
        if (wrong := (values >= 0) & (merged[part.trials] != values)).any():
            raise PolezeroError(
                f"{part.table.place(part.rows[wrong.argmax()])}: {what} differs from that in "
                "another row or table. Correct one of them."
            )
    return merged


def _reasons(parts: Sequence[_Part], tables: Sequence[Table], count: int) -> Coded:
    texts = {table: text for table in tables if (text := table.text("reason")) is not None}
    reasons = sorted({"", *(value for text in texts.values() for value in text.values)})
    numbers = {reason: n - 1 for n, reason in enumerate(reasons)}
    columns = {table: text.numbered(numbers.__getitem__) for table, text in texts.items()}
    return Coded(reasons, _merged(parts, columns, count, None) + 1)


def _speakers(parts: Sequence[_Part], tables: Sequence[Table], count: int) -> list[Coded]:
    sides = "enrol_speaker", "test_speaker"
    texts = [
        [table.text(side) or Coded([""], np.zeros(len(table.channel), np.int8)) for side in sides]
        for table in tables
    ]
    names, numbers = _shared([*texts, [Coded([""], np.zeros(0, int))]])  # so "" is always first
    speakers = []
    for n, side in enumerate(sides):
        columns = {
            t: own[n] - 1 for t, own in zip(tables, numbers, strict=False) if side in t.columns
        }
        speakers.append(Coded(names, _merged(parts, columns, count, side) + 1))
    return speakers
