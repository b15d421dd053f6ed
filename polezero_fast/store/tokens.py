"""The columns of a dataset that describe a whole token: its context, and its murmur's roots.

The context is repeated on each of the token's frames, as its label is. The murmur's values stand
on one frame, in the middle of the token, so that a query for them gives one row for each token.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa

from polezero_fast.features.arrow import sparse_rows
from polezero_fast.features.columns import Column, measurement
from polezero_fast.features.resonances.murmurs import KINDS, Murmurs, estimate_names, slots_hz
from polezero_fast.features.settings import Settings

# By the field of ``corpus.segments.Segment``, which is also its name in the table of tokens.
CONTEXT = {
    name: Column(f"token_{name}", pa.string(), "", meaning)
    for name, meaning in (
        ("word", "the word that holds the token, from the same speaker's word tier"),
        ("previous_label", "the label before the token's; null at a pause or an edge"),
        ("next_label", "the label after the token's; null at a pause or an edge"),
    )
}
P_MURMUR = measurement(
    "token_p_murmur", "", "on a token's middle frame: the probability that it is a nasal murmur"
)
MURMUR_PREFIX = "murmur_"
_QUANTITIES = ("frequency", "standard error of the frequency", "-3 dB bandwidth")


def token_columns(settings: Settings) -> list[Column]:
    """Those that a dataset of annotated recordings has. Only the default roots give murmurs."""
    roots = [
        measurement(
            MURMUR_PREFIX + name,
            "Hz",
            f"on a token's middle frame: {quantity} of {kind} {n}, if the token is a murmur",
        )
        for kind in KINDS
        for n, three in enumerate(estimate_names(settings, kind), 1)
        for name, quantity in zip(three, _QUANTITIES, strict=True)
    ]
    return [*CONTEXT.values(), *([P_MURMUR, *roots] if settings.detects else [])]


def murmur_columns(
    murmurs: Murmurs | None, settings: Settings, rows: Sequence[int], length: int
) -> dict[str, pa.Array]:
    """Columns of this length with the murmurs on these rows. A root needs a standard error."""
    names = _murmur_names(settings)
    values = {name: np.full(len(rows), np.nan, np.float32) for name in names}
    if murmurs is not None:
        values[P_MURMUR.name][:], first = murmurs.p_murmur, 0
        reported = np.stack([murmurs.hz, murmurs.errors_hz, murmurs.bandwidths_hz])
        reported += 0 * murmurs.errors_hz
        for kind in KINDS:
            slots = range(first, first := first + len(slots_hz(settings, kind)))
            for slot, three in zip(slots, estimate_names(settings, kind), strict=False):
                for name, found in zip(three, reported[..., slot], strict=True):
                    values[MURMUR_PREFIX + name][:] = found
    return dict(zip(names, sparse_rows(np.array(list(values.values())), rows, length), strict=True))


@lru_cache(maxsize=8)
def _murmur_names(settings: Settings) -> list[str]:
    return [column.name for column in token_columns(settings)[len(CONTEXT) :]]
