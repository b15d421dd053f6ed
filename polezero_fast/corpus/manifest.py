"""Manifests: a table with a row for each recording."""

from __future__ import annotations

import os
from pathlib import Path

from polezero_fast.annotations.segment_tables import TIME_COLUMNS
from polezero_fast.audio.reader import parse_channel
from polezero_fast.corpus.recording import Recording
from polezero_fast.errors import PolezeroError
from polezero_fast.text import read_rows, seconds

_NAMES = (
    "path", "recording", "speaker", "channel", "annotation", "session", "condition", "sex", "role",
    "labelled_by",
)  # fmt: skip
_KNOWN = {name: name for name in _NAMES} | TIME_COLUMNS


def read_manifest(path: Path) -> list[Recording]:
    """The recordings that a manifest lists. Every cell stays text."""
    recordings = []
    for line, row in read_rows(path, _KNOWN, {"path"}):
        place = f"{path}, line {line}"
        if not row["path"]:
            raise PolezeroError(f"{place} has no path. Fill it in, or remove the row.")
        try:
            channel = parse_channel(row["channel"]) if row.get("channel") else None
        except PolezeroError as error:
            raise PolezeroError(f"{place}: {error}") from error
        start, end, annotation = (row.pop(name, "") for name in ("start", "end", "annotation"))
        recordings.append(
            Recording(
                path=located(row.pop("path"), path.parent),
                name=row.pop("recording", ""),
                speaker=row.pop("speaker", "") or None,
                channel=channel,
                annotation=located(annotation, path.parent) if annotation else None,
                start_s=seconds(start, place) if start else 0.0,
                end_s=seconds(end, place) if end else None,
                columns=row,
            )
        )
    return recordings


def located(written: str, folder: Path) -> str:
    """The absolute form of a path as someone typed it, on any system."""
    return os.path.normpath(folder / os.path.expanduser(written.replace("\\", "/")))  # noqa: PTH111
