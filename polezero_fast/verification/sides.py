"""The two sides of a trial: whose segments each one pools."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, groupby
from math import inf
from typing import NamedTuple

import numpy as np

from polezero_fast.backends.base import ENROL, TEST
from polezero_fast.corpus.design_columns import check_speakers, is_unknown, sex_code
from polezero_fast.corpus.recording import Recording
from polezero_fast.errors import PolezeroError
from polezero_fast.features.quality.fingerprint import FingerprintIndex
from polezero_fast.verification.repeats import fingerprints_of, without_repeats
from polezero_fast.verification.speech import Side, SpeechSegment

ByRecording = Mapping[str, Sequence[SpeechSegment]]


class Extent(NamedTuple):
    """Stretches of one speaker's recordings, which mean the same to every system and copy."""

    speaker: str
    spans: dict[str, tuple[float, float]]
    sessions: frozenset[str]

    def among(self, segments: ByRecording) -> list[SpeechSegment]:
        """The segments that start in these stretches."""
        return [
            segment
            for name, (start_s, end_s) in self.spans.items()
            for segment in segments.get(name, ())
            if start_s <= segment.start_s < end_s and segment.speaker in (self.speaker, None)
        ]


class Pair(NamedTuple):
    """A speaker's speech, split for trials.

    Attributes:
        main: The enrolment side, and a test side from another session if there is one.
        spare: A second such trial: the same sides swapped or, across two conditions, what is left
            of each. Either may be empty.
    """

    speaker: str
    sex: str
    main: tuple[Extent, Extent]
    spare: tuple[Extent, Extent]

    @property
    def same_session(self) -> bool:
        """Whether the main sides share a session. True also where sessions are not known."""
        return bool(self.main[ENROL].sessions & self.main[TEST].sessions)


def by_recording(segments: Iterable[SpeechSegment]) -> dict[str, list[SpeechSegment]]:
    """Segments under the name of their recording."""
    groups = defaultdict(list)
    for segment in segments:
        groups[segment.recording.name].append(segment)
    return dict(groups)


def pooled(
    segments: Sequence[SpeechSegment], recordings: Iterable[Recording]
) -> dict[str, list[SpeechSegment]]:
    """Segments by speaker, or by recording where there is none. A name without any stays in."""
    groups: dict[str, list[SpeechSegment]] = defaultdict(list)
    for segment in segments:
        groups[segment.speaker or segment.recording.name].append(segment)
    with_speech = {segment.recording.name for segment in segments}
    for recording in recordings:
        if recording.name not in with_speech:
            groups.setdefault(recording.speaker or recording.name, [])
    check_speakers(segment.speaker for segment in segments)  # tiers name them too
    for name, group in groups.items():
        if group and group[0].speaker and is_unknown(name) and len(by_recording(group)) > 1:
            raise PolezeroError(
                f"{len(by_recording(group))} recordings have the speaker {name!r}, which would "
                "pool them as one person. If that is meant, use another name. If the speakers "
                "are not known, leave the cells empty."
            )
        if len({segment.speaker for segment in group}) > 1:
            raise PolezeroError(
                f"{name!r} is a speaker, and a recording without one. Rename either."
            )
    return dict(sorted(groups.items()))


def by_speaker(segments: Sequence[SpeechSegment]) -> dict[str, list[SpeechSegment]]:
    """Segments by speaker, all of whom must be named."""
    nameless = next((segment for segment in segments if segment.speaker is None), None)
    if nameless is not None:
        raise PolezeroError(
            f"{nameless.recording.path} has no speaker. Give a manifest with a speaker "
            "column, or use --speaker-folder 1 if each speaker has a folder."
        )
    return pooled(segments, ())


def attribute(recordings: Iterable[Recording], column: str, speaker: object) -> str:
    """A column of the manifest, in lower case, that must be the same in all a speaker's rows."""
    cells = {recording.columns.get(column, "").lower() for recording in recordings}
    values = sorted({sex_code(cell) if column == "sex" else cell for cell in cells} - {""})
    if len(values) > 1:
        raise PolezeroError(
            f"Speaker {speaker} has two {column} values, {values[0]} and {values[1]}. "
            "A speaker can have only one: correct the manifest."
        )
    return "".join(values)


def sex_of(side: Side) -> str:
    """The sex that the manifest gives a side's speaker, if it does."""
    return attribute((t.recording for t in side), "sex", side[0].speaker) if side else ""


def split_speakers(
    segments: Sequence[SpeechSegment], conditions: tuple[str, str] | None = None
) -> list[Pair]:
    """Each speaker who has speech for two sides: by condition, or by session, or in halves."""
    pairs = []
    for speaker, own in by_speaker(segments).items():
        _check_sessions(speaker, own)
        if conditions is None:
            first, second = _halves(without_repeats(own))
            sides = [first, second, second, first]
        else:
            a, b = (
                without_repeats([t for t in own if _cell(t, "condition") == c]) for c in conditions
            )
            sides = _across(a, b)
        if sides[0] and sides[1]:
            rivals = [sides[n] for n in ((1, 0, 3, 2) if conditions is None else (2, 3, 0, 1))]
            extents = [_extent(speaker, *pair) for pair in zip(sides, rivals, strict=True)]
            pairs.append(
                Pair(speaker, sex_of(own), (extents[0], extents[1]), (extents[2], extents[3]))
            )
    return pairs


def comparable(pairs: Sequence[Pair]) -> np.ndarray:
    """Which speakers are tried against which: those of one sex, or of none that is known."""
    sexes = np.array([pair.sex for pair in pairs])
    return (sexes[:, None] == sexes) | (sexes[:, None] == "") | (sexes == "")


def shuffled(pairs: Sequence[Pair], seed: int) -> list[Pair]:
    """The speakers in a random order in which any stretch holds the sexes in proportion."""
    rng, places = np.random.default_rng(seed), dict[str, float]()
    for sex in sorted({pair.sex for pair in pairs}):
        group = [pair.speaker for pair in pairs if pair.sex == sex]
        places |= dict(zip(group, (rng.permutation(len(group)) + 0.5) / len(group), strict=True))
    return sorted(pairs, key=lambda pair: (places[pair.speaker], pair.sex))


def _across(a: list[SpeechSegment], b: list[SpeechSegment]) -> list[list[SpeechSegment]]:
    """A main side from each of two conditions, then a spare from each.

    The conditions are often the same words, recorded twice over, which no trial may have on both
    its sides.
    """
    sessions, index = _sessions(a), FingerprintIndex([fingerprints_of(a)])
    repeated = {
        name for name, own in by_recording(b).items() if len(index.owners_of(fingerprints_of(own)))
    }
    apart = [
        t for t in b if _cell(t, "session") not in sessions and t.recording.name not in repeated
    ]
    if apart or not a or not b:
        return [a, apart, [], []]
    (a_first, a_second), (b_first, b_second) = _halves(a), _halves(b)
    first = FingerprintIndex([fingerprints_of(a_first)])
    if len(first.owners_of(fingerprints_of(b_second))) > len(
        first.owners_of(fingerprints_of(b_first))
    ):
        b_first, b_second = b_second, b_first
    return [a_first, b_second, a_second, b_first]


def _cell(segment: SpeechSegment, column: str) -> str:
    return segment.recording.columns.get(column, "")


def _sessions(own: Side) -> frozenset[str]:
    return frozenset(_cell(segment, "session") for segment in own)


def _check_sessions(speaker: str, own: Side) -> None:
    """An empty cell is no session of its own: its recording may be from any of the others."""
    if len(sessions := _sessions(own)) > 1 and "" in sessions:
        name = next(segment.recording.name for segment in own if not _cell(segment, "session"))
        raise PolezeroError(
            f"{name} has no session, and other recordings of speaker {speaker} have. Trials might "
            "not cross sessions. Fill in the cell, or remove the row."
        )


def _halves(own: list[SpeechSegment]) -> tuple[list[SpeechSegment], list[SpeechSegment]]:
    """Cut nearest the middle: between sessions, or else recordings, or else segments."""
    own = sorted(own, key=lambda t: (_cell(t, "session"), t.recording.name, t.start_s))
    cut = len(own) // 2
    for unit in (lambda t: t.recording.name, lambda t: _cell(t, "session")):
        ends = list(accumulate(len(list(group)) for _, group in groupby(own, unit)))[:-1]
        cut = min(ends, key=lambda end: abs(2 * end - len(own)), default=cut)
    return own[:cut], own[cut:]


def _extent(speaker: str, own: Side, rival: Side) -> Extent:
    """The side's recordings, each cut where the rival side begins or ends in it."""
    starts = [{t.recording.name: t.start_s for t in reversed(side)} for side in (own, rival)]
    spans = {}
    for name, start_s in starts[0].items():
        rival_s = starts[1].get(name, inf)
        spans[name] = (-inf, rival_s) if start_s < rival_s else (start_s, inf)
    return Extent(speaker, spans, _sessions(own))
