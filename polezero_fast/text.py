"""Users' text files: bytes to text, and spreadsheets to rows."""

from __future__ import annotations

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from operator import eq
from pathlib import Path
from typing import Any

import pyarrow as pa
from charset_normalizer import from_bytes

from polezero_fast.errors import PolezeroError

MAX_TEXT_MB = 128
MAX_TABLE_MB = 1024
_SEPARATORS = ",;\t|"
# The header is sought in so many rows, and so much text.
_TITLE_ROWS, _HEADER_CHARACTERS = 30, 2**20
_SIGNS = re.compile(r"[\W_]+")

Naming = Callable[[list[str]], list[str] | None]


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


class CsvTable:
    """A user's table, under whichever separator it has, and with any title above its header.

    Attributes:
        names: Our name for each column. A column whose name is empty is passed over.
    """

    def __init__(self, path: str | Path, text: str, naming: Naming) -> None:
        """``naming`` gives our names for a row's cells, or None if that row is no header."""
        self._path, self._text, self._naming = path, text, naming
        self.names: list[str] = []
        for self._separator in _SEPARATORS:
            reader = self._reader(text[:_HEADER_CHARACTERS])
            with suppress(csv.Error):  # a quote that is never closed, under this separator
                for row in islice(reader, _TITLE_ROWS):
                    if names := naming(row):
                        self.names, self._header, self._header_line = names, row, reader.line_num
                        return

    def rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        """The line number and cells of each row that is neither empty nor the header again."""
        reader, names, header = self._reader(self._text), self.names, _folded(self._header)
        try:
            while reader.line_num < self._header_line:
                next(reader)
            for row in reader:
                cells = [cell.strip() for cell in row]
                if any(cells[len(names) :]):
                    raise PolezeroError(
                        f"{self._path}, line {reader.line_num}: more cells than the header has "
                        "names. Put quotes around a cell that holds the separator."
                    )
                if any("\n" in c and len(c.split(self._separator)) > len(names) for c in cells):
                    raise csv.Error(f"a quote before line {reader.line_num} swallows other rows")
                is_header = any(map(eq, _folded(cells), header)) and self._naming(cells) == names
                if any(cells) and not is_header:
                    cells += [""] * (len(names) - len(cells))
                    yield reader.line_num, {n: c for n, c in zip(names, cells, strict=False) if n}
        except csv.Error as error:
            raise PolezeroError(
                f"{self._path} is not valid CSV: {error}. Check its quotes."
            ) from error

    def columns(self) -> dict[str, pa.ChunkedArray]:
        """The same cells by column, though perhaps with spaces around them."""
        if (columns := self._regular_columns()) is not None:
            return columns
        cells: dict[str, list[str]] = {name: [] for name in self.names if name}
        for _, row in self.rows():
            for name, column in cells.items():
                column.append(row[name])
        return {name: pa.chunked_array([column], pa.string()) for name, column in cells.items()}

    def _reader(self, text: str) -> Any:
        stream = io.StringIO(text, newline="")
        return csv.reader(stream, delimiter=self._separator, skipinitialspace=True)

    def _regular_columns(self) -> dict[str, pa.ChunkedArray] | None:
        """Arrow splits a table far faster, if it has nothing that ``rows`` has a rule for."""
        import pyarrow.compute as pc
        import pyarrow.csv

        if self._header_line > 1:
            return None
        places = [str(n) for n in range(len(self.names))]
        # Arrow's own memory: if its threads free Python's while the interpreter exits, it aborts.
        copy = pa.BufferOutputStream()
        copy.write(self._text.encode())
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(copy.getvalue()),
                pyarrow.csv.ReadOptions(column_names=places, skip_rows=1, use_threads=False),
                pyarrow.csv.ParseOptions(delimiter=self._separator, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(places, pa.string())),
            )
        except pa.ArrowInvalid:
            return None
        named = [n for n, name in enumerate(self.names) if name]
        firsts = pc.utf8_trim_whitespace(table[named[0]])
        if any(
            pc.index(firsts, cell).as_py() >= 0 for cell in ("", self._header[named[0]].strip())
        ):
            return None  # an empty row, or the header again
        if '"' in self._text and any(
            pc.any(pc.match_substring_regex(column, '["\n\r]')).as_py() for column in table.columns
        ):
            return None
        return {self.names[n]: table[n] for n in named}


def read_rows(
    path: str | Path, known: dict[str, str], needed: set[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    """The ``CsvTable.rows`` of a file, whose header is the first row with all ``needed`` names.

    ``known`` maps each accepted spelling of a name, as its ``column_key``, to the name itself.
    """

    def naming(row: list[str]) -> list[str] | None:
        names = [known.get(column_key(cell), cell.strip()) for cell in row]
        return names if needed <= set(names) else None

    table = CsvTable(path, read_text(path, MAX_TABLE_MB), naming)
    if not table.names:
        raise PolezeroError(
            f"{path} has no header row that names {', '.join(sorted(needed))}. Add one."
        )
    check_distinct([name.lower() for name in table.names], path)
    return table.rows()


def check_distinct(names: list[str], path: object) -> None:
    """Refuse a table that has two columns of one name."""
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise PolezeroError(f"{path} has two columns for {min(repeated)}. Keep one.")


def seconds(text: str, place: str) -> float:
    """Parse a time with a decimal point or comma. ``place`` says where it stood, for errors."""
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise PolezeroError(f"{place}: {text[:40]!r} is not a time. Write it as a plain number.")
    return value


def _folded(cells: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]
