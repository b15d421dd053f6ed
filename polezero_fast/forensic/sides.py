"""A case's two sides, whose features both the training for the case and its weighing need."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from polezero_fast.audio.identity import file_stamp
from polezero_fast.errors import PolezeroError
from polezero_fast.pipeline.loading import LoadedCorpus
from polezero_fast.verification.extraction import Extractor
from polezero_fast.verification.provenance import measured_files
from polezero_fast.verification.reading import Features
from polezero_fast.verification.systems import System


class CaseSide:
    """One side's corpus, which is measured only once for a system.

    Attributes:
        files: The size and times of each file, from before any was measured.
    """

    def __init__(self, corpus: LoadedCorpus) -> None:
        self.corpus = corpus
        paths = [*corpus.lists(), *measured_files(corpus)]
        self.files = {path: file_stamp(path) for path in paths if Path(path).is_file()}
        self._features: dict[tuple[System, tuple[str, ...]], Features] = {}

    def features(self, system: System, labels: Sequence[str]) -> Features:
        """The side's features, unless one of its files has changed since it was opened."""
        if (key := (system, tuple(labels))) not in self._features:
            self._features[key] = Extractor(self.corpus, *key).features()
        if changed := [path for path, was in self.files.items() if file_stamp(path) != was]:
            raise PolezeroError(
                f"{changed[0]} changed while it was measured. Run the command again."
            )
        return self._features[key]
