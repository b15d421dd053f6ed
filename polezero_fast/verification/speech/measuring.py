"""One task: read some passages of a recording, send them through channels, and measure them."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from polezero_fast.audio.reader import open_audio
from polezero_fast.corpus.recording import Recording
from polezero_fast.corpus.segments import Segment, Selection, read_segments, tier_speakers
from polezero_fast.errors import PolezeroError
from polezero_fast.features.arrow import as_numpy
from polezero_fast.features.cepstra.warped import warped_cepstra
from polezero_fast.features.frames import Excerpt, frame_times
from polezero_fast.features.measure import measure_with_tokens
from polezero_fast.features.quality.activity import VoiceActivity
from polezero_fast.features.quality.chunks import Findings, Span, read_span, surveyed, within
from polezero_fast.pipeline.plan import probe
from polezero_fast.pipeline.stretches import stretches_of
from polezero_fast.simulate.degradation import Channel
from polezero_fast.verification.speech.nasals import nasal_labels
from polezero_fast.verification.speech.tokens import Run
from polezero_fast.verification.systems import SPEECH, System

_SPEECH_TOKEN_S = 0.25


class Task(NamedTuple):
    """Passages of a recording, to be heard once through each channel. None is as recorded.

    Attributes:
        known: The findings of any of the passages as recorded, from an earlier hearing.
    """

    recording: Recording
    spans: Sequence[Span]
    channels: Sequence[Channel | None] = (None,)
    known: Sequence[Findings] = ()


class Outcome(NamedTuple):
    """For each channel, the passages' findings and their frames.

    Attributes:
        failure: Why the recording cannot be used, if it cannot.
        note: Why its annotation gave no nasals, if it should have.
        frameless: Selected segments that hold no frame.
    """

    findings: list[list[Findings]]
    runs: list[list[Run]]
    failure: str | None = None
    note: str | None = None
    frameless: int = 0


def measure_task(task: Task, system: System, labels: Sequence[str], tier: str | None) -> Outcome:
    """Measure the passages. A recording that cannot be read gives a failure, not an exception."""
    recording = task.recording
    outcome = Outcome([[] for _ in task.channels], [[] for _ in task.channels])
    try:
        with open_audio(recording.path, recording.channel) as reader:
            segments, outcome = _segments(
                task, system, labels, tier, reader.info.sample_rate, outcome
            )
            for span in task.spans:
                # A labelled token stays whole, and belongs to the passage where it starts.
                own = [s for s in segments if s.start_s < span[1] and s.end_s > span[0]]
                if not system.warpings:
                    own = [s for s in own if s.start_s >= span[0]]
                if not own:
                    continue
                end_s = span[1] if system.warpings else max(span[1], *(s.end_s for s in own))
                recorded = read_span(reader, span[0], end_s)
                for n, channel in enumerate(task.channels):
                    seed = [zlib.crc32(ascii(recording.name).encode()), int(span[0]), n]
                    audio = recorded if channel is None else _sent(recorded, channel, seed)
                    known = [one for one in task.known if one.span == span and channel is None]
                    survey = surveyed(audio, span) if system.warpings or not known else None
                    outcome.findings[n].append(known[0] if known else Findings.of(survey, span))
                    if not system.warpings:
                        outcome.runs[n].extend(_column_runs(audio, own, system))
                    elif survey is not None:
                        outcome.runs[n].extend(_warped_runs(survey, own, system))
    except (PolezeroError, OSError) as error:
        return outcome._replace(failure=str(error))
    return outcome


def _segments(
    task: Task, system: System, labels: Sequence[str], tier: str | None, rate: int, outcome: Outcome
) -> tuple[list[Segment], Outcome]:
    """What to measure, in order of time, under the system's labels or the annotation's."""
    recording, settings = task.recording, system.settings
    if system.all_speech and system.warpings:
        segments, note = _speech_segments(recording, labels, tier, rate)
        return segments, outcome._replace(note=note)
    if recording.annotation is None and not system.all_speech:
        raise PolezeroError(f"{recording.path} has no annotation. Make one with `polezero align`.")
    problems: list[tuple[str, str]] = []
    selection = Selection(() if system.all_speech else tuple(labels), tier)
    piece = probe(recording, settings)
    if piece.failure is not None:
        raise PolezeroError(piece.failure)
    stretches = stretches_of(piece, settings, selection, lambda *found: problems.append(found))
    if several := [reason for kind, reason in problems if kind == "several_speakers"]:
        raise PolezeroError(several[0])
    segments = []
    for frames, segment in stretches:
        start_s, end_s = frame_times(settings, np.array([frames.start, frames.stop]))
        if system.warpings:
            label = next(name for name in labels if Selection((name,)).matches(segment.label))
            segment = segment._replace(label=label)
        segments.append(segment._replace(start_s=float(start_s), end_s=float(end_s)))
    return segments, outcome._replace(
        frameless=sum(kind == "empty_segment" for kind, _ in problems)
    )


def _speech_segments(
    recording: Recording, labels: Sequence[str], tier: str | None, rate: int
) -> tuple[list[Segment], str | None]:
    """Where speech may be sought, and the nasals. A chosen tier, or a speaker's, marks turns."""
    everything = [Segment(None, 0, np.inf, SPEECH, recording.speaker)]
    if recording.annotation is None and tier is None:
        return everything, None
    try:
        marked = [s for s in read_segments(recording, tier, rate) if s.label]
        has_turns = tier is not None or any(tier_speakers(recording, tier, rate))
    except PolezeroError as error:
        if tier is not None:
            raise
        return everything, str(error)
    if has_turns:
        everything = [segment._replace(label=SPEECH) for segment in marked]
    meanings = nasal_labels(segment.label for segment in marked)
    nasals = [s._replace(label=meanings[s.label]) for s in marked if s.label in meanings]
    note = None
    if not nasals and len(labels) > 1:
        note = f"{recording.annotation} has no /n/ or /m/ in ARPAbet, SAMPA or IPA."
    return everything + [nasal for nasal in nasals if nasal.label in labels], note


def _sent(audio: Excerpt, channel: Channel, seed: list[int]) -> Excerpt:
    if not len(audio.samples):
        return audio
    samples, rate = channel(
        np.nan_to_num(audio.samples), audio.sample_rate, np.random.default_rng(seed)
    )
    offset = round(audio.offset * rate / audio.sample_rate)
    return Excerpt(np.ascontiguousarray(samples, np.float32), rate, range(0), offset)


def _column_runs(audio: Excerpt, segments: Sequence[Segment], system: System) -> Iterator[Run]:
    """The columns that ``extract`` would give, and the level last for the system ``generic``."""
    excerpts = [within(audio, system.settings, s.start_s, s.end_s) for s in segments]
    edges = list(pairwise(np.cumsum([0, *(len(excerpt.frames) for excerpt in excerpts)])))
    tokens = [range(first, stop) for first, stop in edges if stop > first and system.needs_audio]
    middles = [rows[len(rows) // 4 : len(rows) - len(rows) // 4] for rows in tokens]
    table, murmurs = measure_with_tokens(excerpts, system.settings, middles)
    if not len(table):
        return
    times = as_numpy(table["time_s"])
    if murmurs is None:
        values = np.stack([as_numpy(table[name]) for name in system.dataset_columns]).T
    else:
        values = np.stack([murmurs.hz, murmurs.bandwidths_hz], axis=2).reshape(len(tokens), -1)
        values = values[:, : len(system.columns)].repeat(list(map(len, tokens)), axis=0)
    for segment, (first, stop) in zip(segments, edges, strict=True):
        if stop > first:
            yield Run(
                segment.speaker,
                segment.label,
                segment.number,
                times[first:stop],
                values[first:stop],
            )


def _warped_runs(
    survey: VoiceActivity, segments: Sequence[Segment], system: System
) -> Iterator[Run]:
    """Each nasal or labelled segment, and the detected speech of each speaker's turns."""
    times = frame_times(survey.settings, np.array(survey.excerpt.frames))
    owners = np.zeros(len(times), int)  # how many speakers are talking
    turns: dict[str | None, np.ndarray] = {}
    chosen: list[tuple[Segment, np.ndarray]] = []
    for segment in segments:
        rows = np.arange(*times.searchsorted([segment.start_s - 1e-9, segment.end_s - 1e-9]))
        if system.all_speech and segment.label == SPEECH:
            turns.setdefault(segment.speaker, np.zeros(len(times), bool))[rows] = True
        elif len(rows := rows[survey.usable[rows]]):
            chosen.append((segment, rows))
    owners += sum(turns.values())
    speech, size = survey.speech(system.band), round(_SPEECH_TOKEN_S / system.settings.hop_s)
    for speaker, turn in turns.items():
        rows = np.flatnonzero(speech & turn & (owners == 1))
        for part in np.split(rows, np.flatnonzero(np.diff(rows) > size) + 1):
            segment = Segment(None, 0, 0, SPEECH, speaker)
            chosen += [(segment, part[n : n + size]) for n in range(0, len(part), size)]
    if not chosen:
        return
    wanted = np.zeros(len(times), bool)
    wanted[np.concatenate([rows for _, rows in chosen])] = True
    values = np.hstack(
        [
            warped_cepstra(survey.excerpt, system.settings, warping, wanted, survey.spectra)
            for warping in system.warpings
        ]
    )
    for segment, rows in chosen:
        yield Run(segment.speaker, segment.label, segment.number, times[rows], values[rows])
