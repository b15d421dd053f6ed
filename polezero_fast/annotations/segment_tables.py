"""Annotations as spreadsheets: a row for each interval."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from polezero_fast.annotations.intervals import Interval, Tier
from polezero_fast.annotations.trigraphs import without_trigraphs
from polezero_fast.audio.reader import AUDIO_SUFFIXES
from polezero_fast.text import read_rows, seconds

TIME_COLUMNS = {
    **dict.fromkeys(("start", "start_s", "start_time"), "start"),
    **dict.fromkeys(("end", "end_s", "end_time"), "end"),
}
# What may end the name of a recording in an annotation, and is no part of it.
FILE_SUFFIXES = (*AUDIO_SUFFIXES, ".textgrid", ".lab", ".rec", ".phn")
# Where a table has several of these, the first names the recording.
_FILE_COLUMNS = (
    "recording", "path", "file_path", "filepath", "file", "filename", "file_name", "recording_id",
    "recording_name", "file_id", "fileid", "audio", "audio_file", "audio_path", "wav", "wav_file",
    "wav_path", "sound_file", "soundfile", "basename",
)  # fmt: skip
_COLUMNS = {
    **TIME_COLUMNS,
    **dict.fromkeys(("begin", "xmin", "tmin"), "start"),
    **dict.fromkeys(("stop", "xmax", "tmax"), "end"),
    **dict.fromkeys(("label", "phone", "text"), "label"),
    **dict.fromkeys(("tier", "type"), "tier"),
    **{name: name for name in ("speaker", "channel", "word", *_FILE_COLUMNS)},
}


def read_segment_table(path: str) -> list[Tier]:
    """A tier for each recording, channel, speaker and tier that the rows name."""
    tiers: dict[tuple[str, str | None, str | None], Tier] = {}
    others: dict[str, set[str]] = defaultdict(set)
    file_column, unknown = None, list[str]()
    for line, row in read_rows(path, _COLUMNS, {"start", "end", "label"}):
        if not tiers:
            unknown = [name for name in row if name not in _COLUMNS]
            file_column = _file_column(row, unknown)
        start, end = (seconds(row[name], f"{path}, line {line}") for name in ("start", "end"))
        name = " - ".join(filter(None, [row.get("speaker"), row.get("tier") or "phones"]))
        key = name, row[file_column] if file_column else None, row.get("channel") or None
        if key not in tiers:
            tiers[key] = Tier(name, [], *key[1:], [] if "word" in row else None, others)
        tiers[key].intervals.append(Interval(start, end, without_trigraphs(row["label"])))
        if (words := tiers[key].words) is not None:
            words.append(without_trigraphs(row["word"]))
        for column in () if file_column else unknown:
            others[column].add(row[column])
    return list(tiers.values())


def _file_column(row: dict[str, str], unknown: Sequence[str]) -> str | None:
    """By its name or, failing that, by a file's name in the first row."""
    by_content = (name for name in unknown if row[name].lower().endswith(FILE_SUFFIXES))
    return next((name for name in _FILE_COLUMNS if name in row), next(by_content, None))
