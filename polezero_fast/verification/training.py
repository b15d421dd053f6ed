"""Training a model, and calibrating it by cross-validation inside its reference population."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations_with_replacement, product
from math import ceil
from typing import Any

import numpy as np

from polezero_fast.bulk.dispatch import progress_bar, run_all
from polezero_fast.corpus.sources import Corpus
from polezero_fast.errors import PolezeroError
from polezero_fast.gmm.mixture import one_blas_thread
from polezero_fast.scores.calibration import Calibration, calibrate
from polezero_fast.store.archive import check_replaceable
from polezero_fast.store.files import FilePath
from polezero_fast.verification.backend import Backend
from polezero_fast.verification.model import Model, Validation, scarcity
from polezero_fast.verification.sides import (
    Pair,
    both_sides,
    comparable,
    shuffled,
    split_speakers,
    tokens_of,
)
from polezero_fast.verification.speech import open_speech
from polezero_fast.verification.systems import System
from polezero_fast.verification.tokens import SHOWN, Token, Tokens

MIN_SPEAKERS = 8
_FOLDS, _MOST_IN_FOLD = 5, 100
# Validation trials are repeated with each side cut to these shares of its tokens.
_SHARES = (1, 1 / 3, 1 / 9)
_FEWEST_TRIALS = 4
ROOT_BIN_HZ = 50


def train(
    corpus: Corpus,
    output: FilePath | None = None,
    system: str = "polezero",
    *,
    labels: str | Sequence[str] | None = None,
    narrowband: bool = False,
    components: int | None = None,
    relevance: float | None = None,
    map_iterations: int | None = None,
    seed: int = 0,
    **reading: Any,
) -> Model:
    """Build a calibrated model from a reference population.

    Args:
        corpus: Recordings with speakers, or a dataset of them.
        output: Where to save the model, if anywhere.
        system: One of ``verification.names.SYSTEMS``.
        labels: Each is modelled apart, and their scores are fused. By default, N.
        narrowband: Use nothing above 4 kHz, so that the model can score 8 kHz audio.
        components, relevance, map_iterations: In place of the system's own.
        seed: The same seed and corpus give the same model.
        reading: ``tier``, ``channel``, ``speaker_folder``, ``annotations``, ``jobs`` and
            ``progress``, as for ``extract_corpus``.
    """
    if output is not None:
        check_replaceable(output, "model")
    with open_speech(corpus, **reading) as speech, one_blas_thread():
        chosen_labels = speech.labels(labels)
        chosen = speech.system(system, chosen_labels, narrowband, shown=True).changed(
            components, relevance=relevance, map_iterations=map_iterations
        )
        tokens = speech.tokens(chosen, chosen_labels, shown=True)
        speech.report_passed_over()
        pairs = shuffled(split_speakers(tokens), seed)
        model = train_on(
            chosen, tokens, pairs, seed, reading.get("jobs"), reading.get("progress", False)
        )
    if output is not None:
        model.save(output)
    return model


def train_on(
    system: System,
    tokens: Tokens,
    pairs: Sequence[Pair],
    seed: int,
    jobs: int | None = None,
    progress: bool = False,
) -> Model:
    """From these speakers, who stand in a random order."""
    if len(pairs) < MIN_SPEAKERS:
        raise PolezeroError(
            f"Only {len(pairs)} speakers have two or more usable tokens. That is too few speakers "
            f"to train and calibrate: give at least {MIN_SPEAKERS}, and 30 or more for real work."
        )
    folds = np.array_split(np.arange(len(pairs)), min(_FOLDS, len(pairs) // 4))
    calls = [
        (n, system, tokens, pairs, fold, seed) for n, fold in enumerate([np.arange(0), *folds])
    ]
    results = {}
    with progress_bar("Training", len(calls), progress) as advance:
        for n, backends, trials in run_all(_fold, calls, jobs, shares_memory=True):
            results[n] = backends, trials
            advance(1)
    parts = [part for n in sorted(results) for part in results[n][1]]
    validation = Validation(*map(np.concatenate, zip(*parts, strict=True)))
    calibrations = _calibrations(validation, tokens.labels)
    return Model(system, results[0][0], calibrations, validation, _reference(tokens, pairs))


def train_backends(
    system: System, tokens: Tokens, pairs: Sequence[Pair], seed: int
) -> list[Backend]:
    """A back end for each label, from both sides of these speakers."""
    sides = both_sides(tokens, pairs)
    return [Backend.train(system, label, tokens, sides, seed) for label in tokens.labels]


def root_histograms(tokens: Tokens, chosen: Sequence[Token]) -> dict[str, list[int]]:
    """How many frames have each of the first poles and zeros in each bin of frequency."""
    edges = np.arange(0, 4001, ROOT_BIN_HZ)
    counts = {name: np.zeros(len(edges) - 1, int) for name in SHOWN * tokens.shows_roots}
    for frames in tokens.stream(chosen):
        for name, place in zip(counts, tokens.places(list(counts)), strict=True):
            counts[name] += np.histogram(frames[:, place], edges)[0]
    return {name: count.tolist() for name, count in counts.items()}


def _fold(
    number: int, system: System, tokens: Tokens, pairs: Sequence[Pair], fold: np.ndarray, seed: int
) -> tuple[int, list[Backend], list[Validation]]:
    """Train without the speakers of this fold, and try them against each other."""
    backends = train_backends(
        system, tokens, [p for n, p in enumerate(pairs) if n not in fold], seed
    )
    held = [pairs[n] for n in fold[:_MOST_IN_FOLD]]
    if not held:
        return number, backends, []
    wanted, target = comparable(held), np.eye(len(held), dtype=bool)
    if not _same_session_trials(pairs):
        wanted &= ~np.diag([pair.same_session for pair in held])
    halves = [
        tokens_of(tokens, sides) for sides in ([p.enrol for p in held], [p.test for p in held])
    ]
    parts = []
    lengths = enumerate(combinations_with_replacement(_SHARES, 2))
    for (length, shares), (first, second) in product(lengths, (halves, halves[::-1])):
        if system.normalised and shares[0] == shares[1] and first is halves[1]:
            continue  # symmetric scores would repeat these trials
        enrol, test = (
            [_cut(side, share) for side in sides]
            for sides, share in zip((first, second), shares, strict=True)
        )
        scores = [b.scores(b.enrol(tokens, enrol), tokens, test, wanted)[wanted] for b in backends]
        scarcities = [scarcity(b.counts(enrol)[:, None], b.counts(test))[wanted] for b in backends]
        lengths_column = np.full(wanted.sum(), length)
        parts.append(
            Validation(
                np.transpose(scores), np.transpose(scarcities), target[wanted], lengths_column
            )
        )
    return number, backends, parts


def _same_session_trials(pairs: Sequence[Pair]) -> int:
    """How many calibrate the model. They are too easy, so none do if most speakers have better."""
    count = sum(pair.same_session for pair in pairs)
    return count if 2 * count > len(pairs) else 0


def _cut(side: Sequence[Token], share: float) -> Sequence[Token]:
    return side[: ceil(share * len(side))]


def _calibrations(validation: Validation, labels: Sequence[str]) -> Calibration:
    for label, scores in zip(labels, validation.scores.T, strict=True):
        rows = np.isfinite(scores) & (validation.length == 0)
        if np.bincount(validation.target[rows], minlength=2).min() < _FEWEST_TRIALS:
            raise PolezeroError(
                f"Too few speakers of one sex have {label!r} on both sides of a "
                "trial to calibrate it. Add speakers, or leave that label out."
            )
    return calibrate(validation.scores, validation.target, quality=validation.scarcity[..., None])


def _reference(tokens: Tokens, pairs: Sequence[Pair]) -> dict[str, Any]:
    sides = both_sides(tokens, pairs)
    used = [token for side in sides for token in side]
    bands = [low_edge_hz(tokens, side) for side in sides]
    return {
        "speakers": sorted(pair.speaker for pair in pairs),
        "sexes": {sex: sum(p.sex == sex for p in pairs) for sex in sorted({p.sex for p in pairs})},
        "same_session": _same_session_trials(pairs),
        "tokens": len(used),
        "low_edge_hz": [min(bands), max(bands)],
        "roots": root_histograms(tokens, used),
    }


def low_edge_hz(tokens: Tokens, side: Sequence[Token]) -> float:
    """Where the band of a side's recordings typically begins."""
    bands = (tokens.measured[name].band_hz for name in {token.recording for token in side})
    return float(np.median([band[0] if band else 0 for band in bands]))
