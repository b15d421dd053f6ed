"""Annotation files of every kind, as tiers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from polezero_fast.corpus.recording import Interval, Tier
from polezero_fast.corpus.text import read_rows, read_text, seconds
from polezero_fast.corpus.textgrid import read_textgrid
from polezero_fast.errors import PolezeroError

# Where several lie beside one recording, the first of these is used.
ANNOTATION_SUFFIXES = (".textgrid", ".phn", ".ctm", ".csv", ".tsv", ".lab")
TIME_COLUMNS = {
    **dict.fromkeys(("start", "start_s", "start_time"), "start"),
    **dict.fromkeys(("end", "end_s", "end_time"), "end"),
}
_SEGMENT_COLUMNS = {
    **TIME_COLUMNS,
    **dict.fromkeys(("begin", "xmin", "tmin"), "start"),
    **dict.fromkeys(("stop", "xmax", "tmax"), "end"),
    **dict.fromkeys(("label", "phone", "text"), "label"),
    **dict.fromkeys(("recording", "file", "path"), "recording"),
    **dict.fromkeys(("tier", "type"), "tier"),
    "speaker": "speaker",
}
_HTK_UNITS_PER_S = 10_000_000


def read_annotation(path: str, sample_rate: int) -> list[Tier]:
    """Read a file's interval tiers. ``sample_rate`` gives the unit of a TIMIT file's times."""
    match Path(path).suffix.lower():
        case ".textgrid":
            tiers = read_textgrid(path)
        case ".phn":
            tiers = _read_counted(path, sample_rate, "samples")
        case ".lab":
            tiers = _read_counted(path, _HTK_UNITS_PER_S, "100 ns")
        case ".ctm":
            tiers = _read_ctm(path)
        case ".csv" | ".tsv":
            tiers = _read_table(path)
        case _:
            raise PolezeroError(
                f"{path} is no kind of annotation that can be read. "
                f"Use one of: {', '.join(ANNOTATION_SUFFIXES)}."
            )
    for tier in tiers:
        for start, end, label in tier.intervals:
            if end < start:
                raise PolezeroError(
                    f"{path}: {label[:40]!r} ends at {end:g} s, before it starts at {start:g} s. "
                    "Correct the times."
                )
    return tiers


def _fields(path: str) -> Iterator[tuple[str, list[str]]]:
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if (fields := line.split()) and not fields[0].startswith((";;", "#")):
            yield f"{path}, line {number}", fields


def _read_counted(path: str, units_per_s: int, unit: str) -> list[Tier]:
    intervals = []
    for place, fields in _fields(path):
        if len(fields) < 3 or not all(f.isdecimal() and len(f) < 19 for f in fields[:2]):
            raise PolezeroError(
                f"{place} is not 'start end label' with whole numbers of {unit}. "
                "If it is a transcript, run `polezero align`; for seconds, use a CSV of segments."
            )
        start, end = (int(field) / units_per_s for field in fields[:2])
        intervals.append(Interval(start, end, fields[2]))
    return [Tier("phones", intervals)]


def _read_ctm(path: str) -> list[Tier]:
    """A tier for each channel of each recording, named for the channel."""
    tiers = defaultdict(list)
    for place, fields in _fields(path):
        if len(fields) < 5:
            raise PolezeroError(f"{place} is not 'recording channel start duration label'.")
        start, duration = (seconds(field, place) for field in fields[2:4])
        tiers[fields[0], fields[1]].append(Interval(start, round(start + duration, 9), fields[4]))
    return [Tier(channel, intervals, name) for (name, channel), intervals in tiers.items()]


def _read_table(path: str) -> list[Tier]:
    tiers = defaultdict(list)
    for line, row in read_rows(path, _SEGMENT_COLUMNS, {"start", "end", "label"}):
        start, end = (seconds(row[name], f"{path}, line {line}") for name in ("start", "end"))
        name = " - ".join(filter(None, [row.get("speaker"), row.get("tier") or "phones"]))
        tiers[name, row.get("recording") or None].append(Interval(start, end, row["label"]))
    return [Tier(name, intervals, recording) for (name, recording), intervals in tiers.items()]
