"""Frames that are measured together, and the analyses of them that front ends share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from polezero_fast.caching import cached_property
from polezero_fast.features.frames import Excerpt
from polezero_fast.features.polezero.fitted import FittedFrames
from polezero_fast.features.resonances.roots import Resonances
from polezero_fast.features.settings import Settings
from polezero_fast.features.spectra.keyframes import Groups
from polezero_fast.features.spectra.power import Spectra
from polezero_fast.kernels.status import UNMEASURED


class InLanes(NamedTuple):
    """Values as kernels leave them, in blocks of shape ``(blocks, columns, lanes)``.

    ``places`` gives each frame's lane, counted through all blocks. A place past the end wraps
    around, so that a key frame's values serve every frame of its group.
    """

    blocks: np.ndarray
    places: np.ndarray


class Batch:
    """The frames of some excerpts. Each analysis is made once, when a front end first asks for it.

    Attributes:
        numbers: The number of each frame on its recording's grid.
        codes: The ``kernels.status`` code of each frame.
    """

    def __init__(
        self,
        excerpts: Sequence[Excerpt],
        settings: Settings,
        numbers: np.ndarray,
        codes: np.ndarray,
    ) -> None:
        self.excerpts, self.settings, self.numbers, self.codes = excerpts, settings, numbers, codes

    @cached_property
    def spectra(self) -> Spectra:
        """The power spectrum of each frame on its own, padded as it is for every unfitted kind."""
        alone = replace(self.settings, features=("formants",), auto_ceiling=False)
        return Spectra(self.excerpts, alone)

    @cached_property
    def groups(self) -> Groups:
        """The spectral envelopes, grouped around key frames."""
        return Groups(self.excerpts, self.settings)

    @cached_property
    def fitted(self) -> FittedFrames:
        """The pole-zero fit of each envelope."""
        return FittedFrames(self.groups)

    @cached_property
    def resonances(self) -> Resonances:
        """The roots that belong to the vocal tract."""
        return Resonances(self.fitted)

    def grouped(self, blocks: np.ndarray) -> InLanes:
        """Values that lie in the lanes of ``groups``."""
        return InLanes(blocks, self.groups.places)

    def in_order(self, blocks: np.ndarray) -> InLanes:
        """Values that lie in one lane after another, as those of ``spectra`` do."""
        return InLanes(blocks, np.arange(len(self.codes)))

    def mark(self, where: InLanes | np.ndarray, code: int, below: int = UNMEASURED) -> None:
        """Give a status to these frames, unless they have one of ``below`` or more already."""
        if isinstance(where, InLanes):
            where = where.blocks.reshape(-1).take(where.places, mode="wrap")
        self.codes[where & (self.codes < below)] = code


def regrouped(excerpts: Sequence[Excerpt], size: int) -> Iterator[list[Excerpt]]:
    """Regroup excerpts into batches of ``size`` frames. Only the last is smaller."""
    batch, room = [], size
    for excerpt in excerpts:
        rest = excerpt.frames
        while rest:
            taken, rest = rest[:room], rest[room:]
            batch.append(excerpt if taken == excerpt.frames else replace(excerpt, frames=taken))
            room -= len(taken)
            if not room:
                yield batch
                batch, room = [], size
    if batch:
        yield batch
