"""The same speech in two places, recognised by its sound."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from polezero_fast.features.quality.activity import HOP_S
from polezero_fast.features.quality.fingerprint import FingerprintIndex, joined
from polezero_fast.pipeline.selection.base import SPEECH
from polezero_fast.verification.speech import MeasuredChunk, Side, SpeechSegment

# Speech this near a segment counts as the side's, so that a few short nasals can be recognised.
_CONTEXT_S = 1.0


def fingerprints_of(side: Side) -> np.ndarray:
    """The fingerprints of a side's speech, and not of other turns in its recordings."""
    return joined(list(_by_chunk(side).values()))


def without_repeats(side: Side) -> list[SpeechSegment]:
    """The side, with any speech that it holds twice taken only once."""
    fingerprints = _by_chunk(side)
    index, repeated = FingerprintIndex(list(fingerprints.values())), {}
    for n, (chunk, own) in enumerate(fingerprints.items()):
        repeated[chunk] = index.repeats_earlier(n, own)
        if np.count_nonzero(own[repeated[chunk]]) > 0.8 * np.count_nonzero(own):
            repeated[chunk][:] = True  # its ends are too short to be recognised alone
    return [t for t in side if not repeated[t.chunk][_rows(t, 0)].any()]


def _by_chunk(side: Side) -> dict[MeasuredChunk, np.ndarray]:
    segments = defaultdict(list)
    for segment in side:
        segments[segment.chunk].append(segment)
    found = {}
    for chunk, own in segments.items():
        near = np.zeros(len(chunk.quality.fingerprints), bool)
        for segment in own:
            near[_rows(segment, 0 if segment.label == SPEECH else _CONTEXT_S)] = True
        found[chunk] = np.where(near, chunk.quality.fingerprints, np.uint32(0))
    return found


def _rows(segment: SpeechSegment, context_s: float) -> slice:
    first_s = segment.chunk.quality.first_s
    first = round((segment.start_s - context_s - first_s) / HOP_S)
    return slice(max(first, 0), max(round((segment.end_s + context_s - first_s) / HOP_S) + 1, 0))
