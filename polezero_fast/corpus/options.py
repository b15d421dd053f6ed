"""The options that every command has for reading a corpus."""

from __future__ import annotations

import os
from dataclasses import dataclass


@dataclass(frozen=True)
class CorpusOptions:
    """How to read a corpus, and which workers measure it.

    Public calls take these as separate arguments, and pass them inward as this one object.

    Attributes:
        tier: Name or number of the tier, where it is not plain which holds the phones.
        channel: Counted from 1, for recordings whose manifest names none.
        speaker_folder: Take the speaker from a folder's name; 1 is the folder that holds the file.
        annotations: A folder of annotations, or one CTM, CSV or MLF file for the whole corpus.
        jobs: Workers on this machine. By default, one for each core.
        scheduler: Address of a Dask scheduler whose workers see the same paths.
        progress: Show progress on standard error.
    """

    tier: str | None = None
    channel: int | str | None = None
    speaker_folder: int | None = None
    annotations: str | os.PathLike[str] | None = None
    jobs: int | None = None
    scheduler: str | None = None
    progress: bool = False


DEFAULT_OPTIONS = CorpusOptions()
