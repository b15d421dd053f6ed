"""How steady, repeatable and true the anti-formants are. Prints tables of docs/accuracy.md.

python -m benchmarks.accuracy.nasals path/to/librispeech [dev-clean]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from scipy.signal import lfilter
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import polezero_fast as pz
from polezero_fast.simulate.synthesis import Tract, Voice, synthesise
from training import known_sounds as known
from training.praat_labels import labelled
from training.real_sounds import excitations, real_truths, voiced_by, with_pair
from training.synthetic_sounds import random_tubes
from training.tube import PLACES, random_tube

RATE = known.TUBE_RATE
FIRST_THREE = [f"{kind}{n}_hz" for kind in ("pole", "zero") for n in (1, 2, 3)]
ZEROS = [f"zero{n}_hz" for n in range(1, 6)]
DEEP_DB, NEAR_HZ, FASTER = 10, 100, 1.04


def recordings(root, rows):
    return [
        pz.Recording(
            str(path := (root / row["path"]).absolute()),
            path.stem,
            row["speaker"],
            annotation=str(path.with_suffix(".TextGrid")),
        )
        for row in rows
    ]


def frames_of(corpus, **choices):
    with tempfile.TemporaryDirectory() as folder:
        pz.extract_corpus(corpus, folder, **choices)
        return pd.read_parquet(folder)


def steadiness(corpus, **settings):
    """In the middle half of nasals of 60 ms or more: how often each column jumps, and is there."""
    frames = frames_of(corpus, labels="N,M", **settings)
    length_s = frames.segment_end_s - frames.segment_start_s
    middle = frames[
        (length_s > 0.055)
        & (abs((frames.time_s - frames.segment_start_s) / length_s - 0.5) <= 0.25)
    ]
    hz, token = middle[FIRST_THREE], middle[["recording", "segment"]]
    jumps = (abs(hz.diff()) > 150) | (hz.isna() != hz.shift().isna())
    return jumps[(token == token.shift()).all(axis=1)].mean(), hz.notna().mean()


def repeatability(tokens, alternate=False):
    """Over speakers, r between the mean zeros of their earlier and later, or alternate, tokens."""
    by_speaker = tokens.groupby("speaker")
    later = by_speaker.cumcount() >= by_speaker.label.transform("size") / 2
    half = by_speaker.cumcount() % 2 == 1 if alternate else later
    first, second = (
        tokens[half == side].groupby("speaker")[ZEROS[:3]].mean() for side in (False, True)
    )
    return first.corrwith(second)


def played_faster(corpus, folder):
    """Copies whose headers give a higher rate, with their nasals' times in step."""
    copies = []
    for one in corpus:
        samples, rate = soundfile.read(one.path, dtype="int16")
        soundfile.write(path := folder / f"{one.name}.wav", samples, round(FASTER * rate))
        phones = known.phones_of(Path(one.annotation))
        table = pd.DataFrame(phones, columns=["start", "end", "label"])
        table[["start", "end"]] /= FASTER
        table.query("label != ''").to_csv(path.with_suffix(".csv"), index=False)
        copies.append(
            pz.Recording(str(path), one.name, one.speaker, annotation=str(path.with_suffix(".csv")))
        )
    return copies


def slopes(corpus, tokens):
    """Each token's change in zeros 1 to 3 when it is played faster, as a share of the speed's."""
    with tempfile.TemporaryDirectory() as folder:
        faster = pz.estimates(played_faster(corpus, Path(folder)), labels="N").to_pandas()
    before, after = (
        t.set_index(["recording", (t.segment_start_s * speed).round(3)])[ZEROS[:3]]
        for t, speed in ((tokens, 1), (faster, FASTER))
    )
    return np.log(after / before) / np.log(FASTER)


def telling_m_from_n(tokens, columns):
    """The AUC of a logistic regression on other speakers, after each speaker's mean is removed."""
    values = tokens[columns] - tokens.groupby("speaker")[columns].transform("mean")
    model = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler(), LogisticRegression())
    is_m = tokens.label == "M"
    scores = cross_val_predict(
        model, values, is_m, groups=tokens.speaker, cv=GroupKFold(), method="decision_function"
    )
    return roc_auc_score(is_m, scores)


def tube_nasals(seed, speakers, passages=1, snr_db=60, takes=1):
    """Sounds of men's and women's tubes, with every zero and the deep notches as their truth."""
    rng, sounds = np.random.default_rng([7, seed]), []
    for n in range(speakers):
        size, f0_range = ((1, (85, 140)), (1.17, (170, 230)))[n % 2]
        place = rng.choice(list(PLACES))
        tube = known.KnownTube.of(
            random_tube(rng, size * rng.normal(1, 0.04), place, passages), 4500
        )
        deep = [hz for hz, depth in tube.notches if depth > DEEP_DB and 300 < hz < 3500]
        for _ in range(takes):
            samples = synthesise(
                tube, known.random_voice(rng, rng.uniform(*f0_range)), 0.14, RATE, rng
            )
            samples += 10 ** (-snr_db / 20) * rng.normal(size=len(samples))
            sounds.append((samples, RATE, [hz for hz, _ in tube.zeros], deep))
    return sounds


def under_real_voices(seed, labelled_recordings, count):
    """Tubes and broad filters under the excitation of real vowels, with noise and a microphone."""
    rng, sounds = np.random.default_rng([8, seed]), []
    voices = [one for recording in labelled_recordings for one in excitations(recording)]
    tubes = [tube for name, tube in random_tubes(rng, count // 5) if name == "murmur"]
    for _ in range(count):
        sound = voiced_by(rng, voices[rng.integers(len(voices))], tubes)
        zeros = sound.truths[0].maps[1]
        clear = [hz * sound.speed for hz, _ in zeros.present]
        faint = [np.mean(band) * sound.speed for band in zeros.unknown]
        sounds.append((sound.samples, sound.rate, clear + faint, [hz for hz in clear if hz < 3500]))
    return sounds


def vowels_with_pairs(seed, labelled_recordings):
    """The middles of real oral vowels, each with a known pole and zero put between its formants."""
    rng, sounds = np.random.default_rng([9, seed]), []
    for recording in labelled_recordings:
        for truth in real_truths(recording)[::25]:
            zero = rng.uniform(700, 3000)
            pair = Tract(((zero + rng.choice([-300, 300]), 100),), ((zero, 80),))
            first = round((truth.time_s - 0.06) * recording.rate)
            if first > 0 and with_pair(truth, pair):
                samples = pair.filtered(
                    recording.samples[first:][: round(0.12 * recording.rate)], recording.rate
                )
                sounds.append((samples, recording.rate, [zero], [zero]))
    return sounds


def as_corpus(sounds, folder, takes=1):
    """A file for each sound, with its middle labelled. So many in a row are one speaker's."""
    corpus = []
    for n, (samples, rate, *_) in enumerate(sounds):
        soundfile.write(
            path := folder / f"{n:05}.wav", samples / abs(samples).max() / 2, rate, "FLOAT"
        )
        (labels := path.with_suffix(".csv")).write_text(
            f"start,end,label\n0.03,{len(samples) / rate - 0.03},N\n"
        )
        corpus.append(
            pz.Recording(str(path), path.stem, f"{n // takes * takes:05}", annotation=str(labels))
        )
    return corpus


def against_truth(table, sounds, key="recording"):
    """The shares of notches found, of reported zeros that are real, and of intervals that hold."""
    found, misses, errors = [], [], []
    for name, rows in table.groupby(key):
        (*_, zeros, deep), hz = sounds[int(name)], rows[ZEROS].to_numpy()
        found += [(abs(hz - notch) < NEAR_HZ).any(axis=1).mean() for notch in deep]
        misses.append(abs(hz[..., None] - [*zeros, np.inf]).min(axis=2)[np.isfinite(hz)])
        errors.append(
            rows.reindex(columns=[z.replace("_hz", "_se_hz") for z in ZEROS]).to_numpy()[
                np.isfinite(hz)
            ]
        )
    misses, errors = np.concatenate(misses), np.concatenate(errors)
    held = np.mean(misses < 1.96 * errors) if np.isfinite(errors).all() else np.nan
    return np.mean(found), np.mean(misses < NEAR_HZ), held, np.median(misses)


def truth_scores(sounds, takes=1):
    """``against_truth`` for frames, tokens and speakers."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pz.extract_corpus(as_corpus(sounds, folder, takes), folder / "set", labels="N")
        return {
            "frames": against_truth(pd.read_parquet(folder / "set"), sounds),
            "tokens": against_truth(pz.estimates(folder / "set").to_pandas(), sounds),
            "speakers": against_truth(
                pz.estimates(folder / "set", "speaker").to_pandas(), sounds, "speaker"
            ),
        }


def swing_error(f0_hz, **settings):
    """The RMS error, and the share missing, of a zero that swings 250 Hz each way at 4 Hz."""
    rng, radius = np.random.default_rng(0), np.exp(-np.pi * 90 / RATE)
    tract = Tract(((280, 80), (950, 110), (2300, 150), (3200, 200)))
    x = synthesise(tract, Voice(f0_hz, tilt_hz=(150,), jitter=0.005), 1.5, RATE, rng)

    def zero_hz(time_s):
        return 1600 + 250 * np.sin(8 * np.pi * time_s)

    cosines = np.cos(2 * np.pi * zero_hz(np.arange(len(x)) / RATE) / RATE)
    table = pz.extract(
        x - 2 * radius * cosines * np.roll(x, 1) + radius**2 * np.roll(x, 2), RATE, **settings
    ).to_pandas()[1:]
    errors = table.zero1_hz - zero_hz(table.time_s)
    return np.sqrt((errors**2).mean()), errors.isna().mean()


def noise_given_roots(**settings):
    """The most, over several colours of steady noise, of frames given a pole and a zero."""
    white = np.random.default_rng(0).normal(size=5 * RATE)
    colours = [1], [1, -0.7], [1, -0.97], [1, -1.5, 0.7], [1, 0.6]
    tables = [pz.extract(lfilter([1], a, white), RATE, **settings).to_pandas() for a in colours]
    return np.max([table[["pole1_hz", "zero1_hz"]].notna().mean() for table in tables], axis=0)


def row(name, values, form="{:.2f}"):
    print(f"| {name} | " + " | ".join(form.format(value) for value in values) + " |")


def main(root, subset="test-clean"):
    rows, seed = known.librispeech_rows(root, subset), {"dev-clean": 0, "test-clean": 1}[subset]
    corpus = recordings(root, rows)
    print("Mid-nasal: jumps in each column, in all; then presence")
    for name, settings in {
        "default": {},
        "--no-track": {"track": False},
        "plain": {"roots": "plain"},
    }.items():
        jumps, present = steadiness(corpus, **settings)
        row(name, [*jumps, jumps.mean(), *present], "{:.1%}")
    print(
        "Noise given a pole, a zero:",
        noise_given_roots(),
        "Swing:",
        [swing_error(f0) for f0 in (110, 200)],
    )
    both = pz.estimates(corpus, labels="N,M").to_pandas()
    tokens = both.query("label == 'N'")
    moved = slopes(corpus, tokens)
    row(f"r between halves, {len(tokens)} tokens", repeatability(tokens))
    row("r between alternate tokens", repeatability(tokens, alternate=True))
    row("median slope", moved.median())
    row("mean slope", moved.mean())
    row("tokens that have it", tokens[ZEROS[:3]].notna().mean(), "{:.0%}")
    row("median standard error", tokens.filter(regex="^zero[123]_se").median(), "{:.0f}")
    for label, own in both.groupby("label"):
        row(f"median of {label}", own[ZEROS[:3]].median(), "{:.0f}")
    poles = [name.replace("zero", "pole") for name in ZEROS]
    row(
        "/m/ from /n/: zero1, zeros, poles, all",
        [telling_m_from_n(both, c) for c in (ZEROS[:1], ZEROS, poles, poles + ZEROS)],
    )
    real = [labelled(root / one["path"], one["sex"]) for one in rows[::4]]
    print("Found, real, held, median error")
    for name, (sounds, takes) in {
        "one passage": (tube_nasals(seed, 400), 1),
        "two passages": (tube_nasals(seed, 400, passages=2), 1),
        "one passage, 40 dB": (tube_nasals(seed, 400, snr_db=40), 1),
        "ten takes": (tube_nasals(seed, 100, takes=10), 10),
        "under real voices": (under_real_voices(seed, real, 600), 1),
        "pairs in real vowels": (vowels_with_pairs(seed, real), 1),
    }.items():
        for level, scores in truth_scores(sounds, takes).items():
            if (level == "speakers") == (takes > 1):
                row(f"{name} ({len(sounds)}), {level}", scores)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
