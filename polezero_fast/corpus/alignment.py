"""Phone labels for English speech, from pocketsphinx.

A recording is cut at quiet points into chunks. Each chunk's words come from the transcript or,
failing that, from recognition; then its phones are aligned to them. Recognising phones through
words finds nasals with a precision of 0.9, where a bare phone loop reaches 0.77.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from functools import cache
from itertools import pairwise
from string import ascii_lowercase
from typing import Any, NamedTuple

import numpy as np
import soxr

from polezero_fast.corpus.audio import open_audio
from polezero_fast.corpus.recording import Interval, Recording, Tier
from polezero_fast.corpus.text import read_text
from polezero_fast.errors import PolezeroError

UNKNOWN = "spn"  # as the Montreal Forced Aligner labels a word that it cannot pronounce
_RATE, _FRAMES_PER_S = 16_000, 100
_CHUNK_S = (15, 30)  # shortest and longest; set by judgement
# The decoder dates a frame by the start of its window, so its boundaries come this much early.
_LAG_S = 0.006
_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*")
# Only to hold an unknown word's place; its phones are not reported.
_LETTER_SOUNDS = "AH B K D EH F G HH IY JH K L M N OW P K R S T UW V W S IY Z"
_SOUND_OF = dict(zip(ascii_lowercase, _LETTER_SOUNDS.split(), strict=True))


class Alignment(NamedTuple):
    """Tiers of words and phones. ``unaligned`` lists chunks that the transcript did not fit."""

    tiers: list[Tier]
    duration_s: float
    unaligned: list[tuple[float, float]]


def require_pocketsphinx() -> Any:
    """Import pocketsphinx, or raise an error that says how to install it."""
    try:
        import pocketsphinx
    except ImportError as error:
        raise PolezeroError("Aligning needs pocketsphinx. Install the extra `align`.") from error
    return pocketsphinx


def align_recording(recording: Recording, transcript: str | None) -> Alignment:
    """Force-align the text in the file ``transcript``, or else the words that are recognised."""
    words = _words(read_text(transcript)) if transcript else []
    with open_audio(recording.path, recording.channel) as reader:
        duration_s = reader.info.duration_s
    shares = _shared_out(words, recording, duration_s) if words else None
    tiers, unaligned = [Tier("words", []), Tier("phones", [])], []
    for n, (start_s, audio) in enumerate(_chunks(recording)):
        found = _aligned(audio, shares[n]) if shares else None
        if found is None:
            if shares and shares[n]:
                unaligned.append((start_s, start_s + len(audio) / 2 / _RATE))
            found = _aligned(audio, _recognised(audio))
        for tier, spans in zip(tiers, found or ([], []), strict=True):
            for first, count, label in spans:
                start, end = (
                    round(start_s + _LAG_S + f / _FRAMES_PER_S, 4) for f in (first, first + count)
                )
                tier.intervals.append(Interval(start, end, label))
    return Alignment(tiers, duration_s, unaligned)


def _words(text: str) -> list[str]:
    spoken = re.sub(r"\[[^\]\n]*\]|<[^>\n]*>", " ", text)  # [laughter], <noise>
    return _WORD.findall(spoken.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))


def _chunks(recording: Recording) -> Iterator[tuple[float, bytes]]:
    """The start and the 16 kHz PCM of each chunk."""
    with open_audio(recording.path, recording.channel) as reader:
        rate = reader.info.sample_rate
        position = round(max(recording.start_s, 0) * rate)
        stop = (
            reader.info.sample_count if recording.end_s is None else round(recording.end_s * rate)
        )
        shortest, longest = (seconds * rate for seconds in _CHUNK_S)
        while len(samples := reader.read(position, min(position + longest, stop))) > rate // 20:
            samples = np.nan_to_num(samples, posinf=0, neginf=0).astype(float)
            if len(samples) == longest:
                energy, span = np.cumsum(samples[shortest:] ** 2), rate // 5
                samples = samples[
                    : shortest + (energy[span:] - energy[:-span]).argmin() + span // 2
                ]
            resampled = soxr.resample(samples - samples.mean(), rate, _RATE)
            if (peak := abs(resampled).max()) > 0:
                yield position / rate, (resampled * (30_000 / peak)).astype(np.int16).tobytes()
            position += len(samples)


def _shared_out(words: list[str], recording: Recording, duration_s: float) -> list[list[str]]:
    """The transcript's words for each chunk, found by matching them with what is recognised."""
    if duration_s < _CHUNK_S[1]:
        return [words]
    heard = [_recognised(audio) for _, audio in _chunks(recording)]
    flat = [word for chunk in heard for word in chunk]
    blocks = SequenceMatcher(None, flat, words, autojunk=False).get_matching_blocks()
    anchors = [(0, 0), *((a + k, b + k) for a, b, size in blocks for k in (0, size))]
    cuts = np.interp(np.cumsum([len(chunk) for chunk in heard[:-1]]), *np.transpose(anchors))
    return [
        words[first:stop] for first, stop in pairwise([0, *cuts.round().astype(int), len(words)])
    ]


@cache
def _recogniser() -> Any:
    return require_pocketsphinx().Decoder(
        loglevel="FATAL", bestpath=False, fwdflat=False, maxhmmpf=3000, maxwpf=10
    )


@cache
def _aligner() -> tuple[Any, set[str]]:
    """A decoder with wide beams, and the unknown words that have been added to it."""
    beams = dict.fromkeys(("beam", "pbeam", "wbeam"), 1e-80)
    return require_pocketsphinx().Decoder(loglevel="FATAL", lm=None, bestpath=False, **beams), set()


def _decode(decoder: Any, audio: bytes) -> None:
    decoder.reinit_feat()  # or its noise estimate would carry over from another recording
    decoder.start_utt()
    decoder.process_raw(audio, full_utt=True)
    decoder.end_utt()


def _recognised(audio: bytes) -> list[str]:
    _decode(_recogniser(), audio)
    hypothesis = _recogniser().hyp()
    return hypothesis.hypstr.split() if hypothesis else []


def _aligned(audio: bytes, words: list[str]) -> tuple[list[Any], list[Any]] | None:
    """Words and phones as (first frame, frames, label). None if the words do not fit the audio."""
    decoder, unknown = _aligner()
    for word in words:
        if decoder.lookup_word(word) is None:
            letters = (c for c in unicodedata.normalize("NFD", word) if c.isalnum())
            decoder.add_word(word, " ".join(_SOUND_OF.get(c, "AH T") for c in letters), False)
            unknown.add(word)
    with suppress(RuntimeError):
        decoder.set_align_text(" ".join(words) or "<sil>")
        _decode(decoder, audio)
        if decoder.hyp() is None or len(decoder.hyp().hypstr.split()) < len(words):
            return None
        decoder.set_alignment()
        _decode(decoder, audio)
        spoken, phones = [], list[Any]()
        for entry in decoder.get_alignment():
            name = entry.name.partition("(")[0]  # "the(2)" is a second pronunciation
            if name[0] not in "<[":
                spoken.append((entry.start, entry.duration, name))
                own = [(phone.start, phone.duration, phone.name) for phone in entry]
                phones += [(entry.start, entry.duration, UNKNOWN)] if name in unknown else own
        return spoken, phones
    return None
