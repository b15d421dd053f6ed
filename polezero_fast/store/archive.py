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

Arrays = dict[str, np.ndarray]

_HEADER = "polezero.json"
_SUFFIX = ".pz"


def is_archive(source: object) -> bool:
    """Whether this is a model or speakers file, by its header or, if that is lost, its suffix."""
    if not isinstance(source, str | Path) or not Path(source).is_file():
        return False
    return Path(source).suffix.lower() == _SUFFIX or _kind(source) is not None


def check_replaceable(path: FilePath, kind: str) -> None:
    """Refuse to write over anything but an empty file, or an earlier one of the same kind."""
    if not Path(path).exists() or (Path(path).is_file() and not Path(path).stat().st_size):
        return
    found = _kind(path)
    if found is None and is_archive(Path(path)):
        raise PolezeroError(
            f"{path} exists and is damaged, or is not a {kind} file. "
            "Delete it, or choose another output."
        )
    if found != kind:
        raise PolezeroError(f"{path} exists and is not a {kind} file. Choose another output.")


def _kind(path: FilePath) -> str | None:
    """The kind that the header gives. None for any other file, and for a zip that is cut short."""
    if not Path(path).is_file():  # opening a pipe would wait for ever
        return None
    try:
        with zipfile.ZipFile(path) as archive:
            return json.loads(archive.read(_HEADER))["kind"]
    except Exception:  # as in read_archive
        return None


def write_archive(path: FilePath, kind: str, header: dict[str, Any], arrays: Arrays) -> None:
    """Write a header and arrays, atomically. The same contents always give the same bytes."""
    check_replaceable(path, kind)
    with atomic(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(
            zipfile.ZipInfo(_HEADER), json.dumps(stamp(kind) | header | {"arrays": list(arrays)})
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
            header = json.loads(archive.read(_HEADER))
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
