"""The reference population: its speakers' sides, as recorded and in degraded copies."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import cycle, groupby, islice
from typing import NamedTuple

import numpy as np
import soxr

from polezero_fast.audio.reader import open_audio
from polezero_fast.features.quality.chunks import read_span
from polezero_fast.simulate.degradation import Channel, random_degradation
from polezero_fast.verification.speech.hearing import Listener
from polezero_fast.verification.speech.measuring import Task
from polezero_fast.verification.speech.sides import ROLES, ByRecording, Pair, by_recording
from polezero_fast.verification.speech.tokens import Passage, Side, Token, passages_of, with_label
from polezero_fast.verification.systems import System

# Brings one speaker's session to the condition of one role in the trials.
Treatment = Callable[[np.random.Generator], Channel]
Treatments = tuple[Treatment | None, Treatment | None]

_FOLDS = 5
# Our back ends learn from so many speakers and tokens of a side, however large the reference is.
_MOST_SPEAKERS, _MOST_TOKENS = 400, 500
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


class Example(NamedTuple):
    """One side of one reference speaker, in one role."""

    speaker: int
    role: int
    hearings: list[list[Token]]  # as recorded or treated, then each degraded copy


@dataclass(frozen=True, eq=False)
class Reference:
    """Reference speakers, who stand in a random order.

    Attributes:
        hearings: The tokens of each role: first as recorded or treated, then of each copy.
        symmetric: Whether both roles are in one condition.
        groups: The speakers with one number here share the degradation of each copy.
    """

    pairs: Sequence[Pair]
    hearings: list[tuple[ByRecording, ByRecording]]
    symmetric: bool
    groups: dict[str, int] = field(default_factory=dict)

    def side(self, speaker: int, role: int, hearing: int = 0, spare: bool = False) -> list[Token]:
        """One speaker's main or spare side in one role. It is empty if no copy was made."""
        pair = self.pairs[speaker]
        return (pair.spare if spare else pair.main)[role].among(self.hearings[hearing][role])

    def examples(self, label: str) -> Iterator[Example]:
        """Each distinct side's tokens of one label. Speakers who have copies come first."""
        ranked = sorted(
            range(len(self.pairs)), key=lambda n: self.pairs[n].speaker not in self.groups
        )
        for speaker in ranked[:_MOST_SPEAKERS]:
            for role in ROLES[:1] if self.symmetric else ROLES:
                for spare in (False, True):
                    copies = [self.side(speaker, role, n, spare) for n in range(len(self.hearings))]
                    copies = [with_label(side, label)[:_MOST_TOKENS] for side in copies]
                    if copies[0]:
                        yield Example(speaker, role, copies)


def folds_of(speakers: int) -> list[np.ndarray]:
    """The numbers of the speakers that are held out together in cross-validation."""
    return np.array_split(np.arange(speakers), max(1, min(_FOLDS, speakers // 4)))


def degradations_for(system: System, speakers: int, treatments: Treatments) -> tuple[str, ...]:
    """The kind of each degraded copy that a system is trained or validated on."""
    if not system.robust:
        return _PAPERS_DEGRADATIONS
    count = min(max(_COPIES_IN_ALL // speakers, _FEWEST_COPIES), _MOST_COPIES)
    if any(treatments) or not system.all_speech:  # each copy then costs twice as much
        count = _FEWEST_COPIES
    return tuple(islice(cycle(_DEGRADATIONS), count))


def gather(
    listener: Listener,
    tokens: Sequence[Token],
    pairs: Sequence[Pair],
    treatments: Treatments = (None, None),
    degradations: Sequence[str] = (),
    seed: int = 0,
) -> Reference:
    """Hear the speakers' sides under each role's treatment, and in a copy for each degradation."""
    recorded, groups = by_recording(tokens), _groups(pairs)
    rate = 2 * listener.system.top_hz
    talkers = load_talkers(tokens, rate) if any("babble" in k for k in degradations) else []

    @cache
    def degradation(copy: int, group: int) -> Channel:
        rng = np.random.default_rng([seed, copy, group])
        return random_degradation(degradations[copy], rate, talkers, rng)

    def heard(roles: Sequence[int], treatment: Treatment | None) -> list[ByRecording]:
        tasks: list[list[Task]] = [[], []]  # of the treated sides, and of the copies
        for number, pair in enumerate(pairs):
            extents = (sides[role] for sides in (pair.main, pair.spare) for role in roles)
            sides = [extent.among(recorded) for extent in extents]
            # Main sides come first. Only they get copies, which across conditions halves the work.
            copied = _by_session(sides[: len(roles)], _COPIED_S)
            for session, passages in _by_session(sides, np.inf).items():
                treated = treatment and treatment(np.random.default_rng([seed, number, session]))
                if treated is not None:
                    tasks[0] += _tasks(passages, [treated])
                if degradations and pair.speaker in groups and session in copied:
                    group = groups[pair.speaker]
                    channels = [degradation(n, group) for n in range(len(degradations))]
                    tasks[1] += _tasks(
                        copied[session], [partial(_both, c, treated) for c in channels]
                    )
        first = by_recording(listener.run(tasks[0])[0].tokens) if tasks[0] else recorded
        copies = listener.run(tasks[1], "Degrading copies") if tasks[1] else []
        return [first, *(by_recording(copy.tokens) for copy in copies)]

    one_condition = all(pair.spare == pair.main[::-1] for pair in pairs)
    if treatments[0] is treatments[1]:
        both = heard(ROLES, treatments[0])
        return Reference(pairs, list(zip(both, both, strict=True)), one_condition, groups)
    enrol, test = (heard([role], treatments[role]) for role in ROLES)
    return Reference(pairs, list(zip(enrol, test, strict=True)), False, groups)


def load_talkers(tokens: Sequence[Token], rate: int) -> list[np.ndarray]:
    """A few seconds of each of several speakers, to make babble of."""
    firsts = list({token.speaker: token.passage for token in reversed(tokens)}.values())
    talkers: list[np.ndarray] = []
    for passage in firsts[:: max(1, len(firsts) // _TALKERS)]:
        start_s, end_s = passage.findings.span
        with open_audio(passage.recording.path, passage.recording.channel) as reader:
            audio = read_span(reader, start_s, min(end_s, start_s + _TALKER_S))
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


def _by_session(sides: Sequence[Side], most_s: float) -> dict[int, list[Passage]]:
    """The passages of the start of each side, under the number of the first side to have them."""
    owners: dict[Passage, int] = {}
    for number, side in enumerate(sides):
        held = 0.0
        for passage in passages_of(side):
            if held < most_s:
                owners.setdefault(passage, number)
            held += passage.findings.span[1] - passage.findings.span[0]
    found = defaultdict(list)
    for passage, number in owners.items():
        found[number].append(passage)
    return found


def _tasks(passages: Sequence[Passage], channels: Sequence[Channel]) -> list[Task]:
    tasks = []
    for _, group in groupby(passages, lambda passage: passage.recording.name):
        own = list(group)
        tasks.append(Task(own[0].recording, sorted(p.findings.span for p in own), channels))
    return tasks


def _both(
    first: Channel, second: Channel | None, samples: np.ndarray, rate: int, rng: np.random.Generator
) -> tuple[np.ndarray, int]:
    sent = first(samples, rate, rng)
    return sent if second is None else second(*sent, rng)
