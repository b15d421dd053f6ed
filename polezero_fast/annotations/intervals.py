"""What every annotation is read into: tiers of labelled intervals."""

from __future__ import annotations

from typing import NamedTuple


class Interval(NamedTuple):
    """A labelled stretch of time."""

    start_s: float
    end_s: float
    label: str


class Tier(NamedTuple):
    """A named row of intervals.

    Attributes:
        recording, channel: Whose it is, as the file writes them, if it says.
        words: The word of each interval, from a table's column.
        other_columns: The distinct cells in each of that table's unknown columns.
    """

    name: str
    intervals: list[Interval]
    recording: str | None = None
    channel: str | None = None
    words: list[str] | None = None
    other_columns: dict[str, set[str]] | None = None
