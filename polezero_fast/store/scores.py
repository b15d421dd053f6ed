"""Writing tables of scores, and never over anything else."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from polezero_fast.errors import PolezeroError
from polezero_fast.store.files import (
    METADATA_KEY,
    FilePath,
    arrow_file,
    atomic,
    check_output,
    stamp,
)
from polezero_fast.store.spreadsheet import write_csv

# CSV has no room for a stamp, so ours is known by its header: quoted, and with no other columns.
_OUR_HEADER = re.compile(
    rb'(?=.*"log10_lr")(?:"(?:system|condition|enrol|test|score|log10_lr|log10_lr_[^"]*|reason'
    rb'|enrol_speaker|test_speaker|target|same_session)"[,\n])+'
)


def write_scores(path: FilePath, table: pa.Table) -> None:
    """Write CSV or Parquet, by the suffix. Only Parquet keeps a format version and metadata."""
    check_scores_output(path)
    if _is_csv(path):
        write_csv([table], path)
        return
    header = json.dumps(header_of(table.schema) | stamp("scores"))
    with atomic(path) as temporary, arrow_file(temporary, "w") as file:
        pq.write_table(table.replace_schema_metadata({METADATA_KEY: header}), file)


def check_scores_output(path: FilePath, inputs: Iterable[object] = ()) -> None:
    """Refuse to write over an input, or over anything but a table of scores that we wrote.

    Inputs that are not paths, such as None or a model in memory, are passed over.
    """
    check_output(path, ".parquet", ".csv")
    check_not_an_input(path, inputs)
    file = Path(path)
    if file.is_dir():
        raise PolezeroError(f"{path} is a folder. Give the name of a file to write.")
    if file.exists() and not (file.is_file() and (not file.stat().st_size or _is_ours(file))):
        raise PolezeroError(
            f"{path} exists and is not a table of scores that polezero wrote. "
            "Choose another output."
        )


def check_not_an_input(path: FilePath, inputs: Iterable[object]) -> None:
    """Refuse an output that is one of these, under any name."""
    files = (Path(source) for source in inputs if isinstance(source, str | os.PathLike))
    if Path(path).exists() and any(file.exists() and file.samefile(path) for file in files):
        raise PolezeroError(f"{path} is also an input. Choose another output.")


def header_of(schema: pa.Schema) -> dict[str, Any]:
    """Our JSON among a table's metadata, which is empty for another program's table."""
    try:
        header = json.loads((schema.metadata or {}).get(METADATA_KEY, "{}"))
    except ValueError:
        return {}
    return header if isinstance(header, dict) else {}


def left_out(table: pa.Table) -> dict[str, str]:
    """Why, by name, each recording behind a table from ``score_corpora`` could not be used."""
    return header_of(table.schema).get("left_out", {})


def _is_csv(path: FilePath) -> bool:
    return Path(path).suffix.lower() == ".csv"


def _is_ours(path: Path) -> bool:
    if _is_csv(path):
        with path.open("rb") as file:
            return _OUR_HEADER.fullmatch(file.readline(2**16)) is not None
    try:
        with arrow_file(path) as file:
            return header_of(pq.read_schema(file)).get("kind") == "scores"
    except (pa.ArrowException, OSError):
        return False
