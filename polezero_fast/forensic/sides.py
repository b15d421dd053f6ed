"""A case's two sides, which training for the case and weighing it both need to hear."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from polezero_fast.audio.reader import fingerprint
from polezero_fast.errors import PolezeroError
from polezero_fast.verification.provenance import measured_files
from polezero_fast.verification.speech.hearing import listening
from polezero_fast.verification.speech.source import Source
from polezero_fast.verification.speech.tokens import Heard
from polezero_fast.verification.systems import System


class CaseSource:
    """One side's corpus, measured once for a system. Its frames last until ``stack`` closes.

    Attributes:
        files: The size and times of each file, from before any was measured.
    """

    def __init__(self, source: Source, stack: ExitStack) -> None:
        self.source, self._stack = source, stack
        paths = [*source.lists, *measured_files(source)]
        self.files = {path: fingerprint(path) for path in paths if Path(path).is_file()}
        self._heard: dict[tuple[System, tuple[str, ...]], Heard] = {}

    def hear(self, system: System, labels: Sequence[str]) -> Heard:
        """The side's tokens, unless one of its files has changed since it was opened."""
        if (key := (system, tuple(labels))) not in self._heard:
            self._heard[key] = self._stack.enter_context(listening(self.source, *key)).hear()
        if changed := [path for path, was in self.files.items() if fingerprint(path) != was]:
            raise PolezeroError(
                f"{changed[0]} changed while it was measured. Run the command again."
            )
        return self._heard[key]
