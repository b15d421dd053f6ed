"""The cells of users' tables of trials, as names, keys, channels and numbers."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polezero_fast.features.arrow import as_arrow, as_numpy, text_array

KEY_WORDS = {"target": 1, "tgt": 1, "tar": 1, "genuine": 1, "same": 1, "true": 1} | dict.fromkeys(
    ("nontarget", "non-target", "non_target", "imp", "impostor", "non", "different", "false"), 0
)
KEYS = (
    KEY_WORDS
    | dict.fromkeys(("1", "1.0", "1,0", "t", "yes", "y", "ss", "same speaker"), 1)
    | dict.fromkeys(("0", "0.0", "0,0", "-1", "f", "no", "n", "ds", "different speaker"), 0)
)
MISSING = ("", "na", "nan", "-nan", "n/a", "#n/a", "null", "none", "\\n")

_NUMBER = r"(?i)^[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf|infinity)$"


class Coded(NamedTuple):
    """A column of text, as its distinct values and an index into them for each row.

    Trials far outnumber names, so whatever is done to text is done to the values.
    """

    values: list[str]
    codes: np.ndarray

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> Coded:
        """Numbers become their text, so that 19 is "19". A null becomes ""."""
        encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
        distinct = encoded.dictionary
        if pa.types.is_floating(distinct.type):
            distinct = pc.if_else(pc.is_nan(distinct), None, distinct)
        raw = cls(
            [v or "" for v in distinct.cast(pa.string()).to_pylist()], as_numpy(encoded.indices)
        )
        return raw.mapped(lambda value: unicodedata.normalize("NFC", value.strip()))

    @classmethod
    def listing(cls, texts: Iterable[str]) -> Coded:
        """Values in order of first appearance."""
        numbers: dict[str, int] = {}
        codes = np.fromiter((numbers.setdefault(text, len(numbers)) for text in texts), np.int32)
        return cls(list(numbers), codes)

    def mapped(self, change: Callable[[str], str]) -> Coded:
        """Values that become equal are merged."""
        changed = Coded.listing(map(change, self.values))
        return Coded(changed.values, changed.codes[self.codes])

    def numbered(self, number: Callable[[str], int]) -> np.ndarray:
        """A number for each row."""
        return np.array([number(value) for value in self.values], np.int32)[self.codes]

    def at(self, row: int | np.integer) -> str:
        """One row's text."""
        return self.values[self.codes[row]]

    def take(self, rows: np.ndarray) -> Coded:
        """Only these rows."""
        return Coded(self.values, self.codes[rows])

    def tolist(self) -> list[str]:
        """Every row's text."""
        return np.array(self.values, object)[self.codes].tolist()

    def arrow(self) -> pa.Array:
        """With nulls for empty text."""
        return text_array([value or None for value in self.values]).take(as_arrow(self.codes))


def numbers(column: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """The values, with NaN where one is missing, and the rows that hold no clear number."""
    if not pa.types.is_string(column.type):
        try:
            return as_numpy(column.cast(pa.float64(), safe=False)), np.array([], int)
        except pa.ArrowNotImplementedError:
            return np.full(len(column), np.nan), np.arange(len(column))
    try:
        return as_numpy(column.cast(pa.float64())), np.array([], int)
    except pa.ArrowInvalid:
        text = pc.replace_substring(pc.utf8_trim_whitespace(column), "\N{MINUS SIGN}", "-")
    clear = pc.match_substring_regex(text, _NUMBER)
    commas = pc.and_(clear, pc.match_substring(text, ","))
    if pc.any(commas).as_py() and not _decimal_commas(text.filter(clear)):
        clear = pc.and_not(clear, commas)
    values = pc.if_else(clear, pc.replace_substring(text, ",", "."), None).cast(pa.float64())
    fine = pc.or_(clear, pc.is_in(pc.utf8_lower(text), text_array(MISSING))).fill_null(True)
    return as_numpy(values), np.flatnonzero(~np.asarray(fine))


def _decimal_commas(text: pa.ChunkedArray) -> bool:
    """Not where 1,234 stands beside 0.5, nor where every number could be whole, as in 987."""

    def share(pattern: str) -> float:
        return pc.mean(pc.match_substring_regex(text, pattern)).as_py()

    return share(r"\.") == 0 and share(r"^[-+]?(0|[1-9]\d{0,2}(,\d{3})?)$") < 1
