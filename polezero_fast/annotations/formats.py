"""Annotation files of every kind, as tiers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from polezero_fast.annotations.htk import read_lab, read_mlf
from polezero_fast.annotations.intervals import Interval, Tier
from polezero_fast.annotations.mfa_json import read_json
from polezero_fast.annotations.segment_tables import read_segment_table
from polezero_fast.annotations.textgrid import read_textgrid
from polezero_fast.errors import PolezeroError
from polezero_fast.text import read_lines, seconds

# Where several lie beside one recording, the first of these is used.
ANNOTATION_SUFFIXES = (".textgrid", ".phn", ".ctm", ".csv", ".tsv", ".json", ".mlf", ".lab")


def read_annotation(path: str, sample_rate: int) -> list[Tier]:
    """Read a file's interval tiers. ``sample_rate`` gives the unit of a TIMIT file's times."""
    match Path(path).suffix.lower():
        case ".textgrid":
            tiers = read_textgrid(path)
        case ".phn":
            tiers = [_read_timit(path, "phones", sample_rate)]
            if words := timit_words(path):
                tiers.append(_read_timit(words, "words", sample_rate))
        case ".lab" | ".rec":
            tiers = read_lab(path)
        case ".mlf":
            tiers = read_mlf(path)
        case ".ctm":
            tiers = _read_ctm(path)
        case ".csv" | ".tsv":
            tiers = read_segment_table(path)
        case ".json":
            tiers = read_json(path)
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


def timit_words(path: str) -> str | None:
    """The .WRD file beside a .PHN file, if there is one."""
    beside = (path[:-3] + suffix for suffix in ("WRD", "wrd") if path.lower().endswith(".phn"))
    return next((words for words in beside if Path(words).is_file()), None)


def _fields(path: str) -> Iterator[tuple[str, list[str]]]:
    for place, line in read_lines(path):
        if not line.startswith((";;", "#")):
            yield place, line.split()


def _read_timit(path: str, name: str, sample_rate: int) -> Tier:
    intervals = []
    for place, fields in _fields(path):
        if len(fields) < 3 or not all(f.isdecimal() and len(f) < 19 for f in fields[:2]):
            raise PolezeroError(
                f"{place} is not 'start end label' with whole numbers of samples. "
                "If its times are seconds, name the file .lab."
            )
        start, end = (int(field) / sample_rate for field in fields[:2])
        intervals.append(Interval(start, end, fields[2]))
    return Tier(name, intervals)


def _read_ctm(path: str) -> list[Tier]:
    """A tier for each channel of each recording, named for the channel."""
    tiers = defaultdict(list)
    for place, fields in _fields(path):
        if len(fields) < 5:
            raise PolezeroError(f"{place} is not 'recording channel start duration label'.")
        start, duration = seconds(fields[2], place), seconds(fields[3], place)
        tiers[fields[0], fields[1]].append(Interval(start, round(start + duration, 9), fields[4]))
    return [Tier(side, intervals, name, side) for (name, side), intervals in tiers.items()]
