"""Writing tables of scores, and never over anything else."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from polezero_fast.arguments import checked
from polezero_fast.store.files import METADATA_KEY, FilePath, arrow_file, atomic, stamp
from polezero_fast.store.outputs import SCORES, check_output
from polezero_fast.store.spreadsheet import write_csv


def write_scores(path: FilePath, table: pa.Table) -> None:
    """Write CSV or Parquet, by the suffix. Only Parquet keeps a format version and metadata."""
    check_scores_output(path)
    if Path(path).suffix.lower() == ".csv":
        write_csv([table], path)
        return
    header = json.dumps(header_of(table.schema) | stamp("scores"))
    with atomic(path) as temporary, arrow_file(temporary, "w") as file:
        pq.write_table(table.replace_schema_metadata({METADATA_KEY: header}), file)


def check_scores_output(path: FilePath, inputs: Iterable[object] = ()) -> None:
    """``check_output`` for a table of scores."""
    check_output(path, SCORES, inputs)


def header_of(schema: pa.Schema) -> dict[str, Any]:
    """Our JSON among a table's metadata, which is empty for another program's table."""
    try:
        header = json.loads((schema.metadata or {}).get(METADATA_KEY, "{}"))
    except ValueError:
        return {}
    return header if isinstance(header, dict) else {}


@checked
def left_out(table: pa.Table) -> dict[str, str]:
    """Why, by name, each recording behind ``score_corpora`` or ``estimates`` was not used."""
    return header_of(table.schema).get("left_out", {})
