"""Enrolled speakers, and their file."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from polezero_fast.corpus.design_columns import likeness
from polezero_fast.corpus.recording import Recording
from polezero_fast.corpus.sources import Corpus
from polezero_fast.errors import PolezeroError
from polezero_fast.gmm.mixture import one_blas_thread
from polezero_fast.store.archive import Arrays, check_replaceable, read_archive, write_archive
from polezero_fast.store.files import FilePath
from polezero_fast.verification.backends.ensemble import Enrolled
from polezero_fast.verification.checks import Checked, check_sides, no_speech
from polezero_fast.verification.migration import speakers_from_version_1
from polezero_fast.verification.model import Model, packed, unpacked
from polezero_fast.verification.speech.hearing import listening
from polezero_fast.verification.speech.sides import ENROL, by_recording, pooled
from polezero_fast.verification.speech.source import Reading, Source
from polezero_fast.verification.speech.stored import check_settings
from polezero_fast.verification.speech.tokens import Heard, Token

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
        prints: The fingerprints of its speech.
        enrolled: What the back ends of each label keep of all the sides.
        left_out: Why, by name, any recording was not used.
    """

    names: Sequence[str]
    speakers: Sequence[str | None]
    reasons: Sequence[str]
    measures: np.ndarray
    prints: list[np.ndarray]
    enrolled: list[Enrolled]
    model_identity: str
    left_out: dict[str, str] = field(default_factory=dict)

    def save(self, path: FilePath) -> None:
        """Write the speakers to one file."""
        arrays: Arrays = {"measures": self.measures} | packed(self.prints)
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
    def load(cls, path: FilePath) -> Speakers:
        """Read a file that ``save`` wrote, in this release or an earlier one."""
        header, arrays = read_archive(path, "speakers")
        if header["format_version"] == 1:
            header, arrays = speakers_from_version_1(header, arrays)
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
    progress: bool = False,
) -> Speakers:
    """Make a model of each speaker in a corpus. A recording without a speaker stands alone.

    Args:
        model: From ``train``, or its file.
        corpus: Recordings, or a dataset.
        output: Where to save the speakers, if anywhere.
        tier, channel, speaker_folder, annotations, jobs, progress: As for ``extract_corpus``.

    Returns:
        The speakers. Their ``left_out`` names each recording that could not be used.
    """
    if output is not None:
        check_replaceable(output, "speakers")
    reading = Reading(tier, channel, speaker_folder, annotations, jobs, progress)
    model, source = Model.load(model), Source.open(corpus, reading)
    with hearing(model, source) as heard:
        speakers = enrolled_from(model, source, heard)
    if not any(enrolled.counts.any() for enrolled in speakers.enrolled):
        raise PolezeroError(f"Nobody can be enrolled. {speakers.reasons[0]}")
    if output is not None:
        speakers.save(output)
    return speakers


def enrolled_from(model: Model, source: Source, heard: Heard, wanted: Wanted = None) -> Speakers:
    """Enrol the sides that ``examined`` finds."""
    found = examined(model, source, heard, ENROL, wanted)
    checked = found.checked
    enrolled = model.ensemble.enrol(checked.sides)
    sides = found.names, found.speakers, found.reasons, checked.measures, checked.prints
    return Speakers(*sides, enrolled, model.identity, found.left_out)


def narrowed(source: Source, wanted: Wanted) -> Source:
    """The corpus with only the recordings that the wanted sides need."""
    if wanted is None:
        return source
    speakers = {one for one in wanted.values() if isinstance(one, str)}
    named = {one.name: one for one in wanted.values() if isinstance(one, Recording)}
    theirs = {r.name: r for r in source.recordings if source.speakers[r.name] & speakers}
    return source.only((theirs | named).values())


@contextmanager
def hearing(model: Model, source: Source) -> Iterator[Heard]:
    """A corpus's tokens for a model. Their frames last as long as the block."""
    if source.dataset is not None:
        check_settings(model.system, source.dataset)
    with listening(source, model.system, model.labels) as listener, one_blas_thread():
        yield listener.hear()


def examined(model: Model, source: Source, heard: Heard, role: int, wanted: Wanted) -> Examined:
    """Pool what was heard of a corpus into sides, and check them."""
    sides = _sides(heard.tokens, source.recordings, wanted)
    checked = check_sides(model, list(sides.values()), role)
    lost = _first_failures(source.recordings, heard.left_out)
    speakers_of, reasons = [], []
    for (name, side), faults in zip(sides.items(), checked.faults, strict=True):
        meaning = name if wanted is None else wanted[name]
        key = meaning.name if isinstance(meaning, Recording) else meaning
        speakers_of.append(side[0].speaker if side else None)
        reasons.append(" ".join(faults) if side else lost.get(key, no_speech(model)))
    _warn_of_namesakes(model, speakers_of)
    if heard.notes and len(model.labels) > 1:
        first = next(iter(heard.notes.values()))
        logger.warning("No nasals in %d recordings. The first: %s", len(heard.notes), first)
    return Examined(list(sides), speakers_of, reasons, checked, heard.left_out)


def _sides(
    tokens: list[Token], recordings: list[Recording], wanted: Wanted
) -> dict[str, list[Token]]:
    speakers = pooled(tokens, recordings)
    if wanted is None:
        return speakers
    alone = by_recording(tokens)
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
