"""Finding runs of rows, such as a token's frames, in tables that are read one after another."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from polezero_fast.features.arrow import as_numpy


def run_starts(table: pa.Table, *names: str) -> np.ndarray:
    """The first row, and each row where one of these columns changes."""
    codes = (table[name].combine_chunks().dictionary_encode().indices for name in names)
    changes = [np.diff(as_numpy(code, -1), prepend=-2) for code in codes]
    return np.flatnonzero(np.any(changes, axis=0))


def with_whole_runs(tables: Iterable[pa.Table], *names: str) -> Iterator[pa.Table]:
    """The same rows, in tables that end only where one of these columns changes."""
    held: list[pa.Table] = []  # whose last run may go on in the next table
    for table in filter(len, tables):
        if held and all(held[-1][name][-1].as_py() == table[name][0].as_py() for name in names):
            stop = [*run_starts(table, *names), len(table)][1]
            held.append(table.slice(0, stop))
            if not len(table := table.slice(stop)):
                continue
        if held:
            yield pa.concat_tables(held)
        held = [table]
    if held:
        yield pa.concat_tables(held)
