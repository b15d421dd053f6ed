"""Writing CSV in which users' text stays text when a spreadsheet opens it."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from polezero_fast.features.arrow import text_array
from polezero_fast.store.files import FilePath, arrow_file, atomic

# A spreadsheet takes any text for a formula that begins so, also with full-width signs. Text that
# already looks escaped is escaped again, so that reading can undo it exactly.
_FORMULA = r"^'*[\s\pZ]*[-+=@\x{FF0D}\x{FF0B}\x{FF1D}\x{FF20}]"
# Of such text, these compute nothing.
_HARMLESS = "^'*(?:{})$".format(
    "|".join(
        [
            r"\s*[-+](?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?%?\s*",  # a number
            r"[-+=@]+",
            r"\++[A-Za-z]+\++",  # Sphinx's fillers, such as +NSN+
            r"=\\[\w\\`~:]*",  # X-SAMPA's palatal click
            r"@(?:[A-Za-z@\\`~:]|_[\w^]|_)*|@:?\d",  # SAMPA's schwa, and what begins with it
        ]
    )
)


def write_csv(tables: Iterable[pa.Table], output: FilePath) -> None:
    """Write tables of one schema, with an apostrophe before any text that looks like a formula."""
    rest = iter(tables)
    first = next(rest)
    names = _escaped(pa.chunked_array([text_array(first.schema.names)])).to_pylist()
    schema = pa.schema(zip(names, first.schema.types, strict=True))
    with (
        atomic(output) as temporary,
        arrow_file(temporary, "w") as file,
        pyarrow.csv.CSVWriter(file, schema) as writer,
    ):
        for table in chain([first], rest):
            columns = [_escaped(c) if c.type == pa.string() else c for c in table.columns]
            writer.write_table(pa.Table.from_arrays(columns, schema=schema))


def unescaped(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """The text as it was before ``write_csv``."""
    if not pc.any(pc.starts_with(texts, "'")).as_py():
        return texts
    return pc.if_else(_is_live(texts), pc.replace_substring_regex(texts, "^'", ""), texts)


def _escaped(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pc.any(_is_live(column.unique())).as_py():
        return column
    return pc.if_else(
        _is_live(column), pc.replace_substring_regex(column, "(?s)^(.+)", r"'\1"), column
    )


def _is_live(texts: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return pc.and_not(*(pc.match_substring_regex(texts, form) for form in (_FORMULA, _HARMLESS)))
