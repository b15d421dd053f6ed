"""Users' text files: bytes to text, and spreadsheets to rows."""

from __future__ import annotations

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from polezero_fast.errors import PolezeroError

MAX_TEXT_MB = 128
MAX_TABLE_MB = 1024
_TITLE_ROWS = 30
_SIGNS = re.compile(r"[\W_]+")


def read_text(path: str | Path, limit_mb: int = MAX_TEXT_MB) -> str:
    """The text of a UTF-8, UTF-16 or Windows-1252 file, with accents composed."""
    if Path(path).stat().st_size > limit_mb * 2**20:
        raise PolezeroError(f"{path} is over the limit of {limit_mb} MB. Split it.")
    if (text := decoded(Path(path).read_bytes())) is None:
        raise PolezeroError(f"{path} is not UTF-8, UTF-16 or Latin-1 text. Save it as UTF-8.")
    return text


def decoded(data: bytes) -> str | None:
    """What ``read_text`` makes of these bytes, or None if they are not text."""
    # IPA looks like noise to the library's statistics, so they are turned down to nothing.
    best = from_bytes(
        data,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        preemptive_behaviour=False,
        threshold=math.inf,
        steps=1,
        chunk_size=1,
    ).best()
    return None if best is None or "\0" in str(best) else unicodedata.normalize("NFC", str(best))


def read_lines(path: str | Path, limit_mb: int = MAX_TEXT_MB) -> Iterator[tuple[str, str]]:
    """Each line that is not empty, after its place as a message gives it."""
    for number, line in enumerate(io.StringIO(read_text(path, limit_mb), newline=None), 1):
        if line := line.strip():
            yield f"{path}, line {number}", line


def column_key(name: str) -> str:
    """A column's name in lower case, with one underscore for each run of other signs."""
    return _SIGNS.sub("_", name.lower()).strip("_") or name.strip()


def read_rows(
    path: str | Path, known: dict[str, str], needed: set[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    """The line number and cells of each row of a table, by column name.

    The header is the first row that names all ``needed`` columns, under whichever separator does
    so. ``known`` maps each accepted spelling of a name, as its ``column_key``, to the name itself.
    """
    stream = io.StringIO(read_text(path, MAX_TABLE_MB), newline="")
    try:
        reader, names = _header(stream, known, needed, path)
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells[len(names) :]):
                raise PolezeroError(
                    f"{path}, line {reader.line_num}: more cells than the header has names. "
                    "Put quotes around a cell that holds the separator."
                )
            if any(
                "\n" in cell and len(cell.split(reader.dialect.delimiter)) > len(names)
                for cell in cells
            ):
                raise csv.Error(f"a quote before line {reader.line_num} swallows other rows")
            if any(cells) and not _is_header(cells, names, known):
                cells += [""] * (len(names) - len(cells))
                yield reader.line_num, {n: c for n, c in zip(names, cells, strict=False) if n}
    except csv.Error as error:
        raise PolezeroError(f"{path} is not valid CSV: {error}. Check its quotes.") from error


def seconds(text: str, place: str) -> float:
    """Parse a time with a decimal point or comma. ``place`` says where it stood, for errors."""
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise PolezeroError(f"{place}: {text[:40]!r} is not a time. Write it as a plain number.")
    return value


def _names(row: list[str], known: dict[str, str]) -> list[str]:
    return [known.get(column_key(cell), cell.strip()) for cell in row]


def _is_header(cells: list[str], names: list[str], known: dict[str, str]) -> bool:
    """Tables that were joined repeat it. The first cell settles nearly every row."""
    return _names(cells[:1], known) == names[:1] and _names(cells, known) == names


def _header(
    stream: io.StringIO, known: dict[str, str], needed: set[str], path: str | Path
) -> tuple[Any, list[str]]:
    for separator in ",;\t|":
        stream.seek(0)
        reader = csv.reader(stream, delimiter=separator, skipinitialspace=True)
        for row in islice(reader, _TITLE_ROWS):
            names = _names(row, known)
            if needed <= set(names):
                counts = Counter(name.lower() for name in names if name)
                if repeated := {name for name, count in counts.items() if count > 1}:
                    raise PolezeroError(f"{path} has two columns for {min(repeated)}. Keep one.")
                return reader, names
    raise PolezeroError(
        f"{path} has no header row that names {', '.join(sorted(needed))}. Add one."
    )
