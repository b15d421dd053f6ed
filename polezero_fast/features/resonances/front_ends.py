"""Front ends that report the vocal tract's own roots, for each frame or for each token."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from polezero_fast.features.batch import Batch
from polezero_fast.features.columns import (
    Column,
    measurement,
    resonance_columns,
    resonance_names,
)
from polezero_fast.features.front_end import AllFrames, FrontEnd, Named
from polezero_fast.features.polezero.front_ends import (
    FIT_SETTINGS,
    mark_few_poles,
    root_columns,
    root_names,
)
from polezero_fast.features.resonances.murmurs import MurmurPool
from polezero_fast.features.settings import Settings
from polezero_fast.kernels import status
from polezero_fast.kernels.choice import P_ALL_POLE, TOO_HIGH

_NASAL_PAIR = {
    f"nasal_{kind}{suffix}": f"{quantity} of a nasalised vowel's extra {kind}"
    for kind in ("pole", "zero")
    for suffix, quantity in (("_hz", "frequency"), ("_bw_hz", "-3 dB bandwidth"))
}
_ALL_POLE = "probability that the sound has no zeros; above 0.5 their columns are empty"


class VocalTractRoots(FrontEnd, kind="resonances"):
    """The formants and anti-formants that the detector finds in each frame."""

    depends_on = FIT_SETTINGS

    def columns(self, settings: Settings) -> list[Column]:
        pair = [measurement(name, "Hz", meaning) for name, meaning in _NASAL_PAIR.items()]
        return [*root_columns(settings), *pair, measurement("p_all_pole", "", _ALL_POLE)]

    def measure(self, batch: Batch) -> Named:
        (poles, zeros), found = root_names(batch.settings), batch.resonances
        batch.mark(batch.grouped(found.verdicts[:, TOO_HIGH] > 0), status.HIGH_F0, status.UNVOICED)
        yield poles, batch.grouped(found.poles)
        yield zeros, batch.grouped(found.zeros)
        yield tuple(_NASAL_PAIR), batch.grouped(found.nasal_pair)
        yield ("p_all_pole",), batch.grouped(found.verdicts[:, P_ALL_POLE, None])

    def finish(self, measured: AllFrames, settings: Settings) -> None:
        mark_few_poles(measured, settings)


class ChosenCeiling(FrontEnd, kind="ceiling"):
    """The ceiling that was chosen for the speaker. Even a frame without values has it."""

    def columns(self, settings: Settings) -> list[Column]:
        return [measurement("ceiling_hz", "Hz", "the ceiling that was chosen for this speaker")]

    def measure(self, batch: Batch) -> Named:
        return ()

    def finish(self, measured: AllFrames, settings: Settings) -> None:
        measured.values["ceiling_hz"][:] = settings.ceiling_hz


class MurmurRoots(FrontEnd, kind="murmur_roots"):
    """The roots of each token's murmur, however weak the evidence, repeated on all its frames.

    Each excerpt is one token. Its murmur is fitted to the middle half of its frames.
    """

    depends_on = FIT_SETTINGS
    needs_chunk = True
    names = (*resonance_names("token_pole", 5), *resonance_names("token_zero", 4))

    def columns(self, settings: Settings) -> list[Column]:
        poles = resonance_columns("token_pole", 5, "the token's pole")
        return poles + resonance_columns("token_zero", 4, "the token's zero")

    def measure(self, batch: Batch) -> Named:
        lengths = [len(excerpt.frames) for excerpt in batch.excerpts]
        edges = pairwise([0, *accumulate(lengths)])
        middles = [range(a + (b - a) // 4, b - (b - a) // 4) for a, b in edges]
        pool = MurmurPool(middles, batch.settings)
        pool.add(batch.groups, batch.resonances, 0)
        murmurs = pool.murmurs()
        roots = np.stack([murmurs.hz, murmurs.bandwidths_hz], axis=2).reshape(len(lengths), -1)
        yield self.names, roots[:, : len(self.names)].repeat(lengths, axis=0)

    def describe(self, settings: Settings, used: Sequence[str]) -> str:
        return "frequencies and bandwidths of 5 poles and 4 zeros, fitted to each token's murmur"
