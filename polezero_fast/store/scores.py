"""Tables of scores."""

from __future__ import annotations

import json

import pyarrow as pa
import pyarrow.parquet as pq

from polezero_fast.store.files import METADATA_KEY, FilePath, arrow_file, atomic, stamp


def write_scores(path: FilePath, table: pa.Table) -> None:
    """Write Parquet with a format version."""
    with atomic(path) as temporary, arrow_file(temporary, "w") as file:
        stamped = table.replace_schema_metadata({METADATA_KEY: json.dumps(stamp("scores"))})
        pq.write_table(stamped, file)
