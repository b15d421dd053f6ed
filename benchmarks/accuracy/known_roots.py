"""How often each column holds the right root. Prints the tables of docs/accuracy.md.

python -m benchmarks.accuracy.known_roots ../shared/data/librispeech
"""

import sys
from pathlib import Path

import numpy as np

from polezero_fast.features.frames import Excerpt, frame_count
from polezero_fast.features.measure import measure
from polezero_fast.features.settings import Settings
from training import known_sounds as known


def first_three(sounds, settings):
    """Measured and true frequencies for every frame: arrays of (frames, poles | zeros, 3)."""
    counts = [frame_count(settings, len(s.samples), s.rate) for s in sounds]
    excerpts = [
        Excerpt(s.samples.astype(np.float32), s.rate, range(count))
        for s, count in zip(sounds, counts, strict=True)
    ]
    table = measure(excerpts, settings)
    found = [[table[f"{kind}{n}_hz"].to_numpy() for n in (1, 2, 3)] for kind in ("pole", "zero")]
    truth = [[[*(roots or []), *[np.nan] * 3][:3] for roots in (s.poles, s.zeros)] for s in sounds]
    return np.moveaxis(found, -1, 0), np.repeat(truth, counts, axis=0)


def nasals(seed, count, f0_range, **noise):
    rng = np.random.default_rng(seed)
    voices = [known.random_voice(rng, rng.uniform(*f0_range)) for _ in range(count)]
    return [known.record(rng, known.nasal_tract(rng), voice, **noise) for voice in voices]


def vowels(seed, count, size, f0_range):
    rng = np.random.default_rng(seed)
    voices = [known.random_voice(rng, rng.uniform(*f0_range)) for _ in range(count)]
    return [known.record(rng, known.vowel_tract(rng, size), v, snr_db=45) for v in voices]


def nasal_errors(sounds, settings):
    """The share of values missing or over 150 Hz off, and the median error of the others."""
    found, truth = first_three(sounds, settings)
    error = abs(found - truth)
    return 1 - np.mean(error < 150), np.nanmedian(error)


def vowel_errors(sounds, settings):
    """The share of F1 to F3 missing or over 20% off, and of frames given a zero."""
    found, truth = first_three(sounds, settings)
    return 1 - np.mean(abs(found / truth - 1)[:, 0] < 0.2), np.isfinite(found[:, 1, 0]).mean()


def main(root, subset="test-clean"):
    seed = {"dev-clean": 7, "test-clean": 8}[subset]
    rules = [Settings(roots="plain"), Settings(track=False), Settings()]
    print("| synthetic nasals | plain | --no-track | default | median error |\n" + "|---" * 5 + "|")
    for name, sounds in {
        "f0 85-130 Hz": nasals(seed, 1000, (85, 130)),
        "f0 200 Hz": nasals(seed, 1000, (200, 200)),
        "f0 85-130 Hz, 40 dB SNR": nasals(seed, 1000, (85, 130), snr_db=40),
    }.items():
        results = [nasal_errors(sounds, rule) for rule in rules]
        wrong = " | ".join(f"{share:.1%}" for share, _ in results)
        print(f"| {name} | {wrong} | {results[2][1]:.0f} Hz |")
    real = {"M": [], "F": []}
    for row in known.librispeech_rows(root, subset):
        real[row["sex"]] += known.real_sounds(root / row["path"], row["sex"])
    print("\n| vowels | plain | --no-track | default | frames given a zero |\n" + "|---" * 5 + "|")
    for name, sounds in {
        "synthetic men": vowels(seed, 1000, 1, (85, 150)),
        "synthetic women": vowels(seed, 1000, 1.17, (170, 250)),
        "real men": [sound for sound in real["M"] if sound.poles],
        "real women": [sound for sound in real["F"] if sound.poles],
    }.items():
        results = [vowel_errors(sounds, rule) for rule in rules]
        wrong = " | ".join(f"{share:.1%}" for share, _ in results)
        print(f"| {name} | {wrong} | {results[2][1]:.1%} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
