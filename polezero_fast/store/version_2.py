"""Reading what datasets of format version 2 kept in their footers, in base 64."""

from __future__ import annotations

import base64
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from polezero_fast.features.arrow import as_arrow, as_numpy, side_by_side
from polezero_fast.features.quality.chunks import Quality
from polezero_fast.features.quality.conditions import Condition
from polezero_fast.store.tokens import CONTEXT, MURMUR_PREFIX, P_MURMUR

TOKENS_KEY = b"polezero_tokens"


def with_token_columns(tables: Iterable[pa.Table], encoded: bytes) -> Iterator[pa.Table]:
    """A part's frames with the columns of ``store.tokens``.

    ``encoded`` is an Arrow stream with a row for each run of the part's frames.
    """
    tokens = pa.ipc.open_stream(base64.b64decode(encoded)).read_all()
    ends, tokens = as_numpy(tokens["frames"]).cumsum(), tokens.drop_columns("frames")
    names = {name: column.name for name, column in CONTEXT.items()} | {"p_murmur": P_MURMUR.name}
    tokens = tokens.rename_columns([names.get(k, MURMUR_PREFIX + k) for k in tokens.schema.names])
    first = 0
    for table in tables:
        owners = ends.searchsorted(first + np.arange(len(table)), "right")
        yield side_by_side(table, tokens.take(as_arrow(owners)))
        first += len(table)


def quality_from(stored: dict[str, Any]) -> Quality:
    """One entry of the list that a footer held for each recording."""
    condition = None
    if values := stored["condition"]:
        seconds, speech, noise, *others = (np.array(values[k], float) for k in Condition._fields)
        condition = Condition(float(seconds), speech, noise, *map(float, others))
    fingerprints = np.frombuffer(base64.b64decode(stored["prints"]), "<u4")
    return Quality(tuple(stored["span"]), condition, fingerprints, stored["first_s"])
