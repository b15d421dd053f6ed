"""Real speakers, divided into those that made the choices and those that give the figures.

LibriSpeech's dev-clean speakers, the speakers with one utterance, every fourth AN4 speaker and
every second child made the choices. docs/comparison.md says how far the others stayed unseen.
"""

import csv
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

import polezero_fast as pz
from polezero_fast.corpus.sources import load_corpus


def librispeech(data, subset):
    with (data / "librispeech" / "sessions.csv").open() as file:
        chosen = {r["speaker"] for r in csv.DictReader(file) if r["librispeech_subset"] == subset}
    return [r for r in load_corpus(data / "librispeech" / "manifest.csv") if r.speaker in chosen]


def unseen(data, corpus, every):
    """The speakers who made no choice, with alternate files as two sessions."""
    recordings = load_corpus(data / corpus / "manifest.csv")
    seen = sorted({r.speaker for r in recordings})[::every]
    return [
        replace(r, columns=r.columns | {"session": "ab"[n % 2]})
        for n, r in enumerate(recordings)
        if r.speaker not in seen
    ]


def of_sex(recordings, sex):
    return [r for r in recordings if r.columns["sex"] == sex]


def copies(recordings, folder, channel=None):
    """The audio alone, with no labels beside it, and through a channel if there is one."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    made = []
    for recording in recordings:
        samples, rate = soundfile.read(recording.path)
        if channel is not None:
            rng = np.random.default_rng(zlib.crc32(recording.name.encode()))
            samples, rate = channel(samples, rate, rng)
        path = Path(folder, f"{recording.name}.wav")
        soundfile.write(path, 0.7 * samples / abs(samples).max(), rate)
        made.append(replace(recording, path=str(path), annotation=None))
    return made


def scored(model, enrol, test, files=False):
    """Each session against each other session, or each of its files, within a sex.

    The model is told neither the sex nor who anyone is.
    """

    def session(recording):
        return f"{recording.speaker}/{recording.columns['session']}"

    table = pz.score_corpora(
        model,
        [replace(r, speaker=session(r), columns={}) for r in enrol],
        [replace(r, speaker=None if files else session(r), columns={}) for r in test],
    ).to_pandas()
    known = {name: r for r in (*enrol, *test) for name in (r.name, session(r))}
    a, b = ([known[name] for name in table[side]] for side in ("enrol", "test"))
    table["enrol_speaker"], table["test_speaker"] = ([r.speaker for r in side] for side in (a, b))
    table["target"] = table.enrol_speaker == table.test_speaker
    fair = [
        x.columns["sex"] == y.columns["sex"] and session(x) != session(y)
        for x, y in zip(a, b, strict=True)
    ]
    return table[fair].reset_index(drop=True)


def figures(table):
    """``pz.metrics.figures`` of the trials that got a ratio."""
    speakers = np.unique(table[["enrol_speaker", "test_speaker"]], return_inverse=True)[1]
    return pz.metrics.figures(table.log10_lr.to_numpy(), *speakers.reshape(-1, 2).T)


def false_support(table):
    """The share of all different-speaker trials, withheld or not, whose ratio is over 10."""
    return (table.log10_lr[~table.target] > 1).mean()
