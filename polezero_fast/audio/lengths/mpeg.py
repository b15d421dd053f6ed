"""The length of an MP3, or of MPEG audio of another layer, by its frames."""

from __future__ import annotations

import io
import os
from functools import lru_cache
from itertools import chain, takewhile
from typing import Any, NamedTuple

from polezero_fast.audio.lengths.raw import CUT_SHORT, JOINED, LengthError, Raw

LONGEST_FRAME_SAMPLES, DECODER_DELAY = 1152, 529
_XING_FIELD_BYTES = (4, 4, 100, 4)  # frames, bytes, index and quality, each if its flag is set
# In kbit/s, by whether it is MPEG-1, and by layer.
_LOW_BITRATES = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
_BITRATES = {
    (True, 1): tuple(range(32, 449, 32)),
    (True, 2): (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),
    (True, 3): (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
    (False, 1): (32, 48, 56, 64, 80, 96, 112, 128, 144, 160, 176, 192, 224, 256),
    (False, 2): _LOW_BITRATES,
    (False, 3): _LOW_BITRATES,
}
_SMALLEST_FRAME_BYTES = 24
# So many frames in a row are audio, and not chance among the bytes of a tag.
_RUN = 4
_PLACES_TRIED = 8


class _Frame(NamedTuple):
    size: int
    mean_size: float  # at this bit rate; some frames are padded to keep to it
    samples: int
    kind: tuple[int, int, bool]  # layer, sample rate and mono, which a stream must keep


class _Stream(NamedTuple):
    start: int  # of the first frame of audio
    end: int
    first: _Frame
    declared: int = 0  # frames, by the Xing or Info header, which is the file's index
    fits: bool = False  # whether that header gives the size that the file has


def sample_count(raw: Raw, reported: int) -> int:
    """The length of the audio. ``reported``, libsndfile's, is a guess unless there is an index.

    A file whose index fits, or whose bit rate is constant, is read in a few places only.
    """
    stream = _stream(raw)
    if stream.fits:
        return reported
    if not stream.declared and (frames := _count_at_constant_rate(raw, stream)):
        return frames * stream.first.samples
    return _counted(raw, stream) or reported


def check_count(raw: Raw, count: int) -> None:
    """Refuse a file unless every frame bears ``sample_count`` out. This reads all of it."""
    if _counted(raw, _stream(raw)) not in (None, count):
        raise LengthError(JOINED)


def beginning(raw: Raw) -> tuple[int, int] | None:
    """The samples in a frame, and how many libsndfile drops at the start. None for other audio.

    It drops none or, after a Xing header, that frame and the encoder's and decoder's delays.
    """
    if start := raw.after_tags():
        padded = raw.read(start, 2**16)
        start += len(padded) - len(padded.lstrip(b"\0"))
    if (first := _frame(raw.read(start, 4))) is None:
        return None
    if not (tag := _xing_header(raw, start, first)):
        return first.samples, 0
    encoder = tag[8 + sum(size for n, size in enumerate(_XING_FIELD_BYTES) if tag[7] >> n & 1) :]
    delay = int.from_bytes(encoder[21:24]) >> 12 if any(encoder[:1]) else 0
    return first.samples, first.samples + (delay + DECODER_DELAY if tag[7] & 1 else 0)


class Lengthened(io.FileIO):
    """A file that claims to be so many times its size.

    libsndfile reads no further than its guess, which it makes from the size and the first frame.
    """

    def __init__(self, path: str, factor: int) -> None:
        super().__init__(path)
        self._claimed, self._beyond = factor * os.fstat(self.fileno()).st_size, 0

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._beyond = -offset if whence == os.SEEK_END else 0
        if whence == os.SEEK_END:
            return super().seek(self._claimed + offset)
        return super().seek(offset, whence)

    def readinto(self, buffer: Any, /) -> int:
        if self._beyond <= 0:
            return super().readinto(buffer) or 0
        count = min(self._beyond, len(buffer))  # the decoder looks for a tag at the very end
        buffer[:count], self._beyond = bytes(count), 0
        return count


@lru_cache(maxsize=1024)
def _frame(head: bytes) -> _Frame | None:
    """What four bytes say, if they are a frame's header."""
    if len(head) < 4 or head[0] != 255 or head[1] < 224:
        return None
    version, layer = head[1] >> 3 & 3, 4 - (head[1] >> 1 & 3)
    bitrate_code, rate_code, padded = head[2] >> 4, head[2] >> 2 & 3, head[2] >> 1 & 1
    if version == 1 or layer == 4 or bitrate_code in (0, 15) or rate_code == 3:
        return None
    rate = (44100, 48000, 32000)[rate_code] // {3: 1, 2: 2, 0: 4}[version]
    samples = 384 if layer == 1 else 576 if layer == 3 and version != 3 else 1152
    mean = samples * 125 * _BITRATES[version == 3, layer][bitrate_code - 1] / rate
    slot = 4 if layer == 1 else 1
    return _Frame((int(mean / slot) + padded) * slot, mean, samples, (layer, rate, head[3] >= 192))


def _next_run(raw: Raw, start: int, end: int, fewest: int) -> tuple[int, _Frame] | None:
    """The first frame from ``start`` that begins a run, or ``fewest`` that end the file."""

    def run_at(position: int) -> tuple[int, _Frame] | None:
        first, at = _frame(raw.read(position, 4)), position
        for count in range(_RUN):
            if first and at >= end and count >= fewest:
                break
            if not first or not (frame := _frame(raw.read(at, 4))) or frame.kind != first.kind:
                return None
            at += frame.size
        return first and (position, first)

    later = takewhile(lambda position: position < end, raw.find(b"\xff", start))
    return next(filter(None, map(run_at, chain([start], later))), None)


def _xing_header(raw: Raw, start: int, first: _Frame) -> bytes:
    """The Xing or Info header in a first frame, with the encoder's tag. Empty if there is none."""
    layer, rate, mono = first.kind
    side_bytes = (17 if mono else 32) if rate >= 32000 else (9 if mono else 17)
    tag = raw.read(start + 4 + side_bytes, 144)
    return tag if layer == 3 and tag.startswith((b"Xing", b"Info")) and len(tag) >= 16 else b""


def _stream(raw: Raw) -> _Stream:
    end = raw.before_tags()
    found = _next_run(raw, raw.after_tags(), end, 1)
    if found is None:
        raise LengthError("has no MPEG frames that can be counted. Convert it to WAV or FLAC.")
    start, first = found
    if not (tag := _xing_header(raw, start, first)):
        return _Stream(start, end, first)
    declared = int.from_bytes(tag[8:12]) if tag[7] & 1 else 0
    size = int.from_bytes(tag[12:16]) if tag[7] & 2 else 0
    fits = size == end - start and 0 < declared * _SMALLEST_FRAME_BYTES <= size
    return _Stream(start + first.size, end, first, declared, fits)


def _count_at_constant_rate(raw: Raw, stream: _Stream) -> int | None:
    """The number of frames, if those tried lie where one bit rate would put them."""
    mean = stream.first.mean_size
    count = round((stream.end - stream.start) / mean)
    for n in range(_PLACES_TRIED, 0, -1):
        position = stream.start + round((count - 1) * n // _PLACES_TRIED * mean) - 1
        near = raw.read(position, 6)
        shift = next((k for k in range(3) if _frame(near[k : k + 4])), 0)
        frame = _frame(near[shift : shift + 4])
        if frame is None or frame.mean_size != mean:
            return None
        if n == _PLACES_TRIED and position + shift + frame.size != stream.end:
            return None
    return count


def _counted(raw: Raw, stream: _Stream) -> int | None:
    """The samples of all frames, or None if the index gives them rightly."""
    position, count, sizes = stream.start, 0, dict[bytes, int]()
    for start, block in raw.blocks(position, 3):
        stop = min(start + len(block) - 3, stream.end)
        while position < stop:
            head = block[position - start : position - start + 4]
            if head not in sizes:
                frame = _frame(head)
                if frame is None or frame.kind != stream.first.kind:
                    break
                sizes[head] = frame.size
            position, count = position + sizes[head], count + 1
        if position < stop:
            break
    is_cut = position > stream.end
    if _next_run(raw, raw.after_tags(position), stream.end, 2):
        raise LengthError(JOINED)
    if not stream.declared:
        if is_cut:
            raise LengthError(CUT_SHORT)
        return count * stream.first.samples
    # Encoders differ by one in what they count.
    if count - is_cut < stream.declared - stream.fits:
        raise LengthError(CUT_SHORT)
    if count > stream.declared + 1:
        raise LengthError(JOINED)
    return None
