"""The length of a FLAC stream, from its last frame. RFC 9639 gives the layout."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce

from polezero_fast.audio.lengths.raw import CUT_SHORT, JOINED, LengthError, Raw

_BLOCK_SIZES = (0, 192, 576, 1152, 2304, 4608, 0, 0, *(256 << n for n in range(8)))
_LONGEST_HEADER = 16
_CRC8 = [reduce(lambda c, _: (c << 1 ^ 7 * (c >> 7)) & 255, range(8), n) for n in range(256)]


def sample_count(raw: Raw) -> int:
    """Where the last frame ends, if the stream's header agrees or does not say."""
    head = raw.read(raw.after_tags(), 26)
    block_size, declared = int.from_bytes(head[10:12]), int.from_bytes(head[21:26]) % 2**36
    varies = head[8:10] != head[10:12]
    found = 0
    for sync in (b"\xff\xf9", b"\xff\xf8") if varies else (b"\xff\xf8", b"\xff\xf9"):
        frames = _frames_backward(raw, sync, 1 if varies or sync[1] & 1 else block_size)
        if found := _last_end(frames, declared):
            break
    if declared and found != declared:
        check_single(raw)
        raise LengthError(CUT_SHORT if found < declared else JOINED)
    return found


def check_single(raw: Raw) -> None:
    """Refuse a file in which a second stream begins. This reads all of it."""
    for position in raw.find(b"fLaC", raw.after_tags() + 4):
        if raw.read(position + 5, 3) == b"\0\0\x22":  # the size of STREAMINFO
            raise LengthError(JOINED)


def _last_end(frames: Iterator[range], declared: int) -> int:
    """Audio can look like a header, so one counts only if the stream or its neighbour agrees."""
    ends: dict[int, int] = {}
    for frame in frames:
        if frame.stop in ends:
            return ends[frame.stop]
        if frame.stop == declared and not ends:
            return declared
        ends[frame.start] = frame.stop
    return ends.get(0, 0)


def _frames_backward(raw: Raw, sync: bytes, unit: int) -> Iterator[range]:
    """The samples of each frame header. ``unit`` is what its number counts in."""
    for _, head in raw.find_backward(sync, _LONGEST_HEADER):
        head = head.ljust(_LONGEST_HEADER, b"\0")
        size_code, rate_code = divmod(head[2], 16)
        ones = 8 - (head[4] ^ 255).bit_length()  # the number is coded as UTF-8 is
        if not size_code or ones in (1, 8):
            continue
        at, number = 4 + max(ones, 1), head[4] & (127 >> ones)
        for byte in head[5:at]:
            number = number << 6 | byte & 63
        size = _BLOCK_SIZES[size_code]
        if not size:
            size, at = int.from_bytes(head[at : at + size_code - 5]) + 1, at + size_code - 5
        at += {12: 1, 13: 2, 14: 2}.get(rate_code, 0)
        if not reduce(lambda crc, byte: _CRC8[crc ^ byte], head[: at + 1], 0):
            yield range(number * unit, number * unit + size)
