"""Simulated transmission channels, which leave the audio in time with its labels."""

from __future__ import annotations

import io
import re
import shutil
import subprocess
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
import soxr

from polezero_fast.corpus.audio import open_audio
from polezero_fast.corpus.recording import Recording
from polezero_fast.errors import PolezeroError

TELEPHONE_RATE = 8000
_TELEPHONE_BAND_HZ = (300, 3400)
_AMR_DELAY = 40  # samples of look-ahead in the encoder
_NOISE = re.compile(r"noise(?::(-?\d{1,3}(?:\.\d+)?))?")
_DEFAULT_SNR_DB = 20.0


def parse_channel_chain(text: str) -> list[str]:
    """The stages of a channel such as ``noise:15+gsm``."""
    stages = [stage.strip().lower() for stage in text.split("+")]
    for stage in stages:
        if stage not in _AT_8_KHZ and not _NOISE.fullmatch(stage):
            raise PolezeroError(
                f"{stage!r} is no simulated channel. Choose from {', '.join(_AT_8_KHZ)} and "
                "noise:SNR_DB, joined by +."
            )
    if "amr" in stages and shutil.which("sox") is None:
        raise PolezeroError("AMR-NB needs sox. On Debian: apt install sox libsox-fmt-base.")
    return stages


def transmit(samples: np.ndarray, rate: int, chain: str, seed: int = 0) -> tuple[np.ndarray, int]:
    """The samples after each stage of the channel, and their rate."""
    for stage in parse_channel_chain(chain):
        if noise := _NOISE.fullmatch(stage):
            level = samples.std() * 10 ** (-float(noise[1] or _DEFAULT_SNR_DB) / 20)
            samples = samples + level * np.random.default_rng(seed).standard_normal(len(samples))
        else:
            samples, rate = soxr.resample(samples, rate, TELEPHONE_RATE), TELEPHONE_RATE
            # A network levels its input; a codec would otherwise hear faint speech as noise.
            gain = 0.5 / max(abs(samples).max(), 1e-9)
            samples = _AT_8_KHZ[stage](gain * samples)[: len(samples)] / gain
    return samples, rate


def transmitted_copy(recording: Recording, chain: str, path: Path) -> Recording:
    """The recording as it would arrive, written to ``path``."""
    with open_audio(recording.path, recording.channel) as reader:
        samples, rate = reader.read(0, reader.info.sample_count), reader.info.sample_rate
    soundfile.write(
        path, *transmit(samples, rate, chain, zlib.crc32(ascii(recording.name).encode())), "FLOAT"
    )
    return replace(recording, path=str(path), channel=None)


def _through_codec(subtype: str, samples: np.ndarray) -> np.ndarray:
    stored = io.BytesIO()
    soundfile.write(stored, samples, TELEPHONE_RATE, subtype, format="WAV")
    stored.seek(0)
    with soundfile.SoundFile(stored) as file:
        return file.read(file.frames)


def _through_amr(samples: np.ndarray) -> np.ndarray:
    """At 12.2 kbit/s."""
    raw = ["-t", "f32", "-r", str(TELEPHONE_RATE), "-c", "1", "-"]
    data = np.pad(samples, (0, 320)).astype(np.float32).tobytes()
    for arguments in ([*raw, "-t", "amr-nb", "-C", "7", "-"], ["-t", "amr-nb", "-", *raw]):
        run = subprocess.run(
            ["sox", "-D", *arguments], input=data, capture_output=True, check=False
        )
        if run.returncode:
            raise PolezeroError("This sox has no AMR-NB. On Debian: apt install libsox-fmt-base.")
        data = run.stdout
    return np.frombuffer(data, np.float32)[_AMR_DELAY:]


def _through_bandpass(samples: np.ndarray) -> np.ndarray:
    from scipy.signal import butter, sosfiltfilt

    band = butter(4, _TELEPHONE_BAND_HZ, "bandpass", output="sos", fs=TELEPHONE_RATE)
    return sosfiltfilt(band, samples)


_AT_8_KHZ: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "gsm": partial(_through_codec, "GSM610"),
    "g711": partial(_through_codec, "ULAW"),
    "alaw": partial(_through_codec, "ALAW"),
    "amr": _through_amr,
    "telephone": _through_bandpass,
}
