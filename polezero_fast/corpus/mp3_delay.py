"""Praat and libsndfile begin an MP3 at different samples, 13 to 132 ms apart."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from polezero_fast.corpus.audio import AudioInfo
from polezero_fast.corpus.recording import Recording
from polezero_fast.errors import PolezeroError

# Praat decodes every frame of an MP3, even a Xing header, and drops this many samples. libsndfile
# drops none or, after such a header, that frame and the delays of the encoder and the decoder.
_PRAAT_DROPS, _DECODER_DELAY = 625, 529
_USUAL_ENCODER_DELAY = 576
_XING_FIELD_BYTES = (4, 4, 100, 4)  # frames, bytes, index and quality, each if its flag is set


class _Mp3Start(NamedTuple):
    frame: int  # samples in each
    dropped: int  # by libsndfile


def decoder_offset_s(end_s: float, recording: Recording, info: AudioInfo) -> float:
    """What to add to the times of a TextGrid that Praat made of an MP3. Otherwise 0.

    Such a TextGrid is known by its length, ``end_s``, which is that of Praat's decoding.
    """
    if (start := _mp3_start(recording.path)) is None:
        return 0.0
    rate = info.sample_rate
    rounding = 1 + (rate / 2000 if end_s == round(end_s, 3) else 0)
    surplus = end_s * rate - info.sample_count
    if abs(surplus) <= rounding or abs(surplus) > 4 * start.frame + _PRAAT_DROPS:
        return 0.0
    frames = (end_s * rate + _PRAAT_DROPS) / start.frame
    if abs(frames - round(frames)) * start.frame <= rounding:
        return (_PRAAT_DROPS - start.dropped) / rate
    if not start.dropped and -surplus >= _USUAL_ENCODER_DELAY + _DECODER_DELAY:
        raise PolezeroError(
            f"{recording.annotation} is {-1000 * surplus / rate:.0f} ms shorter than "
            f"{recording.path}, which has no header to state its encoder's delay, so the labels "
            "would come early. Give the audio that was annotated, or annotate this file."
        )
    return 0.0


def _mp3_start(path: str) -> _Mp3Start | None:
    """From the first frame of MPEG audio. None for any other file."""
    with Path(path).open("rb") as file:
        while (head := file.read(10)).startswith(b"ID3") and len(head) == 10:
            size = sum((byte & 127) << 7 * (3 - n) for n, byte in enumerate(head[6:]))
            file.seek(size + (10 if head[5] & 16 else 0), 1)
        is_tagged = file.tell() > 10
        data = head + file.read(2**16 if is_tagged else 200)
    data = data.lstrip(b"\0") if is_tagged else data
    if len(data) < 200 or data[0] != 0xFF or data[1] < 0xE0 or not (layer := data[1] >> 1 & 3):
        return None
    is_mpeg1, is_mono = data[1] >> 3 & 3 == 3, data[3] >> 6 == 3
    frame = {1: 1152 if is_mpeg1 else 576, 2: 1152, 3: 384}[layer]
    at = 4 + ((17, 9), (32, 17))[not is_mono][not is_mpeg1]  # past the side information
    if data[at : at + 4] not in (b"Xing", b"Info"):
        return _Mp3Start(frame, 0)
    flags = data[at + 7]
    at += 8 + sum(size for n, size in enumerate(_XING_FIELD_BYTES) if flags >> n & 1)
    delay = int.from_bytes(data[at + 21 : at + 24]) >> 12 if data[at] else 0
    return _Mp3Start(frame, frame + (delay + _DECODER_DELAY if flags & 1 else 0))
