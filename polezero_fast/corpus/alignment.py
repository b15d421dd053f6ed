"""Phone labels for English speech, from pocketsphinx.

A recording is cut at quiet points into chunks. Each chunk's words come from the transcript or,
failing that, from recognition; then its phones are aligned to them. Recognising phones through
words finds nasals with a precision of 0.9, where a bare phone loop reaches 0.77.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import soxr

from polezero_fast.annotations.intervals import Interval, Tier
from polezero_fast.audio.reader import Reader, open_audio
from polezero_fast.corpus import sphinx
from polezero_fast.corpus.recording import Recording

CHUNK_S = (15, 30)  # shortest and longest; set by judgement
# The decoder dates a frame by the start of its window, so its boundaries come this much early.
_LAG_S = 0.006


class AlignmentChunk(NamedTuple):
    """Samples of a recording that can be aligned on their own.

    Attributes:
        words: Its share of the transcript, if there is one.
        recognised: The words that were recognised in it, once they have been.
    """

    recording: Recording
    rate: int
    start: int
    stop: int
    words: list[str] | None = None
    recognised: list[str] | None = None


class Labelled(NamedTuple):
    """A chunk's words and phones, and whether they were recognised in place of its transcript."""

    words: list[Interval]
    phones: list[Interval]
    misfit: bool


def chunks_of(recording: Recording) -> tuple[list[AlignmentChunk], float]:
    """The chunks that hold any sound, and the duration of the whole file."""
    chunks = []
    with open_audio(recording.path, recording.channel) as reader:
        rate = reader.info.sample_rate
        position = round(max(recording.start_s, 0) * rate)
        stop = (
            reader.info.sample_count if recording.end_s is None else round(recording.end_s * rate)
        )
        shortest, longest = (seconds * rate for seconds in CHUNK_S)
        while len(samples := _read(reader, position, min(position + longest, stop))) > rate // 20:
            if len(samples) == longest:
                energy, span = np.cumsum(samples[shortest:] ** 2), rate // 5
                quietest = int((energy[span:] - energy[:-span]).argmin())
                samples = samples[: shortest + quietest + span // 2]
            if np.ptp(samples) > 0:
                chunks.append(AlignmentChunk(recording, rate, position, position + len(samples)))
            position += len(samples)
        return chunks, reader.info.duration_s


def recognise(chunk: AlignmentChunk) -> list[str]:
    """The words that are recognised in a chunk."""
    return sphinx.recognised(_pcm(chunk))


def label(chunk: AlignmentChunk) -> Labelled:
    """Align a chunk's transcript if that fits, or else the words that are recognised."""
    audio, recognised = _pcm(chunk), chunk.recognised
    path = None if chunk.words is None else sphinx.aligned(audio, chunk.words)
    if path is not None and chunk.words and not sphinx.plainly_fits(path):
        recognised = sphinx.recognised(audio) if recognised is None else recognised
        path = path if sphinx.rivals(audio, chunk.words, recognised) else None
    misfit = path is None and bool(chunk.words)
    if path is None:
        path = sphinx.aligned(audio, sphinx.recognised(audio) if recognised is None else recognised)

    def time_s(frame: int) -> float:
        return round(chunk.start / chunk.rate + _LAG_S + frame / sphinx.FRAMES_PER_S, 4)

    words, phones = (
        [Interval(time_s(first), time_s(first + frames), name) for first, frames, name in spans]
        for spans in ((path.words, path.phones) if path else ((), ()))
    )
    return Labelled(words, phones, misfit)


def as_tiers(parts: Sequence[Labelled]) -> list[Tier]:
    """The tiers ``words`` and ``phones`` of a recording's chunks."""
    return [
        Tier("words", [word for part in parts for word in part.words]),
        Tier("phones", [phone for part in parts for phone in part.phones]),
    ]


def _read(reader: Reader, start: int, stop: int) -> np.ndarray:
    return np.nan_to_num(reader.read(start, stop), posinf=0, neginf=0).astype(float)


def _pcm(chunk: AlignmentChunk) -> bytes:
    with open_audio(chunk.recording.path, chunk.recording.channel) as reader:
        samples = _read(reader, chunk.start, chunk.stop)
    resampled = soxr.resample(samples - samples.mean(), chunk.rate, sphinx.RATE)
    return (resampled * (30_000 / max(abs(resampled).max(), 1e-30))).astype(np.int16).tobytes()
