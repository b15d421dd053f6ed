"""Praat and libsndfile begin an MP3 at different samples, 13 to 132 ms apart."""

from __future__ import annotations

from pathlib import Path

from polezero_fast.audio.lengths.mpeg import DECODER_DELAY, beginning
from polezero_fast.audio.lengths.raw import Raw
from polezero_fast.audio.reader import AudioInfo
from polezero_fast.errors import PolezeroError

# Praat decodes every frame of an MP3, even a Xing header, and drops this many samples.
_PRAAT_DROPS = 625
_USUAL_ENCODER_DELAY = 576


def decoder_offset_s(end_s: float, annotation: str, audio: str, info: AudioInfo) -> float:
    """What to add to the times of a TextGrid that Praat made of an MP3. Otherwise 0.

    Such a TextGrid is known by its length, ``end_s``, which is that of Praat's decoding.
    """
    with Path(audio).open("rb", buffering=0) as file:
        if (start := beginning(Raw(file))) is None:
            return 0.0
    (frame, dropped), rate = start, info.sample_rate
    rounding = 1 + (rate / 2000 if end_s == round(end_s, 3) else 0)
    surplus = end_s * rate - info.sample_count
    if abs(surplus) <= rounding or abs(surplus) > 4 * frame + _PRAAT_DROPS:
        return 0.0
    frames = (end_s * rate + _PRAAT_DROPS) / frame
    if abs(frames - round(frames)) * frame <= rounding:
        return (_PRAAT_DROPS - dropped) / rate
    if not dropped and -surplus >= _USUAL_ENCODER_DELAY + DECODER_DELAY:
        raise PolezeroError(
            f"{annotation} is {-1000 * surplus / rate:.0f} ms shorter than "
            f"{audio}, which has no header to state its encoder's delay, so the labels "
            "would come early. Give the audio that was annotated, or annotate this file."
        )
    return 0.0
