"""Real recordings, model-labelled every 10 ms: phones by an aligner, and formants by Praat."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import parselmouth
import soundfile
from parselmouth.praat import call

from training.known_sounds import phones_of

STEP_S = 0.01
CEILING_HZ = {"M": 5000, "F": 5500, "child": 7000}
VOWELS = {"IY", "IH", "EY", "EH", "AE", "AA", "AO", "OW", "UH", "UW", "ER", "AH", "AY", "AW", "OY"}
GLIDES, NASALS = {"L", "R", "W", "Y"}, {"M", "N", "NG"}
# The number of formants, the share of the ceiling, and the window, of each of Praat's attempts.
ATTEMPTS = (5, 1, 0.025), (5, 0.93, 0.02), (5, 1.07, 0.03), (4, 0.8, 0.02)


class Labelled(NamedTuple):
    """A recording, its phones as (start, end, label), and F1 to F4 at each multiple of STEP_S."""

    samples: np.ndarray
    rate: int
    phones: list[tuple[float, float, str]]
    formants: np.ndarray  # NaN where Praat disagrees with itself by 7%


def labelled(path: Path, voice: str) -> Labelled:
    """Label one recording of a ``voice`` from ``CEILING_HZ``."""
    samples, rate = soundfile.read(path, dtype="float32")
    sound, times = parselmouth.Sound(samples, rate), np.arange(0, len(samples) / rate, STEP_S)
    attempts = []
    for count, share, span_s in ATTEMPTS:
        track = sound.to_formant_burg(STEP_S, count, CEILING_HZ[voice] * share, span_s)
        rows = [call(track, "To Matrix", n).values[0] for n in (1, 2, 3, 4)]
        attempts.append([np.interp(times, track.xs(), np.where(r > 0, r, np.nan)) for r in rows])
    found = np.array(attempts)
    found[-1, 3] = found[0, 3]  # the last attempt's ceiling may lie under F4
    middle = np.median(found, axis=0)
    agreed = np.logical_and.accumulate((abs(found / middle - 1) < 0.07).all(axis=0))
    phones = phones_of(path.with_suffix(".TextGrid"))
    return Labelled(samples, rate, phones, np.where(agreed, middle, np.nan).T)
