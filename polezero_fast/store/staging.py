"""Writing a dataset so that it can be stopped at any moment and never be mixed with another."""

from __future__ import annotations

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from polezero_fast.errors import PolezeroError
from polezero_fast.store.dataset import PART_NAME, STAGING, Footer
from polezero_fast.store.files import METADATA_KEY, FilePath, arrow_file, atomic

ROW_GROUP_ROWS = 100_000
_STAGED = ".staged"


def write_part(path: Path, schema: pa.Schema, tables: Iterable[pa.Table], footer: Footer) -> None:
    """Stream tables into one file. The footer is stored after the last has been taken."""
    # Measurements hardly compress, and trying takes as long as writing them.
    repetitive = [field.name for field in schema if field.type != pa.float32()]
    with (
        atomic(path) as temporary,
        arrow_file(temporary, "w") as file,
        pq.ParquetWriter(
            file,
            schema,
            store_schema=False,  # so that readers see plain strings, not our dictionaries
            use_dictionary=[name for name in repetitive if name != "time_s"],
            compression={name: "snappy" if name in repetitive else "none" for name in schema.names},
            write_statistics=repetitive,
            write_page_checksum=True,
        ) as writer,
    ):
        for group in _row_groups(tables):
            writer.write_table(group)
            footer.rows += len(group)
        writer.add_key_value_metadata({METADATA_KEY: footer.to_json()})


def _row_groups(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    waiting, rows = [], 0
    for table in tables:
        waiting.append(table)
        rows += len(table)
        if rows >= ROW_GROUP_ROWS:
            yield pa.concat_tables(waiting)
            waiting, rows = [], 0
    if rows:
        yield pa.concat_tables(waiting)


class Staging:
    """An output folder. A part's key is a hash of all that its rows depend on."""

    def __init__(self, folder: FilePath) -> None:
        self.folder = Path(folder).absolute()
        self._staging = self.folder / STAGING
        if self.folder.exists() and not self.folder.is_dir():
            raise PolezeroError(f"{folder} is a file. Give a folder for the dataset.")
        for path in self.folder.glob("[!.]*"):
            if path.name != STAGING and not PART_NAME.fullmatch(path.name):
                raise PolezeroError(
                    f"{folder} holds {path.name}, which `extract` did not write. "
                    "Choose a new or empty folder."
                )

    def footers(self) -> Iterator[tuple[str, Footer]]:
        """The key and footer of each part so far. A damaged part will be made again."""
        for key, path in self._parts().items():
            try:
                yield key, Footer.read(path)
            except PolezeroError as error:
                if error.__cause__ is None:
                    raise

    def begin(self, keys: Iterable[str]) -> None:
        """Mark the dataset unfinished, and clear what a killed run left of these parts."""
        self._staging.mkdir(parents=True, exist_ok=True)
        (self._staging / "README.txt").write_text("Run the same extract command to finish.\n")
        mine = set(keys)
        for path in self._staging.glob(".*.tmp"):
            if path.name.split(".")[1] in mine:
                path.unlink(missing_ok=True)

    def path(self, key: str) -> Path:
        """Where a new part is written."""
        return self._staging / f"{key}{_STAGED}"

    def publish(self, keys: Sequence[str], mine: Iterable[str]) -> bool:
        """Move these of the plan's parts into view, and say whether the dataset is now whole."""
        digits = max(5, len(str(len(keys))))
        names = {k: f"part-{n:0{digits}}-of-{len(keys)}-{k}.parquet" for n, k in enumerate(keys, 1)}
        for key, path in self._published().items():
            if key not in names:
                path.unlink(missing_ok=True)
            elif path.name != names[key]:
                with suppress(FileNotFoundError):  # another shard was quicker
                    path.replace(self.folder / names[key])
        for key in mine:
            with suppress(FileNotFoundError):  # published by an earlier run
                self.path(key).replace(self.folder / names[key])
        whole = self._published().keys() == names.keys()
        if whole:
            shutil.rmtree(self._staging, ignore_errors=True)
        return whole

    def _published(self) -> dict[str, Path]:
        matches = (PART_NAME.fullmatch(path.name) for path in self.folder.glob("part-*"))
        return {match["key"]: self.folder / match[0] for match in matches if match}

    def _parts(self) -> dict[str, Path]:
        return self._published() | {path.stem: path for path in self._staging.glob(f"*{_STAGED}")}
