"""Sounds whose resonances are known: synthetic ones, and real vowels that Praat is sure of."""

import csv
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import parselmouth
import soundfile
from praatio import textgrid
from scipy.ndimage import maximum_filter1d
from scipy.signal import fftconvolve, find_peaks, freqz, lfilter, unit_impulse, welch

from polezero_fast.simulate.synthesis import PULSES, Resonances, Tract, Voice, synthesise

# F1 to F3 of a typical man's vowels, in round figures.
VOWELS = np.array([
    (280, 2280, 3000), (410, 2000, 2620), (470, 2090, 2690), (560, 1820, 2540), (660, 1750, 2450),
    (740, 1200, 2480), (600, 900, 2480), (480, 880, 2440), (450, 1080, 2340), (320, 920, 2290),
    (630, 1200, 2470), (480, 1360, 1700), (500, 1500, 2500), (320, 1650, 2250),
])  # fmt: skip
FULL_VOWELS = {"IY", "IH", "EY", "EH", "AE", "AA", "AO", "OW", "UH", "UW", "ER", "AH"}
SECONDS = 0.1
TUBE_RATE, LEAD = 16000, 64


class Sound(NamedTuple):
    samples: np.ndarray
    rate: int
    poles: list | None  # None where nobody knows
    zeros: list | None
    all_pole: bool


def higher_poles(rng, last_hz, spacing_hz):
    """Some tracts end early, as in simple synthesisers, and so fall steeply."""
    hz = max(last_hz, 3300) + np.cumsum(spacing_hz * rng.uniform(0.8, 1.2, rng.choice([0, 1, 5])))
    return [(f, rng.uniform(150, 400)) for f in hz]


def nasal_tract(rng, zero_count=3, gap_hz=250, murmur_hz=(220, 400), alternating=False):
    """A low murmur, then three or four poles and the zeros in any order, spanning under 60 dB."""
    while True:
        poles = np.sort([rng.uniform(*murmur_hz), *rng.uniform(700, 3600, rng.choice([3, 3, 4]))])
        zeros = np.sort(rng.uniform(450, 3400, zero_count))
        if alternating:
            zeros = (poles[:-1] + np.diff(poles) * rng.uniform(0.25, 0.75, len(poles) - 1))[
                :zero_count
            ]
        if np.diff(np.sort([*poles, *zeros])).min() < gap_hz or poles[1] > 1800 or poles[2] > 3000:
            continue
        tract = Tract(
            tuple((f, rng.uniform(50, 130) + rng.uniform(0, 0.05) * f) for f in poles),
            tuple((f, rng.uniform(50, 150) + rng.uniform(0, 0.05) * f) for f in zeros),
        )
        response = freqz(*tract.polynomials(8000), np.arange(100, 3600, 50), fs=8000)[1]
        if np.ptp(20 * np.log10(abs(response))) < 60:
            return replace(tract, poles=(*tract.poles, *higher_poles(rng, poles[-1], 900)))


def vowel_tract(rng, size):
    """``size`` scales the formants: 1 for a man, 1.17 for a woman, 1.3 for a child."""
    while True:
        hz = size * np.array([*VOWELS[rng.integers(len(VOWELS))], 3500]) * rng.normal(1, 0.05, 4)
        if np.diff(hz).min() > 200:
            poles = [(f, rng.uniform(40, 110) + rng.uniform(0, 0.045) * f) for f in hz]
            return Tract((*poles, *higher_poles(rng, hz[-1], 1000 * size)))


def random_voice(rng, f0_hz):
    pulse = rng.choice(PULSES, p=[0.4, 0.2, 0.2, 0.2])
    tilts = [(), (rng.uniform(1000, 4000),)]
    if pulse == "impulse":
        tilts = [(), (rng.uniform(30, 300),), (rng.uniform(30, 300),), rng.uniform(50, 1000, 2)]
    return Voice(
        f0_hz,
        pulse,
        open_quotient=rng.uniform(0.4, 0.8),
        tilt_hz=tuple(tilts[rng.integers(len(tilts))]),
        glide=rng.normal(0, 0.3),
        jitter=rng.uniform(0, 0.01),
        shimmer=rng.uniform(0, 0.04),
        breath=10 ** (-rng.uniform(30, 60) / 20),
        oversampling=rng.choice([1, 4]),
    )


def record(rng, tract, voice, clearance_db=(10, 40), snr_db=None):
    """The sum of ``sound_and_noise``, with its roots."""
    samples, noise, rate = sound_and_noise(rng, tract, voice, clearance_db, snr_db)
    poles, zeros = ([f for f, _ in roots] for roots in (tract.poles, tract.zeros))
    return Sound(samples + noise, rate, poles, zeros, all_pole=not zeros)


def sound_and_noise(rng, tract, voice, clearance_db, snr_db):
    """The sound, a white or low-pitched noise to add to it, and their random rate.

    The noise lies ``clearance_db`` under the weakest harmonic below 3.4 kHz, so that every zero
    shows above it, unless ``snr_db`` sets its level instead.
    """
    rate = int(rng.choice([8000, 16000]))
    if rate > 8000 and tract.poles[-1][0] < 5500 and len(tract.poles) - len(tract.zeros) > 2:
        rate = 10000 if tract.poles[-1][0] < 4800 else 12000
    samples = synthesise(tract, voice, SECONDS, rate, rng)
    noise = lfilter([1], [1, -rng.choice([0, 0.9])], rng.standard_normal(len(samples)))
    if snr_db is None:
        hz, powers = welch(np.stack([samples, noise]), rate, nperseg=rate // 25)
        peaks = maximum_filter1d(powers, round(voice.f0_hz / 25) + 2)[:, (hz > 200) & (hz < 3400)]
        gain = np.sqrt((peaks[0] / peaks[1]).min()) * 10 ** (-rng.uniform(*clearance_db) / 20)
    else:
        gain = 10 ** (-snr_db / 20) / noise.std()
    return samples, gain * noise, rate


@dataclass(frozen=True)
class KnownTube:
    """A tube with its roots and its impulse response, which take long to compute."""

    impulse: np.ndarray
    poles: Resonances
    zeros: Resonances
    formants: Resonances  # of a vowel: those of its poles that are the mouth's
    notches: list  # (Hz, depth in dB) of each dip in the response that a zero makes

    @classmethod
    def of(cls, tube, top_hz=8000):
        hz = np.arange(10, top_hz, 10.0)
        db = 20 * np.log10(abs(tube.response(hz)))
        poles, zeros = tube.poles(top_hz), tube.zeros(top_hz) if tube.passages else ()
        dips, found = find_peaks(-db, prominence=3)
        notches = [
            (hz[dip], depth)
            for dip, depth in zip(dips, found["prominences"], strict=True)
            if any(abs(zero - hz[dip]) < 60 for zero, _ in zeros)
        ]
        formants = poles
        if tube.mouth_open and tube.passages:
            # Opening the velum moves each formant a little, and adds weaker poles around it.
            formants = tuple(
                dict.fromkeys(
                    min(
                        poles, key=lambda p: 60 * abs(np.log(p[0] / oral)) - np.interp(p[0], hz, db)
                    )
                    for oral, _ in tube.oral().poles(top_hz)
                )
            )
        return cls(
            tube.filtered(unit_impulse(TUBE_RATE // 10, LEAD), TUBE_RATE),
            poles,
            zeros,
            formants,
            notches,
        )

    def filtered(self, source, rate):
        assert rate == TUBE_RATE
        return fftconvolve(source, self.impulse)[LEAD:][: len(source)]


def librispeech_rows(root, subset):
    """Manifest rows of ``dev-clean``, for every choice, or ``test-clean``, for every figure."""
    with (root / "sessions.csv").open() as sessions, (root / "manifest.csv").open() as manifest:
        chosen = {
            r["speaker"] for r in csv.DictReader(sessions) if r["librispeech_subset"] == subset
        }
        return [row for row in csv.DictReader(manifest) if row["speaker"] in chosen]


def phones_of(path):
    """A TextGrid's phones and pauses, as (start, end, label)."""
    return [
        tuple(entry) for entry in textgrid.openTextgrid(str(path), True).getTier("phones").entries
    ]


def real_sounds(path, sex, reach_s=0.02, shortest_vowel_s=0.085):
    """Pieces that reach this far to each side of times in the middle of nasals and long vowels.

    A vowel's poles are Praat's F1 to F3, where those agree to 7% over four settings.
    """
    samples, rate = soundfile.read(path)
    sound, ceiling = parselmouth.Sound(samples, rate), 5000 if sex == "M" else 5500
    settings = (5, 1, 0.025), (5, 0.93, 0.02), (5, 1.07, 0.03), (4, 0.8, 0.02)
    tracks = [sound.to_formant_burg(0.01, n, ceiling * share, span) for n, share, span in settings]
    for start, end, label in phones_of(path.with_suffix(".TextGrid")):
        nasal = label in ("N", "M", "NG") and end - start > 0.055
        if not nasal and (label not in FULL_VOWELS or end - start < shortest_vowel_s):
            continue
        for time in np.linspace(start, end, 9)[3:6]:
            found = np.array([[t.get_value_at_time(n, time) for n in (1, 2, 3)] for t in tracks])
            formants = np.median(found, axis=0)
            stable = not nasal and (abs(found / formants - 1) < 0.07).all()
            first, length = round((time - reach_s) * rate), round(2 * reach_s * rate)
            if 0 <= first <= len(samples) - length:
                poles = list(formants) if stable else None
                yield Sound(samples[first : first + length], rate, poles, None, all_pole=not nasal)
