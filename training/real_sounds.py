"""Sounds for the detector that are made from real speech.

They are model-labelled: a sound's class by forced alignment and a vowel's formants by Praat. Some
get a known pole-zero pair put into them, and some lend their voice to a known tract. Nothing labels
the roots of a real nasal, so our own fit teaches the network nothing.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import solve_toeplitz
from scipy.signal import lfilter

from polezero_fast import extract
from polezero_fast.simulate.synthesis import Tract
from training import known_sounds as known
from training.praat_labels import GLIDES, NASALS, STEP_S, VOWELS, Labelled
from training.synthetic_sounds import coloured, damped_nasal, nasal_pair, noise
from training.truth import (
    UNKNOWN,
    VOWEL,
    Roots,
    Sound,
    Truth,
    audible_roots,
    visible,
)

VOICELESS = {"P", "T", "K", "S", "SH", "F", "TH", "CH"}

# Where a front vowel has no formant, though a nose may have a pole.
EMPTY_HZ = {"IY": (700, 1550), "IH": (850, 1250), "EY": (850, 1400)}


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
