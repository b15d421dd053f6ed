"""Features of samples that are already in memory."""

from __future__ import annotations

import json
from dataclasses import replace
from functools import lru_cache
from typing import Any

import pyarrow as pa
from numpy.typing import ArrayLike

from polezero_fast.arguments import checked
from polezero_fast.features.ceilings import for_excerpt
from polezero_fast.features.columns import arrow_schema
from polezero_fast.features.frames import blocks, whole_excerpt
from polezero_fast.features.kinds import measured_columns
from polezero_fast.features.measure import as_columns, run_front_ends
from polezero_fast.features.settings import Settings
from polezero_fast.store.files import METADATA_KEY
from polezero_fast.store.schemas import IDENTITY


@checked
def extract(
    samples: ArrayLike, sample_rate: float, preset: str | Settings | None = None, **settings: Any
) -> pa.Table:
    """Measure every frame of one channel of audio.

    Args:
        samples: Floats or integers, of shape ``(n,)``.
        sample_rate: In Hz; at least twice the ceiling.
        preset: The name of a preset, or a ``Settings``.
        settings: Fields of ``Settings`` to change, such as ``ceiling_hz=5000``.

    Returns:
        A row for each frame, with the columns of a dataset. What was not measured is null.

    Example:
        >>> import numpy as np
        >>> noise = np.random.default_rng(0).normal(size=16000)
        >>> extract(noise, 16000)["time_s"][:2].to_pylist()
        [0.02, 0.022]
    """
    chosen = Settings.of(preset, **settings)
    whole = whole_excerpt(samples, sample_rate, chosen)
    chosen = for_excerpt(whole, chosen)
    excerpts = [replace(whole, frames=run) for run in blocks(chosen, whole.frames)]
    measured = as_columns([run_front_ends(excerpts, chosen)], chosen)
    nulls = [pa.nulls(len(whole.frames), column.type) for column in IDENTITY]
    return pa.Table.from_arrays([*nulls, *measured.values()], schema=_schema(chosen))


@lru_cache(maxsize=8)
def _schema(settings: Settings) -> pa.Schema:
    header = {METADATA_KEY: json.dumps({"settings": settings.to_dict()})}
    return arrow_schema([*IDENTITY, *measured_columns(settings)]).with_metadata(header)
