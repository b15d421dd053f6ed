"""Tokens: short runs of a system's frames, each of one label.

Frames wait in a scratch file and are read back as they are needed, so a corpus need not fit in
memory.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from io import BufferedRandom
from itertools import accumulate, groupby, pairwise
from threading import Lock
from typing import IO, NamedTuple, cast

import numpy as np

from polezero_fast.corpus.recording import Recording
from polezero_fast.corpus.segments import Selection
from polezero_fast.features.quality.chunks import Findings
from polezero_fast.verification.systems import SPEECH, System

# For the system ``generic``: speech lies within this many dB of a recording's loudest frames, and
# is counted in tokens of about a phone's length.
_LOUD_DB, _LOUD_TOKEN_S = 30, 0.1
# Added to a bandwidth before its log, since the narrowest are mostly noise.
_BANDWIDTH_OFFSET_HZ = 30
_FRAMES_PER_READ = 2**15
# A passage's own mean counts as much as its side's once it has this many frames.
_OWN_MEAN_FRAMES = 100


class FrameFile:
    """Rows of float32 in a scratch file, which several threads may read."""

    def __init__(self, file: IO[bytes], system: System) -> None:
        self._file, self._lock, self._rows = cast(BufferedRandom, file), Lock(), 0
        self.columns = {name: n for n, name in enumerate(system.columns)}
        self.hop_s = system.settings.hop_s

    def append(self, frames: np.ndarray) -> int:
        """Add rows, and return the number of the first."""
        with self._lock:
            self._file.seek(4 * len(self.columns) * self._rows)
            self._file.write(np.ascontiguousarray(frames).data)
            self._rows += len(frames)
            return self._rows - len(frames)

    def read(self, ranges: Sequence[Sequence[int]], columns: Sequence[str]) -> np.ndarray:
        """These columns of the rows from each range's first up to its stop."""
        rows = np.empty((sum(stop - first for first, stop in ranges), len(self.columns)), "f4")
        room, size = rows.data.cast("B"), 4 * len(self.columns)
        with self._lock:
            for first, stop in ranges:
                self._file.seek(size * first)
                room = room[self._file.readinto(room[: size * (stop - first)]) :]
        assert not room, "the scratch file is too short"
        places = [self.columns[name] for name in columns]
        return np.hstack([rows[:, run] for run in _slices(tuple(places))])


@dataclass(frozen=True, eq=False)
class Passage:
    """Up to 40 s of a recording, as it was heard once."""

    recording: Recording
    findings: Findings
    file: FrameFile


class Token(NamedTuple):
    """One segment's usable frames, or a short run of speech: rows of its passage's file."""

    passage: Passage
    speaker: str | None
    label: str  # the label or pattern that selected it
    start_s: float  # of its first frame's centre
    end_s: float
    first: int
    stop: int

    @property
    def recording(self) -> Recording:
        """Where it came from."""
        return self.passage.recording

    @property
    def seconds(self) -> float:
        """How long its frames last."""
        return (self.stop - self.first) * self.passage.file.hop_s


Side = Sequence[Token]  # all that is pooled on one side of a trial


class Run(NamedTuple):
    """Consecutive measured frames, before they become tokens."""

    speaker: str | None
    label: str | None
    segment: int | None
    times: np.ndarray
    values: np.ndarray


@dataclass
class Heard:
    """The tokens of a corpus, and what gave none.

    Attributes:
        tokens: In order of recording.
        left_out: Why, by the name of each recording that could not be used.
        notes: Why, by name, a recording's annotation gave no nasals.
        unmeasured: Segments that had no frame with all the system's values.
        frameless: Segments that had no frame at all.
    """

    tokens: list[Token] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    unmeasured: int = 0
    frameless: int = 0

    def add(
        self, passages: Sequence[Passage], runs: list[Run], system: System, labels: Sequence[str]
    ) -> None:
        """Store the frames of one recording's passages, and note their tokens."""
        if not system.warpings:
            runs = list(_loud(runs, system) if system.all_speech else _labelled(runs, labels))
        if not runs:
            return
        columns = system.columns
        frames = np.concatenate([run.values[:, : len(columns)] for run in runs])
        whole = np.isfinite(frames).all(axis=1)
        edges = np.r_[0, whole.cumsum()][np.cumsum([0, *(len(run.values) for run in runs)])]
        self.unmeasured += int(np.count_nonzero(np.diff(edges) == 0))
        if not len(frames := frames if whole.all() else frames[whole]):
            return
        bandwidths = [n for n, name in enumerate(columns) if name.endswith("_bw_hz")]
        frames[:, bandwidths] = np.log(frames[:, bandwidths] + _BANDWIDTH_OFFSET_HZ)
        if system.remove_mean:
            frames -= frames.mean(axis=0)
        edges += passages[0].file.append(frames)
        starts = [passage.findings.span[0] for passage in passages]
        for run, (first, stop) in zip(runs, pairwise(edges.tolist()), strict=True):
            if stop > first:
                start_s, end_s = float(run.times[0]), float(run.times[-1])
                passage = passages[max(bisect_right(starts, start_s) - 1, 0)]
                self.tokens.append(
                    Token(passage, run.speaker, str(run.label), start_s, end_s, first, stop)
                )


def with_label(side: Side, label: str) -> list[Token]:
    """The side's tokens of one label."""
    return [token for token in side if token.label == label]


def counted(side: Side, system: System) -> Side:
    """The tokens that make up a side's amount of speech: nasals are part of all speech."""
    return with_label(side, SPEECH) if system.all_speech else side


def seconds_of(side: Side, system: System) -> float:
    """How much speech a side has."""
    return sum(token.seconds for token in counted(side, system))


def passages_of(side: Side) -> list[Passage]:
    """The passages that a side draws on, in order."""
    return list(dict.fromkeys(token.passage for token in side))


def pieces_of(side: Side, system: System, seconds: float) -> list[list[Token]]:
    """The side in order of time, cut wherever a piece has so much speech. The last has less."""
    order = {passage: n for n, passage in enumerate(passages_of(side))}
    pieces: list[list[Token]] = [[]]
    held = 0.0
    for token in sorted(side, key=lambda token: (order[token.passage], token.start_s)):
        if token.label == SPEECH or not system.all_speech:
            if held >= seconds:
                pieces.append([])
                held = 0
            held += token.seconds
        pieces[-1].append(token)
    return pieces


def frames_of(tokens: Iterable[Token], columns: Sequence[str]) -> np.ndarray:
    """These columns of the tokens' frames."""
    parts = list(stream_of(tokens, columns)) or [np.empty((0, len(columns)), np.float32)]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def stream_of(tokens: Iterable[Token], columns: Sequence[str]) -> Iterator[np.ndarray]:
    """The same frames, in arrays of a bounded size."""
    for file, group in groupby(tokens, lambda token: token.passage.file):
        ranges, count = list[list[int]](), 0
        for token in group:
            if ranges and ranges[-1][1] == token.first:
                ranges[-1][1] = token.stop
            else:
                ranges.append([token.first, token.stop])
            count += token.stop - token.first
            if count >= _FRAMES_PER_READ:
                yield file.read(ranges, columns)
                ranges, count = [], 0
        if count:
            yield file.read(ranges, columns)


def mean_normalised(frames: np.ndarray, tokens: Side) -> np.ndarray:
    """The tokens' frames less each passage's mean, which for a short one leans on the side's."""
    sizes = [sum(t.stop - t.first for t in own) for _, own in groupby(tokens, lambda t: t.passage)]
    centred, parts = np.empty_like(frames), list(pairwise([0, *accumulate(sizes)]))
    sums = np.array([np.einsum("tk->k", frames[first:stop]) for first, stop in parts], float)
    mean, counts = sums.sum(axis=0) / len(frames), np.c_[sizes]
    means = mean + (sums - counts * mean) / (counts + _OWN_MEAN_FRAMES)
    for (first, stop), own in zip(parts, means.astype(frames.dtype), strict=True):
        np.subtract(frames[first:stop], own, out=centred[first:stop])
    return centred


@lru_cache(maxsize=32)
def _slices(places: tuple[int, ...]) -> list[slice]:
    """The same places as runs of neighbours, which are far quicker to copy."""
    runs = np.split(places, np.flatnonzero(np.diff(places) != 1) + 1)
    return [slice(run[0], run[-1] + 1) for run in runs]


def _labelled(runs: list[Run], labels: Sequence[str]) -> Iterator[Run]:
    selections = {label: Selection((label,)) for label in labels}
    for _, group in groupby(runs, lambda run: run.segment):
        parts = list(group)  # more than one where a block ends inside the segment
        matching = (k for k, one in selections.items() if one.matches(parts[0].label or ""))
        if label := next(matching, None):
            yield _joined(parts)._replace(label=label)


def _loud(runs: list[Run], system: System) -> Iterator[Run]:
    """The last column is the level."""
    size = max(1, round(_LOUD_TOKEN_S / system.settings.hop_s))
    for speaker in dict.fromkeys(run.speaker for run in runs):
        whole = _joined([run for run in runs if run.speaker == speaker])
        levels = np.nan_to_num(whole.values[:, -1], nan=-999)
        if len(levels):
            loud = np.flatnonzero(levels > np.percentile(levels, 99) - _LOUD_DB)
            for first in range(0, len(loud), size):
                rows = loud[first : first + size]
                yield Run(speaker, SPEECH, None, whole.times[rows], whole.values[rows])


def _joined(runs: list[Run]) -> Run:
    times = np.concatenate([run.times for run in runs])
    return runs[0]._replace(times=times, values=np.concatenate([run.values for run in runs]))
