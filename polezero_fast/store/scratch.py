"""Temporary files, which are named when their disk is full and removed however a run ends."""

from __future__ import annotations

import errno
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from polezero_fast.errors import PolezeroError
from polezero_fast.store.files import WriteError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def scratch_file() -> Iterator[IO[bytes]]:
    """A file without a name, so that not even a killed process leaves it behind."""
    try:
        with tempfile.TemporaryFile(prefix="polezero-") as file:
            yield file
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
