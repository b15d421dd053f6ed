"""Which systems a table of scores holds, and what to call them."""

from __future__ import annotations

import logging
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from polezero_fast.errors import PolezeroError
from polezero_fast.scores.calibration import MAX_SYSTEMS
from polezero_fast.scores.files.cells import numbers
from polezero_fast.scores.files.tables import SPELLINGS, Table

logger = logging.getLogger(__name__)

FUSION = "fusion"

_RATIOS = ("log10_lr", "llr", "log_lr", "loglr")
# Numbers that describe a trial, or that a calibration cannot take as they are.
_NO_SCORE = re.compile(r"(?i)duration|second|snr|^dur|_s$|^(lr|likelihood.ratio)$")


@dataclass(frozen=True, eq=False)
class ScoreColumn:
    """One system's scores, for these rows of its table."""

    name: str
    table: Table
    column: str
    condition: str | None
    rows: np.ndarray
    scores: np.ndarray

    def source(self) -> dict[str, str | None]:
        """Where the scores came from, as plain values."""
        return {"file": str(self.table.path), "column": self.column, "condition": self.condition}


def systems_in(
    tables: Sequence[Table], columns: Sequence[str] = (), condition: str | None = None
) -> list[ScoreColumn]:
    """A system for each column of scores, and for each value in a column ``system``.

    Args:
        tables: From ``read_table``.
        columns: Those that hold scores, in the tables that have any of them.
        condition: The one to use, in the tables that have a column ``condition``.
    """
    if unknown := [name for name in columns if not any(name in t.columns for t in tables)]:
        raise PolezeroError(f"No table has a column {unknown[0]!r}. Check --columns.")
    if condition and not any("condition" in table.columns for table in tables):
        raise PolezeroError("No table has a column condition. Leave out --condition.")
    systems = [system for table in tables for system in _in_table(table, columns, condition)]
    counts = Counter([FUSION, *(system.name for system in systems)])
    return [
        replace(system, name=_qualified(system, tables)) if counts[system.name] > 1 else system
        for system in systems
    ]


def _in_table(table: Table, asked: Sequence[str], condition: str | None) -> list[ScoreColumn]:
    columns = [name for name in asked if name in table.columns] or _score_columns(table)
    rows, condition = _in_condition(table, condition)
    groups = {"": rows}
    if (stacked := table.text("system")) is not None:
        if len(stacked.values) > MAX_SYSTEMS:
            raise PolezeroError(f"{table.path} has over {MAX_SYSTEMS} systems. Keep fewer.")
        groups = {name: rows[stacked.codes[rows] == n] for n, name in enumerate(stacked.values)}
    systems = []
    for column in columns:
        scores = table.scores(column)
        # A key that passed for a score would look like a perfect system.
        given = scores[~np.isnan(scores)]
        if len(given) > 2 and ((given == 0) | (given == 1)).all():
            raise PolezeroError(
                f"{table.path}: every {column} is 0 or 1, so it holds a key or decisions. "
                "Give a key with --trials, and scores here."
            )
        generic = len(columns) == 1 and column.lower() in ("score", "scores", *_RATIOS)
        for group, own in groups.items():
            name = f"{group} {'' if generic else column}".strip() or Path(table.path).stem
            if len(own):
                systems.append(ScoreColumn(name, table, column, condition, own, scores[own]))
    return systems


def _score_columns(table: Table) -> list[str]:
    others = [name for name in table.columns if name not in SPELLINGS]
    ratios = [name for name in others if name.lower() in _RATIOS]
    chosen = [name for name in others if "score" in name.lower()] or ratios[:1]
    fractional = [name for name in others if name not in chosen and _is_fractional(table, name)]
    chosen = chosen or [name for name in fractional if not _NO_SCORE.search(name)]
    if not chosen:
        raise PolezeroError(
            f"{table.path} has no column of scores. Call it score, or name it with --columns. "
            "Give likelihood ratios as their logarithms, and a list of trials with --trials."
        )
    if unused := [name for name in fractional if name not in chosen + ratios]:
        logger.warning(
            "%s: using %s, and not %s. Choose with --columns.",
            *(table.path, ", ".join(chosen), ", ".join(unused)),
        )
    return chosen


def _is_fractional(table: Table, name: str) -> bool:
    """Whole numbers are counts, codes or row numbers. One bad cell does not hide a system."""
    values = numbers(table.columns[name])[0]
    return bool((values[np.isfinite(values)] % 1).any())


def _in_condition(table: Table, wanted: str | None) -> tuple[np.ndarray, str | None]:
    """``evaluate`` repeats its trials in each condition, and conditions must not be fused."""
    conditions = table.text("condition")
    if conditions is None or not (wanted or "system" in table.columns):
        return np.arange(len(table.channel)), None
    offered = ", ".join(map(repr, conditions.values[:10]))
    if not wanted:
        wanted = conditions.at(0)
        if len(conditions.values) > 1:
            logger.warning(
                "%s has the conditions %s. Using the first; choose with --condition.",
                *(table.path, offered),
            )
    if wanted not in conditions.values:
        raise PolezeroError(f"{table.path} has no condition {wanted!r}. Choose from {offered}.")
    return np.flatnonzero(conditions.codes == conditions.values.index(wanted)), wanted or None


def _qualified(system: ScoreColumn, tables: Sequence[Table]) -> str:
    """With as much of its path as tells it from a namesake."""
    paths = [Path(table.path).absolute() for table in tables]
    path = Path(system.table.path).absolute()
    own = path.relative_to(os.path.commonpath([p.parent for p in paths])).as_posix()
    return own if system.name == path.stem else f"{own}: {system.name}"
