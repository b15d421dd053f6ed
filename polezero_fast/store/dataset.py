"""Reading the Parquet dataset that ``extract`` writes.

A finished dataset is a folder of Parquet files and nothing else, because Polars refuses any
other. Each file's footer holds the settings, its recordings and their problems.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from polezero_fast.corpus.audio import fingerprint
from polezero_fast.corpus.recording import Recording
from polezero_fast.corpus.segments import Selection
from polezero_fast.errors import PolezeroError
from polezero_fast.features.arrow import as_numpy
from polezero_fast.features.columns import measured_columns
from polezero_fast.features.settings import Settings, check_choice
from polezero_fast.store.files import METADATA_KEY, FilePath, arrow_file, check_stamp, stamp

PART_NAME = re.compile(r"part-\d+-of-(?P<count>\d+)-(?P<key>[0-9a-f]+)\.parquet")
# Exists while a run is unfinished, and holds its parts under a suffix that no reader takes up.
STAGING = "_unfinished"


class Problem(NamedTuple):
    """Something that gave no rows, and why. ``store.schemas.PROBLEMS`` describes the fields."""

    recording: str
    path: str
    kind: str
    reason: str


class Measured(NamedTuple):
    """A recording as it was when it was measured."""

    recording: Recording
    fingerprints: list[list[int]]  # of the audio, then of the annotation if there is one
    sample_rate: int
    duration_s: float
    # With the features ``bands``: ``features.passages.Findings``, so that no audio is needed.
    passages: list[dict[str, Any]] | None = None
    band_hz: list[float] | None = None  # only in format version 1: where its speech lies


@dataclass
class Footer:
    """The metadata of one Parquet part: how it was made, its recordings and their problems."""

    settings: Settings
    selection: Selection
    sources: str  # a hash of the corpus's paths
    weights_hash: str | None  # of the root selector; format version 1 has none
    rows: int = 0
    recordings: list[Measured] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def to_json(self) -> str:
        """The JSON that is stored in the part, and that ``read`` parses."""
        return json.dumps(
            stamp("dataset")
            | {
                "settings": self.settings.to_dict(),
                "labels": self.selection.labels,
                "tier": self.selection.tier,
                "sources": self.sources,
                "weights_hash": self.weights_hash,
                "recordings": [
                    m._asdict() | {"recording": m.recording.to_dict()} for m in self.recordings
                ],
                "problems": [problem._asdict() for problem in self.problems],
            }
        )

    @classmethod
    def read(cls, path: Path) -> Footer:
        """Read the footer of a part, and refuse one that is damaged or from a later release."""
        try:
            with arrow_file(path) as file:
                metadata = pq.read_metadata(file)
            stored: dict[str, Any] = json.loads((metadata.metadata or {})[METADATA_KEY])
        except (ValueError, OSError, KeyError) as error:
            raise damaged(path) from error
        check_stamp(stored, "dataset", path)
        return cls(
            Settings(**stored["settings"]),
            Selection(tuple(stored["labels"]), stored["tier"]),
            stored["sources"],
            stored.get("weights_hash"),
            metadata.num_rows,
            [
                Measured(**m | {"recording": Recording(**m["recording"])})
                for m in stored["recordings"]
            ],
            [Problem(**problem) for problem in stored["problems"]],
        )


def damaged(path: Path) -> PolezeroError:
    """The message for a part that cannot be read."""
    return PolezeroError(f"{path} is damaged. Delete it and run `polezero extract` again.")


def is_dataset(source: object) -> bool:
    """Whether this is a folder that ``extract`` wrote, or began to."""
    if not isinstance(source, str | Path) or not (folder := Path(source)).is_dir():
        return False
    return (folder / STAGING).exists() or any(folder.glob("part-*-of-*.parquet"))


def run_starts(table: pa.Table, *names: str) -> np.ndarray:
    """The first row, and each row where one of these columns changes."""
    codes = (table[name].combine_chunks().dictionary_encode().indices for name in names)
    changes = [np.diff(as_numpy(code, -1), prepend=-2) for code in codes]
    return np.flatnonzero(np.any(changes, axis=0))


class Dataset:
    """A finished dataset.

    Attributes:
        settings: What was measured, and how.
        selection: The labels and tier that were analysed.
        weights_hash: Identifies the networks that chose the roots. None if release 0.1.0 wrote it.
    """

    def __init__(self, folder: FilePath) -> None:
        self.folder = Path(folder)
        if not is_dataset(self.folder):
            raise PolezeroError(f"{folder} is not a dataset. Make one with `polezero extract`.")
        matches = [
            m for path in sorted(self.folder.iterdir()) if (m := PART_NAME.fullmatch(path.name))
        ]
        whole = {int(match["count"]) for match in matches} == {len(matches)}
        if (self.folder / STAGING).exists() or not whole:
            raise PolezeroError(
                f"The dataset {folder} is unfinished. Run the same `polezero extract` command "
                "again, or wait for its other shards."
            )
        self.parts = [self.folder / match[0] for match in matches]
        first = Footer.read(self.parts[0])
        self.settings, self.selection = first.settings, first.selection
        self.weights_hash = first.weights_hash

    @cached_property
    def _footers(self) -> list[Footer]:
        return [Footer.read(path) for path in self.parts]

    @cached_property
    def recordings(self) -> dict[str, Measured]:
        """The measured recordings by name. A long one is described by its first part."""
        found: dict[str, Measured] = {}
        for footer in self._footers:
            for measured in footer.recordings:
                found.setdefault(measured.recording.name, measured)
        return found

    @property
    def columns(self) -> list[str]:
        """The names of the measured columns."""
        return [column.name for column in measured_columns(self.settings)]

    @property
    def rows(self) -> int:
        """How many frames it holds."""
        return sum(footer.rows for footer in self._footers)

    def changed_files(self) -> list[str]:
        """The audio and annotation files that are no longer as they were when measured."""
        return [
            path
            for one in self.recordings.values()
            for path, was in zip(one.recording.files, one.fingerprints, strict=True)
            if not Path(path).is_file() or list(fingerprint(path)[:2]) != was[:2]
        ]

    def problems(self) -> list[Problem]:
        """Every failed file, and every segment or recording that gave no frame."""
        return list(dict.fromkeys(p for footer in self._footers for p in footer.problems))

    def read(self, columns: Sequence[str] | None = None) -> pa.Table:
        """Read every frame into one table. ``tables`` streams a dataset too large for memory.

        Args:
            columns: The names of those to read, in the order wanted. By default, all.
        """
        with arrow_file(self.parts[0]) as file:
            empty = pq.read_schema(file).empty_table()
        names = empty.schema.names
        if columns is not None:
            names = [columns] if isinstance(columns, str) else list(columns)
        for name in names:
            check_choice("a column", name, tuple(empty.schema.names))
        return pa.concat_tables(list(self.tables(names)) or [empty.select(names)])

    def tables(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """All rows in order, a row group at a time. No table is empty."""
        for path in self.parts:
            try:
                with arrow_file(path) as file:
                    part = pq.ParquetFile(file, page_checksum_verification=True)
                    for group in range(part.num_row_groups):
                        if len(table := part.read_row_group(group, columns, use_threads=False)):
                            yield table
            except (pa.ArrowException, OSError) as error:
                raise damaged(path) from error
