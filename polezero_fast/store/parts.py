"""One Parquet file of a dataset: its footer, and its rows."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from polezero_fast.corpus.recording import Recording
from polezero_fast.corpus.segments import Selection
from polezero_fast.errors import PolezeroError
from polezero_fast.features.settings import Settings
from polezero_fast.store.files import METADATA_KEY, FilePath, arrow_file, check_stamp, stamp

# Release 0.1.0 could write a footer past Arrow's default limit.
_LARGEST_FOOTER = 2**31 - 1
COPIED_OVER = "has had another part copied over it"


class DamagedPartError(PolezeroError):
    """A part whose bytes are not those that ``extract`` wrote under its name."""

    def __init__(self, path: FilePath, fault: str = "is damaged") -> None:
        super().__init__(path, fault)

    def __str__(self) -> str:
        return (
            "{} {}. Restore it from a copy, or move it away and run the same `polezero extract` "
            "command again.".format(*self.args)
        )


class Problem(NamedTuple):
    """Something that gave no rows, and why. ``store.schemas.PROBLEMS`` describes the fields."""

    recording: str
    path: str
    kind: str
    reason: str


class Measured(NamedTuple):
    """A recording as it was when it was measured."""

    recording: Recording
    fingerprints: list[list[int]]  # the size and times of the audio, then of any annotation
    sample_rate: int
    duration_s: float
    band_hz: list[float] | None = None  # only in format version 1: where its speech lies

    @property
    def files(self) -> list[tuple[str, list[int]]]:
        """The path and stamp of each of its files."""
        return list(zip(self.recording.files, self.fingerprints, strict=True))


@dataclass
class Footer:
    """The metadata of one Parquet part: how it was made, its recordings and their problems.

    Attributes:
        sources: A hash of the corpus's paths, and of the options for reading it.
        weights_hash: Of the detector. Format version 1 has none.
        for_model: The front ends and the speech selector, if ``extract --for`` chose them.
        failed: The recordings that could not be measured.
        key, layout: The task's. Format version 1 has neither.
        hashes: The SHA-256 of each file, by its path.
        version_2_chunks: By recording, the quality measures that format version 2 kept here.
    """

    settings: Settings
    selection: Selection
    sources: str
    weights_hash: str | None
    for_model: dict[str, Any] | None = None
    rows: int = 0
    recordings: list[Measured] = field(default_factory=list)
    failed: list[Recording] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    key: str | None = None
    layout: str | None = None
    hashes: dict[str, str] = field(default_factory=dict)
    version_2_chunks: dict[str, list[dict[str, Any]]] = field(default_factory=dict)

    def analysis_values(self) -> dict[str, Any]:
        """How the part's rows were measured, as plain values."""
        return {
            "settings": self.settings.to_dict(),
            "labels": self.selection.labels,
            "tier": self.selection.tier,
            "weights_hash": self.weights_hash,
            "for_model": self.for_model,
        }

    def to_json(self) -> str:
        """The JSON that is stored in the part, and that ``read`` parses."""
        recordings = [m._asdict() | {"recording": m.recording.to_dict()} for m in self.recordings]
        contents = {
            "sources": self.sources,
            "key": self.key,
            "layout": self.layout,
            "hashes": self.hashes,
            "recordings": recordings,
            "failed": [recording.to_dict() for recording in self.failed],
            "problems": [problem._asdict() for problem in self.problems],
        }
        return json.dumps(stamp("dataset") | self.analysis_values() | contents)

    @classmethod
    def read(cls, path: Path) -> Footer:
        """Read the footer of a part, and refuse one that is damaged or from a later release."""
        with parquet_file(path) as file:
            metadata = file.metadata
        if (text := (metadata.metadata or {}).get(METADATA_KEY)) is None:
            raise PolezeroError(f"{path} is a table that `extract` did not write. Move it away.")
        try:
            stored: dict[str, Any] = json.loads(text)
            check_stamp(stored, "dataset", path)
            chunks = {
                m["recording"]["name"]: own
                for m in stored["recordings"]
                if (own := m.pop("passages", None))
            }
            footer = cls(
                Settings(**stored["settings"]),
                Selection(tuple(stored["labels"]), stored["tier"]),
                stored["sources"],
                stored.get("weights_hash"),
                stored.get("for_model"),
                metadata.num_rows,
                [
                    Measured(**m | {"recording": Recording(**m["recording"])})
                    for m in stored["recordings"]
                ],
                [Recording(**recording) for recording in stored.get("failed", ())],
                [Problem(**problem) for problem in stored["problems"]],
                stored.get("key"),
                stored.get("layout"),
                stored.get("hashes", {}),
                chunks,
            )
        except PolezeroError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise DamagedPartError(path) from error
        if footer.key is not None and footer.key not in path.name:
            raise DamagedPartError(path, COPIED_OVER)
        return footer


@contextmanager
def parquet_file(path: Path) -> Iterator[pq.ParquetFile]:
    """Open a Parquet file. Only bad bytes are called damage, and not a lack of access or memory."""
    try:
        with arrow_file(path) as file:
            yield pq.ParquetFile(
                file, page_checksum_verification=True, thrift_string_size_limit=_LARGEST_FOOTER
            )
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if number := getattr(error, "errno", None):
            raise PolezeroError(
                f"{path} cannot be read: {os.strerror(number)}. Put that right and try again."
            ) from error
        raise DamagedPartError(path) from error


def part_schema(path: Path) -> pa.Schema:
    """The columns of a part, without its footer."""
    with parquet_file(path) as file:
        return file.schema_arrow.remove_metadata()


def part_tables(path: Path, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
    """The rows of a part, a row group at a time. No table is empty."""
    with parquet_file(path) as file:
        for group in range(file.num_row_groups):
            if len(table := file.read_row_group(group, columns, use_threads=False)):
                yield table
