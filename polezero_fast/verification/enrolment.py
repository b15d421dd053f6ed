"""Enrolled speakers, and their file."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from polezero_fast.arguments import checked
from polezero_fast.backends.base import ENROL
from polezero_fast.corpus.design_columns import likeness
from polezero_fast.corpus.options import CorpusOptions
from polezero_fast.corpus.recording import Recording
from polezero_fast.corpus.sources import Corpus
from polezero_fast.errors import PolezeroError
from polezero_fast.gmm.mixture import one_blas_thread
from polezero_fast.pipeline.loading import LoadedCorpus
from polezero_fast.store.archive import Arrays, check_replaceable, read_archive, write_archive
from polezero_fast.store.files import FilePath
from polezero_fast.verification.checks import Checked, check_sides
from polezero_fast.verification.datasets import check_settings
from polezero_fast.verification.ensemble import Enrolled
from polezero_fast.verification.extraction import Extractor
from polezero_fast.verification.migration import migrated
from polezero_fast.verification.model import Model, packed, unpacked
from polezero_fast.verification.reading import Features
from polezero_fast.verification.sides import by_recording, pooled
from polezero_fast.verification.speech import SpeechSegment

logger = logging.getLogger(__name__)

# By name, the speaker or recording that each side is. None means each speaker, and each recording
# that has none.
Wanted = dict[str, str | Recording] | None


@dataclass(frozen=True, eq=False)
class Speakers:
    """Enrolled sides, which only the model that made them can score.

    Attributes:
        names: Of each side: a speaker, or a recording that stands alone.
        speakers: Whose each side is, where that is known.
        reasons: Why no ratio can be given for it. Empty where one can.
        measures: Its row of ``conditions.Measures``.
        fingerprints: Those of its speech.
        enrolled: What the back ends of each label keep of all the sides.
        left_out: Why, by name, any recording was not used.
    """

    names: Sequence[str]
    speakers: Sequence[str | None]
    reasons: Sequence[str]
    measures: np.ndarray
    fingerprints: list[np.ndarray]
    enrolled: list[Enrolled]
    model_identity: str
    left_out: dict[str, str] = field(default_factory=dict)

    @checked
    def save(self, path: FilePath) -> None:
        """Write the speakers to one file."""
        arrays: Arrays = {"measures": self.measures} | packed(self.fingerprints)
        for n, enrolled in enumerate(self.enrolled):
            arrays[f"{n}/counts"] = enrolled.counts
            arrays |= {f"{n}/{s}": models for s, models in enumerate(enrolled.models)}
        header = {
            "names": list(self.names),
            "speakers": list(self.speakers),
            "reasons": list(self.reasons),
            "model": self.model_identity,
            "streams": [len(enrolled.models) for enrolled in self.enrolled],
            "left_out": self.left_out,
        }
        write_archive(path, "speakers", header, arrays)

    @classmethod
    @checked
    def load(cls, path: FilePath) -> Speakers:
        """Read a file that ``save`` wrote, in this release or an earlier one."""
        header, arrays = migrated(*read_archive(path, "speakers"))
        enrolled = [
            Enrolled(arrays[f"{n}/counts"], [arrays[f"{n}/{s}"] for s in range(streams)])
            for n, streams in enumerate(header["streams"])
        ]
        sides = header["names"], header["speakers"], header["reasons"], arrays["measures"]
        return cls(*sides, unpacked(arrays), enrolled, header["model"], header["left_out"])


class Examined(NamedTuple):
    """The sides of a corpus, checked for one role. The fields are as in ``Speakers``."""

    names: list[str]
    speakers: list[str | None]
    reasons: list[str]
    checked: Checked
    left_out: dict[str, str]


@checked
def enrol(
    model: Model | FilePath,
    corpus: Corpus,
    output: FilePath | None = None,
    *,
    tier: str | None = None,
    channel: int | str | None = None,
    speaker_folder: int | None = None,
    annotations: FilePath | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Speakers:
    """Make a model of each speaker in a corpus. A recording without a speaker stands alone.

    Args:
        model: From ``train``, or its file.
        corpus: Recordings, or a dataset.
        output: Where to save the speakers, if anywhere.
        tier, channel, speaker_folder, annotations, jobs, scheduler, progress: As for
            ``extract_corpus``.

    Returns:
        The speakers. Their ``left_out`` names each recording that could not be used.
    """
    if output is not None:
        check_replaceable(output, "speakers")
    options = CorpusOptions(tier, channel, speaker_folder, annotations, jobs, scheduler, progress)
    model, loaded = Model.load(model), LoadedCorpus.open(corpus, options)
    with one_blas_thread():
        speakers = enrolled_from(model, loaded, features_for(model, loaded))
    if not any(enrolled.counts.any() for enrolled in speakers.enrolled):
        raise PolezeroError(f"Nobody can be enrolled. {speakers.reasons[0]}")
    if output is not None:
        speakers.save(output)
    return speakers


def enrolled_from(
    model: Model, corpus: LoadedCorpus, features: Features, wanted: Wanted = None
) -> Speakers:
    """Enrol the sides that ``examined`` finds."""
    found = examined(model, corpus, features, ENROL, wanted)
    checked = found.checked
    enrolled = model.ensemble.enrol(checked.sides)
    sides = found.names, found.speakers, found.reasons, checked.measures, checked.fingerprints
    return Speakers(*sides, enrolled, model.identity, found.left_out)


def narrowed(corpus: LoadedCorpus, wanted: Wanted) -> LoadedCorpus:
    """The corpus with only the recordings that the wanted sides need."""
    if wanted is None:
        return corpus
    speakers = {one for one in wanted.values() if isinstance(one, str)}
    named = {one.name: one for one in wanted.values() if isinstance(one, Recording)}
    theirs = {r.name: r for r in corpus.recordings if corpus.speakers[r.name] & speakers}
    return corpus.only((theirs | named).values())


def features_for(model: Model, corpus: LoadedCorpus) -> Features:
    """The features that a model needs of a corpus."""
    for dataset in corpus.datasets:
        check_settings(dataset, model.system)
    return Extractor(corpus, model.system, model.labels).features()


def examined(
    model: Model, corpus: LoadedCorpus, features: Features, role: int, wanted: Wanted
) -> Examined:
    """Pool a corpus's segments into sides, and check them."""
    sides = _sides(features.segments, corpus.recordings, wanted)
    checked = check_sides(model, list(sides.values()), role)
    lost = _first_failures(corpus.recordings, features.left_out)
    speakers_of, reasons = [], []
    for (name, side), faults in zip(sides.items(), checked.faults, strict=True):
        meaning = name if wanted is None else wanted[name]
        key = meaning.name if isinstance(meaning, Recording) else meaning
        speakers_of.append(side[0].speaker if side else None)
        reasons.append(
            " ".join(faults) if side else lost.get(key, model.system.selector.absence(model.labels))
        )
    _warn_of_namesakes(model, speakers_of)
    if features.notes and len(model.labels) > 1:
        first = next(iter(features.notes.values()))
        logger.warning("No nasals in %d recordings. The first: %s", len(features.notes), first)
    return Examined(list(sides), speakers_of, reasons, checked, features.left_out)


def _sides(
    segments: list[SpeechSegment], recordings: list[Recording], wanted: Wanted
) -> dict[str, list[SpeechSegment]]:
    speakers = pooled(segments, recordings)
    if wanted is None:
        return speakers
    alone = by_recording(segments)
    return {
        name: alone.get(one.name, []) if isinstance(one, Recording) else speakers.get(one, [])
        for name, one in wanted.items()
    }


def _first_failures(recordings: list[Recording], left_out: dict[str, str]) -> dict[str, str]:
    """By the name of each recording that was left out, and of its speaker."""
    speakers = {r.speaker: left_out[r.name] for r in recordings if r.speaker and r.name in left_out}
    return speakers | left_out


def _warn_of_namesakes(model: Model, speakers: Sequence[str | None]) -> None:
    known = set(map(likeness, model.reference["speakers"]))
    if names := sorted({name for name in speakers if name and likeness(name) in known}):
        logger.warning(
            "Named like reference speakers (if they are the same people, their ratios are "
            "biased): %s%s.",
            ", ".join(names[:5]),
            f" and {len(names) - 5} more" if len(names) > 5 else "",
        )
