"""Formats whose header gives the size of the audio: WAV, AIFF, CAF, AU, SPHERE and their kin."""

from __future__ import annotations

import re
from collections.abc import Iterator
from struct import Struct, unpack_from
from typing import NamedTuple

from soundfile import SoundFile

from polezero_fast.audio.lengths.raw import CUT_SHORT, JOINED, UNFINISHED, LengthError, Raw

_SAMPLE_BYTES = {
    "PCM_S8": 1, "PCM_U8": 1, "ULAW": 1, "ALAW": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4,
    "FLOAT": 4, "DOUBLE": 8,
}  # fmt: skip
# What a program that writes to a pipe puts for a size. SoX rounds its two down to whole blocks.
_NO_SIZE = (2**31 - 1, 2**31, 2**32 - 1, 2**63 - 1, 2**64 - 1, 0x7FFFF000, 0x7F000008)
_LARGEST_BLOCK = 2048
# So many bytes may follow the audio unexplained: editors and disk tools leave a few.
_SPARE_BYTES = 512
_CHUNK_NAME = re.compile(rb"[ -~]{4}")
_SPHERE_COUNT = re.compile(rb"\nsample_count +-i +(\d{1,20})")


class _Chunks(NamedTuple):
    first: int  # the position of the first
    head: Struct  # a name and a size
    alignment: int
    counted: int = 0  # bytes of the head that the size includes


_RIFF, _IFF = _Chunks(12, Struct("<4sI"), 2), _Chunks(12, Struct(">4sI"), 2)
_LAYOUTS = {
    b"RIFF": _RIFF,
    b"RF64": _RIFF,
    b"RIFX": _IFF,
    b"FORM": _IFF,
    b"caff": _Chunks(8, Struct(">4sQ"), 1),
    b"riff": _Chunks(40, Struct("<4s12xQ"), 8, 24),  # Wave64
}


def sample_count(raw: Raw, file: SoundFile) -> int:
    """The length of the audio, if the header and the size of the file agree on it."""
    origin, container = raw.after_tags(), file.format
    head, width = raw.read(origin, 64), _SAMPLE_BYTES.get(file.subtype, 0) * file.channels
    layout = _LAYOUTS.get(head[:4])
    if layout is not None:
        span = _audio_chunk(raw, layout, origin)
    else:
        span = _fixed_header(raw, head.ljust(64), file, width)
    if span is None:
        return file.frames
    start, size = span
    end = start + size
    if not size and raw.size - start > _SPARE_BYTES:
        # libsndfile may read to the end of the file. In Wave64 that takes in SoX's spare headers.
        if not file.frames or container == "W64":
            raise LengthError(UNFINISHED)
        return file.frames
    if end > raw.size:
        if not any(0 <= mark - size < _LARGEST_BLOCK for mark in _NO_SIZE):
            raise LengthError(CUT_SHORT)
        end = raw.size
    elif raw.size - end > _SPARE_BYTES:
        _check_rest(raw, end if layout is None else _after_chunks(raw, layout, origin, end), head)
    if end - start > _SPARE_BYTES and not file.frames:
        raise LengthError(UNFINISHED)
    # In these two, libsndfile takes whatever follows the audio for more of it.
    if container in ("W64", "NIST") and width:
        return min(file.frames, size // width)
    return file.frames


def _chunks(raw: Raw, layout: _Chunks, position: int) -> Iterator[tuple[bytes, int, int]]:
    """The name, start and size of each chunk's contents."""
    while len(head := raw.read(position, layout.head.size + 1)) >= layout.head.size:
        if head[0] == 0 and len(head) > layout.head.size:  # padding, which not all writers add
            head, position = head[1:], position + 1
        name, size = layout.head.unpack_from(head)
        if not _CHUNK_NAME.match(name):
            return
        start, size = position + layout.head.size, max(size - layout.counted, 0)
        yield name, start, size
        position = start + size + (-size % layout.alignment if layout.alignment > 2 else 0)


def _audio_chunk(raw: Raw, layout: _Chunks, origin: int) -> tuple[int, int] | None:
    long_size = None
    for name, start, size in _chunks(raw, layout, origin + layout.first):
        if name == b"ds64":
            long_size = int.from_bytes(raw.read(start + 8, 8), "little")
        elif name in (b"data", b"SSND", b"BODY"):
            return start, size if long_size is None or size < 2**32 - 1 else long_size
    # A chunk before it has a wrong size or an odd name, and libsndfile found its way past.
    for position in raw.find(b"SSND" if raw.read(origin, 4) == b"FORM" else b"data", origin):
        return next((chunk[1:] for chunk in _chunks(raw, layout, position)), None)
    return None


def _after_chunks(raw: Raw, layout: _Chunks, origin: int, end: int) -> int:
    """The end of the chunks that follow the audio."""
    magic = raw.read(origin, 4)
    for name, start, size in _chunks(raw, layout, end + (-end % 8 if layout.counted else 0)):
        if name in (magic, b"data", b"SSND") or (start + size > raw.size and name != b"LIST"):
            break
        end = start + size
    return end


def _check_rest(raw: Raw, end: int, head: bytes) -> None:
    """Refuse anything from here on but tags and padding."""
    end = raw.after_tags(end + (raw.read(end, 4) == b"\0ID3"))
    if head[:4] in raw.read(end, 12):
        raise LengthError(JOINED)
    stop = raw.before_tags() - _SPARE_BYTES
    if end < stop and any(block[: max(stop - at, 0)].strip(b"\0") for at, block in raw.blocks(end)):
        raise LengthError(UNFINISHED)


def _fixed_header(raw: Raw, head: bytes, file: SoundFile, width: int) -> tuple[int, int] | None:
    """The start and size of the audio. None where the format does not say."""
    match file.format:
        case "AU":
            start, size = unpack_from(">II" if head.startswith(b".snd") else "<II", head, 4)
            return None if size == 2**32 - 1 else (start, size)
        case "NIST":
            start = int(head[8:15]) if head[8:15].strip().isdigit() else 1024
            count = _SPHERE_COUNT.search(raw.read(0, min(start, 2**16)))
            return (start, int(count[1]) * width) if count else None
        case "AVR":  # writers differ on whether the count covers both channels
            size = int.from_bytes(head[26:30]) * width // file.channels
            return 128, max(size, raw.size - 128)
        case "WVE":
            return 32, int.from_bytes(head[18:22])
        case "SDS":  # packets of 127 bytes, with 120 seven-bit bytes of audio
            return 21, -(-file.frames * -(-head[6] // 7) // 120) * 127
        case "VOC" if "truncated" in file.extra_info:
            raise LengthError(CUT_SHORT)
    return None
