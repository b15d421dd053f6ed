"""Labelled examples for the networks that choose resonances.

Synthetic sounds have known roots. Real ones are model-labelled: a vowel's formants by Praat, a
nasal's resonances by our own plain fit, and a sound's class by the corpus's forced alignments.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy.signal import butter, lfilter

from benchmarks import known_sounds as known
from benchmarks.known_sounds import Sound
from polezero_fast import Settings, extract
from polezero_fast.features.frames import Excerpt, frame_count
from polezero_fast.features.measure import batches
from polezero_fast.features.polezero import FittedFrames
from polezero_fast.features.resonances import SelectorFeatures, predicted
from polezero_fast.features.spectra import Spectra
from polezero_fast.kernels import lanes
from polezero_fast.kernels.roots import NO_ROOT
from polezero_fast.kernels.selection import Network

# Mostly the defaults, with enough of other settings that the networks carry over to them.
SETTINGS = [
    *[Settings(hop_s=0.025)] * 8,
    Settings(hop_s=0.025, ceiling_hz=5000, poles=13, zeros=13),
    Settings(hop_s=0.025, ceiling_hz=5500),
    Settings(hop_s=0.025, ceiling_hz=3500, window_s=0.03),
    Settings(hop_s=0.025, poles=12, zeros=0),
    Settings(hop_s=0.025, poles=16, zeros=14),
    Settings(hop_s=0.025, ceiling_hz=8000, poles=20, zeros=16),
]
# The first word of each random seed, so that no training seed can draw a held-out sound.
TRAINING_STREAM, AUGMENTING_STREAM, HELD_OUT_STREAM = 1, 2, 3
SOUNDS_PER_JOB = 1000


class Batch(NamedTuple):
    """Fitted frames, and the sound that each came from."""

    features: SelectorFeatures
    sounds: list[Sound]


class Examples(NamedTuple):
    """A row of features for each label, which is 0 or 1."""

    features: np.ndarray
    labels: np.ndarray


def synthetic_sounds(count: int, stream: int, seed: int) -> list[Sound]:
    """Vowels and nasals of random tracts, voices and noise."""
    firsts = range(0, count, SOUNDS_PER_JOB)
    jobs = (
        delayed(draw_sounds)([stream, n, seed], min(SOUNDS_PER_JOB, count - first))
        for n, first in enumerate(firsts)
    )
    return [sound for drawn in Parallel()(jobs) for sound in drawn]


def real_sounds(root: Path, rows: list[dict[str, str]], seed: int) -> list[Sound]:
    """The vowels and nasals of these rows of a LibriSpeech manifest, with augmented copies."""
    jobs = (
        delayed(augmented_sounds)(root / row["path"], row["sex"], [AUGMENTING_STREAM, n, seed])
        for n, row in enumerate(rows)
    )
    return [sound for found in Parallel()(jobs) for sound in found]


def draw_sounds(seed: list[int], count: int) -> list[Sound]:
    """One job's share of ``synthetic_sounds``."""
    rng, sounds = np.random.default_rng(seed), []
    for _ in range(count):
        size, nasal = rng.uniform(0.92, 1.3), rng.random() < 0.6
        voice = known.random_voice(
            rng, np.clip(rng.lognormal(np.log(115 * size**3.2), 0.22), 70, 330)
        )
        voice = replace(voice, jitter=voice.jitter * rng.choice([0, 1, 1, 2]))
        if rng.random() < 0.05:
            voice = replace(voice, breath=10.0)  # a whisper
        tract = known.vowel_tract(rng, size)
        if nasal:
            murmur_hz = (200, 400) if rng.random() < 0.8 else (400, 750)
            zero_count = rng.choice([1, 2, 2, 3, 3, 3, 3, 4])
            tract = known.nasal_tract(
                rng, zero_count, rng.uniform(130, 300), murmur_hz, rng.random() < 0.4
            )
        snr_db = rng.uniform(25, 60) if rng.random() < 0.35 else None
        sounds.append(known.record(rng, tract, voice, (0, 45), snr_db))
    return sounds


def lasting_roots(sound: Sound) -> Sound:
    """A real nasal's resonances, taken to be the roots that also stand 15 ms to one side."""
    table = extract(sound.samples, sound.rate, "paper1", hop_s=0.015)
    found = {
        kind: np.array(
            [
                [table[f"{kind}{n}{unit}"].to_numpy() for n in range(1, 6)]
                for unit in ("_hz", "_bw_hz")
            ]
        )
        for kind in ("pole", "zero")
    }
    lasting = {}
    for kind, other in (("pole", "zero"), ("zero", "pole")):
        (hz, bandwidth), (other_hz, other_bandwidth) = found[kind], found[other][..., 1]
        stays = (abs(hz[:, 1, None, None] - hz) < 120).any(axis=1)[:, ::2].any(axis=1)
        apart = np.hypot(hz[:, 1, None] - other_hz, (bandwidth[:, 1, None] - other_bandwidth) / 2)
        cancelled = (apart < 0.2 * (bandwidth[:, 1, None] + other_bandwidth) / 2).any(axis=1)
        lasting[f"{kind}s"] = list(hz[stays & ~cancelled & (bandwidth[:, 1] < 700), 1])
    return Sound(sound.samples, sound.rate, lasting["poles"], lasting["zeros"], sound.all_pole)


def augmented_sounds(path: Path, sex: str, seed: list[int]) -> list[Sound]:
    """Each sound as it is, and copies with a random tilt, low cut, noise and speed."""
    rng, sounds = np.random.default_rng(seed), []
    for sound in known.real_sounds(path, sex, reach_s=0.035, shortest_vowel_s=0.055):
        sound = sound if sound.all_pole else lasting_roots(sound)
        for variant in range(2 if sound.poles is None else 7 if sound.all_pole else 5):
            samples, rate = sound.samples, sound.rate
            if variant:
                samples = lfilter([1, rng.uniform(-0.7, 0.7)], 1, samples)
                samples = lfilter(*butter(1, rng.uniform(10, 200), "high", fs=rate), samples)
                samples += (
                    samples.std()
                    * 10 ** (-rng.uniform(40, 80) / 20)
                    * rng.normal(size=len(samples))
                )
                rate += 800 * int(rng.integers(-2, 4))  # played slower or faster
            poles, zeros = (
                r and [hz * rate / sound.rate for hz in r] for r in (sound.poles, sound.zeros)
            )
            middle = samples[len(samples) // 2 - rate // 50 :][: rate // 25]
            sounds.append(Sound(middle, rate, poles, zeros, sound.all_pole))
    return sounds


def matched(candidates: np.ndarray, truth: list[float] | None, share: float) -> np.ndarray:
    """1 for the candidate nearest each true root, 0 for the others, NaN where nobody knows."""
    labels = np.where(candidates < NO_ROOT, 0.0, np.nan)
    if truth is None:
        return labels * np.nan
    if len(truth) == 3 and share:  # Praat's three say nothing of what lies above
        labels[candidates > 1.1 * truth[-1]] = np.nan
    for hz in truth if len(candidates) else ():
        nearest = abs(candidates - hz).argmin()
        if abs(candidates[nearest] - hz) < max(170, share * hz):
            labels[nearest] = 1
    return labels


def fitted_batches(sounds: list[Sound]) -> Iterator[Batch]:
    """Fit every frame of the sounds, which take turns among the ``SETTINGS``."""
    for n, settings in enumerate(SETTINGS):
        usable = [s for s in sounds[n :: len(SETTINGS)] if s.rate >= settings.analysis_rate]
        excerpts = [
            Excerpt(
                s.samples.astype(np.float32),
                s.rate,
                range(frame_count(settings, len(s.samples), s.rate)),
            )
            for s in usable
        ]
        owners = iter([s for s, e in zip(usable, excerpts, strict=True) for _ in e.frames])
        for batch in batches(excerpts):
            spectra = Spectra(batch, settings)
            features = SelectorFeatures(FittedFrames(spectra))
            yield Batch(features, [next(owners) for _ in range(spectra.count)])


def root_examples(fitted: list[Batch], kind: str) -> Examples:
    """Whether each of the ``"poles"``, ``"zeros"`` or ``"formants"`` is a resonance."""
    rows, labels = [], []
    for features, sounds in fitted:
        roots = lanes.unpack(getattr(features.evidence, kind), len(sounds))
        if not (count := roots.shape[1] // 2):
            continue
        described = lanes.unpack(features.of_roots(kind), len(sounds))
        for n, sound in enumerate(sounds):
            # Each network mostly sees the frames that it will be asked about.
            expected = sound.all_pole == (kind == "formants") or not features.fitted.settings.zeros
            if not expected and (kind == "formants" or n % 6):
                continue
            truth = sound.zeros if kind == "zeros" else sound.poles
            rows.append(described[n].reshape(count, -1))
            labels.append(matched(roots[n, :count], truth, 0.2 if sound.all_pole else 0))
    is_known = np.isfinite(np.concatenate(labels))
    return Examples(np.concatenate(rows)[is_known], np.concatenate(labels)[is_known])


def frame_examples(fitted: list[Batch], zeros: Network) -> Examples:
    """Whether each frame is all-pole. Two of its features come from the network for zeros."""
    rows, labels = [], []
    for features, sounds in fitted:
        if features.fitted.settings.zeros:
            probabilities = predicted(zeros, features.of_roots("zeros"))
            rows.append(lanes.unpack(features.of_frames(probabilities), len(sounds)))
            labels += [float(sound.all_pole) for sound in sounds]
    return Examples(np.concatenate(rows), np.array(labels))


def examples_for(name: str, fitted: list[Batch], networks: dict[str, Network]) -> Examples:
    """The examples of one network, given those that come before it in ``selector.INPUTS``."""
    if name == "frames":
        return frame_examples(fitted, networks["zeros"])
    return root_examples(fitted, name)
