"""HTK's label files and master label files, and the .lab files of tools that count seconds."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise, takewhile
from statistics import median
from typing import NamedTuple

from polezero_fast.annotations.intervals import Interval, Tier
from polezero_fast.errors import PolezeroError
from polezero_fast.text import decoded, read_lines, seconds

_UNITS_PER_S = 10_000_000
# No usual label is shorter than 2 ms, or longer than 20,000 s, so this parts the two units.
_LEAST_UNITS = 20_000
_NUMBER = re.compile(r"[-+]?(?:\d++[.,]?+\d*+|[.,]\d++)(?:[eE][-+]?\d++)?")
_FIELD = re.compile(r"""(["'])((?:\\.|(?!\1)[^\\\s]| )*+)\1(?!\S)|(\S++)""")
_ESCAPES = re.compile(r"((?:\\[0-3][0-7]{2})++)|\\(.)")
_STATE = re.compile(r"s\d+|.+\[\d+\]")
_REDIRECTION = re.compile(r"\s[-=]>\s")
_MOST_LEVELS = 8

Lines = Sequence[tuple[str, str]]  # each after its place


class _Row(NamedTuple):
    start: float
    end: float
    rest: str


def read_lab(path: str) -> list[Tier]:
    """Read one transcription: HTK's, Audacity's or WaveSurfer's in seconds, or ESPS's."""
    lines = list(read_lines(path))
    texts = [line for _, line in lines]
    if texts[:1] == ["#!MLF!#"] and texts[1:] and texts[1].startswith('"'):
        return read_mlf(path)
    if "#" in texts and _is_esps(body := lines[texts.index("#") + 1 :]):
        return [_esps(body)]
    return _transcription([line for line in lines if not line[1].startswith((";;", "#"))], None)


def read_mlf(path: str) -> list[Tier]:
    """Read a master label file. Each tier's ``recording`` is its pattern."""
    tiers, seen = [], set()
    lines = (line for line in read_lines(path) if line[1] != "#!MLF!#")
    for place, pattern in lines:
        if _REDIRECTION.search(pattern):
            raise PolezeroError(
                f"{place} points to a folder of label files. Give that folder to --annotations."
            )
        name = pattern.strip('"') if re.search(r"\\[^0-3]", pattern) else next(_fields(pattern))
        if name in seen:
            raise PolezeroError(f"{place} labels {name[:80]} a second time. Keep one.")
        seen.add(name)
        tiers += _transcription(list(takewhile(lambda line: line[1] != ".", lines)), name)
    return tiers


def _is_esps(body: Lines) -> bool:
    """Its rows are 'end colour label'. Ends have a decimal point, and colours none."""
    rows = [line.split() for _, line in body]
    if not rows or not all(len(row) > 1 and row[1].lstrip("-").isdecimal() for row in rows):
        return False
    return any("." in row[0] for row in rows)


def _esps(body: Lines) -> Tier:
    ends = [seconds(line.split()[0], place) for place, line in body]
    labels = ("".join(line.split(maxsplit=2)[2:]).partition(";")[0].strip() for _, line in body)
    spans = pairwise([0.0, *ends])
    return Tier("phones", [Interval(*span, x) for span, x in zip(spans, labels, strict=True)])


def _transcription(lines: Lines, recording: str | None) -> list[Tier]:
    """A tier for each level. Of alternatives, which /// parts, the first is the best."""
    rows = [_row(*line) for line in takewhile(lambda line: line[1] != "///", lines)]
    lengths = [row.end - row.start for row in rows if row.end > row.start]
    if lengths and median(lengths) < _LEAST_UNITS:
        if all(row.start.is_integer() and row.end.is_integer() for row in rows) and not any(
            "." in "".join(line.split()[:2]) for _, line in lines
        ):
            raise PolezeroError(
                f"{lines[0][0]}: the times are too small for HTK's units of 100 ns. Write seconds "
                "with a decimal point or, if they count samples, name the file .PHN."
            )
        intervals = [Interval(*row[:2], _plain_label(row.rest)) for row in rows]
        return [Tier("phones", intervals, recording)]
    levels = _levels(rows)
    names = ["phones", "words"]
    if len(levels) > 1 and all(_STATE.fullmatch(interval.label) for interval in levels[0]):
        names.insert(0, "states")
    names += [f"level {n + 1}" for n in range(len(names), len(levels))]
    return [Tier(name, level, recording) for name, level in zip(names, levels, strict=False)]


def _row(place: str, line: str) -> _Row:
    start, end, rest, *_ = *line.split(maxsplit=2), "", ""
    if not (_NUMBER.fullmatch(start) and _NUMBER.fullmatch(end)):
        raise PolezeroError(
            f"{place} is not 'start end label'. If it is a transcript, run `polezero align`."
        )
    return _Row(seconds(start, place), seconds(end, place), rest)


def _plain_label(rest: str) -> str:
    """All the rest of a row in seconds, apart from a score."""
    *label, last = rest.rsplit(maxsplit=1) or [""]
    return label[0] if label and "." in last and _NUMBER.fullmatch(last) else rest


def _levels(rows: Sequence[_Row]) -> list[list[Interval]]:
    """A row is 'name [score] {name [score]}'. A higher name lasts until the next of its level."""
    levels: list[list[Interval]] = [[]]
    for row in rows:
        start_s, end_s = row.start / _UNITS_PER_S, row.end / _UNITS_PER_S
        names, scored = list[str](), True
        for field in _fields(row.rest):
            if scored := not scored and _NUMBER.fullmatch(field) is not None:
                continue
            names.append(field)
        names = names[:_MOST_LEVELS] or [""]
        levels += [[] for _ in names[len(levels) :]]
        for level, name in zip(levels, names, strict=False):
            level.append(Interval(start_s, end_s, name))
        for level in levels[len(names) :]:
            level[-1] = level[-1]._replace(end_s=end_s)
    return levels


def _fields(text: str) -> Iterator[str]:
    for _, quoted, bare in _FIELD.findall(text):
        yield _ESCAPES.sub(_unescaped, quoted or bare)


def _unescaped(match: re.Match[str]) -> str:
    """HTK writes each byte outside ASCII in octal."""
    if match[1] is None:
        return match[2]
    return _from_octal(match[1])


@lru_cache(maxsize=1024)
def _from_octal(codes: str) -> str:
    return decoded(bytes(int(code, 8) for code in codes.split("\\")[1:])) or codes
