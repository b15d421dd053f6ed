"""A row for each speaker and label, from the estimates of their tokens."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polezero_fast.features.arrow import as_arrow, as_numpy, nullable
from polezero_fast.features.murmurs import KINDS
from polezero_fast.features.resonances import MURMUR_POLES
from polezero_fast.features.settings import Settings
from polezero_fast.store.dataset import run_starts
from polezero_fast.store.tokens import estimate_names

# A speaker has a root if this share of the tokens do.
ENOUGH_TOKENS = 0.25
# The share of a token's standard error that is common to all of a speaker's tokens, and that no
# number of them averages away. It makes 95% intervals hold the zeros of tube models that often.
_SHARED_ERROR = 0.6


def speaker_table(tokens: Iterable[pa.Table], settings: Settings) -> pa.Table:
    """Pool the tokens' estimates. A recording without a speaker counts as a speaker of its own."""
    by_kind = {kind: estimate_names(settings, kind) for kind in KINDS}
    wanted = ["p_murmur", *(n for names in by_kind.values() for three in names for n in three)]
    wanted += ["ceiling_hz"] if settings.auto_ceiling else []
    table = pa.concat_tables(
        one.select(["label", *wanted]).append_column(
            "speaker", pc.coalesce(one["speaker"], one["recording"])
        )
        for one in tokens
    ).sort_by([("speaker", "ascending"), ("label", "ascending")])
    starts = run_starts(table, "speaker", "label")
    counts = np.diff(starts, append=len(table))

    def mean(values: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            total = np.add.reduceat(np.nan_to_num(values), starts, dtype=float)
            return total / np.add.reduceat(values == values, starts, dtype=int)

    constant = ["speaker", "label", *wanted[-1:] * settings.auto_ceiling]
    columns = {name: table[name].take(as_arrow(starts)) for name in constant}
    p_murmur = as_numpy(table["p_murmur"])
    columns |= {"tokens": as_arrow(counts), "p_murmur": nullable(mean(p_murmur).astype(np.float32))}
    # A murmur's columns mean other things than a vowel's, so only the commoner kind is pooled.
    nasal = (mean(p_murmur) > 0.5).repeat(counts)
    for kind, names in by_kind.items():
        used = (p_murmur > MURMUR_POLES) == nasal if kind == "pole" else np.ones_like(nasal)
        below = np.zeros(len(starts))
        for hz, error, width in names:
            values, errors, widths = (
                np.where(used, as_numpy(table[n]), np.nan) for n in (hz, error, width)
            )
            found, centre = np.add.reduceat(values == values, starts, dtype=int), mean(values)
            scatter = mean((values - centre.repeat(counts)) ** 2) / np.maximum(found - 1, 1)
            shared = np.maximum(_SHARED_ERROR**2, 1 / np.maximum(found, 1)) * mean(errors**2)
            enough = found >= ENOUGH_TOKENS * np.add.reduceat(used, starts, dtype=int)
            given = np.where(enough & (centre > below), 1, np.nan)
            below = np.fmax(below, centre * given)
            pooled = {
                hz: centre,
                error: np.sqrt(scatter + shared),
                width: np.exp(mean(np.log(widths))),
            }
            columns |= {
                name: nullable((x * given).astype(np.float32)) for name, x in pooled.items()
            }
            columns[hz.replace("_hz", "_tokens")] = as_arrow(found)
    return pa.Table.from_arrays(list(columns.values()), list(columns))
