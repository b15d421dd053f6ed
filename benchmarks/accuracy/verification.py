"""The errors of speaker systems on unseen speakers. Prints the tables of docs/comparison.md.

    python -m benchmarks.accuracy.verification ../shared/data [TABLE...]

The tables are systems, larger, shared, calls and papers. If ENCODER names the file that
benchmarks/accuracy/encoder.py wrote, the first includes that encoder.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import soundfile

import polezero_fast as pz
from benchmarks.accuracy import degradations
from benchmarks.accuracy.trials import (
    copies,
    false_support,
    figures,
    librispeech,
    of_sex,
    scored,
    unseen,
)
from polezero_fast.corpus.sources import load_corpus
from polezero_fast.verification.names import USUAL_SYSTEMS

ERRORS = "| | EER % | Cllr | minimum Cllr | withheld % |\n|---|---|---|---|---|"


def errors(name, found, withheld=""):
    eer, cllr = ([found[key], *found["intervals"][key]] for key in ("eer", "cllr"))
    cells = "{:.1f} [{:.1f}, {:.1f}] | ".format(*100 * np.array(eer))
    cells += "{:.2f} [{:.2f}, {:.2f}] | ".format(*cllr)
    print(f"| {name} | {cells}{found['min_cllr']:.2f} | {withheld} |", flush=True)


def row(name, table):
    errors(name, figures(table), f"{100 * table.log10_lr.isna().mean():.1f}")
    return table


def fused(name, tables, folder):
    """Calibrated on the test speakers themselves, with each trial's own left out."""
    paths = [folder / f"{n}.parquet" for n in range(len(tables))]
    for table, path in zip(tables, paths, strict=True):
        table.drop(columns=["reason", "log10_lr"]).dropna().to_parquet(path)
    errors(name, list(pz.fuse(paths, folder / "fused")["systems"].values())[-1])


def encoder_scores(like, recordings):
    embeddings = dict(np.load(os.environ["ENCODER"]))
    for r in recordings:
        key = f"{r.speaker}/{r.columns['session']}"
        embeddings[key] = embeddings.get(key, 0) + embeddings[r.name]
    a, b = (np.array([embeddings[name] for name in like[side]]) for side in ("enrol", "test"))
    return like.assign(score=np.vecdot(a, b) / np.linalg.norm(a, axis=1))


def systems(data, folder):
    """One chapter against each file of another, with dev-clean as the reference."""
    reference, test = librispeech(data, "dev-clean"), librispeech(data, "test-clean")
    bare = copies(reference, folder / "bare"), copies(test, folder / "bare")
    print(ERRORS)
    ours, mfcc = (
        row(f"{name}, bare audio", scored(pz.train(bare[0], system=name), bare[1], bare[1], True))
        for name in ("polezero", "mfcc-tuned")
    )
    print(f"| (trials) | {ours.target.sum()} and {(~ours.target).sum()} | | | |")
    row("polezero, with labels", scored(pz.train(reference), test, test, True))
    nasal = pz.train(reference, labels="N")
    row("polezero on /n/ alone", scored(nasal, test, test, True))
    row("the same, whole chapters", scored(nasal, test, test))
    fused("polezero, calibrated by fuse", [ours], folder)
    fused("polezero + mfcc-tuned", [ours, mfcc], folder)
    if "ENCODER" in os.environ:
        encoder = encoder_scores(ours, test)
        fused("neural encoder", [encoder], folder)
        fused("polezero + neural encoder", [ours, encoder], folder)


def larger(data, folder):
    """The same, with each lot of 10 test-clean speakers scored by a model of the other 70."""
    reference, test = (copies(librispeech(data, s), folder) for s in ("dev-clean", "test-clean"))
    names = [name for _, name in sorted({(r.columns["sex"], r.speaker) for r in test})]
    tables = []
    for lot in (names[n::4] for n in range(4)):
        model = pz.train(reference + [r for r in test if r.speaker not in lot])
        held = [r for r in test if r.speaker in lot]
        tables.append(scored(model, held, held, True))
    print(ERRORS)
    row("polezero, bare audio, 70 reference speakers", pd.concat(tables))


def shared(data, folder):
    """Both sides in one condition that the model was not told of."""
    reference = copies(librispeech(data, "dev-clean"), folder / "bare")
    test = librispeech(data, "test-clean")
    singles = load_corpus(data / "librispeech-singles" / "manifest.csv")
    talkers = [soundfile.read(r.path)[0] for r in singles[-8:]]
    model = pz.train(reference)
    print("| both sides | over LR 10, % | withheld % | EER % |\n|---|---|---|---|")

    def support(name, tables):
        table = pd.concat(tables)
        given = table.dropna(subset="log10_lr")
        eer = f"{100 * figures(table)['eer']:.1f}" if len(given) > len(table) / 2 else ""
        cells = f"{100 * false_support(table):.1f} | {100 * (1 - len(given) / len(table)):.1f}"
        print(f"| {name} | {cells} | {eer} |", flush=True)

    def through(model, channels, recordings=test):
        for channel in channels:
            sent = copies(recordings, folder / "sent", channel)
            yield scored(model, sent, sent)

    support("as recorded", through(model, [None]))
    support("white noise, 20 dB", through(model, [degradations.white(0)]))
    support("low rumble, 15 dB", through(model, map(degradations.rumble, range(2))))
    support("babble, 12 dB", through(model, (degradations.babble(n, talkers) for n in range(2))))
    support("one room", through(model, map(degradations.room, range(4))))
    support("one microphone", through(model, map(degradations.microphone, range(4))))
    support("AN4", through(model, [None], unseen(data, "an4", 4)))
    support("children", through(model, [None], unseen(data, "children", 2)))
    men = pz.train(of_sex(reference, "M"))
    support("women, against men", through(men, [None], of_sex(test, "F")))
    for name in ("room", "microphone"):
        channels = map(getattr(degradations, name), range(4))
        support(
            f"one {name}, with only 20 men as the reference",
            through(men, channels, of_sex(test, "M")),
        )
    nasal = pz.train(librispeech(data, "dev-clean"), labels="N")
    for name, channel in {
        "white noise": degradations.white(0),
        "one microphone": degradations.microphone(0),
    }.items():
        sent = copies(test, folder / "sent", channel)
        sent = [replace(r, annotation=own.annotation) for r, own in zip(sent, test, strict=True)]
        support(f"{name}, on /n/ alone", [scored(nasal, sent, sent)])
    narrow = pz.train(reference, narrowband=True)
    support("calls, against `--narrowband`", through(narrow, map(degradations.call, range(2))))


def calls(data, folder):
    """A clean chapter against another through a call."""
    reference, test = librispeech(data, "dev-clean"), librispeech(data, "test-clean")
    clean = copies(reference, folder / "bare"), copies(test, folder / "bare")
    others = load_corpus(data / "librispeech-singles" / "manifest.csv")[-3:]
    print(ERRORS)
    for name, channel in {"call": degradations.call(0), "mobile": degradations.mobile(0)}.items():
        sent = [copies(one, folder / name, channel) for one in (reference, test, others)]
        both = [
            replace(r, name=f"{r.name} {kind}", columns=r.columns | {"condition": kind})
            for kind, recordings in (("room", clean[0]), ("line", sent[0]))
            for r in recordings
        ]
        model = pz.train(both, enrol_condition="room", test_condition="line")
        row(f"{name}, reference in both conditions", scored(model, clean[1], sent[1]))
        model = pz.train(clean[0], test_like=sent[2])
        row(f"{name}, clean reference and `--test-like`", scored(model, clean[1], sent[1]))
        row(f"{name} on both sides, reference of such", scored(pz.train(sent[0]), sent[1], sent[1]))


def papers(data, folder):
    """Every system on /n/ alone, in paper 1's protocol, with dev-clean as the background."""
    roles = {"background": "dev-clean", "test": "test-clean"}
    corpus = [
        replace(r, columns=r.columns | {"role": role})
        for role, subset in roles.items()
        for r in librispeech(data, subset)
    ]
    print(ERRORS)
    for name, found in pz.evaluate(corpus, folder, USUAL_SYSTEMS, labels="N")["systems"].items():
        if "+" not in name:
            errors(name, found)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (systems, larger, shared, calls, papers)}
    for name in sys.argv[2:] or tables:
        with TemporaryDirectory() as scratch:
            tables[name](Path(sys.argv[1]), Path(scratch))
        print()
