"""The conditions of a sample of a corpus, and the band that several samples share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from math import ceil

import numpy as np

from polezero_fast.corpus.recording import Recording
from polezero_fast.errors import PolezeroError
from polezero_fast.features.quality.activity import Band
from polezero_fast.features.quality.chunks import Quality
from polezero_fast.features.quality.conditions import NARROW_AT_MOST_HZ, Condition
from polezero_fast.pipeline.loading import LoadedCorpus, NoSpeechError
from polezero_fast.pipeline.plan import plan
from polezero_fast.pipeline.runner import QUALITY_ALONE, TASK_SIZE, measure_tasks
from polezero_fast.store.chunks import ChunkRow
from polezero_fast.store.dataset import new_place
from polezero_fast.verification.recipes import (
    NARROW,
    WIDE,
)

SampledConditions = list[tuple[Recording, Condition]]

_MOST_CHUNKS = 120
# A wide band is chosen if no more than this share of the recordings must then be left out.
_NARROW_SHARE = 0.05
_TELEPHONE_SHARE = 0.3
_CALLS = Band(400, 3500)  # the highest edges of their band: a codec fills what lies above
_NEARLY_WIDE_HZ = 6500


def sample_conditions(corpus: LoadedCorpus) -> SampledConditions:
    """The conditions of chunks from all over a corpus. There is at least one."""
    recordings = {recording.name: recording for recording in corpus.recordings}
    chunks = _stored(corpus) if corpus.lacks_audio else _measured(corpus)
    found = [
        (recordings[k], one.condition) for k, one in chunks if one.condition and k in recordings
    ]
    if not found:
        raise NoSpeechError(
            f"No speech was found in {corpus.name}. Give speech sampled at 8 kHz or more."
        )
    return found


def common_band(groups: Sequence[Sequence[Condition]], narrowband: bool = False) -> Band:
    """The band that nearly all the chunks of every group fill."""
    low_hz, high_hz = 0.0, np.inf
    for group in groups:
        highs = np.array([condition.band.high_hz for condition in group])
        narrowband |= bool(np.mean(highs < NARROW_AT_MOST_HZ) > _NARROW_SHARE)
        high_hz = min(high_hz, np.percentile(highs, 20) - 100)
        calls = [condition.band.low_hz for condition in group if condition.telephone]
        if len(calls) > _TELEPHONE_SHARE * len(group):
            low_hz = max(low_hz, np.median(calls) + 35)
    if low_hz:
        return Band(*(float(round(hz, -1)) for hz in np.minimum((low_hz, high_hz), _CALLS)))
    if narrowband or high_hz < NARROW_AT_MOST_HZ:
        return NARROW if high_hz > _CALLS.high_hz else Band(NARROW.low_hz, round(high_hz))
    return WIDE if high_hz > _NEARLY_WIDE_HZ else Band(WIDE.low_hz, round(high_hz))


def _stored(corpus: LoadedCorpus) -> list[tuple[str, Quality]]:
    every = (pair for dataset in corpus.datasets for pair in dataset.qualities.items())
    if found := [(name, quality) for name, own in every for quality in own]:
        return found
    changed = next(path for dataset in corpus.datasets for path in dataset.changed_files())
    raise PolezeroError(
        f"The conditions of {corpus.name} cannot be measured: {changed} has moved or changed. Give "
        f"the audio, or extract it again with --features polezero,bands. {new_place(corpus.name)}"
    )


def _measured(corpus: LoadedCorpus) -> list[tuple[str, Quality]]:
    corpus.check_usable(corpus.pieces())
    groups = defaultdict(list)
    for piece in corpus.pieces_for(QUALITY_ALONE):
        if piece.failure is None:
            groups[piece.recording.columns.get("condition")].append(piece)
    # At random, since every nth could miss a kind of recording that comes round in turn.
    rng, most = np.random.default_rng(0), max(_MOST_CHUNKS // max(len(groups), 1), 10)
    chosen = [own[n] for own in groups.values() for n in rng.permutation(len(own))[:most]]
    each = ceil(_MOST_CHUNKS / max(len(chosen), 1))
    pieces = [one._replace(spans=one.spans[:: ceil(len(one.spans) / each)]) for one in chosen]
    chunks, failed = list[ChunkRow](), set[str]()
    for measured, problems in measure_tasks(
        QUALITY_ALONE, plan(pieces, TASK_SIZE), corpus.options, None
    ):
        chunks += [chunk for one in measured for chunk in one.chunks]
        failed |= {problem.recording for problem in problems}  # reported when features are measured
    corpus.remember(chunks)
    return [(name, quality) for name, _, quality in chunks if name not in failed]
