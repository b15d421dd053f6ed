"""The tables that we write. ``python -m polezero_fast.store.schemas DIR`` publishes them."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from polezero_fast.features.columns import Column
from polezero_fast.features.settings import KINDS, Settings
from polezero_fast.store.chunks import CHUNK_COLUMNS
from polezero_fast.store.files import FORMAT_VERSIONS, write_text
from polezero_fast.store.tokens import token_columns

_TEXT = pa.string()

IDENTITY = [
    Column("recording", _TEXT, "", "the file's stem, with more of its path if another shares it"),
    Column("speaker", _TEXT, "", "from the manifest, the tier's name or the folder"),
    Column("segment", pa.int32(), "", "number of the interval in the recording, from 1"),
    Column("label", _TEXT, "", "the interval's label"),
    Column("segment_start_s", pa.float64(), "s", "start of the interval"),
    Column("segment_end_s", pa.float64(), "s", "end of the interval"),
]
SCORES = [
    Column("enrol", _TEXT, "", "the enrolled speaker, or a recording that has none"),
    Column("test", _TEXT, "", "the tested speaker, or a recording that has none"),
    Column("score", pa.float64(), "", "uncalibrated score; null if the sides share no label"),
    Column(
        "log10_lr", pa.float64(), "", "calibrated log10 likelihood ratio; null if it is withheld"
    ),
]
_WITHHELD = [
    Column("reason", _TEXT, "", "why log10_lr is null, and what will work; null where it is given"),
    Column("enrol_speaker", _TEXT, "", "with a trial list: whose the enrolled side is, if known"),
    Column("test_speaker", _TEXT, "", "likewise for the test side"),
    Column("target", pa.bool_(), "", "with a trial list that has a key: its answer"),
]
TRIALS = [
    Column("system", _TEXT, "", "the system, with its label where there are several"),
    Column("condition", _TEXT, "", "what the test side was recorded or sent through"),
    *SCORES,
    Column("target", pa.bool_(), "", "whether both sides are the same speaker"),
    Column("same_session", pa.bool_(), "", "whether a target trial's sides share a session"),
]
PROBLEMS = [
    Column("recording", _TEXT, "", "as in the features"),
    Column("path", _TEXT, "", "the audio file"),
    Column(
        "kind",
        _TEXT,
        "",
        "failed, empty_segment, no_match, no_labels, no_nasals or several_speakers",
    ),
    Column("reason", _TEXT, "", "what happened, and what to do"),
]


def carried_names(names: Iterable[str], measured: Iterable[str], settings: Settings) -> list[str]:
    """The names in our table of a manifest's columns, which must not be among ours."""
    others = (*IDENTITY, *token_columns(settings), *CHUNK_COLUMNS)
    ours = {*measured, *(column.name for column in others)}
    return [f"manifest_{name}" if name.lower() in ours else name for name in names]


def published() -> dict[str, str]:
    """The text of each file in data_schemas/."""
    from polezero_fast.features.kinds import measured_columns  # writing scores needs none of it

    settings = Settings(features=KINDS, auto_ceiling=True)
    features = [*IDENTITY, *measured_columns(settings), *token_columns(settings), *CHUNK_COLUMNS]
    tables = {
        "features": ("dataset", features),
        "problems": ("dataset", PROBLEMS),
        "scores": ("scores", [*SCORES, *_WITHHELD]),
        "trials": ("scores", TRIALS),
    }
    texts = {}
    for name, (kind, columns) in tables.items():
        rows = ",\n  ".join(json.dumps(c._asdict() | {"type": str(c.type)}) for c in columns)
        head = f'"format_version": {FORMAT_VERSIONS[kind]}'
        texts[f"{name}.json"] = f'{{{head}, "columns": [\n  {rows}\n]}}\n'
    return texts


if __name__ == "__main__":
    for file_name, text in published().items():
        write_text(Path(sys.argv[1], file_name), text)
