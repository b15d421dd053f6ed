"""Giving each recording its speaker's ceiling, for ``--ceiling auto``."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from math import ceil

from polezero_fast.audio.reader import open_audio
from polezero_fast.errors import PolezeroError
from polezero_fast.features.ceilings import CEILINGS_HZ, chosen_ceiling, spread
from polezero_fast.features.settings import Settings
from polezero_fast.pipeline.dispatch import run_all
from polezero_fast.pipeline.plan import Piece

_MOST_PIECES = 8


def with_ceilings(wholes: Sequence[Piece], settings: Settings, jobs: int | None) -> list[Piece]:
    """The same recordings, each with its ceiling. One without a speaker gets its own."""
    by_speaker = defaultdict(list)
    for whole in wholes:
        if whole.failure is None:
            by_speaker[_owner(whole)].append(whole)
    calls = [(own, settings) for own in by_speaker.values()]
    chosen = dict(zip(by_speaker, run_all(_ceiling, calls, jobs), strict=True))
    return [whole._replace(ceiling_hz=chosen.get(_owner(whole))) for whole in wholes]


def _owner(whole: Piece) -> tuple[object, ...]:
    """A speaker's narrow-band recordings must not hold down the ceiling of the others."""
    recording, reach = whole.recording, min(whole.info.sample_rate, 2 * CEILINGS_HZ[-1])
    return recording.speaker, recording.speaker or recording.name, reach


def _ceiling(wholes: Sequence[Piece], settings: Settings) -> int:
    wholes = sorted(wholes, key=lambda whole: whole.recording.name)
    some, pieces = wholes[:: ceil(len(wholes) / _MOST_PIECES)], []
    for whole in some:
        rate, frames, hop_s = (
            whole.info.sample_rate,
            whole.recording_frames(settings),
            settings.hop_s,
        )
        spans = spread(frames.start * hop_s, frames.stop * hop_s, _MOST_PIECES // len(some))
        # A file that cannot be read fails by name when it is measured.
        with (
            suppress(PolezeroError, OSError),
            open_audio(whole.recording.path, whole.recording.channel) as reader,
        ):
            pieces += [(reader.read(round(a * rate), round(b * rate)), rate) for a, b in spans]
    return chosen_ceiling(pieces) if pieces else CEILINGS_HZ[0]
