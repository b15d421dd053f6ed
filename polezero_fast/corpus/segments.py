"""Choosing a recording's segments: which tier, which labels, whose speech.

An annotation belongs to exactly one recording, channel and clock, or it is refused.
"""

from __future__ import annotations

import logging
import re
import unicodedata
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache
from math import inf
from pathlib import Path
from typing import NamedTuple

import soundfile

from polezero_fast.annotations.label_hints import pattern_hint
from polezero_fast.annotations.timeline import MEETING_S, Timeline
from polezero_fast.annotations.trigraphs import without_trigraphs
from polezero_fast.arguments import checked
from polezero_fast.audio.identity import FileStamp, file_stamp
from polezero_fast.audio.reader import AudioInfo, open_audio
from polezero_fast.corpus.clocks import check_fit, clock_offset_s
from polezero_fast.corpus.matching import parsed
from polezero_fast.corpus.recording import Recording
from polezero_fast.corpus.tiers import chosen_tiers, speaker_of, word_tiers
from polezero_fast.errors import PolezeroError

logger = logging.getLogger(__name__)

_LABELS_SHOWN = 60


class Segment(NamedTuple):
    """An interval of the chosen tier. ``number`` counts the recording's intervals from 1.

    Frames outside every interval get a segment with no number.

    Attributes:
        word: The interval of the speaker's word tier that holds the midpoint.
        previous_label, next_label: Of the adjacent intervals in the tier. None at a pause, a gap,
            or the edge of the file or utterance.
    """

    number: int | None
    start_s: float
    end_s: float
    label: str
    speaker: str | None
    word: str | None = None
    previous_label: str | None = None
    next_label: str | None = None


class _Tiers(NamedTuple):
    every: list[Timeline]
    chosen: list[Timeline]
    offset_s: float


@dataclass(frozen=True)
class Selection:
    """The labels to analyse (none for all the audio), and the tier that holds them."""

    labels: tuple[str, ...] = ()
    tier: str | None = None

    @classmethod
    @checked
    def of(cls, labels: str | Iterable[str] | None, tier: str | None = None) -> Selection:
        """Make a selection from a list of labels, or one text with commas between them."""
        names = labels.split(",") if isinstance(labels, str) else labels or ()
        cleaned = {unicodedata.normalize("NFC", name.strip()) for name in names} - {""}
        if isinstance(labels, str) and not cleaned:
            raise PolezeroError("The list of labels is empty. Name some, as in N,M.")
        return cls(tuple(sorted(cleaned)), tier and unicodedata.normalize("NFC", tier))

    def describe(self) -> str:
        """The selection in words, for messages."""
        labels = f"labels {','.join(self.labels)}" if self.labels else "all frames"
        return labels + (f" of tier {self.tier!r}" if self.tier else "")

    def matches(self, label: str) -> bool:
        """Whether a label is selected. Case matters, and only ``*`` is a wildcard.

        ``?`` is not one, because it is the glottal stop in SAMPA.
        """
        return bool(label) and _pattern(self.labels).fullmatch(label) is not None


def no_such_label(wanted: str, found: Iterable[str]) -> str:
    """The message for a label that matches none of those found, with near misses first."""
    likeness = SequenceMatcher(b=wanted.casefold())
    labels = sorted(
        set(found) - {""}, key=lambda label: (-_ratio(likeness, label.casefold()[:40]), label)
    )
    shown = " ".join(repr(label[:40]) for label in labels[:_LABELS_SHOWN])
    if len(labels) > _LABELS_SHOWN:
        shown += " ..."
    hint = pattern_hint(wanted, labels) or "Labels match exactly, and * stands for any text."
    return (
        f"No interval is labelled {wanted!r}. {hint} Labels found, nearest first: {shown or 'none'}"
    )


def warn_of_other_forms(selection: Selection, found: Collection[str]) -> None:
    """Say so if a label matches, but leaves out its forms with a position or stress suffix."""
    missed = [label for label in found if not selection.matches(label)]
    for wanted in selection.labels:
        if wanted in found and (hint := pattern_hint(wanted, [wanted, *missed])):
            logger.warning("The label %r matches only itself. %s", wanted, hint)


def read_segments(
    recording: Recording,
    tier: str | None,
    sample_rate: int,
    from_s: float = -inf,
    to_s: float = inf,
    only: Selection | None = None,
    with_context: bool = True,
) -> list[Segment]:
    """The intervals of the phone tier, or of a tier for each speaker, that touch a span of time.

    Their times are the audio file's. Only those of the recording's own stretch and channel come,
    and of those, with ``only``, the ones that it matches. Finding each one's word and neighbours
    takes half of the time, and is left out unless ``with_context``.
    """
    every, chosen, offset_s = _tiers(recording, tier, sample_rate)
    first_s = recording.start_s or -inf
    last_s = inf if recording.end_s is None else recording.end_s
    segments, before = list[Segment](), 0
    span = max(from_s, first_s) - offset_s, min(to_s, last_s) - offset_s
    for one, words in zip(chosen, word_tiers(chosen, every), strict=True):
        named = speaker_of(one)
        speaker = named if len(chosen) > 1 else recording.speaker or named
        for n in one.touching(*span):
            start_s, end_s, label = one.tier.intervals[n]
            if only and not only.matches(label):
                continue
            middle_s = (start_s + end_s) / 2
            if offset_s:
                start_s, end_s = round(start_s + offset_s, 9), round(end_s + offset_s, 9)
            if end_s <= first_s or start_s >= last_s:
                continue
            context: tuple[str | None, ...] = ()
            if with_context:
                previous, following = one.neighbours(n)
                word = words.word_at(middle_s) if words else None
                context = (
                    (one.tier.words[n] or None) if one.tier.words else word,
                    previous if start_s > first_s + MEETING_S else None,
                    following if end_s < last_s - MEETING_S else None,
                )
            segments.append(Segment(before + n + 1, start_s, end_s, label, speaker, *context))
        before += len(one.tier.intervals)
    return segments


def tier_speakers(recording: Recording, tier: str | None, sample_rate: int) -> list[str | None]:
    """The speaker for whom each tier that ``read_segments`` reads is named, if any."""
    return list(map(speaker_of, _tiers(recording, tier, sample_rate).chosen))


def _tiers(recording: Recording, tier: str | None, rate: int) -> _Tiers:
    if recording.annotation is None:
        raise PolezeroError(
            f"{recording.path} has no annotation beside it. Add a TextGrid, .PHN, .lab, CTM or "
            "CSV file with the same stem, or make one with `polezero align`."
        )
    info, channels = None, None
    with suppress(PolezeroError, OSError):  # a dataset may stand for the audio
        info, channels = _header(
            recording.path, bool(recording.channel), file_stamp(recording.path)
        )
    annotation = parsed(recording.annotation, info.sample_rate if info else rate)
    matched = annotation.matched_to(recording, channels)
    offset_s = clock_offset_s(matched, recording, info)
    chosen = chosen_tiers(matched, tier, recording, channels or 1, offset_s)
    if info:
        check_fit(chosen, offset_s, recording, info)
    return _Tiers(matched.timelines, chosen, offset_s)


@lru_cache(maxsize=64)
def _header(path: str, has_channel: bool, _: FileStamp) -> tuple[AudioInfo, int]:
    """What is known of the audio, and how many channels it has if one is to be chosen."""
    with open_audio(path) as reader, Path(path).open("rb") as file:
        return reader.info, soundfile.SoundFile(file).channels if has_channel else 1


def _ratio(matcher: SequenceMatcher, label: str) -> float:
    matcher.set_seq1(label)
    return matcher.ratio()


@lru_cache(maxsize=32)
def _pattern(labels: tuple[str, ...]) -> re.Pattern[str]:
    spellings = (*labels, *map(without_trigraphs, labels))
    options = (".*".join(map(re.escape, label.split("*"))) for label in spellings)
    return re.compile("|".join(options), re.DOTALL)
