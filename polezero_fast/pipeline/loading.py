"""A corpus as a command works with it: its recordings, its options, and any datasets behind it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from polezero_fast.caching import cached_property
from polezero_fast.corpus.options import DEFAULT_OPTIONS, CorpusOptions
from polezero_fast.corpus.pairing import with_shared_annotations_resolved
from polezero_fast.corpus.recording import Recording
from polezero_fast.corpus.segments import (
    Selection,
    no_such_label,
    read_segments,
    warn_of_other_forms,
)
from polezero_fast.corpus.sources import Corpus, Source, is_corpus, listed, load_corpus
from polezero_fast.errors import PolezeroError
from polezero_fast.features.frames import Span
from polezero_fast.features.quality.chunks import Quality
from polezero_fast.features.settings import Settings
from polezero_fast.pipeline.analysis import Analysis, too_narrow
from polezero_fast.pipeline.plan import Headers, Piece, failed_piece, probe_all
from polezero_fast.store.chunks import ChunkRow
from polezero_fast.store.dataset import Dataset, is_dataset

_KALDI_FILES = ("wav.scp", "segments", "utt2spk", "spk2gender")
_ANY_RATE = Settings(ceiling_hz=2000)


class NoSpeechError(PolezeroError):
    """The corpus can be read, and holds nothing that the analysis can use."""


@dataclass(frozen=True)
class LoadedCorpus:
    """The recordings of a corpus. No audio is read until it is asked for.

    Attributes:
        sources: As the user gave them.
        datasets: Those among the sources whose rows may be used in place of their audio.
        headers, qualities: What has been found of the audio so far, so that it is found only once.
    """

    sources: tuple[Source, ...]
    recordings: list[Recording]
    options: CorpusOptions
    datasets: tuple[Dataset, ...] = field(default=(), compare=False)
    headers: Headers = field(default_factory=dict, compare=False)
    qualities: dict[str, dict[Span, Quality]] = field(default_factory=dict, compare=False)

    @classmethod
    def open(cls, corpus: Corpus, options: CorpusOptions = DEFAULT_OPTIONS) -> LoadedCorpus:
        """List the recordings. A dataset stands for those that it was made from."""
        sources = tuple(listed(corpus))
        opened = {str(source): Dataset(str(source)) for source in sources if is_dataset(source)}
        alone = bool(opened) and len(sources) == 1
        expanded = [
            one
            for source in sources
            for one in (
                opened[str(source)].listed if opened and str(source) in opened else [source]
            )
        ]
        # A command's --channel may be meant for its other corpus: a dataset has had its own.
        recordings = load_corpus(expanded, replace(options, channel=None) if alone else options)
        datasets = tuple(
            dataset
            for dataset in opened.values()
            if (alone or dataset.for_model) and _is_read_as_before(dataset, recordings, options)
        )
        if alone and datasets:
            options = replace(options, tier=datasets[0].selection.tier)
        return cls(sources, recordings, options, datasets)

    @property
    def name(self) -> str:
        """The first few sources, for messages."""
        name = ", ".join(str(getattr(source, "path", source)) for source in self.sources[:3])
        return f"{name} and {len(self.sources) - 3} more" if len(self.sources) > 3 else name

    @property
    def dataset(self) -> Dataset | None:
        """The dataset, if the corpus is just one."""
        return self.datasets[0] if self.datasets and len(self.sources) == 1 else None

    @cached_property
    def lacks_audio(self) -> bool:
        """Whether a dataset's audio has moved or changed, so that only its rows can serve."""
        return any(dataset.changed_files() for dataset in self.datasets)

    @property
    def is_annotated(self) -> bool:
        """Whether any recording has an annotation."""
        return any(recording.annotation for recording in self.recordings)

    def only(self, recordings: Iterable[Recording]) -> LoadedCorpus:
        """The same corpus with other recordings, which are usually fewer."""
        return replace(self, recordings=list(recordings))

    def cells(self, column: str) -> list[str]:
        """The distinct values in one column of the manifest."""
        return list(dict.fromkeys(filter(None, (r.columns.get(column) for r in self.recordings))))

    def lists(self) -> list[str]:
        """The manifests, Kaldi files and dataset parts that name the recordings."""
        paths = (Path(source) for source in self.sources if not isinstance(source, Recording))
        return [str(file.absolute()) for path in paths for file in _lists(path)]

    @cached_property
    def speakers(self) -> dict[str, set[str]]:
        """By each recording's name, who speaks in it, by the manifest or its annotation's tiers."""
        found = {recording.name: {recording.speaker} for recording in self.recordings}
        for recording in self.recordings:
            with suppress(PolezeroError, OSError):  # it is reported when it is measured
                segments = read_segments(recording, self.options.tier, 1, with_context=False)
                found[recording.name] |= {segment.speaker for segment in segments}
        for dataset in self.datasets if self.lacks_audio else ():
            for name, speaker in dataset.speakers():
                found.get(name, set()).add(speaker)
        return {name: set(filter(None, speakers)) for name, speakers in found.items()}

    def pieces(self, settings: Settings = _ANY_RATE) -> list[Piece]:
        """Each recording as one piece, or as one that says why these settings cannot measure it."""
        return probe_all(self.recordings, settings, self.options.jobs, self.headers)

    def pieces_for(self, analysis: Analysis) -> list[Piece]:
        """The pieces, with what is known of their quality. Those that lack a model's band fail."""
        pieces, model_hz = self.pieces(analysis.settings), analysis.model_hz
        if model_hz is None:
            return pieces
        return [
            failed_piece(piece.recording, too_narrow(piece.recording.path, rate / 2, model_hz))
            if 0 < (rate := header.info.sample_rate) < 2 * model_hz
            else piece._replace(known=dict(self.qualities.get(piece.recording.name, {})))
            for piece, header in zip(pieces, self.pieces(), strict=True)
        ]

    def remember(self, chunks: Iterable[ChunkRow]) -> None:
        """Keep these quality measures of the audio as recorded, for later analyses."""
        for name, _, quality in chunks:
            self.qualities.setdefault(name, {})[quality.span] = quality

    def check_usable(
        self, pieces: Sequence[Piece], labels: Sequence[str] = (), *, every_label: bool = False
    ) -> None:
        """Refuse the corpus unless a piece can be read, and one label (or every one) is found.

        Annotations are read only until all the labels have been found.
        """
        selection = Selection(tuple(labels), self.options.tier)
        unmatched, found, failures = list(labels), set[str](), []
        for piece in pieces:
            try:
                if piece.failure is not None:
                    raise PolezeroError(piece.failure)
                if unmatched:
                    segments = read_segments(
                        piece.recording, selection.tier, piece.info.sample_rate
                    )
                    new = {segment.label for segment in segments} - found
                    unmatched = [u for u in unmatched if not any(map(Selection((u,)).matches, new))]
                    found |= new
            except (PolezeroError, OSError) as error:
                failures.append(str(error))
                continue
            if not unmatched:
                break
        if len(failures) == len(pieces) == 1:
            raise PolezeroError(failures[0])
        if len(failures) == len(pieces):
            raise PolezeroError(
                f"None of the {len(failures)} recordings can be used. The first: {failures[0]}"
            )
        warn_of_other_forms(selection, found)
        if unmatched and every_label:
            raise PolezeroError(no_such_label(unmatched[0], found))
        if unmatched and len(unmatched) == len(labels):
            raise NoSpeechError(f"{self.name}: {no_such_label(unmatched[0], found)}")


def resolve_shared_annotations(
    known: LoadedCorpus, questioned: LoadedCorpus
) -> tuple[LoadedCorpus, LoadedCorpus]:
    """Keep annotations that were given to both sides of a trial to the recordings they label."""
    if known.options.annotations is None or questioned.options.annotations is None:
        return known, questioned
    one, other = with_shared_annotations_resolved(known.recordings, questioned.recordings)
    return known.only(one), questioned.only(other)


def _is_read_as_before(
    dataset: Dataset, recordings: Sequence[Recording], options: CorpusOptions
) -> bool:
    """Whether the options leave a dataset's tier, speakers and annotations as they were."""
    if options.tier not in (None, dataset.selection.tier):
        return False
    if not (options.speaker_folder or options.annotations):
        return True
    now = {(r.name, r.speaker, r.annotation) for r in recordings}
    return all((r.name, r.speaker, r.annotation) in now for r in dataset.listed)


def _lists(path: Path) -> list[Path]:
    if is_dataset(path):
        return sorted(path.glob("part-*.parquet"))
    folder = path.parent if path.name == "wav.scp" else path
    if (folder / "wav.scp").is_file():
        return [folder / name for name in _KALDI_FILES if (folder / name).is_file()]
    return [path] if path.is_file() and is_corpus(path) else []
