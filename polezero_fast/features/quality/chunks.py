"""Reading a recording in passages, each short enough to have one set of conditions."""

from __future__ import annotations

import base64
from dataclasses import replace
from itertools import pairwise
from math import ceil, floor
from typing import Any, NamedTuple

import numpy as np

from polezero_fast.audio.reader import Reader, open_audio
from polezero_fast.corpus.recording import Recording
from polezero_fast.features.frames import Excerpt, frame_count, frame_times, frames_within
from polezero_fast.features.quality.activity import VoiceActivity, activity_settings
from polezero_fast.features.quality.conditions import Condition
from polezero_fast.features.quality.fingerprint import fingerprint
from polezero_fast.features.settings import Settings

Span = tuple[float, float]  # in seconds

PASSAGE_S = 40
_MARGIN_S = 0.1  # covers half of the longest window, and the resampler's reach


def passage_spans(recording: Recording, duration_s: float) -> list[Span]:
    """The recording's stretch, in equal parts of up to ``PASSAGE_S``."""
    end_s = duration_s if recording.end_s is None else min(recording.end_s, duration_s)
    count = max(1, ceil((end_s - recording.start_s) / PASSAGE_S))
    return list(pairwise(np.linspace(recording.start_s, end_s, count + 1).tolist()))


def read_span(reader: Reader, start_s: float, end_s: float) -> Excerpt:
    """The samples that the frames of a span need. ``within`` gives the excerpt its frames."""
    rate = reader.info.sample_rate
    start = max(0, floor((start_s - _MARGIN_S) * rate))
    return Excerpt(reader.read(start, ceil((end_s + _MARGIN_S) * rate)), rate, range(0), start)


def within(audio: Excerpt, settings: Settings, start_s: float, end_s: float) -> Excerpt:
    """The frames whose centres lie in a span, as far as the samples reach."""
    count = frame_count(settings, audio.offset + len(audio.samples), audio.sample_rate)
    return replace(audio, frames=frames_within(settings, start_s, end_s, count))


def surveyed(audio: Excerpt, span: Span) -> VoiceActivity | None:
    """The survey of a span, unless it is too short to hold a frame."""
    excerpt = within(audio, activity_settings(audio.sample_rate), *span)
    return VoiceActivity(excerpt) if excerpt.frames else None


class Findings(NamedTuple):
    """What is kept of a passage's survey.

    Attributes:
        condition: None if no speech was found.
        prints: The fingerprint of each frame, the first of which is centred at ``first_s``.
    """

    span: Span
    condition: Condition | None
    prints: np.ndarray
    first_s: float

    @classmethod
    def of(cls, survey: VoiceActivity | None, span: Span) -> Findings:
        """Measure the conditions, and take the fingerprints."""
        if survey is None:
            return cls(span, None, np.empty(0, np.uint32), span[0])
        first_s = frame_times(survey.settings, np.array(survey.excerpt.frames.start))
        return cls(span, Condition.of(survey), fingerprint(survey), float(first_s))

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        prints = base64.b64encode(self.prints.astype("<u4").tobytes()).decode()
        return self._asdict() | {
            "condition": self.condition and self.condition.to_dict(),
            "prints": prints,
        }

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Findings:
        """The inverse of ``to_dict``."""
        return cls(
            (values["span"][0], values["span"][1]),
            values["condition"] and Condition.from_dict(values["condition"]),
            np.frombuffer(base64.b64decode(values["prints"]), "<u4"),
            values["first_s"],
        )


def survey_recording(recording: Recording, most_passages: int | None = None) -> list[Findings]:
    """The findings of every passage, or of so many spread over the recording."""
    with open_audio(recording.path, recording.channel) as reader:
        spans = passage_spans(recording, reader.info.duration_s)
        spans = spans[:: ceil(len(spans) / (most_passages or len(spans)))]
        return [Findings.of(surveyed(read_span(reader, *span), span), span) for span in spans]
