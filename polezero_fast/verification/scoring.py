"""Scoring enrolled speakers against test recordings."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from polezero_fast.arguments import checked
from polezero_fast.backends.base import TEST
from polezero_fast.corpus.options import CorpusOptions
from polezero_fast.corpus.sources import Corpus, listed
from polezero_fast.errors import PolezeroError
from polezero_fast.features.arrow import as_arrow, nullable, text_array
from polezero_fast.features.quality.fingerprint import FingerprintIndex
from polezero_fast.gmm.mixture import one_blas_thread
from polezero_fast.pipeline.loading import LoadedCorpus, resolve_shared_annotations
from polezero_fast.scores.files.trials import Resolved, read_trials, resolve
from polezero_fast.store.archive import is_archive
from polezero_fast.store.files import METADATA_KEY, FilePath
from polezero_fast.store.scores import check_scores_output, write_scores
from polezero_fast.verification.checks import (
    BOTH_UNUSUAL,
    NO_COMMON_LABEL,
    SAME_SPEECH,
    TRAIN_AGAIN,
    both_unusual,
)
from polezero_fast.verification.enrolment import (
    Examined,
    Speakers,
    Wanted,
    enrolled_from,
    examined,
    features_for,
    narrowed,
)
from polezero_fast.verification.model import Model

# Tests are scored in lots of about this many trials, to keep memory flat.
_TRIALS_AT_ONCE, _MOST_TESTS_AT_ONCE = 1_000_000, 1000


@checked
def score_corpora(
    model: Model | FilePath,
    enrolled: Speakers | Corpus,
    test: Corpus,
    output: FilePath | None = None,
    *,
    trials: FilePath | None = None,
    tier: str | None = None,
    channel: int | str | None = None,
    speaker_folder: int | None = None,
    annotations: FilePath | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> pa.Table:
    """Calibrated log10 likelihood ratios of enrolled speakers against tested ones.

    Args:
        model: From ``train``, or its file.
        enrolled: From ``enrol``, or its file, or a corpus to enrol now.
        test: Recordings, or a dataset. They are pooled by speaker.
        output: A Parquet or CSV file to write, if any.
        trials: A trial list, which may name speakers or recordings. By default, every pair.
        tier, channel, speaker_folder, annotations, jobs, scheduler, progress: As for
            ``extract_corpus``.

    Returns:
        The columns ``enrol``, ``test``, ``score``, ``log10_lr`` and ``reason``, which says why a
        ratio is null. A trial list adds each side's speaker and, if it has a key, ``target``.
        ``pz.left_out(table)`` names each recording that could not be used.
    """
    if output is not None:
        sides = [] if isinstance(enrolled, Speakers) else listed(enrolled)
        check_scores_output(output, [trials, *sides, *listed(test)])
    model = Model.load(model)
    options = CorpusOptions(tier, channel, speaker_folder, annotations, jobs, scheduler, progress)
    known, corpus = _enrolled_or_corpus(model, enrolled, options), LoadedCorpus.open(test, options)
    if isinstance(known, LoadedCorpus):
        known, corpus = resolve_shared_annotations(known, corpus)
    wanted: list[Wanted] = [None, None]
    if trials is not None:
        listing = read_trials(trials)
        left = _resolved(listing.enrol, known, trials)
        right = _resolved(listing.test, corpus, trials, listing.channel)
        wanted = [dict(zip(one.names, one.meanings, strict=True)) for one in (left, right)]
    with one_blas_thread():
        speakers, tested = _both_sides(model, known, corpus, wanted)
        if trials is None:
            rows = np.divmod(np.arange(len(speakers.names) * len(tested.names)), len(tested.names))
        else:
            places = {name: n for n, name in enumerate(speakers.names)}
            keys = left.names if isinstance(known, LoadedCorpus) else left.meanings
            rows = np.array([places[str(key)] for key in keys])[left.numbers], right.numbers
        columns = _scored(model, speakers, tested, *rows)
    if trials is not None:
        whose = {"enrol_speaker": speakers.speakers, "test_speaker": tested.speakers}
        for (name, own), numbers in zip(whose.items(), rows, strict=True):
            columns[name] = text_array(own).take(as_arrow(numbers))
        if listing.target is not None:
            columns["target"] = as_arrow(listing.target.astype(np.int8)).cast(pa.bool_())
    header = json.dumps({"left_out": speakers.left_out | tested.left_out})
    table = pa.Table.from_arrays(
        list(columns.values()), list(columns), metadata={METADATA_KEY: header}
    )
    if output is not None:
        write_scores(output, table)
    return table


def _both_sides(
    model: Model, known: Speakers | LoadedCorpus, test: LoadedCorpus, wanted: Sequence[Wanted]
) -> tuple[Speakers, Examined]:
    """The enrolled and the tested. The same recordings on both sides are measured only once."""
    test = narrowed(test, wanted[1])
    if isinstance(known, LoadedCorpus) and (known := narrowed(known, wanted[0])) != test:
        known = enrolled_from(model, known, features_for(model, known), wanted[0])
    features = features_for(model, test)
    if isinstance(known, LoadedCorpus):
        known = enrolled_from(model, known, features, wanted[0])
    return known, examined(model, test, features, TEST, wanted[1])


def _scored(
    model: Model, speakers: Speakers, tested: Examined, left: np.ndarray, right: np.ndarray
) -> dict[str, pa.Array]:
    score, log10_lr = np.full(len(left), np.nan), np.full(len(left), np.nan)
    same, unusual = np.zeros((2, len(left)), bool)
    index, checked = FingerprintIndex(speakers.fingerprints), tested.checked
    step = int(np.clip(_TRIALS_AT_ONCE // len(speakers.names), 1, _MOST_TESTS_AT_ONCE))
    order = right.argsort(kind="stable")
    firsts = range(0, len(tested.names), step)
    for first, rows in zip(
        firsts, np.split(order, right[order].searchsorted(firsts[1:])), strict=True
    ):
        a, b, lot = left[rows], right[rows], slice(first, first + step)
        raw = model.ensemble.scores(speakers.enrolled, checked.sides[lot], a, b - first)
        score[rows] = _one_score(raw, model)
        if model.limits is not None:
            measures = speakers.measures[a], checked.measures[b]
            log10_lr[rows] = model.terms(raw, *measures).sum(axis=1)
            unusual[rows] = both_unusual(model, *measures, log10_lr[rows])
            repeated = np.zeros((len(speakers.names), len(checked.sides[lot])), bool)
            for n, fingerprints in enumerate(checked.fingerprints[lot]):
                repeated[index.owners_of(fingerprints), n] = True
            same[rows] = repeated[a, b - first]
    faults = {
        SAME_SPEECH: same,
        BOTH_UNUSUAL: unusual,
        NO_COMMON_LABEL if model.limits else TRAIN_AGAIN: np.isnan(log10_lr),
    }
    reasons, withheld = _reasons(speakers.reasons, tested.reasons, left, right, faults)
    return {
        "enrol": text_array(speakers.names).take(as_arrow(left)),
        "test": text_array(tested.names).take(as_arrow(right)),
        "score": nullable(score),
        "log10_lr": nullable(np.where(withheld, np.nan, log10_lr)),
        "reason": reasons,
    }


def _one_score(raw: np.ndarray, model: Model) -> np.ndarray:
    """The mean over the labels, less any nasals beside all speech, which not every side has."""
    raw = raw[:, [model.system.selector.is_main(label) for label in model.labels]]
    with np.errstate(invalid="ignore"):
        return np.nansum(raw, axis=1) / np.isfinite(raw).sum(axis=1)


def _reasons(
    enrol: Sequence[str],
    test: Sequence[str],
    left: np.ndarray,
    right: np.ndarray,
    faults: dict[str, np.ndarray],
) -> tuple[pa.Array, np.ndarray]:
    """Each trial's reason, and whether it has one: the first fault, or a side's, or another."""
    texts: list[str | None] = [None, *faults]
    sides = len(texts) + left, len(texts) + len(enrol) + right
    texts += [f"The enrolled side cannot be used. {reason}" if reason else None for reason in enrol]
    texts += [f"The test side cannot be used. {reason}" if reason else None for reason in test]
    faulty, (first, *others) = np.array([text is not None for text in texts]), faults.values()
    codes = np.select(
        [first, faulty[sides[0]], faulty[sides[1]], *others],
        [1, *sides, *range(2, len(faults) + 1)],
    )
    # In lots, since one array of text cannot pass 2 GB.
    lots = np.split(codes, range(_TRIALS_AT_ONCE, len(codes), _TRIALS_AT_ONCE))
    every = text_array(texts)
    return pa.chunked_array([every.take(as_arrow(lot)) for lot in lots]), codes > 0


def _enrolled_or_corpus(
    model: Model, given: Speakers | Corpus, options: CorpusOptions
) -> Speakers | LoadedCorpus:
    if not isinstance(given, Speakers):
        sources = listed(given)
        if not (len(sources) == 1 and is_archive(sources[0])):
            return LoadedCorpus.open(sources, options)
        given = Speakers.load(Path(str(sources[0])))
    if given.model_identity != model.identity:
        raise PolezeroError("These speakers were enrolled with another model. Enrol them again.")
    return given


def _resolved(
    names: list[str],
    side: Speakers | LoadedCorpus,
    path: FilePath,
    channel: np.ndarray | None = None,
) -> Resolved:
    if isinstance(side, Speakers):
        return resolve(names, side.names, [], path)
    speakers = set[str]().union(*side.speakers.values())
    return resolve(names, speakers, side.recordings, path, channel)
