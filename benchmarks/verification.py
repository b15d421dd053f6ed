"""The comparison of speaker systems. Prints the tables of docs/comparison.md.

    python -m benchmarks.verification ../shared/data/librispeech [TABLE...]

The tables are systems, ideas, channels and trained.
Every choice in the product was made on the dev-clean speakers. Here they only train UBMs, and all
errors are those of the test-clean speakers.
"""

import sys
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks import known_sounds
from polezero_fast.bulk.dispatch import run_all
from polezero_fast.evaluation import protocols
from polezero_fast.features import polezero
from polezero_fast.gmm.mixture import one_blas_thread
from polezero_fast.kernels import lanes
from polezero_fast.kernels.grid import frequencies
from polezero_fast.scores import metrics
from polezero_fast.verification import training
from polezero_fast.verification.names import SYSTEMS
from polezero_fast.verification.sides import shuffled, split_speakers, tokens_of
from polezero_fast.verification.speech import open_speech
from polezero_fast.verification.systems import named_system
from polezero_fast.verification.tokens import Tokens
from polezero_fast.verification.workflow import trial_scores

SPLITS = 10
LABELS = ("N",)


@contextmanager
def bark_scale():
    """Fit on a warped axis: a first-order all-pass filter follows the Bark scale closely."""
    linear = polezero.envelopes

    def warped(powers, f0s, rate, out, means):
        dense, w = lanes.empty(len(out), 512), frequencies(out.shape[1])
        linear(powers, f0s, rate, dense, means)
        alpha = {8000: 0.42, 16000: 0.57}[rate]
        unwarped = w - 2 * np.arctan2(alpha * np.sin(w), 1 + alpha * np.cos(w))
        out[:] = dense[:, (unwarped * 512 / np.pi).astype(int)]
        out -= out.mean(axis=1, keepdims=True)

    with patch.object(polezero, "envelopes", warped):
        yield


class WithDeltas(Tokens):
    """Each column beside its slope within the token."""

    def stream(self, tokens):
        for token in tokens:
            (frames,) = super().stream([token])
            yield np.c_[frames, np.gradient(frames, axis=0) if len(frames) > 1 else 0 * frames]

    def frames(self, tokens):
        return np.concatenate(list(self.stream(tokens)) or [np.empty((0, 0))])

    def places(self, columns):
        own = super().places(columns)
        return own + [place + len(self.columns) for place in own]


def variant(base, wide=True, context=nullcontext, settings=None, **changes):
    system = named_system(base, wide)
    return replace(system, settings=replace(system.settings, **settings or {}), **changes), context


def with_deltas():
    return patch("polezero_fast.verification.speech.Tokens", WithDeltas)


def reviewed(base, wide, change, **settings):
    views = tuple(map(change, named_system(base, wide).views))
    return variant(base, wide, settings=settings, views=views)


def first_13(view):
    return view._replace(columns=view.columns[:13])


def uncompensated(view):
    return view._replace(channel=())


def slopes_unshifted(view):
    return view._replace(channel=view.channel + (0.0,) * len(view.channel))


TUNED = ("polezero", "polezero-roots", "mfcc-tuned")
VARIANTS = {
    **{name: variant(name) for name in SYSTEMS},
    "mfcc, to 8 kHz": variant("mfcc", settings={"ceiling_hz": 8000}),
    "mfcc, our back end": reviewed("mfcc-tuned", False, first_13, mfccs=13, mel_filters=20),
    "polezero, the papers' back end": variant("polezero", normalised=False, relevance=16),
    **{f"{name}, to 4 kHz": variant(name, False) for name in TUNED},
    "polezero, Bark scale": variant("polezero", context=bark_scale),
    "polezero, deltas": (reviewed("polezero", True, slopes_unshifted)[0], with_deltas),
    "polezero, channel left in": reviewed("polezero", True, uncompensated),
    "polezero, means removed": variant("polezero", remove_mean=True),
    "polezero, to 4 kHz, channel left in": reviewed("polezero", False, uncompensated),
    "polezero, to 4 kHz, means removed": variant("polezero", False, remove_mean=True),
    "polezero-six, tracked": variant("polezero-six", settings={"track": True}),
    "polezero-six, deltas": variant("polezero-six", context=with_deltas),
    "polezero-six, Bark scale": variant("polezero-six", context=bark_scale),
}


def populations(root, tokens):
    chosen = {row["speaker"] for row in known_sounds.librispeech_rows(root, "dev-clean")}
    pairs = split_speakers(tokens)
    return [p for p in pairs if p.speaker in chosen], [p for p in pairs if p.speaker not in chosen]


def one_split(tokens, heard, background, test, seed):
    """Paper 1's protocol, with 30 of the background speakers."""
    roles = protocols.Roles(shuffled(background, seed)[:30], [], test)
    label, trials = tokens.labels[0], protocols.Trials.among(test)
    subsystems = protocols.run_label(tokens.system, label, tokens, heard, roles, seed)
    return [(protocols.calibrated([one], roles), trials.enrol, trials.test) for one in subsystems]


def study(root, names, channels=(), **reading):
    """For each system (and channel), the trials of each split."""
    results = {}
    for name in names:
        system, context = VARIANTS[name]
        with context(), one_blas_thread(), open_speech(root / "manifest.csv", **reading) as speech:
            tokens = speech.tokens(system, LABELS)
            background, test = populations(root, tokens)
            tested = {recording for pair in test for recording in pair.test.spans}
            heard = [
                tokens,
                *(speech.transmitted(c, tested).tokens(system, LABELS) for c in channels),
            ]
            calls = [(tokens, heard, background, test, seed) for seed in range(SPLITS)]
            splits = list(run_all(one_split, calls, shares_memory=True))
        keys = [name, *(f"{name}, through {channel}" for channel in channels)]
        results |= dict(zip(keys, zip(*splits, strict=True), strict=True))
    return results


def trained(root):
    """`train` on 70 speakers, then `score` on the other 10, until all test-clean have had turns."""
    system, splits = VARIANTS["polezero"][0], []
    with one_blas_thread(), open_speech(root / "manifest.csv") as speech:
        tokens = speech.tokens(system, LABELS)
        background, test = populations(root, tokens)
        for seed in range(3):
            order, parts = shuffled(test, seed), []
            for first in range(0, len(order), 10):
                held = order[first : first + 10]
                others = shuffled(background + [p for p in order if p not in held], seed)
                model, trials = (
                    training.train_on(system, tokens, others, seed),
                    protocols.Trials.among(held),
                )
                enrolled = [
                    b.enrol(tokens, tokens_of(tokens, [p.enrol for p in held]))
                    for b in model.backends
                ]
                tests = tokens_of(tokens, [p.test for p in held])
                lrs = model.log10_lrs(
                    *trial_scores(model, enrolled, tokens, tests, trials.enrol, trials.test)
                )
                numbers = np.array([test.index(pair) for pair in held])
                parts.append((lrs, numbers[trials.enrol], numbers[trials.test]))
            splits.append(tuple(map(np.concatenate, zip(*parts, strict=True))))
    return {"polezero, trained on 70 speakers": splits}


def print_table(results):
    """Means over the splits, of each figure and of the ends of its interval."""
    print("| system | EER % | Cllr | minimum Cllr |\n|---|---|---|---|")
    for name, splits in results.items():
        figures = []
        for lrs, enrol, test in splits:
            lrs, enrol, test = (values[np.isfinite(lrs)] for values in (lrs, enrol, test))
            figures.append([
                [getattr(metrics, metric)(lrs[enrol == test], lrs[enrol != test]), *ends]
                for metric, ends in metrics.intervals(lrs, enrol, test).items()
            ])  # fmt: skip
        eer, cllr, least, *_ = np.mean(figures, axis=0)
        cells = (
            "{:.1f} [{:.1f}, {:.1f}]".format(*100 * eer),
            "{:.2f} [{:.2f}, {:.2f}]".format(*cllr),
        )
        print(f"| {name} | {' | '.join(cells)} | {least[0]:.2f} |", flush=True)
    print()


def main(root, *wanted):
    names = list(VARIANTS)
    ideas = names.index("polezero, Bark scale")
    through = [name for name in names if name.startswith("polezero, to 4")] + [
        "polezero-six",
        "mfcc",
    ]
    tables = {
        "systems": lambda: study(root, names[:ideas]),
        "ideas": lambda: study(root, names[ideas:]),
        "channels": lambda: study(
            root, through, ["g711", "gsm", "amr", "noise:20", "noise:20+gsm", "telephone+amr"]
        ),
        "trained": lambda: trained(root),
    }
    for name in wanted or tables:
        print_table(tables[name]())


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
