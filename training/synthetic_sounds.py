"""Synthetic sounds for the detector, whose roots are known."""

from dataclasses import replace

import numpy as np
from scipy.signal import lfilter

from polezero_fast.kernels.detector import CLASSES
from polezero_fast.simulate import rooms
from polezero_fast.simulate.synthesis import Tract, synthesise
from training import known_sounds as known
from training.truth import (
    VOWEL,
    Roots,
    Sound,
    Truth,
    audible_roots,
)
from training.tube import PLACES, random_tube


def random_tubes(rng: np.random.Generator, count: int) -> list[tuple[str, known.KnownTube]]:
    """Tubes of each class, with one nasal passage. Those with two are kept for testing."""
    tubes = []
    for name in rng.choice(CLASSES[1:], count, p=[0.08, 0.22, 0.7]):
        place = rng.choice(list(PLACES), p=[0.35, 0.45, 0.2]) if name == "murmur" else None
        tube = random_tube(rng, rng.uniform(0.95, 1.25), place)
        tubes.append((name, known.KnownTube.of(tube.oral() if name == "oral" else tube)))
    return tubes


def nasal_pair(rng: np.random.Generator, size: float = 1.0) -> Tract:
    """A pole and a zero: mostly where a nose puts them, and otherwise anywhere."""
    pole = size * rng.choice([rng.uniform(220, 450), *rng.uniform(650, 1250, 2)])
    zero = pole + rng.uniform(80, 0.35 * pole + 150)
    if rng.random() < 0.35:
        zero = rng.uniform(600, 3500)
        pole = zero + rng.choice([-1, 1]) * rng.uniform(120, 420)
    return Tract(((pole, rng.uniform(50, 220)),), ((zero, rng.uniform(40, 220)),))


def damped_nasal(rng: np.random.Generator, size: float) -> Tract:
    """As real nasals are: a strong murmur under many broad poles, and zeros among them."""
    spacing = size * rng.uniform(550, 900)
    hz = rng.uniform(200, 350) + np.cumsum([0, *spacing * rng.uniform(0.45, 1.55, 13)])
    broad = rng.uniform(60, 320)
    poles = [
        (f, rng.uniform(50, 120) if n == 0 else broad * rng.uniform(0.5, 1.5))
        for n, f in enumerate(hz)
    ]
    gaps = np.flatnonzero(rng.random(13) < np.clip(1.6 - spacing / size / 800, 0.3, 0.8))
    between = hz[gaps] + np.diff(hz)[gaps] * rng.uniform(0.15, 0.85, len(gaps))
    return Tract(tuple(poles), tuple((f, broad * rng.uniform(0.3, 1.2)) for f in between))


def coloured(rng: np.random.Generator, samples: np.ndarray, rate: int, rough: bool) -> np.ndarray:
    """The samples through a random microphone and, if ``rough``, a room too."""
    samples = rooms.filtered(samples, rooms.microphone(rate, rng))
    if rough:
        response = rooms.room(rng.uniform(0.1, 0.3), rng.uniform(6, 20), rate, rng)
        samples = rooms.filtered(samples, response)
    return samples


def noise(rng: np.random.Generator, count: int) -> np.ndarray:
    """Noise of unit power, from hiss to rumble."""
    samples = lfilter(
        [1], np.poly(rng.choice([0, 0, 0.5, 0.9, 0.98], 2)), rng.normal(size=count + 200)
    )
    return samples[200:] / samples[200:].std()


def synthetic_sound(
    rng: np.random.Generator, tubes: list[tuple[str, known.KnownTube]], alike: bool = False
) -> Sound:
    """A vowel, a nasal or a noise, with a random tract, voice, channel and speed.

    With ``alike``, mostly the two that are hardest to tell apart: plain nasals, nasalised vowels.
    """
    shares = [0.05, 0.5, 0, 0.45, 0] if alike else [0.37, 0.26, 0.11, 0.22, 0.04]
    kind = rng.choice(["tube", "filter", "damped", "vowel", "noise"], p=shares)
    middle_s, rate, size = known.SECONDS / 2, known.TUBE_RATE, rng.uniform(0.9, 1.3)
    if kind == "noise":
        samples, times = noise(rng, rate // 10), np.arange(rate // 10) / rate
        for n in range(1, rng.choice([1, 1, 4, 8])):  # hum
            samples += rng.exponential(2 / n) * np.sin(
                2 * np.pi * 55 * n * times + rng.uniform(0, 7)
            )
        samples = coloured(rng, samples, rate, False) if rng.random() < 0.6 else samples
        return Sound(samples, rate, [Truth(middle_s, ("pause",), (Roots(),) * 3)])
    if kind == "vowel":
        size = rng.uniform(0.9, 1.3 if alike else 1.6)
    f0_hz = np.clip(rng.lognormal(np.log(115 * min(size, 1.3) ** 3.2), 0.22), 65, 450)
    voice = known.random_voice(rng, f0_hz)
    voice = replace(voice, jitter=voice.jitter * rng.choice([0, 1, 1, 2]))
    name, nasal_context = "murmur", np.nan
    if kind == "tube":
        name, tract = tubes[rng.integers(len(tubes))]
        formants = tract.formants
    elif kind == "vowel":
        name, tract = "oral", known.vowel_tract(rng, size)
        if rng.random() < 0.08:  # as a test signal may be, and no mouth
            hz = np.cumsum([rng.uniform(250, 900), *rng.uniform(300, 1600, rng.integers(2, 7))])
            tract = Tract(tuple((f, rng.uniform(50, 200)) for f in hz))
        formants = tract.poles
        if rng.random() < (0.8 if alike else 0.3):
            pair = nasal_pair(rng, size)
            name, tract = "nasalised", Tract((*formants, *pair.poles), pair.zeros)
        elif rng.random() < 0.05:
            voice = replace(voice, breath=10.0)  # a whisper
    elif kind == "damped":
        tract = damped_nasal(rng, size)
    else:
        murmur_hz = (200, 400) if rng.random() < 0.85 else (400, 750)
        zero_count = rng.choice([1, 2, 2, 3, 3, 3, 3, 4])
        gap_hz, alternating = rng.uniform(150, 260), rng.random() < 0.4
        tract = known.nasal_tract(rng, zero_count, gap_hz, murmur_hz, alternating)
    speed = 1.0
    if kind in ("filter", "vowel") and rng.random() < 0.75:
        snr_db = rng.uniform(25, 60) if rng.random() < 0.3 else None
        samples, din, rate = known.sound_and_noise(rng, tract, voice, (0, 45), snr_db)
    else:
        samples = synthesise(tract, voice, 2 * known.SECONDS, rate, rng)
        if rng.random() < (0.4 if kind == "tube" else 0.8):
            samples = coloured(rng, samples, rate, rough=rng.random() < 0.5)
        samples = samples[-round(1.2 * known.SECONDS * rate) :]
        din = samples.std() * 10 ** (-rng.uniform(25, 75) / 20) * noise(rng, len(samples))
        speed = 1 + 0.05 * rng.integers(-2, 3)
    poles, zeros = audible_roots(tract, f0_hz, samples, din, rate)
    if name == "murmur":
        oral = poles
    else:
        hidden = [(hz - 100, hz + 100) for hz, bw in formants if (hz, bw) not in poles.present]
        oral = Roots(tuple(root for root in formants if root in poles.present), tuple(hidden))
        if kind == "tube":
            nasal_context = float(name == "nasalised")
    classes = VOWEL if name == "nasalised" and not zeros.present else (name,)
    truth = Truth(middle_s, classes, (poles, zeros, oral), nasal_context)
    return Sound(samples + din, round(rate * speed), [truth], speed)
