"""Between Arrow and NumPy, over the same memory.

``pyarrow.array`` and ``to_numpy`` import pandas wherever it is installed, which takes longer
than measuring a short recording.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

_DTYPES = {
    pa.float32(): np.float32,
    pa.float64(): np.float64,
    pa.int32(): np.int32,
    pa.uint32(): np.uint32,
}


def as_arrow(values: np.ndarray, present: np.ndarray | None = None) -> pa.Array:
    """Wrap contiguous numbers as an Arrow array. ``present`` is its validity bitmap."""
    buffers = [None if present is None else pa.py_buffer(present), pa.py_buffer(values)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def nullable(values: np.ndarray) -> pa.Array:
    """An Arrow array of floats, with nulls for NaN."""
    return as_arrow(np.ascontiguousarray(values), np.packbits(values == values, bitorder="little"))


def nullable_rows(values: np.ndarray) -> list[pa.Array]:
    """``nullable`` of each row of a C-ordered float32 array, with far fewer calls."""
    return _float_arrays(values, np.packbits(values == values, axis=1, bitorder="little"))


def sparse_rows(values: np.ndarray, places: Sequence[int], length: int) -> list[pa.Array]:
    """As ``nullable_rows``, with the values at these places in arrays that are otherwise null."""
    where = np.array(places, np.intp)
    spread = np.zeros((len(values), length), np.float32)
    present = np.zeros((len(values), (length + 7) // 8), np.uint8)
    spread[:, where] = values
    rows, found = np.nonzero(values == values)
    np.bitwise_or.at(present, (rows, where[found] // 8), (1 << where[found] % 8).astype(np.uint8))
    return _float_arrays(spread, present)


def _float_arrays(values: np.ndarray, present: np.ndarray) -> list[pa.Array]:
    kind, length = pa.float32(), values.shape[1]
    buffers = zip(map(pa.py_buffer, present), map(pa.py_buffer, values), strict=True)
    return [pa.Array.from_buffers(kind, length, pair) for pair in buffers]


def text_array(texts: Sequence[str | None]) -> pa.Array:
    """An Arrow array of strings, with nulls for None."""
    encoded = [(text or "").encode(errors="backslashreplace") for text in texts]
    present = np.packbits(np.array([text is not None for text in texts], bool), bitorder="little")
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [pa.py_buffer(part) for part in (present, offsets, b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def number_array(
    numbers: Sequence[float | None], kind: pa.DataType, repeats: np.ndarray
) -> pa.Array:
    """An Arrow array of each number repeated ``repeats`` times, with nulls for None."""
    values = np.array([number or 0 for number in numbers], _DTYPES[kind])
    present = np.array([number is not None for number in numbers], bool).repeat(repeats)
    return as_arrow(values.repeat(repeats), np.packbits(present, bitorder="little"))


def list_array(lists: Sequence[np.ndarray], dtype: type) -> pa.Array:
    """An Arrow array whose every cell is a list of numbers."""
    offsets = np.cumsum([0, *map(len, lists)], dtype=np.int32)
    values: np.ndarray = np.concatenate([np.empty(0, dtype), *lists], dtype=dtype, casting="unsafe")
    return pa.ListArray.from_arrays(as_arrow(offsets), as_arrow(values))


def on_rows(table: pa.Table, rows: Sequence[int], length: int) -> pa.Table:
    """A table of this length, whose given rows are those of ``table`` and whose others are null."""
    numbers = np.full(length, -1, np.int32)
    numbers[np.array(rows, np.intp)] = np.arange(len(rows))
    return table.take(as_arrow(numbers, np.packbits(numbers >= 0, bitorder="little")))


def side_by_side(*tables: pa.Table) -> pa.Table:
    """The columns of several tables of one length."""
    columns = [column for table in tables for column in table.columns]
    return pa.Table.from_arrays(columns, [name for table in tables for name in table.schema.names])


def as_numpy(column: pa.Array | pa.ChunkedArray, missing: float = np.nan) -> np.ndarray:
    """A column of numbers, with ``missing`` for its nulls."""
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    present, data = array.buffers()
    rows = slice(array.offset, array.offset + len(array))
    values = np.frombuffer(data, _DTYPES[array.type])[rows]
    if not array.null_count:
        return values
    mask = np.unpackbits(np.frombuffer(present, np.uint8), bitorder="little")[rows]
    return np.where(mask, values, values.dtype.type(missing))
