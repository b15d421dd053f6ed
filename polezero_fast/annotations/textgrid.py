"""Praat TextGrids. Every text form is a stream of numbers and strings."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from polezero_fast.annotations.intervals import Interval, Tier
from polezero_fast.annotations.trigraphs import without_trigraphs
from polezero_fast.errors import PolezeroError
from polezero_fast.text import read_text

# Skips names, "[3]" and "! comments", then takes a string, or else a word that starts as a number.
_VALUE = re.compile(
    r"""(?:[^"\d.+\-\[!]++|\[[^\]"\n]*+\]?|![^\n]*+)*+("(?:[^"]++|"")*+"|[^\s"!]++|"|\Z)"""
)


def read_textgrid(path: str) -> list[Tier]:
    """Read a TextGrid's interval tiers. Point tiers are skipped."""
    with Path(path).open("rb") as file:
        if file.read(12) == b"ooBinaryFile":
            raise PolezeroError(f"{path} is a binary TextGrid. In Praat, save it as a text file.")
    values = iter(_VALUE.findall(read_text(path)))
    try:
        form = _string(values)
        chronological = form == "Praat chronological TextGrid text file"
        if not chronological and not (
            form.startswith("ooTextFile") and _string(values) == "TextGrid"
        ):
            raise ValueError("its first two lines do not say that it is one")
        _number(values), _number(values)
        count = _count(values)
        tiers = _interleaved(values, count) if chronological else _in_turn(values, count)
        if next(values, ""):
            raise ValueError("it holds more than its sizes say")
    except ValueError as error:
        raise PolezeroError(
            f"{path} is not a valid TextGrid: {error}. Open it in Praat and save it again."
        ) from error
    return [tier for tier in tiers if tier is not None]


def textgrid_text(tiers: Sequence[Tier], duration_s: float) -> str:
    """A TextGrid in Praat's long text form, with empty intervals in the gaps."""
    extent = ["xmin = 0", f"xmax = {duration_s}"]
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *extent]
    lines += ["tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for n, tier in enumerate(tiers, 1):
        filled, time = [], 0.0
        for start, end, label in [*tier.intervals, Interval(duration_s, duration_s, "")]:
            start, end = min(max(start, time), duration_s), min(max(end, time), duration_s)
            filled += [i for i in ((time, start, ""), (start, end, label)) if i[1] > i[0]]
            time = end
        head = ['class = "IntervalTier"', f"name = {_quoted(tier.name)}", *extent]
        lines.append(f"    item [{n}]:")
        lines += [f"        {line}" for line in (*head, f"intervals: size = {len(filled)}")]
        for m, (start, end, label) in enumerate(filled, 1):
            fields = f"xmin = {start}", f"xmax = {end}", f"text = {_quoted(label)}"
            lines += [f"        intervals [{m}]:", *(f"            {field}" for field in fields)]
    return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _in_turn(values: Iterator[str], count: int) -> list[Tier | None]:
    """The long and short forms: each tier with its items."""
    tiers = []
    for _ in range(count):
        tiers.append(tier := _empty_tier(values))
        _add_items(tier, values, _count(values))
    return tiers


def _interleaved(values: Iterator[str], count: int) -> list[Tier | None]:
    """The chronological form: all tiers, then each item after its tier's number."""
    tiers = [_empty_tier(values) for _ in range(count)]
    while value := next(values, ""):
        if not 1 <= (number := _count(iter([value]))) <= count:
            raise _unexpected(value, "a tier's number")
        _add_items(tiers[number - 1], values, 1)
    return tiers


def _empty_tier(values: Iterator[str]) -> Tier | None:
    """None for a tier of points."""
    kind, name = _string(values), _string(values)
    _number(values), _number(values)
    if kind not in ("IntervalTier", "TextTier"):
        raise ValueError(f"{kind[:40]!r} is no kind of tier")
    return Tier(name, []) if kind == "IntervalTier" else None


def _add_items(tier: Tier | None, values: Iterator[str], count: int) -> None:
    """An interval is two numbers and a text, and a point is one number and a text."""
    width = 2 if tier is None else 3
    fields = list(islice(values, min(width * count, sys.maxsize)))
    *times, texts = (fields[n::width] for n in range(width))
    # Neighbours share their boundaries and labels recur, so each is converted only once.
    numbers = {value: _as_number(value) for value in dict.fromkeys(chain(*times))}
    labels = {value: _as_string(value) for value in dict.fromkeys(texts)}
    if len(fields) < width * count:
        raise _unexpected("", "an item")
    if tier is not None:
        starts, ends = (map(numbers.__getitem__, own) for own in times)
        tier.intervals.extend(map(Interval, starts, ends, map(labels.__getitem__, texts)))


def _unexpected(value: str, wanted: str) -> ValueError:
    return ValueError(f"{value[:40]} stands where {wanted} should" if value else "it ends early")


def _string(values: Iterator[str]) -> str:
    return _as_string(next(values, ""))


def _number(values: Iterator[str]) -> float:
    return _as_number(next(values, ""))


def _as_string(value: str) -> str:
    if len(value) < 2 or value[0] != '"':
        raise _unexpected(value, "a quoted text")
    return without_trigraphs(value[1:-1].replace('""', '"').replace("\r\n", "\n")).strip()


def _as_number(value: str) -> float:
    try:
        number = float(value.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise _unexpected(value, "a number")
    return number


def _count(values: Iterator[str]) -> int:
    number = _number(values)
    if number < 0 or not number.is_integer():
        raise _unexpected(str(number), "a size")
    return int(number)
