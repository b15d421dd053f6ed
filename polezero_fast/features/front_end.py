"""What every kind of feature is: a front end, which turns samples into named columns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from polezero_fast.component import Component
from polezero_fast.features.batch import Batch, InLanes
from polezero_fast.features.columns import Column
from polezero_fast.features.quality.activity import Band
from polezero_fast.features.settings import Settings

# Values under the names of their columns: in lanes, or as an array of shape (frames, names).
Named = Iterable[tuple[tuple[str, ...], InLanes | np.ndarray]]


class AllFrames(NamedTuple):
    """Each column's values by name, each frame's status code, and the rows where excerpts meet."""

    values: Mapping[str, np.ndarray]
    codes: np.ndarray
    edges: Sequence[int]


@dataclass(frozen=True)
class FrontEnd(Component, ABC):
    """One kind of feature. A subclass needs only ``columns`` and ``measure``.

    Attributes:
        depends_on: The settings that its values depend on, besides the hop.
        needs_chunk: Whether it must be given the frames of one chunk at a time, with the chunk
            itself in each excerpt. Otherwise a batch holds any frames of any recordings.
    """

    depends_on: ClassVar[tuple[str, ...]] = ("window", "window_s", "ceiling_hz")
    needs_chunk: ClassVar[bool] = False

    @abstractmethod
    def columns(self, settings: Settings) -> list[Column]:
        """The columns that it gives."""

    @abstractmethod
    def measure(self, batch: Batch) -> Named:
        """Give the batch's values, with NaN for none. ``batch.mark`` records a frame's status."""

    def finish(self, measured: AllFrames, settings: Settings) -> None:
        """Change the values or the status codes in place, once every batch has been measured."""

    def top_hz(self, settings: Settings) -> int:
        """Half the lowest sample rate that it can use."""
        return settings.ceiling_hz

    def band(self, settings: Settings) -> Band:
        """The frequencies that its values describe."""
        return Band(0, self.top_hz(settings))

    def describe(self, settings: Settings, used: Sequence[str]) -> str:
        """What these of its columns are, as a phrase for a report."""
        return f"{', '.join(used)}, up to {self.top_hz(settings)} Hz"
