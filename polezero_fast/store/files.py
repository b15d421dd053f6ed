"""Writing a file whole or not at all, and checking the version of one that is read."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import pyarrow as pa

from polezero_fast import __version__
from polezero_fast.errors import PolezeroError

FilePath = str | os.PathLike[str]

FORMAT_VERSIONS = {
    "dataset": 2,
    "model": 2,
    "speakers": 2,
    "scores": 2,
    "metrics": 2,
    "calibration": 1,
}
# The key of our JSON among a Parquet file's metadata.
METADATA_KEY = b"polezero"


@contextmanager
def atomic(path: FilePath) -> Iterator[Path]:
    """A temporary path that takes the place of ``path`` once it is safely on disk."""
    path = Path(path)
    if path.is_dir():
        raise PolezeroError(f"{path} is a folder. Give the name of a file to write.")
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name[:100]}.{uuid4().hex[:8]}.tmp")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise PolezeroError(
            f"{path} could not be written: {cause}. Put that right and run the command again."
        ) from error
    finally:
        temporary.unlink(missing_ok=True)


def arrow_file(path: FilePath, mode: str = "r") -> pa.NativeFile:
    """Open a local file for Arrow.

    Given a name, Arrow would take a colon for a URI and fail on bytes that are not UTF-8.
    """
    return pa.OSFile(os.fsencode(path), mode)


def write_text(path: FilePath, text: str) -> None:
    """Write UTF-8, atomically."""
    with atomic(path) as temporary:
        temporary.write_text(text, "utf-8", errors="backslashreplace", newline="\n")


def check_output(path: FilePath, *suffixes: str) -> None:
    """Refuse an output with none of these suffixes: it may be an input, given by mistake."""
    if Path(path).suffix.lower() not in suffixes:
        raise PolezeroError(f"The output {path} must end in {' or '.join(suffixes)}.")


def stamp(kind: str) -> dict[str, Any]:
    """The fields that every stored file carries."""
    return {"kind": kind, "format_version": FORMAT_VERSIONS[kind], "written_by": __version__}


def check_stamp(header: dict[str, Any], kind: str, path: FilePath) -> None:
    """Refuse another kind of file, or one from a later release."""
    if header["kind"] != kind:
        raise PolezeroError(f"{path} is a {header['kind']} file. Give a {kind} file here.")
    if header["format_version"] > FORMAT_VERSIONS[kind]:
        raise PolezeroError(
            f"{path} has format version {header['format_version']}, from a later release. "
            "Upgrade polezero_fast."
        )
