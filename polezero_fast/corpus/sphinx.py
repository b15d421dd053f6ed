"""pocketsphinx on 16 kHz PCM: recognising words, aligning phones to them, and testing their fit."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from string import ascii_lowercase
from threading import RLock
from typing import Any, NamedTuple

import numpy as np

from polezero_fast.errors import PolezeroError

RATE, FRAMES_PER_S = 16_000, 100
UNKNOWN = "spn"  # as the Montreal Forced Aligner labels a word that it cannot pronounce
# Only to hold an unknown word's place; its phones are not reported.
_LETTER_SOUNDS = "AH B K D EH F G HH IY JH K L M N OW P K R S T UW V W S IY Z"
_SOUND_OF = dict(zip(ascii_lowercase, _LETTER_SOUNDS.split(), strict=True))
_RECOGNITION = {"fwdflat": False, "maxhmmpf": 3000, "maxwpf": 10, "topn": 2}
_WIDE_BEAMS = dict.fromkeys(("beam", "pbeam", "wbeam"), 1e-80)
# Acoustic scores for each frame of a transcript's words, chosen on LibriSpeech's dev-clean as it
# is and degraded. Above the first it fits. Otherwise it may fall this far below what is recognised.
_SURE_SCORE, _MOST_SHORTFALL = -30, 25
# A decoder holds the state of one utterance. It also holds the GIL, so threads lose nothing.
_DECODING = RLock()
_unknown_words: set[str] = set()


class Span(NamedTuple):
    """A word or phone, in frames."""

    first: int
    frames: int
    label: str


class Path(NamedTuple):
    """Aligned words and phones, and the acoustic score of each frame: NaN in an unknown word."""

    words: list[Span]
    phones: list[Span]
    scores: np.ndarray


def require_pocketsphinx() -> Any:
    """Import pocketsphinx, or raise an error that says how to install it."""
    try:
        import pocketsphinx
    except ImportError as error:
        raise PolezeroError("Aligning needs pocketsphinx. Install the extra `align`.") from error
    return pocketsphinx


def recognised(audio: bytes) -> list[str]:
    """The words that are recognised."""
    with _DECODING:
        _decode(_recogniser(), audio)
        hypothesis = _recogniser().hyp()
        return hypothesis.hypstr.split() if hypothesis else []


def aligned(audio: bytes, words: Sequence[str], comparable: bool = False) -> Path | None:
    """None if the words cannot be forced on the audio.

    Scores are relative to the best state that was tried. To be ``comparable`` between two texts,
    all states are, which is slower.
    """
    with _DECODING, suppress(RuntimeError):
        decoder = _aligner(comparable)
        for word in words:
            if decoder.lookup_word(word) is None:
                letters = (c for c in unicodedata.normalize("NFD", word)[:40] if c.isalnum())
                decoder.add_word(word, " ".join(_SOUND_OF.get(c, "AH T") for c in letters), False)
                _unknown_words.add(word)
        decoder.set_align_text(" ".join(words) or "<sil>")
        _decode(decoder, audio)
        if decoder.hyp() is not None and len(decoder.hyp().hypstr.split()) >= len(words):
            return _phones(decoder, audio)
    return None


def plainly_fits(path: Path) -> bool:
    """Whether the words fit so well that nothing need be recognised to compare them with."""
    return _per_spoken_frame(path.scores, path) >= _SURE_SCORE


def rivals(audio: bytes, words: Sequence[str], recognised: Sequence[str]) -> bool:
    """Whether a transcript fits about as well as the words that were recognised.

    Noise and an unusual voice lower both scores, and another text only its own.
    """
    own, best = aligned(audio, words, True), aligned(audio, recognised, True)
    if own is None or best is None:
        return own is not None
    return _per_spoken_frame(own.scores - best.scores, own) >= -_MOST_SHORTFALL


def _per_spoken_frame(scores: np.ndarray, path: Path) -> float:
    """Pauses count in the sum, since speech that a transcript lacks is forced into them."""
    return np.nansum(scores) / max(sum(word.frames for word in path.words), 1)


@cache
def _recogniser() -> Any:
    return require_pocketsphinx().Decoder(loglevel="FATAL", bestpath=False, **_RECOGNITION)


@cache
def _aligner(all_states: bool) -> Any:
    return require_pocketsphinx().Decoder(
        loglevel="FATAL", lm=None, bestpath=False, compallsen=all_states, **_WIDE_BEAMS
    )


def _decode(decoder: Any, audio: bytes) -> None:
    decoder.reinit_feat()  # or its noise estimate would carry over from another recording
    decoder.start_utt()
    try:
        decoder.process_raw(audio, full_utt=True)
    finally:  # after Ctrl-C too, or it could never start again
        decoder.end_utt()


def _phones(decoder: Any, audio: bytes) -> Path:
    """A second pass, within the words that the decoder has just placed."""
    decoder.set_alignment()
    _decode(decoder, audio)
    path = Path([], [], np.zeros(len(audio) // 2 * FRAMES_PER_S // RATE + 1))
    for entry in decoder.get_alignment():
        word = Span(entry.start, entry.duration, entry.name.partition("(")[0])  # as in "the(2)"
        is_unknown = word.label in _unknown_words
        score = np.nan if is_unknown else entry.score / max(word.frames, 1)
        path.scores[word.first : word.first + word.frames] = score
        if word.label[0] not in "<[":
            path.words.append(word)
            own = [Span(phone.start, phone.duration, phone.name) for phone in entry]
            path.phones.extend([word._replace(label=UNKNOWN)] if is_unknown else own)
    return path
