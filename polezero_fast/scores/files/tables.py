"""A file with a row for each trial, from any program: CSV, Parquet or a list with no header."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from polezero_fast.audio.reader import parse_channel
from polezero_fast.errors import PolezeroError
from polezero_fast.scores.files.cells import KEYS, MISSING, Coded, numbers
from polezero_fast.scores.files.headerless import named_by_content, split_fields
from polezero_fast.store.files import FilePath, arrow_file, check_stamp
from polezero_fast.store.scores import header_of
from polezero_fast.store.spreadsheet import unescaped
from polezero_fast.text import MAX_TABLE_MB, CsvTable, check_distinct, read_text

Columns = dict[str, pa.ChunkedArray]

MAX_ROWS = 100_000_000
# Spellings of each column, in lower case without separators. The first that a table has is used.
SPELLINGS = {
    "enrol": "enrol enroll enrolment enrollment enrolid enrollid modelid model known utt1 file1",
    "test": "test testid segmentid segment questioned probe utt2 file2",
    "target": "target targettype istarget key label truth same samespeaker issame trialstatus",
    "side": "side",
    "channel": "channel",
    "enrol_speaker": "enrolspeaker enrollspeaker enrolspk enrollspk speaker1 spk1",
    "test_speaker": "testspeaker testspk speaker2 spk2",
    "reason": "reason",
    "system": "system",
    "condition": "condition",
}

_WITH_SIDE = re.compile(r"(.+):([AaBb])")


@dataclass(frozen=True, eq=False)
class Table:
    """One file's trials.

    Attributes:
        enrol, test: The names on each side.
        channel: Of each test, counted from 1, or 0 where it is not given.
        columns: The others, those in ``SPELLINGS`` under our names for them.
    """

    path: FilePath
    enrol: Coded
    test: Coded
    channel: np.ndarray
    columns: Columns

    def place(self, row: int | np.integer) -> str:
        """For a message. Names find a row in any kind of file."""
        return f"{self.path}, trial {self.enrol.at(row)!r} against {self.test.at(row)!r}"

    def text(self, name: str) -> Coded | None:
        """A column, if it is there, with "" for NA and the like."""
        if name not in self.columns:
            return None
        coded = _coded(self.columns[name], name, self.path)
        return coded.mapped(lambda value: "" if value.lower() in MISSING else value)

    def key(self) -> np.ndarray | None:
        """1 for a target trial, 0 for a non-target and -1 for an empty cell, if there is a key."""
        if (text := self.text("target")) is None:
            return None
        key = text.numbered(lambda value: KEYS.get(value.lower(), -2) if value else -1)
        if key.min() < -1:
            raise PolezeroError(
                f"{self.place(key.argmin())}: {text.at(key.argmin())[:40]!r} is no key. Write "
                "target or nontarget, or 1 or 0. If that column is not the key, rename it."
            )
        return key

    def scores(self, name: str) -> np.ndarray:
        """A column of scores, with NaN where there is none."""
        values, unclear = numbers(self.columns[name])
        if len(unclear) or len(unclear := np.flatnonzero(np.isinf(values))):
            cell = str(self.columns[name][int(unclear[0])])
            raise PolezeroError(
                f"{self.place(unclear[0])}: the {name} {cell[:40]!r} is not plainly a finite "
                "number. Write it like -1.5, or leave it empty."
            )
        return values


def read_table(path: FilePath, layouts: Sequence[str]) -> Table:
    """Read any of the forms. ``layouts`` are those that a file without a header may have."""
    if not Path(path).is_file():
        raise PolezeroError(f"{path} does not exist, or is no file. Check the path.")
    with Path(path).open("rb") as file:
        start = file.read(4)
    if start == b"PAR1" or Path(path).suffix.lower() == ".parquet":
        columns = _parquet(path)
    elif start.startswith((b"PK\3\4", b"\x1f\x8b")):
        raise PolezeroError(f"{path} is a workbook or is compressed. Save it as plain CSV.")
    else:
        columns = _text(path, layouts)
    enrol, test = (_coded(columns.pop(side), side, path) for side in ("enrol", "test"))
    if not len(enrol.codes):
        raise PolezeroError(f"{path} lists no trial. Add a row for each.")
    table = Table(path, enrol, *_channels(test, columns, path), columns)
    for names in (enrol, test):
        if "" in names.values:
            row = (names.codes == names.values.index("")).argmax()
            raise PolezeroError(f"{table.place(row)} lacks a name. Fill it in, or remove the row.")
    return table


def with_sides(test: Coded, channel: np.ndarray) -> Coded:
    """Names that tell the channels of one file apart: ``call`` and, as NIST writes, ``call:B``."""
    if channel.max() <= 1:
        return test
    width = int(channel.max()) + 1
    pairs, codes = np.unique(test.codes * np.int64(width) + channel, return_inverse=True)
    names = (
        test.values[name] + {0: "", 1: "", 2: ":B"}.get(side, f":{side}")
        for name, side in (divmod(pair, width) for pair in pairs.tolist())
    )
    return Coded.listing(names).take(codes)


def _channels(test: Coded, columns: Columns, path: FilePath) -> tuple[Coded, np.ndarray]:
    for name in ("side", "channel"):
        if name in columns:
            try:
                sides = _coded(columns[name], name, path)
                return test, sides.numbered(lambda side: parse_channel(side) if side else 0)
            except PolezeroError as error:
                if name == "side":  # whereas a channel may be a kind of transmission
                    raise PolezeroError(f"{path}, column side: {error}") from error
    found = {name: match for name in test.values if (match := _WITH_SIDE.fullmatch(name))}
    channel = test.numbered(lambda name: parse_channel(found[name][2]) if name in found else 0)
    return test.mapped(lambda name: found[name][1] if name in found else name), channel


def _coded(column: pa.ChunkedArray, name: str, path: FilePath) -> Coded:
    try:
        return Coded.of(column)
    except (pa.ArrowException, UnicodeError) as error:
        raise PolezeroError(f"{path}: {name} holds {column.type}. Store it as text.") from error


def _our_names(header: Sequence[str], path: FilePath) -> list[str] | None:
    """The header with our names for the columns that we know, or None if it is no header."""
    names = [name.strip() for name in header]
    plain = [re.sub(r"[\W_]", "", name.lower()) for name in names]
    found = {
        ours: spelling
        for ours, spellings in SPELLINGS.items()
        if (spelling := next((s for s in spellings.split() if s in plain), None))
    }
    if "enrol" not in found or "test" not in found:
        return None
    renamed = {spelling: ours for ours, spelling in found.items()}
    names = [renamed.get(spelling, name) for spelling, name in zip(plain, names, strict=True)]
    check_distinct(names, path)
    return names


def _parquet(path: FilePath) -> Columns:
    try:
        with arrow_file(path) as file:
            parquet = pq.ParquetFile(file, page_checksum_verification=True)
            if {"kind", "format_version"} <= (header := header_of(parquet.schema_arrow)).keys():
                check_stamp(header, "scores", path)
            if parquet.metadata.num_rows > MAX_ROWS:
                raise PolezeroError(f"{path} is over the limit of {MAX_ROWS:,} rows. Split it.")
            if (names := _our_names(parquet.schema_arrow.names, path)) is None:
                raise PolezeroError(
                    f"{path} has the columns {', '.join(parquet.schema_arrow.names[:12])}. "
                    "Name those of the two sides enrol and test."
                )
            return dict(zip(names, map(_plain, parquet.read().columns), strict=True))
    except (pa.ArrowException, OSError) as error:
        raise PolezeroError(f"{path} is damaged, or is not Parquet. Write it again.") from error


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Whichever way pandas or polars stored it."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    textual = column.type in (pa.large_string(), pa.string_view(), pa.null())
    return column.cast(pa.string()) if textual else column


def _text(path: FilePath, layouts: Sequence[str]) -> Columns:
    text = read_text(Path(path), MAX_TABLE_MB)
    if (table := CsvTable(Path(path), text, partial(_our_names, path=path))).names:
        return {name: unescaped(column) for name, column in table.columns().items()}
    fields = split_fields(text, path)
    if names := _our_names([field[0].as_py() for field in fields], path):
        return {name: field[1:] for name, field in zip(names, fields, strict=True)}
    return named_by_content(fields, layouts, path)
