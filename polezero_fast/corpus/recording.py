"""A recording, and the labelled stretches in it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

_UNSAFE = re.compile(r'[%\\:*?"<>|\x00-\x1f]|(?:^|(?<=/))[./]')


@dataclass(frozen=True, slots=True)
class Recording:
    """One channel of an audio file, or a stretch of it.

    Attributes:
        path: Absolute path of the audio.
        name: Unique in its corpus. It fills the ``recording`` column.
        speaker: None where the corpus does not say.
        channel: Counted from 1. None is enough for one channel, or identical ones.
        annotation: Absolute path of the annotation, if there is one.
        start_s, end_s: The stretch to analyse, if not the whole file.
        columns: The manifest's other columns.
    """

    path: str
    name: str = ""
    speaker: str | None = None
    channel: int | None = None
    annotation: str | None = None
    start_s: float = 0.0
    end_s: float | None = None
    columns: dict[str, str] = field(default_factory=dict)

    @property
    def files(self) -> list[str]:
        """The path of the audio, then of the annotation if there is one."""
        return [self.path] if self.annotation is None else [self.path, self.annotation]

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON. ``Recording(**values)`` is the inverse."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}


def file_name(name: str) -> str:
    """A recording's name as a relative path, escaped so that it stays in the output folder."""
    return _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", name)


class Interval(NamedTuple):
    """A labelled stretch of time."""

    start_s: float
    end_s: float
    label: str


class Tier(NamedTuple):
    """A named row of intervals. ``recording`` is set where one file annotates many."""

    name: str
    intervals: list[Interval]
    recording: str | None = None
