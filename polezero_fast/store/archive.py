"""Model and speaker files: NumPy's zip of arrays, with a JSON header. Nothing is pickled."""

from __future__ import annotations

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from polezero_fast.errors import PolezeroError
from polezero_fast.store.files import FilePath, atomic, check_stamp, stamp
from polezero_fast.store.outputs import ARCHIVE_HEADER, ARCHIVES, archive_kind, check_output

Arrays = dict[str, np.ndarray]

_SUFFIX = ".pz"


def is_archive(source: object) -> bool:
    """Whether this is a model or speakers file, by its header or, if that is lost, its suffix."""
    if not isinstance(source, str | Path) or not Path(source).is_file():
        return False
    return Path(source).suffix.lower() == _SUFFIX or archive_kind(Path(source)) is not None


def check_replaceable(path: FilePath, kind: str) -> None:
    """``check_output`` for a model or speakers file, with a word for one that is damaged."""
    if is_archive(Path(path)) and Path(path).stat().st_size and not archive_kind(Path(path)):
        raise PolezeroError(
            f"{path} exists and is damaged, or is not a {kind} file. "
            "Choose another output. Delete it only if you have no use for it."
        )
    check_output(path, ARCHIVES[kind])


def write_archive(path: FilePath, kind: str, header: dict[str, Any], arrays: Arrays) -> None:
    """Write a header and arrays, atomically. The same contents always give the same bytes."""
    check_replaceable(path, kind)
    with atomic(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(
            zipfile.ZipInfo(ARCHIVE_HEADER),
            json.dumps(stamp(kind) | header | {"arrays": list(arrays)}),
        )
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_archive(path: FilePath, kind: str) -> tuple[dict[str, Any], Arrays]:
    """Read the header and the arrays, each checked against its CRC."""
    if not Path(path).is_file():
        raise PolezeroError(f"{path} does not exist, or is no file. Give a {kind} file.")
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read(ARCHIVE_HEADER))
            check_stamp(header, kind, path)
            arrays = {
                name: np.load(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)
                for name in header["arrays"]
            }
    except PolezeroError:
        raise
    except Exception as error:  # a damaged zip can fail in a dozen ways
        raise PolezeroError(
            f"{path} is damaged, or is not a {kind} file. Copy it again, or make it anew."
        ) from error
    return header, arrays
