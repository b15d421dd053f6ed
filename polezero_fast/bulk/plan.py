"""Cutting a corpus into tasks, each of which becomes one Parquet file.

The plan depends on the corpus and the settings alone, not on the number of workers or the order
of the files, so every run and every shard makes the same one.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Sequence
from math import ceil, log2
from typing import Any, NamedTuple

from polezero_fast import __version__
from polezero_fast.corpus.audio import AudioInfo, Fingerprint, fingerprint, open_audio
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

# Tasks aim at this share of the corpus, within these lengths of audio. Set by judgement.
_TASKS = 16
_TASK_S = (64, 1024)
# Each piece of a file that cannot seek decodes all that comes before it.
_UNSEEKABLE_PIECES = 8


class Piece(NamedTuple):
    """Whole blocks of one recording. Where ``failure`` gives a reason, there are none."""

    recording: Recording
    fingerprints: list[Fingerprint]
    info: AudioInfo
    whole: range  # the frames of the recording
    frames: range  # the frames of this piece
    failure: str | None = None


class Task(NamedTuple):
    """Pieces to measure, under a hash of all that their rows depend on."""

    key: str
    pieces: list[Piece]
    seconds: float


def probe(recording: Recording, settings: Settings) -> Piece:
    """Read a recording's header, and describe all its frames as one piece."""
    try:
        with open_audio(recording.path, recording.channel) as reader:
            info = reader.info
        fingerprints = [fingerprint(path) for path in recording.files]
    except (PolezeroError, OSError) as error:
        return failed_piece(recording, str(error))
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
    tasks, pieces, seconds = [], [], 0.0
    for piece in (piece for whole in wholes for piece in _cut(whole, settings, target_s)):
        piece_s = len(piece.frames) * settings.hop_s
        pieces.append(piece)
        seconds += piece_s
        # Names decide where a task ends, so one file more or less disturbs only the tasks near it.
        lot = int(digest(piece.recording.name)[:8], 16) / 16**8
        if seconds > 1.5 * target_s or (seconds > target_s / 2 and lot < 2 * piece_s / target_s):
            tasks.append(Task(_key(pieces, context), pieces, seconds))
            pieces, seconds = [], 0.0
    if pieces:
        tasks.append(Task(_key(pieces, context), pieces, seconds))
    return tasks


def digest(value: Any) -> str:
    """A short hash of plain values."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


def _key(pieces: list[Piece], context: Any) -> str:
    inputs = [
        (p.recording.to_dict(), p.fingerprints, p.frames.start, p.frames.stop) for p in pieces
    ]
    return digest([__version__, context, inputs])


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
