"""The two sides of a trial: whose tokens each one pools."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, groupby
from math import inf
from typing import NamedTuple

import numpy as np

from polezero_fast.errors import PolezeroError
from polezero_fast.verification.tokens import Token, Tokens

_SEXES = {"male": "m", "female": "f", "man": "m", "woman": "f"}


class Side(NamedTuple):
    """Stretches of one speaker's recordings, which mean the same to every system."""

    speaker: str
    spans: dict[str, tuple[float, float]]
    sessions: frozenset[str]


class Pair(NamedTuple):
    """A speaker's speech, split into an enrolment side and a test side."""

    speaker: str
    sex: str
    enrol: Side
    test: Side

    @property
    def same_session(self) -> bool:
        """True also where sessions are not known."""
        return bool(self.enrol.sessions & self.test.sessions)


def pooled(tokens: Tokens, recordings: Iterable[tuple[str, str | None]]) -> dict[str, list[Token]]:
    """Tokens by speaker, or by recording where there is none. A name without any stays in."""
    groups: dict[str, list[Token]] = defaultdict(list)
    for token in tokens.all:
        groups[token.speaker or token.recording].append(token)
    heard = {token.recording for token in tokens.all}
    for name, speaker in recordings:
        if name not in heard:
            groups.setdefault(speaker or name, [])
    for name, group in groups.items():
        if len({token.speaker for token in group}) > 1:
            raise PolezeroError(
                f"{name!r} is a speaker, and a recording without one. Rename either."
            )
    return dict(sorted(groups.items()))


def by_speaker(tokens: Tokens) -> dict[str, list[Token]]:
    """Tokens by speaker, all of whom must be named."""
    nameless = next((token for token in tokens.all if token.speaker is None), None)
    if nameless is not None:
        raise PolezeroError(
            f"{tokens.recording(nameless).path} has no speaker. Give a manifest with a speaker "
            "column, or use --speaker-folder 1 if each speaker has a folder."
        )
    return pooled(tokens, ())


def attribute(tokens: Tokens, own: Sequence[Token], column: str) -> str:
    """A column of the manifest that must be the same in all of a speaker's rows."""
    cells = {tokens.recording(token).columns.get(column, "").lower() for token in own} - {""}
    values = sorted({_SEXES.get(cell, cell) for cell in cells})
    if len(values) > 1:
        raise PolezeroError(
            f"Speaker {own[0].speaker} has two {column} values, {values[0]} and {values[1]}. "
            "A speaker can have only one: correct the manifest."
        )
    return "".join(values)


def split_speakers(tokens: Tokens, conditions: tuple[str, str] | None = None) -> list[Pair]:
    """Each speaker who has speech for two sides: by condition, or by session, or in halves."""
    pairs = []
    for speaker, own in by_speaker(tokens).items():
        first, second = _halves(tokens, own)
        if conditions is not None:
            a, b = ([t for t in own if _cell(tokens, t, "condition") == c] for c in conditions)
            enrolled = _sessions(tokens, a)
            apart = [t for t in b if _cell(tokens, t, "session") not in enrolled]
            if a and b and not apart:  # often the same words, recorded twice over: keep them apart
                a, b = _halves(tokens, a)[0], _halves(tokens, b)[1]
            first, second = a, apart or b
        if first and second:
            sides = _side(tokens, first, second), _side(tokens, second, first)
            pairs.append(Pair(speaker, attribute(tokens, own, "sex"), *sides))
    return pairs


def tokens_of(tokens: Tokens, sides: Sequence[Side]) -> list[list[Token]]:
    """What each side holds of these tokens."""
    by_recording = defaultdict(list)
    for token in tokens.all:
        by_recording[token.recording].append(token)
    return [
        [
            token
            for name, (start_s, end_s) in side.spans.items()
            for token in by_recording[name]
            if start_s <= token.start_s < end_s and token.speaker in (side.speaker, None)
        ]
        for side in sides
    ]


def both_sides(tokens: Tokens, pairs: Sequence[Pair]) -> list[list[Token]]:
    """The tokens of each speaker's enrolment side, then of their test side."""
    return tokens_of(tokens, [side for pair in pairs for side in (pair.enrol, pair.test)])


def comparable(pairs: Sequence[Pair]) -> np.ndarray:
    """Which speakers are tried against which: those of one sex, or of none that is known."""
    sexes = np.array([pair.sex for pair in pairs])
    return (sexes[:, None] == sexes) | (sexes[:, None] == "") | (sexes == "")


def shuffled(pairs: Sequence[Pair], seed: int) -> list[Pair]:
    """In a random order in which any stretch holds the sexes in proportion."""
    rng, places = np.random.default_rng(seed), dict[str, float]()
    for sex in sorted({pair.sex for pair in pairs}):
        group = [pair.speaker for pair in pairs if pair.sex == sex]
        places |= dict(zip(group, (rng.permutation(len(group)) + 0.5) / len(group), strict=True))
    return sorted(pairs, key=lambda pair: (places[pair.speaker], pair.sex))


def _cell(tokens: Tokens, token: Token, column: str) -> str:
    return tokens.recording(token).columns.get(column, "")


def _sessions(tokens: Tokens, own: Sequence[Token]) -> frozenset[str]:
    return frozenset(_cell(tokens, token, "session") for token in own)


def _halves(tokens: Tokens, own: list[Token]) -> tuple[list[Token], list[Token]]:
    """Cut nearest the middle: between sessions, or else recordings, or else tokens."""
    own = sorted(own, key=lambda t: (_cell(tokens, t, "session"), t.recording, t.start_s))
    cut = len(own) // 2
    for unit in (lambda t: t.recording, lambda t: _cell(tokens, t, "session")):
        ends = list(accumulate(len(list(group)) for _, group in groupby(own, unit)))[:-1]
        cut = min(ends, key=lambda end: abs(2 * end - len(own)), default=cut)
    return own[:cut], own[cut:]


def _side(tokens: Tokens, own: list[Token], other: list[Token]) -> Side:
    starts = [{t.recording: t.start_s for t in reversed(side)} for side in (own, other)]
    spans = {}
    for name, start_s in starts[0].items():
        other_s = starts[1].get(name, inf)
        spans[name] = (-inf, other_s) if start_s < other_s else (start_s, inf)
    return Side(str(own[0].speaker), spans, _sessions(tokens, own))
