"""Chunks: parts of a recording that are short enough to have one set of recording conditions."""

from __future__ import annotations

from itertools import pairwise
from math import ceil
from typing import NamedTuple

import numpy as np

from polezero_fast.caching import cached_property
from polezero_fast.features.frames import Excerpt, Span, frame_times, within
from polezero_fast.features.quality.activity import VoiceActivity, activity_settings
from polezero_fast.features.quality.conditions import Condition
from polezero_fast.features.quality.fingerprint import fingerprint

CHUNK_S = 40


def chunk_spans(start_s: float, end_s: float) -> list[Span]:
    """Cut a stretch of time into equal parts of up to ``CHUNK_S``."""
    if (count := ceil((end_s - start_s) / CHUNK_S)) <= 1:
        return [(start_s, end_s)]
    return list(pairwise(np.linspace(start_s, end_s, count + 1).tolist()))


class Quality(NamedTuple):
    """The quality measures of one chunk.

    Attributes:
        condition: None if no speech was found.
        fingerprints: One for each 10 ms frame, the first of which is centred at ``first_s``.
    """

    span: Span
    condition: Condition | None
    fingerprints: np.ndarray
    first_s: float


class AudioChunk:
    """The samples of one chunk, as recorded or after a simulated channel."""

    def __init__(self, audio: Excerpt, span: Span) -> None:
        self.audio, self.span = audio, span

    @cached_property
    def activity(self) -> VoiceActivity | None:
        """Where its speech is. None if the chunk is too short to hold a frame."""
        excerpt = within(self.audio, self.span, activity_settings(self.audio.sample_rate))
        return VoiceActivity(excerpt) if excerpt.frames else None

    def quality(self, with_fingerprints: bool) -> Quality:
        """Measure its conditions and, if they are wanted, take its fingerprints."""
        none = np.empty(0, np.uint32)
        if (activity := self.activity) is None:
            return Quality(self.span, None, none, self.span[0])
        first_s = frame_times(activity.settings, np.array(activity.excerpt.frames.start))
        fingerprints = fingerprint(activity) if with_fingerprints else none
        return Quality(self.span, Condition.of(activity), fingerprints, float(first_s))
