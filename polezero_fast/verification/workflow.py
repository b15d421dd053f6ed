"""Enrolling speakers, and scoring them against test recordings."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from polezero_fast.corpus.sources import Corpus, listed
from polezero_fast.corpus.text import read_rows
from polezero_fast.errors import PolezeroError
from polezero_fast.features.arrow import as_arrow, nullable, text_array
from polezero_fast.features.columns import arrow_schema
from polezero_fast.store.archive import check_replaceable, is_archive
from polezero_fast.store.files import FilePath, check_output
from polezero_fast.store.schemas import SCORES
from polezero_fast.store.scores import write_scores
from polezero_fast.verification.backend import Enrolled, Sides
from polezero_fast.verification.model import Model, Speakers, scarcity
from polezero_fast.verification.sides import pooled
from polezero_fast.verification.speech import open_speech
from polezero_fast.verification.suitability import unlike_lower_edge
from polezero_fast.verification.tokens import Token, Tokens
from polezero_fast.verification.training import low_edge_hz

logger = logging.getLogger(__name__)

_TRIAL_COLUMNS = {"enrol": "enrol", "enroll": "enrol", "test": "test"}
# Tests are scored in lots of about this many trials, to keep memory flat.
_TRIALS_AT_ONCE = 2_000_000


def enrol(
    model: Model | FilePath, corpus: Corpus, output: FilePath | None = None, **reading: Any
) -> Speakers:
    """Make a model of each speaker in a corpus. A recording without a speaker stands alone.

    Args:
        model: From ``train``, or its file.
        corpus: Recordings, or a dataset.
        output: Where to save the speakers, if anywhere.
        reading: As for ``train``.
    """
    if output is not None:
        check_replaceable(output, "speakers")
    model = Model.load(model)
    with _sides(model, corpus, reading) as (tokens, sides):
        enrolled = [backend.enrol(tokens, list(sides.values())) for backend in model.backends]
    speakers = Speakers(list(sides), enrolled, model.identity)
    if output is not None:
        speakers.save(output)
    return speakers


def score_corpora(
    model: Model | FilePath,
    enrolled: Speakers | Corpus,
    test: Corpus,
    output: FilePath | None = None,
    *,
    trials: FilePath | None = None,
    **reading: Any,
) -> pa.Table:
    """Calibrated log10 likelihood ratios of enrolled speakers against tested ones.

    Args:
        model: From ``train``, or its file.
        enrolled: From ``enrol``, or its file, or a corpus to enrol now.
        test: Recordings, or a dataset. They are pooled by speaker.
        output: A Parquet file to write, if any.
        trials: A CSV file with the columns ``enrol`` and ``test``. By default, every pair.
        reading: As for ``train``.

    Returns:
        The columns ``enrol``, ``test``, ``score`` and ``log10_lr``.
    """
    if output is not None:
        check_output(output, ".parquet")
    model = Model.load(model)
    listed_trials = None if trials is None else _read_trials(trials)
    speakers = _speakers(model, enrolled, reading)
    with _sides(model, test, reading) as (tokens, sides):
        names = list(speakers.names), list(sides)
        if listed_trials is None:
            left, right = np.divmod(np.arange(len(names[0]) * len(sides)), len(sides))
        else:
            left, right = (
                _numbered(trials, *pair) for pair in zip(listed_trials, names, strict=True)
            )
        scores, log10_lr, tests = np.empty(len(left)), np.empty(len(left)), list(sides.values())
        step = max(1, _TRIALS_AT_ONCE // len(names[0]))
        for first in range(0, len(tests), step):
            rows = (right >= first) & (right < first + step)
            lot = tests[first : first + step]
            raw, scarcities = trial_scores(
                model, speakers.enrolled, tokens, lot, left[rows], right[rows] - first
            )
            scores[rows], log10_lr[rows] = _mean(raw), model.log10_lrs(raw, scarcities)
    columns = [text_array(n).take(as_arrow(i)) for n, i in zip(names, (left, right), strict=True)]
    table = pa.Table.from_arrays(
        [*columns, nullable(scores), nullable(log10_lr)], schema=arrow_schema(SCORES)
    )
    if output is not None:
        write_scores(output, table)
    return table


def trial_scores(
    model: Model,
    enrolled: Sequence[Enrolled],
    tokens: Tokens,
    tests: Sides,
    left: np.ndarray,
    right: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Raw scores and scarcities, by (trial, label), of enrolled ``left`` against ``right``."""
    wanted = np.zeros((len(enrolled[0].counts), len(tests)), bool)
    wanted[left, right] = True
    pairs = list(zip(model.backends, enrolled, strict=True))
    scores = [backend.scores(own, tokens, tests, wanted)[left, right] for backend, own in pairs]
    scarcities = [
        scarcity(own.counts[left], backend.counts(tests)[right]) for backend, own in pairs
    ]
    return np.transpose(scores), np.transpose(scarcities)


def _mean(scores: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.nansum(scores, axis=1) / np.isfinite(scores).sum(axis=1)


@contextmanager
def _sides(
    model: Model, corpus: Corpus, reading: dict[str, Any]
) -> Iterator[tuple[Tokens, dict[str, list[Token]]]]:
    with open_speech(corpus, **reading) as speech:
        speech.check_settings(model.system)
        tokens = speech.tokens(model.system, model.labels)
        # Judged over the whole corpus, since one high voice can look like a telephone.
        low_hz = low_edge_hz(tokens, tokens.all)
        if unlike := unlike_lower_edge(low_hz, model.reference["low_edge_hz"]):
            raise PolezeroError(f"{speech.name} cannot be scored. {unlike}")
        speech.report_passed_over()
        sides = pooled(tokens, ((r.name, r.speaker) for r in speech.recordings))
        _warn("No usable token, so null scores", [name for name, own in sides.items() if not own])
        _warn(
            "Named like reference speakers (if they are the same people, their ratios are biased)",
            sorted(set(sides) & set(model.reference["speakers"])),
        )
        yield tokens, sides


def _warn(cause: str, names: list[str]) -> None:
    if names:
        more = f" and {len(names) - 5} more" * (len(names) > 5)
        logger.warning("%s: %s%s.", cause, ", ".join(names[:5]), more)


def _speakers(model: Model, source: Speakers | Corpus, reading: dict[str, Any]) -> Speakers:
    if not isinstance(source, Speakers):
        sources = listed(source)
        if not (len(sources) == 1 and is_archive(sources[0])):
            return enrol(model, sources, **reading)
        source = Speakers.load(Path(str(sources[0])))
    if source.model_identity != model.identity:
        raise PolezeroError("These speakers were enrolled with another model. Enrol them again.")
    return source


def _read_trials(path: FilePath) -> tuple[list[str], list[str]]:
    rows = [row for _, row in read_rows(Path(path), _TRIAL_COLUMNS, {"enrol", "test"})]
    if not rows:
        raise PolezeroError(f"{path} lists no trial. Add a row for each.")
    return [row["enrol"] for row in rows], [row["test"] for row in rows]


def _numbered(path: object, wanted: list[str], names: list[str]) -> np.ndarray:
    numbers = {name: n for n, name in enumerate(names)}
    if unknown := set(wanted) - numbers.keys():
        raise PolezeroError(
            f"{path} names {min(unknown)!r}, who is not on that side. "
            f"Use a speaker's or recording's name, such as {names[0]!r}."
        )
    return np.array([numbers[name] for name in wanted])
