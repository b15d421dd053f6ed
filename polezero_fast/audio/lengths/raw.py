"""An audio file as bytes, the tags around its audio, and what can be wrong with it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import BinaryIO

_BLOCK = 2**20


class LengthError(Exception):
    """Part of the audio is missing or out of reach. The message follows the file's name."""


CUT_SHORT = "is cut short: it ends before its audio does. Copy or convert it again."
JOINED = "is damaged, or is several files joined end to end. Give the parts, or convert it to WAV."
UNFINISHED = (
    "has an unfinished header, which gives less audio than the file holds. "
    "Convert it again, with `sox --ignore-length` or the like."
)


class Raw:
    """The bytes of an open file, read as they are asked for."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.size = file, file.seek(0, os.SEEK_END)

    def read(self, start: int, count: int) -> bytes:
        """Up to ``count`` bytes. There are none outside the file."""
        if not 0 <= start < self.size:
            return b""
        self._file.seek(start)
        return self._file.read(count)

    def blocks(self, start: int, overlap: int = 0) -> Iterator[tuple[int, bytes]]:
        """The position and bytes of each block from ``start``, with so many of the next."""
        for position in range(start, self.size, _BLOCK):
            yield position, self.read(position, min(_BLOCK + overlap, self.size - position))

    def find(self, marker: bytes, start: int) -> Iterator[int]:
        """Each position of ``marker`` from ``start`` on."""
        for position, block in self.blocks(start, len(marker) - 1):
            found = -1
            while (found := block.find(marker, found + 1)) >= 0:
                yield position + found

    def find_backward(self, marker: bytes, following: int) -> Iterator[tuple[int, bytes]]:
        """Each position of ``marker``, the last first, and ``following`` bytes from there."""
        stop, count = self.size, 2**13
        while stop > 0:
            start = max(0, stop - count)
            block, found = self.read(start, stop - start + following), stop - start
            while (found := block.rfind(marker, 0, found + len(marker) - 1)) >= 0:
                yield start + found, block[found : found + following]
            stop, count = start, min(2 * count, _BLOCK)

    def after_tags(self, start: int = 0) -> int:
        """The position after any ID3v2 tags at ``start``."""
        while len(head := self.read(start, 10)) == 10 and head.startswith(b"ID3"):
            size = head[6] << 21 | head[7] << 14 | head[8] << 7 | head[9]
            start += size + (20 if head[5] & 0x10 else 10)
        return start

    def before_tags(self) -> int:
        """Where the ID3v1 and APE tags at the end begin."""
        end = self.size - 128 * (self.read(self.size - 128, 3) == b"TAG")
        if (footer := self.read(end - 32, 32)).startswith(b"APETAGEX"):
            end -= int.from_bytes(footer[12:16], "little") + (32 if footer[23] & 0x80 else 0)
        return max(end, 0)
