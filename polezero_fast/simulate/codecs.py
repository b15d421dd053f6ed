"""A telephone's codecs and band. Each takes and gives samples at 8 kHz, and keeps them in time."""

from __future__ import annotations

import io
import subprocess
from collections.abc import Callable
from functools import partial

import numpy as np
import soundfile

from polezero_fast.errors import PolezeroError

TELEPHONE_RATE = 8000
_TELEPHONE_BAND_HZ = (300, 3400)
_AMR_DELAY = 40  # samples of look-ahead in the encoder
NO_AMR = "AMR-NB needs a sox that has it. On Debian: apt install sox libsox-fmt-base."


def coded(samples: np.ndarray, codec: str) -> np.ndarray:
    """The samples after one of the ``CODECS``."""
    # A network levels its input; a codec would otherwise take faint speech for noise.
    gain = 0.5 / max(float(abs(samples).max()), 1e-9)
    return CODECS[codec](gain * samples)[: len(samples)] / gain


def has_amr() -> bool:
    """Whether sox is there and codes AMR-NB, which many builds leave out."""
    try:
        return len(_through_amr(np.zeros(160))) >= 160
    except PolezeroError:
        return False


def _through_libsndfile(subtype: str, samples: np.ndarray) -> np.ndarray:
    stored = io.BytesIO()
    soundfile.write(stored, samples, TELEPHONE_RATE, subtype, format="WAV")
    stored.seek(0)
    with soundfile.SoundFile(stored) as file:
        return file.read(file.frames, "float32")


def _through_amr(samples: np.ndarray) -> np.ndarray:
    """AMR-NB at 12.2 kbit/s."""
    raw = ["-t", "f32", "-r", str(TELEPHONE_RATE), "-c", "1", "-"]
    data = np.pad(samples, (0, 320)).astype(np.float32).tobytes()
    for arguments in ([*raw, "-t", "amr-nb", "-C", "7", "-"], ["-t", "amr-nb", "-", *raw]):
        try:
            command = ["sox", "-D", *arguments]
            data = subprocess.run(command, input=data, capture_output=True, check=True).stdout
        except (OSError, subprocess.CalledProcessError) as error:
            raise PolezeroError(NO_AMR) from error
    return np.frombuffer(data, np.float32)[_AMR_DELAY:]


def _through_bandpass(samples: np.ndarray) -> np.ndarray:
    from scipy.signal import butter, sosfiltfilt

    band = butter(4, _TELEPHONE_BAND_HZ, "bandpass", output="sos", fs=TELEPHONE_RATE)
    return sosfiltfilt(band, samples)


CODECS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "gsm": partial(_through_libsndfile, "GSM610"),
    "g711": partial(_through_libsndfile, "ULAW"),
    "alaw": partial(_through_libsndfile, "ALAW"),
    "amr": _through_amr,
    "telephone": _through_bandpass,
}
