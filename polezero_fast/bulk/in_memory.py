"""Features of samples that are already in memory."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from polezero_fast.errors import PolezeroError
from polezero_fast.features.frames import Excerpt, blocks, check_sample_rate, frame_count, too_short
from polezero_fast.features.measure import measure
from polezero_fast.features.settings import Settings
from polezero_fast.store.files import METADATA_KEY
from polezero_fast.store.schemas import IDENTITY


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
        >>> noise = np.random.default_rng(0).normal(size=16000)
        >>> extract(noise, 16000)["time_s"][:2].to_pylist()
        [0.02, 0.022]
    """
    chosen = Settings.of(preset, **settings)
    check_sample_rate(chosen, sample_rate)
    signal, rate = _as_floats(samples), int(sample_rate)
    count = frame_count(chosen, len(signal), rate)
    if not count:
        raise PolezeroError(too_short(chosen, len(signal) / rate))
    table = measure([Excerpt(signal, rate, block) for block in blocks(chosen, range(count))], chosen)
    return pa.Table.from_arrays(
        [*(pa.nulls(count, column.type) for column in IDENTITY), *table.columns],
        [*(column.name for column in IDENTITY), *table.schema.names],
        metadata={METADATA_KEY: json.dumps({"settings": chosen.to_dict()})},
    )


def _as_floats(samples: ArrayLike) -> np.ndarray:
    array = np.asarray(samples)
    if array.ndim == 2 and 1 in array.shape:
        array = array.reshape(-1)
    if array.ndim != 1 or array.dtype.kind not in "fiu":
        raise PolezeroError(
            f"The samples are {array.dtype} of shape {array.shape}. "
            "Give one channel of real numbers, such as samples[:, 0]."
        )
    with np.errstate(over="ignore"):  # the frames concerned get the status not_finite
        floats = np.require(array, np.float32, ["C", "W"])
    if array.dtype.kind == "f":
        return floats
    full_scale = np.float32(2.0 ** (8 * array.dtype.itemsize - 1))
    return floats / full_scale - np.float32(array.dtype.kind == "u")
