"""Augmentation: copies of the reference speakers' sides, through simulated channels."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import cycle, groupby, islice

import numpy as np
import soxr

from polezero_fast.audio.reader import open_audio
from polezero_fast.backends.base import ROLES
from polezero_fast.features.frames import read_span
from polezero_fast.features.settings import Settings
from polezero_fast.simulate import Channel
from polezero_fast.simulate.degradation import random_degradation
from polezero_fast.verification.extraction import Copying, Extractor
from polezero_fast.verification.reference import Reference, folds_of
from polezero_fast.verification.sides import ByRecording, Pair, by_recording
from polezero_fast.verification.speech import (
    MeasuredChunk,
    Side,
    SpeechSegment,
    chunks_of,
)
from polezero_fast.verification.systems import System

# Draws the channel that brings one speaker's session to the condition of one role in the trials.
Simulation = Callable[[np.random.Generator], Channel]
Simulations = tuple[Simulation | None, Simulation | None]  # for each role

# Our back ends learn to discount all of these. The papers' cannot, so those systems are validated
# only under the one condition that no check can measure, and refuse the others.
_DEGRADATIONS = (
    "noise",
    "room",
    "babble",
    "codec",
    "room+noise",
    "noise",
    "microphone",
    "babble",
    "room",
)
# Each speaker gets six copies or, in a small reference, enough to make about this many in all.
_FEWEST_COPIES, _MOST_COPIES, _COPIES_IN_ALL = 6, 12, 360
_PAPERS_DEGRADATIONS = ("microphone",)
# Copies are made of so many speakers in each fold, and so much of each of their sides.
_COPIED_SPEAKERS, _COPIED_S = 24, 60
# So many speakers share each degradation, which gives trials with one condition on both sides.
_SHARING = 4
_TALKERS, _TALKER_S, _TALKER_SPEEDS = 24, 8, (1, 1.2, 0.85, 1, 1.35, 0.75)


def degradations_for(system: System, speakers: int, simulations: Simulations) -> tuple[str, ...]:
    """The kind of each degraded copy that a system is trained or validated on."""
    if not system.backend.learns_from_copies:
        return _PAPERS_DEGRADATIONS
    count = min(max(_COPIES_IN_ALL // speakers, _FEWEST_COPIES), _MOST_COPIES)
    if any(simulations) or system.selector.by_label:  # each copy then costs twice as much
        count = _FEWEST_COPIES
    return tuple(islice(cycle(_DEGRADATIONS), count))


def augmented_reference(
    extractor: Extractor,
    segments: Sequence[SpeechSegment],
    pairs: Sequence[Pair],
    simulations: Simulations = (None, None),
    degradations: Sequence[str] = (),
    seed: int = 0,
) -> Reference:
    """Bring the speakers' sides to each role's condition, and copy them under each degradation."""
    recorded, groups = by_recording(segments), _groups(pairs)
    rate = 2 * extractor.system.top_hz
    talkers = load_talkers(segments, rate) if any("babble" in k for k in degradations) else []

    @cache
    def degradation(copy: int, group: int) -> Channel:
        rng = np.random.default_rng([seed, copy, group])
        return random_degradation(degradations[copy], rate, talkers, rng)

    def copies_for(roles: Sequence[int], simulation: Simulation | None) -> list[ByRecording]:
        simulated, degraded = list[Copying](), list[Copying]()
        for number, pair in enumerate(pairs):
            extents = (sides[role] for sides in (pair.main, pair.spare) for role in roles)
            sides = [extent.among(recorded) for extent in extents]
            # Main sides come first. Only they get copies, which across conditions halves the work.
            copied = _by_session(sides[: len(roles)], _COPIED_S)
            for session, chunks in _by_session(sides, np.inf).items():
                channel = simulation and simulation(np.random.default_rng([seed, number, session]))
                if channel is not None:
                    simulated.append(Copying(chunks, [channel]))
                if degradations and pair.speaker in groups and session in copied:
                    own = (degradation(n, groups[pair.speaker]) for n in range(len(degradations)))
                    degraded.append(
                        Copying(copied[session], [partial(_both, c, channel) for c in own])
                    )
        first = extractor.copies(simulated, "Simulating conditions") if simulated else [segments]
        others = extractor.copies(degraded, "Degrading copies") if degraded else []
        return [by_recording(copy) for copy in (*first, *others)]

    one_condition = all(pair.spare == pair.main[::-1] for pair in pairs)
    if simulations[0] is simulations[1]:
        both = copies_for(ROLES, simulations[0])
        return Reference(pairs, list(zip(both, both, strict=True)), one_condition, groups)
    enrol, test = (copies_for([role], simulations[role]) for role in ROLES)
    return Reference(pairs, list(zip(enrol, test, strict=True)), False, groups)


def load_talkers(segments: Sequence[SpeechSegment], rate: int) -> list[np.ndarray]:
    """A few seconds of each of several speakers, to make babble of."""
    firsts = list({segment.speaker: segment.chunk for segment in reversed(segments)}.values())
    talkers: list[np.ndarray] = []
    for chunk in firsts[:: max(1, len(firsts) // _TALKERS)]:
        start_s, end_s = chunk.quality.span
        with open_audio(chunk.recording.path, chunk.recording.channel) as reader:
            audio = read_span(reader, (start_s, min(end_s, start_s + _TALKER_S)), Settings())
        samples = np.nan_to_num(audio.samples)
        # Played faster or slower, since the crowd need not be of the reference's sex.
        speed = _TALKER_SPEEDS[len(talkers) % len(_TALKER_SPEEDS)]
        talkers.append(soxr.resample(samples, speed * audio.sample_rate, rate))
    return talkers


def _groups(pairs: Sequence[Pair]) -> dict[str, int]:
    """Speakers of one fold and one sex, a few at a time."""
    groups: list[np.ndarray] = []
    for fold in folds_of(len(pairs)):
        ordered = sorted(fold[:_COPIED_SPEAKERS], key=lambda n: pairs[n].sex)
        for _, alike in groupby(ordered, lambda n: pairs[n].sex):
            numbers = list(alike)
            groups += np.array_split(numbers, -(-len(numbers) // _SHARING))
    return {pairs[n].speaker: number for number, group in enumerate(groups) for n in group}


def _by_session(sides: Sequence[Side], most_s: float) -> dict[int, list[MeasuredChunk]]:
    """The chunks of the start of each side, under the number of the first side to have them."""
    owners: dict[MeasuredChunk, int] = {}
    for number, side in enumerate(sides):
        held = 0.0
        for chunk in chunks_of(side):
            if held < most_s:
                owners.setdefault(chunk, number)
            held += chunk.quality.span[1] - chunk.quality.span[0]
    found = defaultdict(list)
    for chunk, number in owners.items():
        found[number].append(chunk)
    return found


def _both(
    first: Channel, second: Channel | None, samples: np.ndarray, rate: int, rng: np.random.Generator
) -> tuple[np.ndarray, int]:
    sent = first(samples, rate, rng)
    return sent if second is None else second(*sent, rng)
