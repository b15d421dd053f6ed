"""A corpus as a user gives it: its recordings, and the dataset that may stand for them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from polezero_fast.corpus.recording import Recording
from polezero_fast.corpus.segments import Selection, no_such_label, read_segments
from polezero_fast.corpus.sources import Corpus, listed, load_corpus
from polezero_fast.errors import PolezeroError
from polezero_fast.features.settings import Settings
from polezero_fast.pipeline.corpus_run import unmatched_labels, with_datasets_opened
from polezero_fast.pipeline.plan import Piece, probe_all
from polezero_fast.store.dataset import Dataset, is_dataset
from polezero_fast.store.files import FilePath

_KALDI_FILES = ("wav.scp", "segments", "utt2spk", "spk2gender")


class NoSpeechError(PolezeroError):
    """The corpus can be read, and holds nothing that the system can use."""


@dataclass(frozen=True)
class Reading:
    """How to read a corpus. ``extract_corpus`` describes each field."""

    tier: str | None = None
    channel: int | str | None = None
    speaker_folder: int | None = None
    annotations: FilePath | None = None
    jobs: int | None = None
    progress: bool = False


@dataclass(frozen=True)
class Source:
    """The recordings of a corpus.

    Attributes:
        name: For messages.
        dataset: Set if the corpus is one dataset, taken as it is.
        lists: The manifests, Kaldi files and dataset parts that name the recordings.
    """

    name: str
    recordings: list[Recording]
    reading: Reading
    dataset: Dataset | None = None
    lists: tuple[str, ...] = ()

    @classmethod
    def open(cls, corpus: Corpus, reading: Reading) -> Source:
        """List the recordings. No audio is read yet."""
        sources = listed(corpus)
        # Among other sources, or to be read anew, a dataset stands for its recordings.
        alone = len(sources) == 1 and is_dataset(sources[0])
        as_it_is = alone and not (reading.speaker_folder or reading.annotations or reading.tier)
        opened = {str(source): Dataset(str(source)) for source in sources if is_dataset(source)}
        dataset = opened[str(sources[0])] if as_it_is else None
        recordings = load_corpus(
            with_datasets_opened(sources, opened),
            channel=None if alone else reading.channel,
            speaker_folder=reading.speaker_folder,
            annotations=reading.annotations,
        )
        if dataset is not None:
            reading = replace(reading, tier=dataset.selection.tier)
        name = ", ".join(str(getattr(source, "path", source)) for source in sources[:3])
        if len(sources) > 3:
            name += f" and {len(sources) - 3} more"
        audio = {recording.path for recording in recordings}
        files = (
            file.absolute()
            for source in sources
            if not isinstance(source, Recording)
            for file in _lists(Path(source), opened.get(str(source)))
        )
        lists = tuple(str(file) for file in files if str(file) not in audio)
        return cls(name, recordings, reading, dataset, lists)

    def only(self, recordings: Iterable[Recording]) -> Source:
        """The same corpus with fewer recordings."""
        return replace(self, recordings=list(recordings))

    def same_as(self, other: Source) -> bool:
        """Whether both read the same recordings, from the same files, in the same way."""
        return replace(self, dataset=None) == replace(other, dataset=None)

    @cached_property
    def stored(self) -> Dataset | None:
        """The dataset, if its rows must serve because its audio has moved or changed."""
        return self.dataset if self.dataset and self.dataset.changed_files() else None

    @cached_property
    def pieces(self) -> list[Piece]:
        """What each recording's header says."""
        return probe_all(self.recordings, Settings(ceiling_hz=2000), self.reading.jobs)

    @property
    def rates(self) -> list[int]:
        """The sample rate of each recording that can be read."""
        if self.stored:
            return [measured.sample_rate for measured in self.stored.recordings.values()]
        return [piece.info.sample_rate for piece in self.pieces if piece.failure is None]

    def check_readable(self, labels: Sequence[str] = ()) -> None:
        """Refuse a corpus with no readable recording, or none of the labels. One is enough."""
        unmatched, found = unmatched_labels(
            self.pieces, Selection(tuple(labels), self.reading.tier)
        )
        if labels and len(unmatched) == len(labels):
            raise NoSpeechError(f"{self.name}: {no_such_label(unmatched[0], found)}")

    @cached_property
    def speakers(self) -> dict[str, set[str]]:
        """By each recording's name, who speaks in it, by the manifest or its annotation's tiers."""
        found = {}
        for recording in self.recordings:
            names = {recording.speaker}
            with suppress(PolezeroError, OSError):  # it is reported when it is measured
                names |= {s.speaker for s in read_segments(recording, self.reading.tier, 1)}
            found[recording.name] = {name for name in names if name}
        return found

    def cells(self, column: str) -> list[str]:
        """The distinct values in one column of the manifest."""
        return list(dict.fromkeys(filter(None, (r.columns.get(column) for r in self.recordings))))


def _lists(path: Path, dataset: Dataset | None) -> list[Path]:
    if dataset is not None:
        return dataset.parts
    folder = path.parent if path.name == "wav.scp" else path
    if (folder / "wav.scp").is_file():
        return [folder / name for name in _KALDI_FILES if (folder / name).is_file()]
    return [path] if path.is_file() else []
