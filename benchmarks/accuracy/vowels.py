"""Nasalised vowels, every voice, and other settings. Prints tables of docs/accuracy.md.

python -m benchmarks.accuracy.vowels path/to/data [dev-clean]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import parselmouth
from sklearn.metrics import roc_auc_score

import polezero_fast as pz
from benchmarks.accuracy import known_roots
from benchmarks.accuracy.nasals import frames_of, recordings, row
from polezero_fast.simulate.synthesis import synthesise
from training import known_sounds as known
from training.praat_labels import CEILING_HZ, NASALS, STEP_S, VOWELS, labelled
from training.prepare import every_other_speaker, manifest_rows
from training.tube import random_tube

# Each measure, with the sign that makes it rise with nasality.
MEASURES = {
    "p_nasal": 1,
    "a1_p0_db": -1,
    "a1_p1_db": -1,
    "h1_h2_db": 1,
    "a1_db": -1,
    "pole1_bw_hz": 1,
    "p_all_pole": -1,
}
LATE = "_at80"


def vowel_tokens(corpus, labels=VOWELS):
    """Those of 60 ms or more that precede a nasal, or that have none beside them."""
    tokens = pz.estimates(corpus, labels=labels, features="nasality").to_pandas()
    tokens["nasal"] = tokens.next_label.isin(NASALS)
    return tokens[
        (tokens.duration_s > 0.055) & (tokens.nasal | ~tokens.previous_label.isin(NASALS))
    ]


def lost_f2(tokens):
    """The share of /i/ whose F2, late in the token, is missing or under 1500 Hz; by context."""
    own = tokens.query("label == 'IY'")
    return (~(own[f"pole2_hz{LATE}"] > 1500)).groupby(own.nasal).agg(["mean", "size"])


def praat_lost_f2(tokens, corpus, sexes):
    """The same before nasals, by Praat at the usual ceiling for each sex."""
    paths, lost = {one.name: one.path for one in corpus}, []
    for token in tokens.query("label == 'IY' and nasal").itertuples():
        track = parselmouth.Sound(paths[token.recording]).to_formant_burg(
            maximum_formant=CEILING_HZ[sexes[token.speaker]]
        )
        lost.append(
            not track.get_value_at_time(2, token.segment_start_s + 0.8 * token.duration_s) > 1500
        )
    return np.mean(lost)


def separation(tokens, name):
    """The AUC for pre-nasal against oral tokens of a speaker's vowel, and the share measured."""
    values = MEASURES[name] * tokens[name + LATE]
    cells = [
        one
        for _, one in tokens.assign(x=values).dropna(subset="x").groupby(["speaker", "label"])
        if one.nasal.nunique() == 2
    ]
    pairs = [one.nasal.sum() * (~one.nasal).sum() for one in cells]
    return np.average(
        [roc_auc_score(one.nasal, one.x) for one in cells], weights=pairs
    ), values.notna().mean()


def tube_changes(seed, count):
    """How each measure moves when a tube's velum opens: a row for each tube."""
    rng, changes = np.random.default_rng([10, seed]), []
    for _ in range(count):
        tube, voice = random_tube(rng), known.random_voice(rng, rng.uniform(90, 130))
        opened, shut = (
            pz.extract(synthesise(one, voice, 0.12, 16000, rng), 16000, features="nasality")
            .to_pandas()[list(MEASURES)]
            .median()
            for one in (tube, tube.oral())
        )
        changes.append((opened - shut) * list(MEASURES.values()))
    return pd.DataFrame(changes)


def against_praat(corpus, voices, **settings):
    """Our F1 to F4 and Praat's, in the middle of long vowels where Praat is sure of all four."""
    frames, pairs = (
        frames_of(corpus, labels=sorted(known.FULL_VOWELS), hop_s=STEP_S, **settings),
        [],
    )
    frames = frames[frames.segment_end_s - frames.segment_start_s > 0.085]
    middles = frames.loc[
        abs(2 * frames.time_s - frames.segment_start_s - frames.segment_end_s)
        .groupby([frames.recording, frames.segment])
        .idxmin()
    ]
    for name, own in middles.groupby("recording"):
        theirs = voices[name].formants[(own.time_s / STEP_S).round().astype(int)]
        pairs.append(np.stack([own[[f"pole{n}_hz" for n in (1, 2, 3, 4)]], theirs], axis=1))
    pairs = np.concatenate(pairs)
    return *pairs[np.isfinite(pairs[:, 1, 3])].swapaxes(0, 1), frames.get("ceiling_hz")


def known_f4(seed, count, size, f0_range):
    """The share of a synthetic voice's vowels whose F1 to F4 an automatic ceiling gets to 10%."""
    rng, near = np.random.default_rng([11, seed]), []
    for _ in range(count // 10):
        tracts, f0_hz = [known.vowel_tract(rng, size) for _ in range(10)], rng.uniform(*f0_range)
        samples = np.concatenate(
            [synthesise(t, known.random_voice(rng, f0_hz), 0.2, 16000, rng) for t in tracts]
        )
        table = pz.extract(
            samples + 0.002 * rng.normal(size=len(samples)), 16000, ceiling_hz="auto"
        )
        found = table.to_pandas()[[f"pole{n}_hz" for n in (1, 2, 3, 4)]][40::100].to_numpy()
        near.append(abs(found / [[hz for hz, _ in t.poles[:4]] for t in tracts] - 1) < 0.1)
    return np.concatenate(near).mean(axis=0)


def wrong_and_missing(sounds, **changes):
    """Of known nasals' first three poles and zeros: the shares over 150 Hz off, and null."""
    settings = pz.Settings(**changes)
    found, truth = known_roots.first_three(
        [s for s in sounds if s.rate >= settings.analysis_rate], settings
    )
    return np.mean(abs(found - truth) > 150), np.isnan(found).mean()


def main(data, subset="test-clean"):
    adults, seed = data / "librispeech", {"dev-clean": 0, "test-clean": 1}[subset]
    rows = known.librispeech_rows(adults, subset)
    corpus, sexes = recordings(adults, rows), {one["speaker"]: one["sex"] for one in rows}
    tokens, tubes = vowel_tokens(corpus), tube_changes(seed, 200)
    print(lost_f2(tokens), f"Praat: {praat_lost_f2(tokens, corpus, sexes):.1%}")
    numbers = manifest_rows(data / "an4")
    an4, sexes = recordings(data / "an4", numbers), {one["speaker"]: one["sex"] for one in numbers}
    own = vowel_tokens(an4, "IY")
    print("AN4:", lost_f2(own), f"Praat: {praat_lost_f2(own, an4, sexes):.1%}")
    for name in ("zero1_hz", "zero1_hz_median", f"nasal_pole_hz{LATE}"):
        print(
            name,
            "in oral and pre-nasal tokens:",
            tokens[name].notna().groupby(tokens.nasal).mean().round(3).tolist(),
        )
    print("AUC, share measured, share of tubes that move the right way, their median change")
    for name in MEASURES:
        row(
            name,
            [*separation(tokens, name), (tubes[name].dropna() > 0).mean(), tubes[name].median()],
        )
    print("F1 to F4 within 10% of Praat; F4 given where Praat's is over the ceiling")
    children = every_other_speaker(manifest_rows(data / "children"), seed)
    for voice, folder, own in (
        *((sex, adults, [one for one in rows if one["sex"] == sex]) for sex in "MF"),
        ("child", data / "children", children),
    ):
        corpus = recordings(folder, own)
        voices = {one.name: labelled(Path(one.path), voice) for one in corpus}
        for ceiling in (4000, "auto"):
            ours, theirs, chosen = against_praat(corpus, voices, ceiling_hz=ceiling)
            beyond = np.isfinite(ours[theirs[:, 3] > 4000, 3]).mean()
            row(
                f"{voice}, {ceiling} ({len(ours)})",
                [*(abs(ours / theirs - 1) < 0.1).mean(axis=0), beyond],
                "{:.1%}",
            )
        print(chosen.value_counts(normalize=True).round(2).to_dict())
    for size, f0_range in ((1, (85, 150)), (1.17, (170, 250)), (1.4, (220, 320))):
        row(f"synthetic, size {size}", known_f4(seed, 300, size, f0_range), "{:.1%}")
    print("Known nasals: wrong, null")
    low = known_roots.nasals(seed + 7, 1000, (85, 130))
    for changes in (
        {},
        {"ceiling_hz": 6000},
        {"ceiling_hz": 3000},
        {"poles": 32, "zeros": 32},
        {"poles": 8, "zeros": 6},
        {"window_s": 0.025},
        {"window_s": 0.02},
        {"window_s": 0.015},
        {"window_s": 0.1},
        {"track": False},
    ):
        row(changes, wrong_and_missing(low, **changes), "{:.1%}")
    for f0_hz in (250, 300, 400):
        row(
            f"f0 {f0_hz}",
            wrong_and_missing(known_roots.nasals(seed + 7, 500, (f0_hz, f0_hz))),
            "{:.1%}",
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
