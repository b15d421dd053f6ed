"""Reading one channel of an audio file, forward, a piece at a time."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np
import soundfile

from polezero_fast.audio.lengths import flac, headers, mpeg, ogg
from polezero_fast.audio.lengths.raw import CUT_SHORT, LengthError, Raw
from polezero_fast.errors import PolezeroError

AUDIO_SUFFIXES = (
    ".wav", ".wave", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".sph", ".nist", ".aif", ".aiff",
    ".aifc", ".au", ".snd", ".caf", ".w64", ".rf64", ".bwf", ".voc", ".paf", ".sf", ".avr", ".svx",
    ".wve", ".sds", ".pvf", ".sd2", ".ircam",
)  # fmt: skip
MAX_CHANNELS = 64
# Channels are one signal if they differ by no more than dither, or by this share of the peak.
# Both were set by judgement.
_DITHER, _SAME_SHARE = 5e-4, 0.01
_VALUES_PER_READ = 2**20
# No codec packs silence tighter than this, so a longer claim is false.
_MOST_SAMPLES_PER_BYTE = 8192
# An Ogg decoder may give a few samples fewer than the last page says. A lost page is longer.
_OGG_SLACK_S = 0.01
_CHANNEL_NAMES = {"a": 1, "b": 2, "l": 1, "r": 2, "left": 1, "right": 2}


class AudioInfo(NamedTuple):
    """A file's sample rate and true length, and whether its decoder can seek."""

    sample_rate: int
    sample_count: int
    seekable: bool

    @property
    def duration_s(self) -> float:
        """The length of the audio in seconds."""
        return self.sample_count / self.sample_rate


def parse_channel(text: str | int) -> int:
    """A channel's number, counted from 1."""
    name = str(text).strip().lower().removesuffix(".0")
    number = int(name) if name.isdecimal() and len(name) < 10 else _CHANNEL_NAMES.get(name, 0)
    if number < 1:
        raise PolezeroError(
            f"{text!r} is no channel. Count from 1, or write A, B, left or right. "
            "(A kind of transmission, such as telephone, belongs under `condition`.)"
        )
    return number


class _Decoder(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Otherwise soundfile seeks after every read, which upsets the MP3 decoder."""
        return False

    @property
    def codec(self) -> str:
        """``"MPEG"`` in any container, or else the container's name."""
        return "MPEG" if self.subtype.startswith("MPEG") else self.format


class Reader:
    """Reads spans of one channel. Each must start no earlier than the one before."""

    def __init__(self, file: _Decoder, path: str, channel: int | None, count: int) -> None:
        if file.channels > MAX_CHANNELS:
            raise PolezeroError(
                f"{path} has {file.channels} channels, over the limit of {MAX_CHANNELS}. Split it."
            )
        if (channel or 1) > file.channels:
            raise PolezeroError(
                f"{path} has no channel {channel}, only {file.channels}. Choose another."
            )
        self._file, self._path, self._channel = file, path, channel
        self.info = AudioInfo(file.samplerate, count, soundfile.SoundFile.seekable(file))
        self._position, self._last = 0, np.empty(0, np.float32)
        self._checked = False

    def read(self, start: int, stop: int) -> np.ndarray:
        """Samples ``[start, stop)`` as float32, or as many as there are."""
        stop = min(stop, self.info.sample_count)
        if stop == self.info.sample_count and not self._checked:
            _check_whole(self._path, self._file, stop)
            self._checked = True
        if start >= self.info.sample_count:
            return self._last[:0]
        # A lossy decoder needs a run-up after a seek.
        run_up = self.info.sample_rate if self._file.codec in ("MPEG", "OGG") else 0
        if self.info.seekable and start - run_up > self._position:
            self._position = self._file.seek(start - run_up)
        for _ in self._decode_to(start):
            pass
        kept = self._last[len(self._last) - max(self._position - start, 0) :]
        self._last = np.concatenate([kept, *map(self._one_channel, self._decode_to(stop))])
        return self._last[: max(stop - start, 0)]

    def _decode_to(self, stop: int) -> Iterator[np.ndarray]:
        while self._position < stop:
            count = min(stop - self._position, _VALUES_PER_READ // self._file.channels)
            piece = self._file.read(count, "float32", always_2d=True)
            self._position += len(piece)
            yield piece
            if len(piece) < count:
                slack = {
                    "MPEG": mpeg.LONGEST_FRAME_SAMPLES,
                    "OGG": _OGG_SLACK_S * self.info.sample_rate,
                }
                if self.info.sample_count - self._position > slack.get(self._file.codec, 0):
                    raise LengthError(CUT_SHORT)
                self.info = self.info._replace(sample_count=self._position)
                return

    def _one_channel(self, piece: np.ndarray) -> np.ndarray:
        if self._channel is None and piece.shape[1] > 1 and len(piece):
            difference = np.nanmax(abs(piece - piece[:, :1]), initial=0)
            if difference > max(_DITHER, _SAME_SHARE * np.nanmax(abs(piece), initial=0)):
                raise PolezeroError(
                    f"{self._path} has {piece.shape[1]} channels that differ. "
                    "Choose one with --channel, or with a channel column in the manifest."
                )
        return piece[:, (self._channel or 1) - 1]


@contextmanager
def open_audio(path: str, channel: int | None = None) -> Iterator[Reader]:
    """Open one channel for reading. A file that cannot be read in full raises ``PolezeroError``."""
    if path.endswith("|"):
        raise PolezeroError(
            f"{path!r} is a command, and commands are never run. "
            "List the audio file itself: FLAC and SPHERE need no converter."
        )
    if not os.path.isfile(path):  # noqa: PTH113 (pathlib is slow)
        raise PolezeroError(f"{path} does not exist, or is no file. Correct the path.")
    try:
        with ExitStack() as opened:
            file = opened.enter_context(_Decoder(path if os.name == "nt" else os.fsencode(path)))
            count = _sample_count(path, file)
            if count > file.frames and file.codec == "MPEG":
                longer = mpeg.Lengthened(path, 2 + count // max(file.frames, 1))
                file = opened.enter_context(_Decoder(opened.enter_context(longer)))
            yield Reader(file, path, channel, count)
    except LengthError as error:
        raise PolezeroError(f"{path} {error}") from None
    except (soundfile.LibsndfileError, TypeError) as error:
        if isinstance(error, TypeError) and not path.lower().endswith(".raw"):
            raise
        cause = getattr(error, "error_string", "It has no header.")
        raise PolezeroError(
            f"{path} cannot be read as audio: {cause} Convert it to WAV or FLAC."
        ) from error


def _sample_count(path: str, file: _Decoder) -> int:
    """The true length, from as little of the file as will show it."""
    with open(path, "rb", buffering=0) as stream:  # noqa: PTH123
        raw = Raw(stream)
        match file.codec:
            case "FLAC":
                count = flac.sample_count(raw)
            case "MPEG":
                count = mpeg.sample_count(raw, file.frames)
            case "OGG":
                ogg.check_last_page(raw)
                count = file.frames
            case _:
                count = headers.sample_count(raw, file)
    if count > _MOST_SAMPLES_PER_BYTE * raw.size:
        raise LengthError(CUT_SHORT)
    return count


def _check_whole(path: str, file: _Decoder, count: int) -> None:
    """Look for audio past the supposed end. It takes every byte, so it waits for the last read."""
    with open(path, "rb", buffering=0) as stream:  # noqa: PTH123
        match file.codec:
            case "FLAC":
                flac.check_single(Raw(stream))
            case "MPEG":
                mpeg.check_count(Raw(stream), count)
            case "OGG":
                ogg.check_single(Raw(stream))
