"""Cutting a corpus into tasks, each of which becomes one Parquet file.

The plan depends on the corpus and the settings alone, not on the number of workers or the order
of the files, so every run and every shard makes the same one.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Sequence
from itertools import chain
from math import ceil, log2
from os.path import basename
from typing import Any, NamedTuple

from polezero_fast import __version__
from polezero_fast.annotations.formats import timit_words
from polezero_fast.audio.identity import Fingerprint, content_hash, fingerprint
from polezero_fast.audio.reader import AudioInfo, open_audio
from polezero_fast.corpus.recording import Recording
from polezero_fast.errors import PolezeroError
from polezero_fast.features.frames import (
    BLOCK_S,
    block_frames,
    check_sample_rate,
    cut_at_multiples,
    frame_count,
    frames_within,
    too_short,
)
from polezero_fast.features.settings import Settings
from polezero_fast.pipeline.dispatch import run_in_order, uses_processes

# Tasks aim at this share of the corpus, within these lengths of audio. Set by judgement.
_TASKS = 64
_TASK_S = (64, 1024)
# A piece counts as this share of a task at least, however short, so that no footer grows huge.
_LEAST_SHARE = 1 / 4096
# Each piece of a file that cannot seek decodes all that comes before it.
_UNSEEKABLE_PIECES = 8
# Headers are read by worker processes, in lots of this many, once there are more than 8 lots.
_HEADERS_AT_ONCE = 256

_Header = tuple[AudioInfo, list[Fingerprint]] | str  # or why there is none


class Piece(NamedTuple):
    """Whole blocks of one recording. Where ``failure`` gives a reason, there are none."""

    recording: Recording
    fingerprints: list[Fingerprint]
    info: AudioInfo
    whole: range  # the frames of the recording
    frames: range  # the frames of this piece
    failure: str | None = None
    ceiling_hz: int | None = None  # where each speaker has their own

    @property
    def files(self) -> list[tuple[str, Fingerprint]]:
        """The path and fingerprint of each file that is read."""
        return list(zip(self.recording.files, self.fingerprints, strict=False))


class Task(NamedTuple):
    """Pieces to measure.

    Attributes:
        key: A hash of all that their rows depend on. Files count by their paths, sizes and times.
        layout: The same without folders and times, so that it is the same in a copy of the corpus.
    """

    key: str
    layout: str
    pieces: list[Piece]
    seconds: float

    def hashes(self) -> dict[str, str]:
        """The SHA-256, by path, of the files of the recordings that begin here."""
        files = (
            file
            for piece in self.pieces
            if piece.frames.start == piece.whole.start
            for file in piece.files
        )
        return {path: found for path, was in files if (found := content_hash(path, was))}

    def all_hashes(self) -> list[str | None]:
        """That of each piece's files in turn, or None for one that has changed since the plan."""
        return [content_hash(*file) for piece in self.pieces for file in piece.files]


def probe(recording: Recording, settings: Settings) -> Piece:
    """Read a recording's header, and describe all its frames as one piece."""
    return _whole(recording, _header(recording.channel, recording.files), settings)


def probe_all(recordings: Sequence[Recording], settings: Settings, jobs: int | None) -> list[Piece]:
    """``probe`` each recording. The stretches of one file share one reading of its header."""
    keys = [(recording.channel, *recording.files) for recording in recordings]
    distinct = list(dict.fromkeys(keys))
    lots = [
        (distinct[n : n + _HEADERS_AT_ONCE],) for n in range(0, len(distinct), _HEADERS_AT_ONCE)
    ]
    found = run_in_order(_headers, lots, jobs if len(lots) > 8 and uses_processes(jobs) else 1)
    headers = dict(zip(distinct, chain.from_iterable(found), strict=True))
    return [_whole(r, headers[key], settings) for r, key in zip(recordings, keys, strict=True)]


def _headers(keys: Sequence[tuple[Any, ...]]) -> list[_Header]:
    return [_header(channel, paths) for channel, *paths in keys]


def _header(channel: int | None, paths: Sequence[str]) -> _Header:
    try:
        with open_audio(paths[0], channel) as reader:
            return reader.info, [fingerprint(path) for path in paths]
    except (PolezeroError, OSError) as error:
        return str(error)


def _whole(recording: Recording, header: _Header, settings: Settings) -> Piece:
    if isinstance(header, str):
        return failed_piece(recording, header)
    info, fingerprints = header
    try:
        check_sample_rate(settings, info.sample_rate)
    except PolezeroError as error:
        return failed_piece(recording, f"{recording.path}: {error}")
    duration_s = info.duration_s
    count = frame_count(settings, info.sample_count, info.sample_rate)
    end_s = duration_s if recording.end_s is None else recording.end_s
    frames = frames_within(settings, recording.start_s, end_s, count)
    if not count:
        return failed_piece(recording, f"{recording.path}: {too_short(settings, duration_s)}")
    if not frames:
        reason = f"has no frame from {recording.start_s:g} to {end_s:g} s. Correct the times."
        return failed_piece(recording, f"{recording.path} {reason}")
    return Piece(recording, fingerprints, info, frames, frames)


def failed_piece(recording: Recording, reason: str) -> Piece:
    """A piece with no frames, for a recording that cannot be measured."""
    return Piece(recording, [], AudioInfo(0, 0, False), range(0), range(0), reason)


def plan(wholes: Sequence[Piece], settings: Settings, context: Any) -> list[Task]:
    """Pack short recordings together and cut long ones up. ``context`` goes into every key."""
    total_s = sum(len(piece.frames) for piece in wholes) * settings.hop_s
    target_s = 2 ** round(log2(min(max(total_s / _TASKS, _TASK_S[0]), _TASK_S[1])))
    tasks, pieces, load_s = [], [], 0.0
    for piece in (piece for whole in wholes for piece in _cut(whole, settings, target_s)):
        piece_s = max(len(piece.frames) * settings.hop_s, _LEAST_SHARE * target_s)
        pieces.append(piece)
        load_s += piece_s
        if load_s > 1.5 * target_s or (
            load_s > target_s / 2 and _lot(piece.recording.name) < 2 * piece_s / target_s
        ):
            tasks.append(_task(pieces, settings, context))
            pieces, load_s = [], 0.0
    if pieces:
        tasks.append(_task(pieces, settings, context))
    return tasks


def digest(value: Any) -> str:
    """A short hash of plain values."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


def _lot(name: str) -> float:
    """Names decide where a task ends, so one file more or less disturbs only the tasks near it."""
    return int.from_bytes(hashlib.sha256(ascii(name).encode()).digest()[:4]) / 2**32


def _task(pieces: list[Piece], settings: Settings, context: Any) -> Task:
    described = [
        (
            p.recording.to_dict() | {"path": None, "annotation": None},
            [(basename(path), was[0]) for path, was in p.files],  # noqa: PTH119 (pathlib is slow)
            (p.frames.start, p.frames.stop, p.ceiling_hz),
            (words := timit_words(p.recording.annotation or ""))
            and content_hash(words, fingerprint(words)),
        )
        for p in pieces
    ]
    layout = digest([__version__, context, described])
    key = digest([layout, [(p.recording.files, p.fingerprints) for p in pieces]])
    return Task(key, layout, pieces, sum(len(p.frames) for p in pieces) * settings.hop_s)


def _cut(whole: Piece, settings: Settings, target_s: float) -> Iterator[Piece]:
    size, frames = block_frames(settings), whole.frames
    step = size * ceil(target_s / BLOCK_S)
    if not whole.info.seekable:
        step = max(step, size * ceil(len(frames) / size / _UNSEEKABLE_PIECES))
    if len(frames) <= step:
        yield whole
        return
    for run in cut_at_multiples(frames, step):
        yield whole._replace(frames=run)
