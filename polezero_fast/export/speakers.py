"""A row for each speaker and label, from the estimates of their tokens."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polezero_fast.export.runs import Runs
from polezero_fast.features.arrow import as_arrow, as_numpy, nullable
from polezero_fast.features.resonances.murmurs import KINDS, estimate_names
from polezero_fast.features.settings import Settings
from polezero_fast.store.runs import run_starts

# A speaker has a root if this share of the tokens do.
ENOUGH_TOKENS = 0.25
# The share of a token's standard error that is common to all of a speaker's tokens, and that no
# number of them averages away. Set on tube models.
_SHARED_ERROR = 0.6
# Tokens further from the median than so many usual errors, or usual deviations, are left out.
_REACH = 4


def speaker_table(tokens: Iterable[pa.Table], settings: Settings) -> pa.Table:
    """Pool the tokens' estimates. A recording without a speaker counts as a speaker of its own."""
    by_kind = [estimate_names(settings, kind) for kind in KINDS]
    constant = ["speaker", "label", *["ceiling_hz"] * settings.auto_ceiling]
    varying = ["p_murmur", "is_murmur", *(n for names in by_kind for three in names for n in three)]
    table = pa.concat_tables(
        one.select([*constant[1:], *varying]).append_column(
            "speaker", pc.coalesce(one["speaker"], one["recording"])
        )
        for one in tokens
    ).sort_by([("speaker", "ascending"), ("label", "ascending")])
    runs = Runs(run_starts(table, "speaker", "label"), len(table))
    columns = {name: table[name].take(as_arrow(runs.starts)) for name in constant}
    p_murmur = runs.mean(as_numpy(table["p_murmur"])).astype(np.float32)
    columns |= {"tokens": as_arrow(runs.counts), "p_murmur": nullable(p_murmur)}
    # A murmur's columns mean other things than a vowel's, so only the commoner kind is pooled.
    is_murmur = as_numpy(table["is_murmur"].cast(pa.int32()))
    used = is_murmur == (runs.mean(is_murmur) >= 0.5)[runs.owners]
    for names in by_kind:
        below = np.zeros(len(runs.starts))
        for three in names:
            *pooled, found = _pooled(
                runs, *(np.where(used, as_numpy(table[n]), np.nan) for n in three)
            )
            given = (found >= ENOUGH_TOKENS * runs.sum(used)) & (pooled[0] > below)
            below = np.where(given, pooled[0], below)
            for name, values in zip(three, pooled, strict=True):
                columns[name] = nullable(np.where(given, values, np.nan).astype(np.float32))
            columns[three[0].replace("_hz", "_tokens")] = as_arrow(found)
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def _pooled(
    runs: Runs, hz: np.ndarray, errors: np.ndarray, widths: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The mean frequency, its standard error, the mean bandwidth, and the tokens under them."""
    # Where a column holds two roots by turns, their mean would be neither.
    deviations = abs(hz - runs.median(hz, between=False)[runs.owners])
    reach = _REACH * np.fmax(runs.median(errors), runs.median(deviations, between=False))
    kept = np.where(deviations <= reach[runs.owners], 1, np.nan)
    centre, found = runs.mean(kept * hz), runs.sum(kept == 1)
    scatter = runs.mean(kept * (hz - centre[runs.owners]) ** 2) / np.maximum(found - 1, 1)
    shared = np.maximum(_SHARED_ERROR**2, 1 / np.maximum(found, 1)) * runs.mean(kept * errors**2)
    return centre, np.sqrt(scatter + shared), np.exp(runs.mean(kept * np.log(widths))), found
