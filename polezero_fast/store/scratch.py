"""Temporary files, which are named when their disk is full and removed however a run ends."""

from __future__ import annotations

import errno
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path

from polezero_fast.errors import PolezeroError
from polezero_fast.store.files import WriteError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def scratch_file() -> FileIO:
    """An unbuffered file without a name, so that not even a killed process leaves it behind."""
    with scratch_errors():
        return tempfile.TemporaryFile(buffering=0, prefix="polezero-")


@contextmanager
def scratch_errors() -> Iterator[None]:
    """Explain a lack of room for scratch files."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise _no_room(str(error.strerror)) from error


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """An empty folder."""
    folder = Path(tempfile.mkdtemp(prefix="polezero-"))
    try:
        yield folder
    except WriteError as error:
        if not Path(error.path).is_relative_to(folder):
            raise
        raise _no_room(error.cause) from error
    finally:
        for _ in range(2):  # a thread of a run that was stopped may add a file meanwhile
            shutil.rmtree(folder, ignore_errors=True)


def _no_room(cause: str) -> PolezeroError:
    return PolezeroError(
        f"Scratch files in {tempfile.gettempdir()} could not be written: {cause}. "
        "Make room there, or set TMPDIR to a folder on a larger disk."
    )
