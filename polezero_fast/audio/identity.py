"""Telling whether a file is the one that was measured: quickly, or by its contents."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from functools import lru_cache

FileStamp = tuple[int, int, int]


def file_stamp(path: str) -> FileStamp:
    """A file's size, mtime and ctime. The ctime changes even if a tool restores the mtime."""
    status = os.stat(path)  # noqa: PTH116 (pathlib takes five times as long)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def sha256(path: str | os.PathLike[str]) -> str:
    """The hash of a file's bytes."""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache(maxsize=1024)
def content_hash(path: str, expected: FileStamp) -> str | None:
    """The file's SHA-256, or None if it cannot be read or its stamp is another by now."""
    try:
        found = sha256(path)
        return found if file_stamp(path) == expected else None
    except OSError:
        return None


def has_contents(path: str, was: Sequence[int], known_hash: str | None) -> bool:
    """Whether this file holds what one with the stamp ``was`` and this hash did.

    With no hash, as in format version 1, the size and the mtime decide.
    """
    try:
        now = file_stamp(path)
    except OSError:
        return False
    if known_hash is None or list(now) == list(was):
        return list(now[:2]) == list(was[:2])
    return now[0] == was[0] and content_hash(path, now) == known_hash
