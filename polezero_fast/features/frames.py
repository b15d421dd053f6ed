"""The frame grid of a recording, and the excerpts of it that are measured.

Frame ``i`` is centred at ``window_s / 2 + i * hop_s``. The grid belongs to the recording, so a
frame has the same values whether the whole file, a chunk or one labelled segment is analysed.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from polezero_fast.errors import PolezeroError
from polezero_fast.features.settings import MAX_SAMPLE_RATE, Settings

if TYPE_CHECKING:
    from polezero_fast.audio.reader import Reader
    from polezero_fast.features.quality.chunks import AudioChunk

Span = tuple[float, float]  # a start and an end, in seconds

# A boundary that falls on a frame's centre must not be decided by rounding error.
_TIE = 1e-6
# Plain roots are tracked within blocks of this length, and no run of frames is longer.
BLOCK_S = 32
# Tracking works on key frames this far apart. An envelope is smoothed over so many to each side,
# and so many more have a say in which resonances are reported.
KEY_S, SMOOTHED_KEYS, CONSENSUS_KEYS = 0.01, 2, 4
# A shorter frame holds too few periods of a low voice, so f0 is sought in one of this length.
PITCH_WINDOW_S = 0.04
# A frame depends on this much audio beyond its window: 65 ms for the key frames around it, and the
# rest for the resampling filter.
_CONTEXT_S = 0.08


@dataclass(frozen=True)
class Excerpt:
    """Consecutive frames of one recording, with the samples that they need.

    Attributes:
        samples: One channel, float32, reaching as far around the frames as ``read_span`` reads.
        sample_rate: In Hz.
        frames: Frame numbers on the recording's grid.
        offset: Position of ``samples[0]`` in the recording.
        chunk: The chunk that the frames were selected from, for a front end that needs it.
    """

    samples: np.ndarray
    sample_rate: int
    frames: range
    offset: int = 0
    chunk: AudioChunk | None = None


def check_sample_rate(settings: Settings, sample_rate: float) -> None:
    """Refuse a rate that is out of range or does not cover the ceiling."""
    if not 0 < sample_rate <= MAX_SAMPLE_RATE or sample_rate != int(sample_rate):
        raise PolezeroError(
            f"The sample rate is {sample_rate} Hz, and must be a whole number up to "
            f"{MAX_SAMPLE_RATE}. Check the rate, or resample the audio."
        )
    if sample_rate < settings.analysis_rate:
        raise PolezeroError(
            f"Audio sampled at {sample_rate} Hz holds nothing above {sample_rate / 2:g} Hz, "
            f"below the ceiling of {settings.ceiling_hz} Hz. Lower the ceiling."
        )


def frame_count(settings: Settings, sample_count: int, sample_rate: int) -> int:
    """How many whole frames a recording holds."""
    spare_s = sample_count / sample_rate - settings.window_s
    return max(0, math.floor(spare_s / settings.hop_s + _TIE) + 1)


def too_short(settings: Settings, duration_s: float) -> str:
    """The message for audio that holds no frame."""
    return (
        f"The audio lasts {1000 * duration_s:.1f} ms, shorter than one frame of "
        f"{1000 * settings.window_s:g} ms. Give a longer stretch."
    )


def block_frames(settings: Settings) -> int:
    """The number of frames in a block of ``BLOCK_S`` seconds."""
    return round(BLOCK_S / settings.hop_s)


def blocks(settings: Settings, frames: range) -> list[range]:
    """Split a run of frames at the boundaries of the recording's blocks."""
    return cut_at_multiples(frames, block_frames(settings))


def cut_at_multiples(frames: range, size: int) -> list[range]:
    """Split a run of frames before each multiple of ``size``."""
    if frames and frames.start // size == frames[-1] // size:
        return [frames]
    starts = range(frames.start // size * size, frames.stop, size) if frames else ()
    return [range(max(start, frames.start), min(start + size, frames.stop)) for start in starts]


def frame_numbers(excerpts: Sequence[Excerpt]) -> np.ndarray:
    """The number of each frame of these excerpts, in order."""
    if len(excerpts) == 1:
        return np.arange(excerpts[0].frames.start, excerpts[0].frames.stop)
    lengths = np.array([len(excerpt.frames) for excerpt in excerpts], np.intp)
    stops = np.array([excerpt.frames.stop for excerpt in excerpts], np.intp)
    return np.arange(lengths.sum()) + (stops - lengths.cumsum()).repeat(lengths)


def frame_times(settings: Settings, frames: np.ndarray) -> np.ndarray:
    """Centres of the given frames, in seconds."""
    return np.round(settings.window_s / 2 + frames * settings.hop_s, 9)


def frames_within(settings: Settings, start_s: float, end_s: float, count: int) -> range:
    """Those of a recording's ``count`` frames whose centre lies in ``[start_s, end_s)``."""
    first_s, hop_s = settings.window_s / 2, settings.hop_s
    start, stop = (start_s - first_s) / hop_s - _TIE, (end_s - first_s) / hop_s - _TIE
    # Called for every segment of a corpus, so it avoids the cost of min and max.
    return range(
        0 if start < 0 else count if start > count else math.ceil(start),
        0 if stop < 0 else count if stop > count else math.ceil(stop),
    )


def read_span(reader: Reader, span: Span, settings: Settings) -> Excerpt:
    """Read the samples that the frames centred in a span need. The excerpt has those frames."""
    rate, margin_s = (
        reader.info.sample_rate,
        _CONTEXT_S + max(settings.window_s, PITCH_WINDOW_S) / 2,
    )
    start = max(0, math.floor((span[0] - margin_s) * rate))
    samples = reader.read(start, math.ceil((span[1] + margin_s) * rate))
    return within(Excerpt(samples, rate, range(0), start), span, settings)


def within(audio: Excerpt, span: Span, settings: Settings) -> Excerpt:
    """The same samples, with the frames that are centred in a span, as far as the samples reach."""
    count = frame_count(settings, audio.offset + len(audio.samples), audio.sample_rate)
    return replace(audio, frames=frames_within(settings, *span, count))


def whole_excerpt(samples: ArrayLike, sample_rate: float, settings: Settings) -> Excerpt:
    """Check a user's samples, and wrap them as an excerpt of all their frames."""
    check_sample_rate(settings, sample_rate)
    signal, rate = _as_floats(samples), int(sample_rate)
    count = frame_count(settings, len(signal), rate)
    if not count:
        raise PolezeroError(too_short(settings, len(signal) / rate))
    return Excerpt(signal, rate, range(count))


def _as_floats(samples: ArrayLike) -> np.ndarray:
    """One channel as float32, with integers scaled to a full scale of 1."""
    array = np.asarray(samples)
    if array.ndim == 2 and 1 in array.shape:
        array = array.reshape(-1)
    if array.ndim != 1 or array.dtype.kind not in "fiu":
        raise PolezeroError(
            f"The samples are {array.dtype} of shape {array.shape}. "
            "Give one channel of real numbers, such as samples[:, 0]."
        )
    with np.errstate(over="ignore"):  # the frames concerned get the status not_finite
        floats = np.require(array, np.float32, ["C", "W"])
    if array.dtype.kind == "f":
        return floats
    full_scale = np.float32(2.0 ** (8 * array.dtype.itemsize - 1))
    if array.dtype.kind == "u":
        return floats / full_scale - np.float32(1)
    return floats / full_scale
