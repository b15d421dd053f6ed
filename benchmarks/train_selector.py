"""Train the networks that choose resonances, and write polezero_fast/features/selector.json.

    python -m benchmarks.train_selector ../shared/data/librispeech

They learn from synthetic sounds and from the dev-clean speakers. A real vowel's formants are
model-labelled by Praat, and a real sound's class by the corpus's machine-made alignments.
"""

import json
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy.signal import butter, lfilter
from sklearn.neural_network import MLPClassifier

from benchmarks import known_sounds as known
from polezero_fast import extract
from polezero_fast.features.frames import Excerpt, frame_count
from polezero_fast.features.measure import batches
from polezero_fast.features.polezero import FittedFrames
from polezero_fast.features.resonances import WEIGHTS, Clues, believed
from polezero_fast.features.settings import Settings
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
HIDDEN = (40, 16)


def synthetic_sounds(seed, count):
    rng, sounds = np.random.default_rng([1, seed]), []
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


def lasting_roots(sound):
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
    return sound._replace(**lasting)


def real_sounds(path, sex, seed):
    """Each sound as it is, and as from other speakers through other microphones."""
    rng, sounds = np.random.default_rng([2, seed]), []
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
            sounds.append(known.Sound(middle, rate, poles, zeros, sound.all_pole))
    return sounds


def all_sounds(root):
    rows = known.librispeech_rows(root, "dev-clean")
    jobs = [delayed(synthetic_sounds)(seed, 1000) for seed in range(80)]
    jobs += [delayed(real_sounds)(root / r["path"], r["sex"], n) for n, r in enumerate(rows)]
    return [sound for lot in Parallel(-1)(jobs) for sound in lot]


def matched(candidates, truth, share):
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


def fitted_batches(sounds):
    """Clues to batches of frames, with the sound that each frame came from."""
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
            yield Clues(FittedFrames(spectra)), [next(owners) for _ in range(spectra.count)]


def fit(clues, labels):
    """A network on raw clues: their standardisation is folded into the first layer."""
    clues, labels = np.concatenate(clues), np.concatenate(labels)
    clues, labels = clues[labels == labels], labels[labels == labels]
    mean, spread = clues.mean(axis=0), clues.std(axis=0)
    model = MLPClassifier(HIDDEN, alpha=1e-3, batch_size=512, random_state=0)
    for rate in np.geomspace(4e-3, 1e-4, 60):
        model.partial_fit((clues - mean) / spread, labels, classes=[0, 1])
        model._optimizer.learning_rate_init = rate
    weights, biases = model.coefs_, model.intercepts_
    weights[0] = weights[0] / spread[:, None]
    biases[0] = biases[0] - mean @ weights[0]
    layers = (np.column_stack([w.T, b]) for w, b in zip(weights, biases, strict=True))
    return Network(*(np.ascontiguousarray(layer.round(4), np.float32) for layer in layers))


def train(sounds):
    lots, clues, labels = list(fitted_batches(sounds)), defaultdict(list), defaultdict(list)
    for lot, owners in lots:
        for kind in ("poles", "zeros", "formants"):
            roots = lanes.unpack(getattr(lot.evidence, kind), len(owners))
            count = roots.shape[1] // 2
            described = lanes.unpack(lot.of_roots(kind), len(owners))
            for n, sound in enumerate(owners if count else ()):
                # Each network mostly sees the frames that it will be asked about.
                expected = sound.all_pole == (kind == "formants") or not lot.fitted.settings.zeros
                if not expected and (kind == "formants" or n % 6):
                    continue
                truth = sound.zeros if kind == "zeros" else sound.poles
                share = 0.2 if sound.all_pole else 0
                clues[kind].append(described[n].reshape(count, -1))
                labels[kind].append(matched(roots[n, :count], truth, share))
    trained = Parallel(-1)(delayed(fit)(clues[kind], labels[kind]) for kind in clues)
    networks = dict(zip(clues, trained, strict=True))
    for lot, owners in lots:
        if lot.fitted.settings.zeros:
            beliefs = believed(networks["zeros"], lot.of_roots("zeros"))
            clues["frames"].append(lanes.unpack(lot.of_frames(beliefs), len(owners)))
            labels["frames"].append([float(sound.all_pole) for sound in owners])
    return networks | {"frames": fit(clues["frames"], labels["frames"])}


if __name__ == "__main__":
    networks = train(all_sounds(Path(sys.argv[1])))
    layers = {k: [w.astype(float).round(4).tolist() for w in v] for k, v in networks.items()}
    Path(str(WEIGHTS)).write_text(json.dumps(layers, separators=(",", ":")) + "\n")
