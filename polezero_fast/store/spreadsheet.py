"""Writing CSV in which users' text stays text when a spreadsheet opens it."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from polezero_fast.store.files import FilePath, arrow_file, atomic

# A spreadsheet would run these. SAMPA's "@" and "=\" and a label such as "-" are left alone.
# Text that already looks escaped is escaped again, so that reading can undo it exactly.
_FORMULA = r"('*(?:\s*=[^\\].*|\s*[-+@].*[(|!].*|\s*[-+@]\d+[-+*/].*))$"


def write_csv(tables: Iterable[pa.Table], output: FilePath) -> None:
    """Write tables of one schema, with an apostrophe before any text that looks like a formula."""
    rest = iter(tables)
    first = next(rest)
    with (
        atomic(output) as temporary,
        arrow_file(temporary, "w") as file,
        pyarrow.csv.CSVWriter(file, first.schema) as writer,
    ):
        for table in chain([first], rest):
            columns = [_escaped(c) if c.type == pa.string() else c for c in table.columns]
            writer.write_table(pa.Table.from_arrays(columns, schema=table.schema))


def unescaped(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """The text as it was before ``write_csv``."""
    if not pc.any(pc.starts_with(texts, "'")).as_py():
        return texts
    return pc.replace_substring_regex(texts, f"(?s)^'{_FORMULA}", r"\1")


def _escaped(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pc.any(pc.match_substring_regex(column.unique(), f"(?s)^{_FORMULA}")).as_py():
        return column
    return pc.replace_substring_regex(column, f"(?s)^{_FORMULA}", r"'\1")
