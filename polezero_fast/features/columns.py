"""Columns of the tables that we write: name, type, unit and meaning."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import pyarrow as pa

# In the order of the codes in kernels.status.
STATUSES = {
    "ok": "measured; an empty pole or zero column means that the frame has no further resonance",
    "unvoiced": "no f0; a pause or a noise has no poles or zeros, though a whisper may",
    "few_poles": "voiced, but fewer than three formants were found",
    "high_f0": "the harmonics lie too far apart to show where the poles and zeros are",
    "silent": "no signal, or a constant one",
    "not_finite": "the frame holds NaN or infinite samples",
    "clipped": "the waveform is cut flat at its peaks",
    "tone": "a pure tone, which has no spectral envelope",
    "no_fit": "the fit or its roots did not converge, or its key frame has no values",
}


class Column(NamedTuple):
    """One column of a table that we write."""

    name: str
    type: pa.DataType
    unit: str
    meaning: str


TIME = Column("time_s", pa.float64(), "s", "centre of the frame in the recording")
STATUS = Column("status", pa.string(), "", "; ".join(f"{k} ({v})" for k, v in STATUSES.items()))


def arrow_schema(columns: Iterable[Column]) -> pa.Schema:
    """The Arrow schema of these columns, without their units and meanings."""
    return pa.schema((column.name, column.type) for column in columns)


def measurement(name: str, unit: str, meaning: str) -> Column:
    """A column of measured numbers."""
    return Column(name, pa.float32(), unit, meaning)


@cache
def numbered_names(prefix: str, first: int, last: int) -> tuple[str, ...]:
    """For example ``mfcc1``, ``mfcc2`` and so on, up to and including the last."""
    return tuple(f"{prefix}{n}" for n in range(first, last + 1))


@cache
def resonance_names(prefix: str, count: int) -> tuple[str, ...]:
    """For example ``pole1_hz``, ``pole1_bw_hz``, ``pole2_hz`` and so on."""
    return tuple(
        stem + end for stem in numbered_names(prefix, 1, count) for end in ("_hz", "_bw_hz")
    )


def resonance_columns(prefix: str, count: int, noun: str) -> list[Column]:
    """The columns of ``resonance_names``, described as so many of this noun."""
    quantities = ("frequency", "-3 dB bandwidth")
    return [
        measurement(name, "Hz", f"{quantities[n % 2]} of {noun} {n // 2 + 1}")
        for n, name in enumerate(resonance_names(prefix, count))
    ]


def roots_in_words(names: Sequence[str]) -> str:
    """Some of ``resonance_names`` as a phrase, such as "frequencies of pole1, pole2"."""
    roots = [name.removesuffix("_hz") for name in names if "_bw_" not in name]
    quantities = "frequencies and bandwidths" if len(roots) < len(names) else "frequencies"
    return f"{quantities} of {', '.join(roots)}"
