"""Writing a dataset so that it can be stopped at any moment and never be mixed with another."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from polezero_fast.errors import PolezeroError
from polezero_fast.store.dataset import PART_NAME, STAGING
from polezero_fast.store.files import METADATA_KEY, FilePath, arrow_file, atomic, writing
from polezero_fast.store.lock import LOCK_SUFFIX, RunLock
from polezero_fast.store.outputs import check_outside_datasets
from polezero_fast.store.parts import DamagedPartError, Footer, Problem

ROW_GROUP_ROWS = 100_000
_STAGED = ".staged"
_NOTE = "README.txt"
# Arrow, and so pandas, opens no file whose footer is over 100 MB.
_MOST_PROBLEMS = 50_000


def write_part(path: Path, schema: pa.Schema, tables: Iterable[pa.Table], footer: Footer) -> None:
    """Stream tables into one file. The footer is stored after the last is taken."""
    # Measurements compress only once their bytes are regrouped, exponents with exponents.
    measured = [f.name for f in schema if f.type == pa.float32() or f.name == "time_s"]
    repetitive = [name for name in schema.names if name not in measured]
    with (
        atomic(path, make_folder=False) as temporary,  # a stopped run may have removed it
        arrow_file(temporary, "w") as file,
        pq.ParquetWriter(
            file,
            schema,
            store_schema=False,  # so that readers see plain strings, not our dictionaries
            use_dictionary=repetitive,
            use_byte_stream_split=measured,
            compression="snappy",
            write_statistics=[*repetitive, "time_s"],
            write_batch_size=2**14,
            write_page_checksum=True,
        ) as writer,
    ):
        for group in _row_groups(tables):
            # The writer would spell out every cell of a column whose dictionary changes.
            writer.write_table(group.unify_dictionaries())
            footer.rows += len(group)
        footer.problems = _abridged(footer.problems)
        writer.add_key_value_metadata({METADATA_KEY: footer.to_json()})


def _abridged(problems: list[Problem]) -> list[Problem]:
    """The first of very many problems, and a count of the rest for each recording."""
    rest = problems[_MOST_PROBLEMS:]
    counts = Counter(p._replace(reason="") for p in rest if p.kind == "empty_segment")
    return [
        *problems[:_MOST_PROBLEMS],
        *(p for p in rest if p.kind != "empty_segment"),
        *(p._replace(reason=f"{n:,} more segments gave no frame.") for p, n in counts.items()),
    ]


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
        if not self.folder.exists():
            check_outside_datasets(folder, self.folder)
        others = [p for p in self.folder.glob("[!.]*") if not PART_NAME.fullmatch(p.name)]
        others += [p for p in self._staging.glob("[!.]*") if p.suffix not in (_STAGED, LOCK_SUFFIX)]
        for path in others:
            if path not in (self._staging, self._staging / _NOTE):
                raise PolezeroError(
                    f"{folder} holds {path.relative_to(self.folder)}, which `extract` did not "
                    "write. Choose a new or empty folder."
                )
        self._footers: dict[str, Footer] = {}

    def footers(self) -> dict[Path, Footer]:
        """The footer of each part so far, read once. A damaged part will be made again."""
        parts = self._parts()
        for key in parts.keys() - self._footers.keys():
            try:
                self._footers[key] = Footer.read(parts[key])
            except DamagedPartError:
                pass
            except PolezeroError:
                if parts[key].exists():  # or else another shard has just moved it
                    raise
        return {path: self._footers[key] for key, path in parts.items() if key in self._footers}

    @contextmanager
    def locked(self, run: str, shard: tuple[int, int]) -> Iterator[None]:
        """Keep other runs out of the folder. ``run`` is the same for all shards of one."""
        self._lock, self._begun = RunLock(self._staging, run, shard), set[str]()
        with writing(self.folder):
            self._lock.acquire()
        try:
            yield
        finally:
            self._clear_partial()
            with suppress(OSError):
                self._lock.release()

    def begin(self, keys: Iterable[str]) -> None:
        """Mark the dataset unfinished, and clear what a killed run left of these parts."""
        with writing(self._staging):
            (self._staging / _NOTE).write_text("Run the same extract command to finish.\n")
        self._begun = set(keys)
        self._clear_partial()

    def path(self, key: str) -> Path:
        """Where a new part is written."""
        return self._staging / f"{key}{_STAGED}"

    def publish(self, keys: Sequence[str], mine: Iterable[str]) -> bool:
        """Move these of the plan's parts into view, and say whether the dataset is now whole."""
        digits = max(5, len(str(len(keys))))
        names = {k: f"part-{n:0{digits}}-of-{len(keys)}-{k}.parquet" for n, k in enumerate(keys, 1)}
        with writing(self.folder), self._lock.alone() as working:
            for key, path in self._published().items():
                # One that the plan lacks goes out of view, where another shard can still use it.
                place = self.folder / names[key] if key in names else self.path(key)
                if path != place:
                    path.replace(place)
            for key in mine:
                with suppress(FileNotFoundError):  # published by an earlier run
                    self.path(key).replace(self.folder / names[key])
            whole = not working and self._published().keys() == names.keys()
            for path in list(self._staging.iterdir()) if whole else ():
                if path.suffix != LOCK_SUFFIX:
                    path.unlink()
        return whole

    def _clear_partial(self) -> None:
        for path in self._staging.glob(".*.tmp"):
            if path.name.split(".")[1] in self._begun:
                with suppress(OSError):  # Windows keeps a file that a thread still has open
                    path.unlink()

    def _published(self) -> dict[str, Path]:
        matches = (PART_NAME.fullmatch(path.name) for path in self.folder.glob("part-*"))
        return {match["key"]: self.folder / match[0] for match in matches if match}

    def _parts(self) -> dict[str, Path]:
        return self._published() | {path.stem: path for path in self._staging.glob(f"*{_STAGED}")}
