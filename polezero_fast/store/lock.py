"""Keeping two runs out of one folder, while the shards of one run share it.

Each shard holds a lock that is named for its run and its number. The system frees the locks of a
process that dies, so none is ever stale.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from polezero_fast.errors import PolezeroError

LOCK_SUFFIX = ".lock"


class RunLock:
    """One shard's lock, in a folder that is made for it and removed once it is empty."""

    def __init__(self, folder: Path, run: str, shard: tuple[int, int]) -> None:
        self._folder, self._run = folder, f"{run}-{shard[1]}"
        self._own = FileLock(folder / f"{self._run}-{shard[0]}{LOCK_SUFFIX}")
        self._gate = FileLock(folder / f"gate{LOCK_SUFFIX}")

    def acquire(self) -> None:
        """Take the lock, unless the folder is in use by another run or by this same shard."""
        with self.alone() as working:
            own = Path(self._own.lock_file).stem
            if any(name == own or name.rpartition("-")[0] != self._run for name in working):
                raise PolezeroError(
                    f"Another run is writing to {self._folder.parent}. "
                    "Wait for it to end, or choose another folder."
                )
            self._own.acquire()

    @contextmanager
    def alone(self) -> Iterator[list[str]]:
        """Give up the lock, and keep others from starting or ending. Gives those still at work."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with self._gate:
            self._own.release()
            gate = Path(self._gate.lock_file)
            locks = [path for path in self._folder.glob(f"*{LOCK_SUFFIX}") if path != gate]
            yield (working := [path.stem for path in locks if _is_held(path)])
        if not working and not self._own.is_locked:
            with suppress(OSError):  # there is more in it, or another run has just come
                gate.unlink(missing_ok=True)
                self._folder.rmdir()

    def release(self) -> None:
        """Give up the lock, if it is still held."""
        if self._own.is_locked:
            with self.alone():
                pass


def _is_held(path: Path) -> bool:
    """Whether a lock is held. One that is not is removed."""
    try:
        with FileLock(path, timeout=0):
            pass
    except Timeout:
        return True
    path.unlink(missing_ok=True)
    return False
