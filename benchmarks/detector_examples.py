"""Labelled examples for the network that finds resonances.

Synthetic sounds have known roots. Real ones are model-labelled: a sound's class by forced
alignment and a vowel's formants by Praat, and some get a known pole-zero pair put into them.
Nothing labels the roots of a real nasal, so our own fit teaches the network nothing.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_toeplitz
from scipy.ndimage import uniform_filter1d
from scipy.signal import lfilter

from benchmarks import known_sounds as known
from benchmarks.praat_labels import GLIDES, NASALS, STEP_S, VOWELS, Labelled
from polezero_fast import extract
from polezero_fast.features.ceilings import CEILINGS_HZ
from polezero_fast.features.detector import inputs_of
from polezero_fast.features.frames import Excerpt, frame_count
from polezero_fast.features.keyframes import Groups
from polezero_fast.features.polezero import FittedFrames
from polezero_fast.features.settings import Settings
from polezero_fast.features.spectra import GRID_STEP_HZ
from polezero_fast.kernels import lanes
from polezero_fast.kernels.detector import CLASSES, INPUTS
from polezero_fast.kernels.status import UNMEASURED
from polezero_fast.simulate import rooms
from polezero_fast.simulate.synthesis import Resonances, Tract, synthesise
from polezero_fast.simulate.tube import PLACES, random_tube

# Mostly the defaults, with enough of other settings that the network carries over to them.
SETTINGS = [
    Settings(hop_s=STEP_S, **changes)
    for changes in (
        *[{}] * 14,
        *[{"track": False}] * 3,
        {"effort": "low", "window": "hamming", "window_s": 0.03},
        {"window_s": 0.025},
        {"window_s": 0.02, "poles": 12, "zeros": 0},
        {"ceiling_hz": 3500, "window_s": 0.06, "poles": 16, "zeros": 14},
        {"poles": 24, "zeros": 24},
        {"ceiling_hz": 5000, "track": False, "effort": "low"},
        {"ceiling_hz": 5500},
        {"ceiling_hz": 6000},
        *[{"ceiling_hz": hz, "poles": 13, "zeros": 13} for hz in CEILINGS_HZ[1:] * 2],
        {"ceiling_hz": 8000, "poles": 20, "zeros": 16},
    )
]
# A root above this share of the ceiling cannot be told from the alias of one beyond it.
TOP_SHARE = 0.965
# A root that its neighbour leaves less than the first to show, in dB, counts as absent. Up to the
# second it is left unlabelled.
FAINT_DB, CLEAR_DB = 2.0, 4.0
VOICELESS = {"P", "T", "K", "S", "SH", "F", "TH", "CH"}
VOWEL = ("oral", "nasalised")
KINDS = ("pole", "zero", "formant")  # of root that a frame is labelled with
# Where a front vowel has no formant, though a nose may have a pole.
EMPTY_HZ = {"IY": (700, 1550), "IH": (850, 1250), "EY": (850, 1400)}


class Roots(NamedTuple):
    """What is known of one of the ``KINDS``: its roots, and the bands where nobody knows."""

    present: Resonances = ()
    unknown: tuple[tuple[float, float], ...] = ()


UNKNOWN = Roots((), ((0, np.inf),))


class Truth(NamedTuple):
    """One frame's labels. It is of one of ``classes``."""

    time_s: float
    classes: tuple[str, ...]
    maps: tuple[Roots, Roots, Roots] = (UNKNOWN,) * 3
    nasal_context: float = np.nan


class Sound(NamedTuple):
    """Samples that are played at ``rate``, which is ``speed`` times that of their labels."""

    samples: np.ndarray
    rate: int
    truths: list[Truth]
    speed: float = 1.0


class Examples(NamedTuple):
    """Inputs and targets of frames that have one number of cells. NaN is unknown."""

    inputs: np.ndarray  # (frames, cells, INPUTS)
    counts: np.ndarray  # (frames, cells, KINDS)
    log_bandwidths: np.ndarray  # likewise
    classes: np.ndarray  # (frames, CLASSES): which are possible
    nasal_context: np.ndarray


def visible(roots: Resonances, opposed: Resonances, f0_hz: float, notches=()) -> Roots:
    """The roots that make a deep notch, or that their opposite neighbour does not cancel."""
    present, unknown = [], []
    deep = {min(roots, key=lambda root: abs(root[0] - hz)) for hz, depth in notches if depth > 7}
    for hz, bandwidth in roots:
        own = max(bandwidth, 0.7 * f0_hz) / 2
        nearest = min(opposed, key=lambda other: abs(other[0] - hz), default=(np.inf, 0))
        depth_db = 20 * np.log10(np.hypot(nearest[0] - hz, max(nearest[1], 0.7 * f0_hz) / 2) / own)
        if (depth_db > CLEAR_DB and bandwidth < 600) or (hz, bandwidth) in deep:
            present.append((hz, bandwidth))
        elif depth_db > FAINT_DB:
            unknown.append((hz - 100, hz + 100))
    return Roots(tuple(present), tuple(unknown))


def audible_roots(
    tract: Tract | known.KnownTube, f0_hz: float, sound: np.ndarray, din: np.ndarray, rate: int
) -> tuple[Roots, Roots]:
    """The visible poles that rise above the noise, and the zeros whose flanks both do."""
    size = rate // 25
    frames = np.stack([sound[:size], sound[-size:], din[:size], din[-size:]]) * np.hanning(size)
    powers = abs(np.fft.rfft(frames)) ** 2  # in steps of 25 Hz
    floor = uniform_filter1d(powers[2:].mean(axis=0), 13)
    snr_db = 10 * np.log10(powers[:2].mean(axis=0) / np.maximum(floor, 1e-30) + 1e-9)

    def best_db(low_hz: float, high_hz: float) -> float:
        return snr_db[max(round(low_hz / 25), 0) : round(high_hz / 25) + 1].max(initial=-99)

    def above_noise(roots: Roots, clearances_db: list[float]) -> Roots:
        rated = list(zip(roots.present, clearances_db, strict=True))
        doubtful = tuple((hz - 100, hz + 100) for (hz, _), db in rated if 1 < db <= 5)
        return Roots(tuple(root for root, db in rated if db > 5), roots.unknown + doubtful)

    poles = visible(tract.poles, tract.zeros, f0_hz)
    zeros = visible(tract.zeros, tract.poles, f0_hz, getattr(tract, "notches", ()))
    return (
        above_noise(poles, [best_db(hz - f0_hz, hz + f0_hz) for hz, _ in poles.present]),
        above_noise(
            zeros, [min(best_db(hz - 450, hz), best_db(hz, hz + 450)) for hz, _ in zeros.present]
        ),
    )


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


def excitations(recording: Labelled) -> list[tuple[np.ndarray, float]]:
    """0.2 s around the middle of each long vowel, whitened by linear prediction, and its f0."""
    samples, rate, found = recording.samples.astype(float), recording.rate, []
    hop, order, taper = round(STEP_S * rate), 20, np.hanning(round(0.03 * rate))
    for start, end, label in recording.phones:
        first = round((start + end) / 2 * rate) - 14 * hop
        if (
            label not in VOWELS
            or end - start < 0.095
            or not 3 * hop < first < len(samples) - 23 * hop
        ):
            continue
        pieces = []
        for at in range(first, first + 20 * hop, hop):
            frame = samples[at - hop : at + 2 * hop] * taper
            lags = (
                np.correlate(frame, np.pad(frame, (0, order)))[::-1] * [1 + 1e-7, *[1] * order]
                + 1e-12
            )
            lags[0] += 1e-9 * (lags[0] < 1e-9)  # digital silence
            inverse = [1, *solve_toeplitz(lags[:-1], -lags[1:])]
            pieces.append(np.convolve(samples[at - order : at + hop], inverse, "valid"))
        f0_hz = extract(samples[first + 12 * hop :][: 4 * hop], rate, features="formants")["f0_hz"][
            0
        ]
        if f0_hz.is_valid:
            found.append((np.concatenate(pieces), f0_hz.as_py()))
    return found


def voiced_by(
    rng: np.random.Generator, excitation: tuple[np.ndarray, float], murmurs: list[known.KnownTube]
) -> Sound:
    """A known nasal tract under a real voice, with that recording's roughness and reverberation."""
    (source, f0_hz), rate = excitation, known.TUBE_RATE
    for corner_hz in (rng.uniform(40, 250), np.exp(rng.uniform(np.log(150), np.log(8000)))):
        source = lfilter([1], [1, -np.exp(-2 * np.pi * corner_hz / rate)], source)
    tract = murmurs[rng.integers(len(murmurs))]
    if rng.random() < 0.5:
        tract = damped_nasal(rng, rng.uniform(0.9, 1.25))
    samples = tract.filtered(source, rate)
    if rng.random() < 0.6:
        samples = coloured(rng, samples, rate, rough=False)
    samples = samples[-round(0.12 * rate) :]
    din = samples.std() * 10 ** (-rng.uniform(35, 70) / 20) * noise(rng, len(samples))
    poles, zeros = audible_roots(tract, f0_hz, samples, din, rate)
    speed = 1 + 0.05 * rng.integers(-2, 3)
    truths = [Truth(time_s, ("murmur",), (poles, zeros, poles)) for time_s in (0.04, 0.07)]
    return Sound(samples + din, round(rate * speed), truths, speed)


def real_truths(recording: Labelled) -> list[Truth]:
    """Labels for the frames of vowels, nasals, voiceless consonants and pauses."""
    hop, phones, truths = round(STEP_S * recording.rate), recording.phones, []
    powers = (recording.samples[: len(recording.samples) // hop * hop].reshape(-1, hop) ** 2).mean(
        1
    )
    loud = np.percentile(powers, 90)
    labels = ["", *(label for *_, label in phones), ""]
    for (start, end, label), before, after in zip(phones, labels, labels[2:], strict=False):
        margin_s = 0.005 if label in VOWELS else 0.015 if label else 0.05
        steps = np.arange(np.ceil((start + margin_s) / STEP_S), (end - margin_s) / STEP_S).astype(
            int
        )
        steps = steps[steps < len(powers)]
        if label in VOWELS | GLIDES:
            formants = steady_formants(recording.formants[steps], label)
            for step, roots in zip(steps, formants, strict=True):
                if powers[step] > 1e-3 * loud:
                    share = (step * STEP_S - start) / (end - start)
                    truths.append(vowel_truth(step * STEP_S, roots, share, before, after))
        elif label in NASALS:
            truths += [Truth(step * STEP_S, ("murmur",)) for step in steps]
        elif label in VOICELESS or not label:
            quiet = steps[powers[steps] < (0.05 if label else 0.003) * loud][::3]
            truths += [Truth(step * STEP_S, ("pause",)) for step in quiet]
    return truths


def steady_formants(formants: np.ndarray, label: str) -> list[Roots]:
    """What is known of each frame of a vowel, where Praat is unsure of some and slips on others.

    A frame within 20 ms of a good one takes its formants. Further off, it is only known to have
    none far from them.
    """
    low, high = EMPTY_HZ.get(label, (0, 0))
    good = np.isfinite(formants[:, :3]).all(axis=1) & ~((formants > low) & (formants < high)).any(
        axis=1
    )
    if good.sum() > 1:
        changes = abs(np.log(formants[:, :3] / np.median(formants[good, :3], axis=0)))
        good &= (changes < [0.45, 0.35, 0.2]).all(axis=1)
    if good.sum() < 2:
        return [Roots((), ((0, low), (high, np.inf)))] * len(formants)
    found, kept = [], np.flatnonzero(good)
    for step in range(len(formants)):
        nearest = kept[abs(kept - step).argmin()]
        hz = formants[nearest][np.isfinite(formants[nearest])]
        if abs(nearest - step) <= 2:
            found.append(Roots(tuple((f, np.nan) for f in hz), ((hz[-1] + 250, np.inf),)))
        else:
            second = max(0.7 * hz[1], high) if hz[1] > high else 0.7 * hz[1]
            found.append(Roots((), ((0, max(1.4 * hz[0], 600)), (second, np.inf))))
    return found


def vowel_truth(time_s: float, formants: Roots, share: float, before: str, after: str) -> Truth:
    """A frame that lies this ``share`` of the way through a vowel."""
    if after in NASALS and share > 0.55:
        return Truth(time_s, ("nasalised",), (UNKNOWN, UNKNOWN, formants), 1.0)
    if NASALS & {before, after}:
        return Truth(time_s, VOWEL, (UNKNOWN, UNKNOWN, formants))
    return Truth(time_s, ("oral",), (formants, Roots(), formants), 0.0)


def with_pair(truth: Truth, pair: Tract) -> Truth | None:
    """The labels of a real oral vowel's frame after a pole and a zero were put into it."""
    formants = truth.maps[2]
    if truth.classes != ("oral",) or not formants.present:
        return None
    if (
        min(abs(hz - root[0][0]) for hz, _ in formants.present for root in (pair.poles, pair.zeros))
        < 130
    ):
        return None
    zeros, extra = visible(pair.zeros, pair.poles, 150), visible(pair.poles, pair.zeros, 150)
    poles = Roots(formants.present + extra.present, formants.unknown + extra.unknown)
    return Truth(truth.time_s, ("nasalised",) if zeros.present else VOWEL, (poles, zeros, formants))


def real_sounds(rng: np.random.Generator, recording: Labelled, copies: int) -> Iterator[Sound]:
    """Each second of a recording, as it is or through a random channel, with or without a pair."""
    truths, rate = real_truths(recording), recording.rate
    for first_s in np.arange(0, len(recording.samples) / rate - 0.5).repeat(copies):
        samples = recording.samples[round(first_s * rate) :][: round(1.1 * rate)].astype(float)
        own = [
            t._replace(time_s=t.time_s - first_s)
            for t in truths
            if 0.05 < t.time_s - first_s < 1.05
        ]
        if rng.random() < 0.3:
            pair = nasal_pair(rng)
            samples = pair.filtered(samples, rate)
            own = [new for truth in own if (new := with_pair(truth, pair))]
        if rng.random() < 0.5:
            samples = coloured(rng, samples, rate, rough=False)
        if rng.random() < 0.35:
            samples += samples.std() * 10 ** (-rng.uniform(20, 55) / 20) * noise(rng, len(samples))
        speed = 1 + 0.05 * rng.choice([-2, -1, 0, 0, 0, 1, 2, 3])
        kept = [
            t
            for t in own
            if rng.random() < (0.9 if "murmur" in t.classes or t.nasal_context == 1 else 0.4)
        ]
        yield Sound(samples, round(rate * speed), kept, speed)


def examples_of(sounds: list[Sound]) -> Iterator[Examples]:
    """Analyse the sounds, which take turns among the ``SETTINGS`` that their rates allow."""
    by_settings: dict[Settings, list[Sound]] = {}
    for n, sound in enumerate(sounds):
        settings = SETTINGS[n % len(SETTINGS)]
        if sound.truths and sound.rate >= SETTINGS[0].analysis_rate:
            fitting = settings if sound.rate >= settings.analysis_rate else SETTINGS[0]
            by_settings.setdefault(fitting, []).append(sound)
    for settings, some in by_settings.items():
        yield _examples(some, settings)


def _examples(sounds: list[Sound], settings: Settings) -> Examples:
    counts = [frame_count(settings, len(sound.samples), sound.rate) for sound in sounds]
    excerpts = [
        Excerpt(sound.samples.astype(np.float32), sound.rate, range(count))
        for sound, count in zip(sounds, counts, strict=True)
    ]
    groups = Groups(excerpts, settings)
    usable = groups.codes.reshape(-1) < UNMEASURED
    chosen = []
    for sound, first, count in zip(sounds, np.cumsum([0, *counts]), counts, strict=False):
        for truth in sound.truths:
            frame = round((truth.time_s / sound.speed - settings.window_s / 2) / STEP_S)
            if 0 <= frame < count and usable[lane := groups.places[first + frame]]:
                chosen.append((lane, truth, sound.speed))
    inputs = lanes.unpack(inputs_of(FittedFrames(groups)), len(usable))[
        [lane for lane, *_ in chosen]
    ]
    inputs = inputs.reshape(len(chosen), -1, len(INPUTS))
    targets = np.zeros((2, *inputs.shape[:2], len(KINDS)), np.float16)
    targets[1] = np.nan
    for n, (_, truth, speed) in enumerate(chosen):
        for m, roots in enumerate(truth.maps):
            _draw(roots, speed, settings.ceiling_hz, *targets[:, n, :, m])
    return Examples(
        np.nan_to_num(inputs).astype(np.float16),
        *targets,
        np.array([[name in truth.classes for name in CLASSES] for _, truth, _ in chosen]),
        np.array([truth.nasal_context for _, truth, _ in chosen], np.float16),
    )


def _draw(
    roots: Roots, speed: float, ceiling_hz: int, counts: np.ndarray, log_bandwidths: np.ndarray
) -> None:
    """Share each root between its two nearest cells, so that their centroid is its frequency."""
    top = int(TOP_SHARE * ceiling_hz / GRID_STEP_HZ) + 1
    for band in roots.unknown:
        low, high = (int(min(max(speed * hz / GRID_STEP_HZ, 0), top)) for hz in band)
        counts[low : min(high + 1, top)] = np.nan
    for hz, bandwidth in roots.present:
        if speed * hz < TOP_SHARE * ceiling_hz:
            cell, share = divmod(speed * hz / GRID_STEP_HZ - 0.5, 1)
            both = slice(int(cell), int(cell) + 2)
            counts[both] = np.minimum(np.nan_to_num(counts[both]) + np.array([1 - share, share]), 1)
            log_bandwidths[both] = (
                np.log(max(speed * bandwidth, 20) / 100) if bandwidth > 0 else np.nan
            )
