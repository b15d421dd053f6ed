"""Choosing a recording's segments: which tier, which labels, whose speech."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache
from math import inf
from pathlib import Path, PurePosixPath
from threading import Lock
from typing import NamedTuple

from polezero_fast.corpus.annotations import read_annotation
from polezero_fast.corpus.audio import AUDIO_SUFFIXES, Fingerprint, fingerprint, parse_channel
from polezero_fast.corpus.recording import Recording, Tier
from polezero_fast.errors import PolezeroError

_PHONE_TIER = re.compile(r"(?:(?P<speaker>.+?) +- +)?(?:phon(?:eme|e)?s?|mau)", re.IGNORECASE)
_LABELS_SHOWN = 60
# Workers that share one long annotation wait for it, rather than each holding a copy.
_READING = Lock()


class Segment(NamedTuple):
    """An interval of the chosen tier. ``number`` counts the recording's intervals from 1.

    Frames outside every interval get a segment with no number.
    """

    number: int | None
    start_s: float
    end_s: float
    label: str
    speaker: str | None


@dataclass(frozen=True)
class Selection:
    """The labels to analyse (none for all the audio), and the tier that holds them."""

    labels: tuple[str, ...] = ()
    tier: str | None = None

    @classmethod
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
    return (
        f"No interval is labelled {wanted!r}. Labels match exactly, and * stands for any text. "
        f"Labels found, nearest first: {shown or 'none'}"
    )


def read_segments(
    recording: Recording,
    tier: str | None,
    sample_rate: int,
    from_s: float = -inf,
    to_s: float = inf,
) -> list[Segment]:
    """The intervals of the phone tier, or of a tier for each speaker, that touch a span of time."""
    if recording.annotation is None:
        raise PolezeroError(
            f"{recording.path} has no annotation beside it. Add a TextGrid, .PHN, .lab, CTM or "
            "CSV file with the same stem, or make one with `polezero align`."
        )
    with _READING:
        by_recording = _tiers(recording.annotation, sample_rate, fingerprint(recording.annotation))
    chosen = _chosen(_own_tiers(recording, by_recording), tier, recording)
    segments, before = list[Segment](), 0
    for one in chosen:
        named = _speaker(one)
        speaker = named if len(chosen) > 1 else recording.speaker or named
        segments += [
            Segment(number, *interval, speaker)
            for number, interval in enumerate(one.intervals, before + 1)
            if interval.end_s >= from_s and interval.start_s <= to_s
        ]
        before += len(one.intervals)
    return segments


def _ratio(matcher: SequenceMatcher, label: str) -> float:
    matcher.set_seq1(label)
    return matcher.ratio()


@lru_cache(maxsize=32)
def _pattern(labels: tuple[str, ...]) -> re.Pattern[str]:
    options = (".*".join(map(re.escape, label.split("*"))) for label in labels)
    return re.compile("|".join(options), re.DOTALL)


@lru_cache(maxsize=1)
def _tiers(path: str, sample_rate: int, _: Fingerprint) -> dict[str | None, list[Tier]]:
    grouped = defaultdict(list)
    for tier in read_annotation(path, sample_rate):
        name = PurePosixPath((tier.recording or "").replace("\\", "/"))
        is_file = name.suffix.lower() in AUDIO_SUFFIXES
        grouped[name.stem if is_file else tier.recording].append(tier)
    return dict(grouped)


def _own_tiers(recording: Recording, by_recording: dict[str | None, list[Tier]]) -> list[Tier]:
    stem = unicodedata.normalize("NFC", Path(recording.path).stem)
    for name in (recording.name, stem, None):
        if name in by_recording:
            return by_recording[name]
    beside = Path(str(recording.annotation)).stem == Path(recording.path).stem
    if len(by_recording) == 1 and beside:
        return next(iter(by_recording.values()))
    raise PolezeroError(f"{recording.annotation} has no intervals for {recording.name}. Add them.")


def _speaker(tier: Tier) -> str | None:
    match = _PHONE_TIER.fullmatch(tier.name)
    return match["speaker"] if match else None


def _chosen(tiers: Sequence[Tier], wanted: str | None, recording: Recording) -> list[Tier]:
    if wanted is not None:
        chosen = [tier for tier in tiers if tier.name == wanted]
        if not chosen and wanted.isdecimal() and 1 <= int(wanted) <= len(tiers):
            return [tiers[int(wanted) - 1]]
        # "phones" also stands for every "NAME - phones".
        chosen = chosen or [t for t in tiers if _speaker(t) and t.name.endswith(f" {wanted}")]
    elif len(tiers) == 1:
        chosen = list(tiers)
    elif str(recording.annotation).lower().endswith(".ctm") and recording.channel:
        from_one = all(tier.name.upper() in ("1", "2", "A", "B") for tier in tiers)
        chosen = [t for t in tiers if from_one and parse_channel(t.name) == recording.channel]
    else:
        chosen = [tier for tier in tiers if _PHONE_TIER.fullmatch(tier.name)]
    own = [tier for tier in chosen if recording.speaker and _speaker(tier) == recording.speaker]
    chosen = own or chosen
    speakers = {_speaker(tier) for tier in chosen} - {None}
    if len(chosen) == 1 or len(speakers) == len(chosen) > 0:
        return chosen
    listed = ", ".join(f"{n} {tier.name[:40]!r}" for n, tier in enumerate(tiers[:30], 1))
    named = "that is plainly the phones" if wanted is None else f"named {wanted!r}"
    raise PolezeroError(
        f"{recording.annotation} has no single interval tier {named}. "
        f"Choose one by name or number with --tier: {listed}."
    )
