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
    "dataset": 3,
    "model": 3,
    "speakers": 3,
    "scores": 2,
    "metrics": 2,
    "calibration": 1,
}
# The key of our JSON among a Parquet file's metadata.
METADATA_KEY = b"polezero"


class WriteError(PolezeroError):
    """The system would not take a file, as when the disk is full."""

    def __init__(self, path: FilePath, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return (
            f"{self.path} could not be written: {self.cause}. "
            "Put that right and run the command again."
        )


@contextmanager
def writing(path: FilePath) -> Iterator[None]:
    """Turn the system's errors into a ``WriteError`` that names this path."""
    try:
        yield
    except OSError as error:
        raise WriteError(path, os.strerror(error.errno) if error.errno else str(error)) from error


@contextmanager
def atomic(path: FilePath, *, make_folder: bool = True) -> Iterator[Path]:
    """A temporary path that takes the place of ``path`` once it is safely on disk."""
    path = Path(path)
    if path.is_dir():
        raise PolezeroError(f"{path} is a folder. Give the name of a file to write.")
    temporary = path.with_name(f".{path.name[:100]}.{uuid4().hex[:8]}.tmp")
    with writing(path):
        if make_folder:
            path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            temporary.replace(path)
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
