"""Reading the Parquet dataset that ``extract`` writes.

A finished dataset is a folder of Parquet files and nothing else, because Polars refuses any
other. Each file's footer holds the settings, its recordings and their problems. What is known of
a whole token or chunk is in further columns: see ``store.tokens`` and ``store.chunks``.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from polezero_fast.arguments import checked
from polezero_fast.audio.identity import has_contents
from polezero_fast.caching import cached_property
from polezero_fast.corpus.recording import Recording
from polezero_fast.errors import PolezeroError
from polezero_fast.features.arrow import as_arrow
from polezero_fast.features.columns import STATUS, TIME
from polezero_fast.features.quality.chunks import Quality
from polezero_fast.features.settings import check_choice
from polezero_fast.store import version_2
from polezero_fast.store.chunks import CHUNK_COLUMNS, qualities_in
from polezero_fast.store.files import FilePath
from polezero_fast.store.parts import (
    COPIED_OVER,
    DamagedPartError,
    Footer,
    Measured,
    Problem,
    parquet_file,
    part_schema,
    part_tables,
)
from polezero_fast.store.runs import run_starts
from polezero_fast.store.tokens import token_columns

PART_NAME = re.compile(r"part-(?P<number>\d+)-of-(?P<count>\d+)-(?P<key>[0-9a-f]+)\.parquet")
# Exists while a run is unfinished, and holds its parts under a suffix that no reader takes up.
STAGING = "_unfinished"


def is_dataset(source: object) -> bool:
    """Whether this is a folder that ``extract`` wrote, or began to."""
    if not isinstance(source, str | Path) or not (folder := Path(source)).is_dir():
        return False
    return (folder / STAGING).exists() or any(folder.glob("part-*-of-*.parquet"))


def new_place(folder: object) -> str:
    """The remedy for a dataset whose corpus has moved."""
    return (
        f"If the corpus has moved, run the `polezero extract` command that made {folder} again, "
        "with the new place."
    )


class Dataset:
    """A finished dataset.

    Attributes:
        settings: What was measured, and how.
        selection: The labels and tier that were analysed.
        weights_hash: Identifies the network that chose the roots. None if release 0.1.0 wrote it.
        for_model: Its front ends and speech selector, if it was extracted for a speaker model.
    """

    @checked
    def __init__(self, folder: FilePath) -> None:
        self.folder = Path(folder)
        if not is_dataset(self.folder):
            raise PolezeroError(f"{folder} is not a dataset. Make one with `polezero extract`.")
        matches = [
            m for path in sorted(self.folder.iterdir()) if (m := PART_NAME.fullmatch(path.name))
        ]
        places = [(int(match["number"]), int(match["count"])) for match in matches]
        whole = sorted(places) == [(n + 1, len(places)) for n in range(len(places))]
        if (self.folder / STAGING).exists() or not whole:
            raise PolezeroError(
                f"The dataset {folder} is unfinished. Run the same `polezero extract` command "
                "again, or wait for its other shards."
            )
        self.parts = [self.folder / match[0] for match in matches]
        self._footers = [Footer.read(path) for path in self.parts]
        _check_belong_together(self.parts, self._footers)
        first = self._footers[0]
        self.settings, self.selection = first.settings, first.selection
        self.weights_hash, self.for_model = first.weights_hash, first.for_model

    @cached_property
    def recordings(self) -> dict[str, Measured]:
        """The measured recordings by name. A long one is described by its first part."""
        found: dict[str, Measured] = {}
        for footer in self._footers:
            for measured in footer.recordings:
                found.setdefault(measured.recording.name, measured)
        return found

    @cached_property
    def listed(self) -> list[Recording]:
        """The recordings that it stands for where it is given as a corpus.

        A dataset for a model includes those that failed, so as to give the trials of its audio.
        """
        failed = {r.name: r for footer in self._footers for r in footer.failed if self.for_model}
        return list((failed | {k: one.recording for k, one in self.recordings.items()}).values())

    @cached_property
    def columns(self) -> list[str]:
        """The names of the measured columns."""
        return self._names[self._names.index(TIME.name) : self._names.index(STATUS.name) + 1]

    @property
    def frame_columns(self) -> list[str]:
        """The names of all columns but those that describe a whole token or chunk."""
        others = {column.name for column in (*token_columns(self.settings), *CHUNK_COLUMNS)}
        return [name for name in self._names if name not in others]

    @property
    def has_estimates(self) -> bool:
        """Whether it can give each token's estimates. Format version 1 and plain roots cannot."""
        return "p_all_pole" in self.columns and self.weights_hash is not None

    @property
    def rows(self) -> int:
        """How many frames it holds."""
        return sum(footer.rows for footer in self._footers)

    def changed_files(self) -> list[str]:
        """The audio and annotation files that are no longer as they were when measured."""
        hashes = {path: h for footer in self._footers for path, h in footer.hashes.items()}
        files = dict(file for one in self.recordings.values() for file in one.files)
        return [
            path for path, was in files.items() if not has_contents(path, was, hashes.get(path))
        ]

    def problems(self) -> list[Problem]:
        """Every failed file, and every segment or recording that gave no frame."""
        return list(dict.fromkeys(p for footer in self._footers for p in footer.problems))

    @checked
    def read(self, columns: Sequence[str] | None = None) -> pa.Table:
        """Read every frame into one table. ``tables`` streams a dataset too large for memory.

        Args:
            columns: The names of those to read, in the order wanted. By default, all.
        """
        empty = part_schema(self.parts[0]).empty_table()
        names = empty.schema.names
        if columns is not None:
            names = [columns] if isinstance(columns, str) else list(columns)
        for name in names:
            check_choice("a column", name, tuple(empty.schema.names))
        return pa.concat_tables(list(self.tables(names)) or [empty.select(names)])

    def tables(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """All rows in order, a row group at a time. No table is empty."""
        for path in self.parts:
            yield from part_tables(path, columns)

    def tables_with_tokens(self) -> Iterator[pa.Table]:
        """As ``tables``, with the ``frame_columns`` and those of ``store.tokens`` that it has."""
        of_chunks = {column.name for column in CHUNK_COLUMNS}
        for path in self.parts:
            tables = part_tables(path, [name for name in self._names if name not in of_chunks])
            with parquet_file(path) as file:
                encoded = file.metadata.metadata.get(version_2.TOKENS_KEY)
            yield from version_2.with_token_columns(tables, encoded) if encoded else tables

    @cached_property
    def qualities(self) -> dict[str, list[Quality]]:
        """By recording, the quality measures of its chunks, if they were stored."""
        found: dict[str, list[Quality]] = {}
        for footer in self._footers:
            for name, chunks in footer.version_2_chunks.items():
                found[name] = list(map(version_2.quality_from, chunks))
        names = [column.name for column in CHUNK_COLUMNS]
        for table in self.tables(["recording", *names]) if names[0] in self._names else ():
            for name, quality in qualities_in(table):
                found.setdefault(name, []).append(quality)
        return found

    def speakers(self) -> Iterator[tuple[str, str | None]]:
        """Each recording's name with each speaker who has frames in it. A pair may come twice."""
        for table in self.tables(["recording", "speaker"]):
            firsts = table.take(as_arrow(run_starts(table, "recording", "speaker")))
            yield from zip(*(column.to_pylist() for column in firsts.columns), strict=True)

    @cached_property
    def _names(self) -> list[str]:
        return part_schema(self.parts[0]).names


def _check_belong_together(parts: Sequence[Path], footers: Sequence[Footer]) -> None:
    """Refuse a part that is there twice, or that was made otherwise than the first."""
    seen: dict[object, Path] = {}
    for path, footer in zip(parts, footers, strict=True):
        identity: object = footer.key or path
        if footer.key is None and footer.rows:  # format version 1 has no key, but a first row
            with parquet_file(path) as file:
                first = next(file.iter_batches(1, columns=["recording", "segment", "time_s"]))
            identity = str(first.to_pylist())
        other = seen.setdefault(identity, path)
        if _made(footer) != _made(footers[0]):
            other = parts[0]
        if other != path:
            raise DamagedPartError(path, f"or {other.name} {COPIED_OVER}")


def _made(footer: Footer) -> tuple[object, ...]:
    return footer.settings, footer.selection, footer.for_model
