"""Cutting a corpus into pieces of recordings, and packing the pieces into tasks.

The plan depends on the corpus and the settings alone, not on the number of workers or the order
of the files, so every run and every shard makes the same one.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from math import ceil, log2
from typing import Any, NamedTuple

from polezero_fast.audio.identity import FileStamp, file_stamp
from polezero_fast.audio.reader import AudioInfo, open_audio
from polezero_fast.corpus.recording import Recording
from polezero_fast.errors import PolezeroError
from polezero_fast.features.frames import (
    Span,
    check_sample_rate,
    frame_count,
    frames_within,
    too_short,
)
from polezero_fast.features.quality.chunks import CHUNK_S, Quality, chunk_spans
from polezero_fast.features.settings import Settings
from polezero_fast.pipeline.dispatch import run_all, uses_processes
from polezero_fast.simulate import Channel

# A piece counts as this share of a task at least, however short, so that no footer grows huge.
_LEAST_SHARE = 1 / 4096
# Each piece of a file that cannot seek decodes all that comes before it.
_UNSEEKABLE_PIECES = 8
# Headers are read by worker processes, in lots of this many, once there are more than 8 lots.
_HEADERS_AT_ONCE = 256

Header = tuple[AudioInfo, list[FileStamp]] | str  # or why there is none
Headers = dict[tuple[Any, ...], Header]  # by a recording's channel and files


class Piece(NamedTuple):
    """Chunks of one recording that are to be measured.

    Attributes:
        stamps: Of the recording's files, from before they were read.
        spans: The times of the chunks, in order.
        failure: Why the recording cannot be measured. There are then no chunks.
        ceiling_hz: The speaker's own, where it is chosen automatically.
        channels: A copy is measured through each of these. None stands for the audio as recorded.
        known: Quality measures of the audio as recorded, which need not be measured again.
    """

    recording: Recording
    stamps: list[FileStamp]
    info: AudioInfo
    spans: Sequence[Span]
    failure: str | None = None
    ceiling_hz: int | None = None
    channels: Sequence[Channel | None] = (None,)
    known: Mapping[Span, Quality] = {}

    @property
    def files(self) -> list[tuple[str, FileStamp]]:
        """The path and stamp of each file that is read."""
        return list(zip(self.recording.files, self.stamps, strict=False))

    @property
    def seconds(self) -> float:
        """How much audio its chunks hold."""
        return sum(end_s - start_s for start_s, end_s in self.spans)

    @property
    def is_first(self) -> bool:
        """Whether it begins where the recording does."""
        return not self.spans or self.spans[0][0] == self.recording.start_s

    def recording_frames(self, settings: Settings) -> range:
        """The frames of the whole recording, including those of its other pieces."""
        recording, info = self.recording, self.info
        end_s = info.duration_s if recording.end_s is None else recording.end_s
        count = frame_count(settings, info.sample_count, info.sample_rate)
        return frames_within(settings, recording.start_s, end_s, count)


class TaskSize(NamedTuple):
    """A corpus is cut into about so many tasks, unless each would have too little or too much."""

    tasks: int
    least_s: float
    most_s: float


def probe(recording: Recording, settings: Settings) -> Piece:
    """Read a recording's header, and describe all its chunks as one piece."""
    return _whole(recording, _header(recording.channel, recording.files), settings)


def probe_all(
    recordings: Sequence[Recording], settings: Settings, jobs: int | None, headers: Headers
) -> list[Piece]:
    """``probe`` each recording. Only headers that ``headers`` lacks are read, and added to it."""
    keys = [(recording.channel, *recording.files) for recording in recordings]
    new = [key for key in dict.fromkeys(keys) if key not in headers]
    lots = [(new[n : n + _HEADERS_AT_ONCE],) for n in range(0, len(new), _HEADERS_AT_ONCE)]
    found = run_all(_headers, lots, jobs if len(lots) > 8 and uses_processes(jobs) else 1)
    headers.update(zip(new, chain.from_iterable(found), strict=True))
    return [_whole(r, headers[key], settings) for r, key in zip(recordings, keys, strict=True)]


def failed_piece(recording: Recording, reason: str) -> Piece:
    """A piece with no chunks, for a recording that cannot be measured."""
    return Piece(recording, [], AudioInfo(0, 0, False), (), reason)


def plan(wholes: Sequence[Piece], size: TaskSize) -> list[list[Piece]]:
    """The pieces of each task. Short recordings are packed together, and long ones are cut up."""
    total_s = sum(piece.seconds for piece in wholes)
    target_s = 2 ** round(log2(min(max(total_s / size.tasks, size.least_s), size.most_s)))
    tasks, pieces, load_s = [], [], 0.0
    for piece in (piece for whole in wholes for piece in _cut(whole, target_s)):
        piece_s = max(piece.seconds, _LEAST_SHARE * target_s)
        pieces.append(piece)
        load_s += piece_s
        if load_s > 1.5 * target_s or (
            load_s > target_s / 2 and _lot(piece.recording.name) < 2 * piece_s / target_s
        ):
            tasks.append(pieces)
            pieces, load_s = [], 0.0
    return [*tasks, pieces] if pieces else tasks


def _headers(keys: Sequence[tuple[Any, ...]]) -> list[Header]:
    return [_header(channel, paths) for channel, *paths in keys]


def _header(channel: int | None, paths: Sequence[str]) -> Header:
    try:
        with open_audio(paths[0], channel) as reader:
            return reader.info, [file_stamp(path) for path in paths]
    except (PolezeroError, OSError) as error:
        return str(error)


def _whole(recording: Recording, header: Header, settings: Settings) -> Piece:
    if isinstance(header, str):
        return failed_piece(recording, header)
    info, stamps = header
    try:
        check_sample_rate(settings, info.sample_rate)
    except PolezeroError as error:
        return failed_piece(recording, f"{recording.path}: {error}")
    duration_s = info.duration_s
    count = frame_count(settings, info.sample_count, info.sample_rate)
    end_s = duration_s if recording.end_s is None else recording.end_s
    if not count:
        return failed_piece(recording, f"{recording.path}: {too_short(settings, duration_s)}")
    if not frames_within(settings, recording.start_s, end_s, count):
        reason = f"has no frame from {recording.start_s:g} to {end_s:g} s. Correct the times."
        return failed_piece(recording, f"{recording.path} {reason}")
    return Piece(recording, stamps, info, chunk_spans(recording.start_s, min(end_s, duration_s)))


def _lot(name: str) -> float:
    """Names decide where a task ends, so one file more or less disturbs only the tasks near it."""
    return int.from_bytes(hashlib.sha256(ascii(name).encode()).digest()[:4]) / 2**32


def _cut(whole: Piece, target_s: float) -> Iterator[Piece]:
    step = ceil(target_s / CHUNK_S)
    if not whole.info.seekable:
        step = max(step, ceil(len(whole.spans) / _UNSEEKABLE_PIECES))
    if len(whole.spans) <= step:
        yield whole
        return
    for first in range(0, len(whole.spans), step):
        yield whole._replace(spans=whole.spans[first : first + step])
