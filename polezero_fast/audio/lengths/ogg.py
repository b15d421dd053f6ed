"""Whether an Ogg file is one whole stream. RFC 3533 gives the layout."""

from __future__ import annotations

from polezero_fast.audio.lengths.raw import CUT_SHORT, JOINED, LengthError, Raw

_PAGE, _FIRST_PAGE = b"OggS\0", b"OggS\0\x02"
_LONGEST_HEADER = 27 + 255
_SERIAL = slice(14, 18)
_LAST_PAGE_FLAG = 4


def check_last_page(raw: Raw) -> None:
    """Refuse a file unless its last page is whole, and ends a stream that its first pages began."""
    position, head = next(raw.find_backward(_PAGE, _LONGEST_HEADER), (0, b""))
    if len(head) < 27 or position + _page_size(head) > raw.size:
        raise LengthError(CUT_SHORT)
    if head[_SERIAL] not in _first_pages(raw)[0]:
        raise LengthError(JOINED)
    if not head[5] & _LAST_PAGE_FLAG:
        raise LengthError(CUT_SHORT)


def check_single(raw: Raw) -> None:
    """Refuse a chain, even one whose streams share a serial number. This reads the whole file."""
    if any(raw.find(_FIRST_PAGE, _first_pages(raw)[1])):
        raise LengthError(JOINED)


def _first_pages(raw: Raw) -> tuple[set[bytes], int]:
    """The serial numbers of the streams that begin the file, and the position after them."""
    serials, position = set(), raw.after_tags()
    while (head := raw.read(position, _LONGEST_HEADER)).startswith(_FIRST_PAGE) and len(head) > 26:
        serials.add(head[_SERIAL])
        position += _page_size(head)
    return serials, position


def _page_size(head: bytes) -> int:
    return 27 + head[26] + sum(head[27 : 27 + head[26]])
