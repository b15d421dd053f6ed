"""From whatever a user gives as a corpus to the tokens that a system needs."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from polezero_fast.bulk.corpus_run import extract_corpus, unmatched_labels, with_datasets_opened
from polezero_fast.bulk.dispatch import run_all
from polezero_fast.bulk.plan import probe
from polezero_fast.corpus.segments import Selection, no_such_label
from polezero_fast.corpus.sources import Corpus, listed, load_corpus
from polezero_fast.errors import PolezeroError
from polezero_fast.features.settings import Settings
from polezero_fast.simulate.channels import transmitted_copy
from polezero_fast.store.dataset import Dataset, is_dataset
from polezero_fast.store.files import FilePath
from polezero_fast.verification import suitability
from polezero_fast.verification.systems import WIDE_HZ, System, named_system
from polezero_fast.verification.tokens import Tokens

logger = logging.getLogger(__name__)

DEFAULT_LABELS = ("N",)
MAX_LABELS = 6
# Wideband systems are chosen if no more than this share of the recordings must be left out.
_MOSTLY = 0.05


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


@contextmanager
def open_speech(corpus: Corpus, **reading: Any) -> Iterator[Speech]:
    """The corpus, with a scratch folder that lasts as long as the block."""
    with TemporaryDirectory(prefix="polezero-") as scratch:
        yield Speech(corpus, Reading(**reading), Path(scratch))


class Speech:
    """A corpus of audio, or of datasets, that can be measured in several ways."""

    def __init__(self, corpus: Corpus, reading: Reading, scratch: Path) -> None:
        sources = listed(corpus)
        self.name = ", ".join(str(getattr(source, "path", source)) for source in sources[:3])
        self._reading, self._scratch, self._numbers = reading, scratch, count()
        # Among other sources, or to be read anew, a dataset stands for its recordings.
        alone = len(sources) == 1 and is_dataset(sources[0])
        as_it_is = alone and not (reading.speaker_folder or reading.annotations or reading.tier)
        self.dataset = Dataset(str(sources[0])) if as_it_is else None
        self.recordings = load_corpus(
            with_datasets_opened(sources),
            channel=None if alone else reading.channel,
            speaker_folder=reading.speaker_folder,
            annotations=reading.annotations,
        )
        self.jobs = reading.jobs
        self._measured: dict[tuple[Settings, tuple[str, ...]], Dataset] = {}
        self.passed_over: dict[str, str] = {}  # why, by recording

    def labels(
        self, labels: str | Sequence[str] | None, default: Sequence[str] = DEFAULT_LABELS
    ) -> tuple[str, ...]:
        """Those asked for, or else the dataset's, or else the default."""
        stored = self.dataset.selection.labels if self.dataset else ()
        chosen = Selection.of(labels).labels or stored or tuple(default)
        if len(chosen) > MAX_LABELS:
            raise PolezeroError(
                f"{len(chosen)} labels are more than the {MAX_LABELS} that can be fused. "
                "Name fewer with --labels; a pattern such as 'A*' counts as one."
            )
        return chosen

    def system(
        self,
        name: str,
        labels: Sequence[str],
        narrow: bool,
        paper: str = "paper1",
        shown: bool = False,
    ) -> System:
        """The named system, in the widest band that the audio fills, with a dataset's settings."""
        wide = not narrow and _mostly([rate >= 2 * WIDE_HZ for rate in self._rates])
        system = named_system(name, wide, paper)
        system = suitability.adopted(system, self.dataset) if self.dataset else system
        measured = self._dataset_for(system, labels, shown).recordings.values()
        full = [not suitability.lacks_band(one, system) for one in measured]
        if wide and system.top_hz == WIDE_HZ and not _mostly(full):
            return self.system(name, labels, True, paper, shown)
        tops = [one.band_hz[1] for one in measured if one.band_hz]
        return replace(system, filled_hz=median(tops) if tops else None)

    def check_settings(self, system: System) -> None:
        """Refuse a dataset that was deliberately made otherwise than a model's features."""
        if self.dataset is not None:
            suitability.check_settings(system, self.dataset)

    def tokens(self, system: System, labels: Sequence[str], shown: bool = False) -> Tokens:
        """The system's frames, less any recording that is unreadable or lacks its band."""
        dataset = self._dataset_for(system, labels, shown)
        reasons = suitability.unusable(dataset, system)
        tokens = Tokens(dataset, system, labels, self._new_path(".frames"), reasons)
        if not tokens.all:
            wanted = "speech" if system.all_speech else f"segment labelled {' or '.join(labels)}"
            raise NoSpeechError(
                next(iter(reasons.values()), f"{self.name} has no measurable {wanted}.")
            )
        self.passed_over |= reasons
        return tokens

    def report_passed_over(self) -> None:
        """Log each recording that was not used, as an error."""
        for reason in list(self.passed_over.values())[:10]:
            logger.error("Left out: %s", reason)
        if len(self.passed_over) > 10:
            logger.error("Left out: %d more recordings.", len(self.passed_over) - 10)

    def transmitted(self, chain: str, names: set[str]) -> Speech:
        """These recordings, sent through a simulated channel."""
        folder = self._new_path()
        folder.mkdir()
        chosen = (recording for recording in self.recordings if recording.name in names)
        calls = [(recording, chain, folder / f"{n}.wav") for n, recording in enumerate(chosen)]
        copies = list(run_all(transmitted_copy, calls, self.jobs))
        sent = Speech(copies, Reading(self._tier(), jobs=self.jobs), folder)
        sent.passed_over = self.passed_over
        return sent

    def _present(self, labels: tuple[str, ...]) -> list[str]:
        """Those of the labels that the corpus has. One is enough: a speaker may lack the rest."""
        wholes = (probe(recording, Settings(ceiling_hz=2000)) for recording in self.recordings)
        unmatched, found = unmatched_labels(wholes, Selection(labels, self._tier()))
        if labels and len(unmatched) == len(labels):
            raise NoSpeechError(f"{self.name}: {no_such_label(unmatched[0], found)}")
        return [label for label in labels if label not in unmatched]

    def _tier(self) -> str | None:
        return self._reading.tier or (self.dataset.selection.tier if self.dataset else None)

    def _new_path(self, suffix: str = "") -> Path:
        return self._scratch / f"{next(self._numbers)}{suffix}"

    @cached_property
    def _rates(self) -> list[int]:
        if self.dataset:
            return [measured.sample_rate for measured in self.dataset.recordings.values()]
        pieces = (probe(recording, Settings()) for recording in self.recordings)
        return [piece.info.sample_rate for piece in pieces if piece.failure is None]

    def _dataset_for(self, system: System, labels: Sequence[str], shown: bool) -> Dataset:
        labels = () if system.all_speech else tuple(labels)
        if self.dataset is not None:
            held = self.dataset.selection
            covered = not held.labels or (bool(labels) and all(map(held.matches, labels)))
            if covered and not suitability.differences(system, self.dataset):
                return self.dataset
        settings = system.settings
        if shown:
            settings = replace(settings, features=(*settings.features, "polezero"))
        if (settings, labels) not in self._measured:
            self._measured[settings, labels] = self._measure(system, settings, labels)
        return self._measured[settings, labels]

    def _measure(self, system: System, settings: Settings, labels: tuple[str, ...]) -> Dataset:
        if self.dataset is not None:
            if changed := self.dataset.changed_files():
                raise PolezeroError(
                    f"{self.name} lacks the features of the system {system.name}, and they cannot "
                    f"be measured now: {changed[0]} has moved or changed. Give the audio, or "
                    f"extract it with --features {','.join(system.settings.features)}."
                )
            logger.info(
                "%s lacks the features of %s: measuring its recordings.", self.name, system.name
            )
        folder, reading = self._new_path(), self._reading
        extract_corpus(
            self.recordings,
            folder,
            settings,
            labels=self._present(labels),
            tier=self._tier(),
            jobs=reading.jobs,
            progress=reading.progress,
        )
        return Dataset(folder)


def _mostly(truths: list[bool]) -> bool:
    return truths.count(False) <= _MOSTLY * len(truths)
