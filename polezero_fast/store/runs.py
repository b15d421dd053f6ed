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
    held: list[pa.Table] = []  # the last run so far, which may go on
    for table in filter(len, tables):
        first_cells = [table[name][0].as_py() for name in names]
        last = run_starts(table, *names)[-1]
        if last or (held and first_cells != [held[0][name][0].as_py() for name in names]):
            yield pa.concat_tables([*held, table.slice(0, last)])
            held = []
        held.append(table.slice(last))
    if held:
        yield pa.concat_tables(held)
