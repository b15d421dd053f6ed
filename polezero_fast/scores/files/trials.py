"""Trial lists in our form, Kaldi's, VoxCeleb's and NIST's, and what the names in them mean."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from polezero_fast.arguments import checked
from polezero_fast.audio.reader import AUDIO_SUFFIXES
from polezero_fast.corpus.recording import Recording
from polezero_fast.errors import PolezeroError
from polezero_fast.scores.files.cells import Coded
from polezero_fast.scores.files.headerless import TRIAL_LAYOUTS
from polezero_fast.scores.files.tables import read_table, with_sides
from polezero_fast.store.files import FilePath

# VoxCeleb 2 is listed as m4a, and is converted before use.
_SUFFIX = re.compile("(?i)(?<=.)(" + "|".join(map(re.escape, (*AUDIO_SUFFIXES, ".m4a"))) + ")$")


class TrialList(NamedTuple):
    """A list of trials, in the file's order.

    Attributes:
        enrol, test: The names on each side, as written.
        target: Whether each trial has one speaker on both sides, if the list has a key.
        channel: Of each test recording, if the list gives sides: 1 for A, 2 for B, 0 for neither.
    """

    enrol: list[str]
    test: list[str]
    target: np.ndarray | None = None
    channel: np.ndarray | None = None


class Resolved(NamedTuple):
    """One side of a list of trials.

    Attributes:
        names: Each distinct name, as a table of scores should give it: with ``:B`` for side B.
        meanings: For each of those, a speaker's name or a recording.
        numbers: For each trial, its place in ``names`` and ``meanings``.
    """

    names: list[str]
    meanings: list[str | Recording]
    numbers: np.ndarray


@checked
def read_trials(path: FilePath) -> TrialList:
    """Read a trial list, with or without its key. A form that is ambiguous is refused."""
    table = read_table(path, TRIAL_LAYOUTS)
    key = table.key()
    if key is not None and key.min() < 0 <= key.max():
        raise PolezeroError(
            f"{table.place(key.argmin())} has no key, and others have. "
            "Fill it in, or remove the key's column."
        )
    target = None if key is None or key.max() < 0 else key == 1
    channel = table.channel if table.channel.any() else None
    return TrialList(table.enrol.tolist(), table.test.tolist(), target, channel)


def resolve(
    wanted: Sequence[str],
    speakers: Collection[str],
    recordings: Sequence[Recording],
    list_path: FilePath,
    channel: np.ndarray | None = None,
) -> Resolved:
    """Say which speaker or recording each name means, or refuse the list.

    A name is tried as a speaker's, as a recording's, and then as the end of a recording's path,
    with its suffix, with none or with another.

    Args:
        wanted: One side of the trials.
        speakers, recordings: Those on that side.
        list_path: For messages.
        channel: ``TrialList.channel``, for the test side. A recording that names no channel comes
            back as a copy that names this one, with ``#2`` after its name for the second.
    """
    written = Coded.listing(wanted)
    channel = np.zeros(len(wanted), int) if channel is None else channel
    sides = with_sides(written, channel)
    some_row = np.zeros(len(sides.values), int)
    some_row[sides.codes] = np.arange(len(wanted))
    index, known = _Index(recordings, written.values), set(speakers)
    meanings = [
        _meaning(wanted[row], int(channel[row]), known, index, list_path) for row in some_row
    ]
    return Resolved(sides.values, meanings, sides.codes)


def without_suffix(name: str) -> str:
    """A name without the suffix of an audio file. Any other dot belongs to the name."""
    return _SUFFIX.sub("", name)


class _Index:
    """Recordings by name, and by those ends of their paths that are wanted."""

    def __init__(self, recordings: Sequence[Recording], wanted: Iterable[str]) -> None:
        self.named = {recording.name: recording for recording in recordings}
        self._ends: dict[str, list[Recording]] = defaultdict(list)
        stems = {without_suffix(_as_path(name)) for name in wanted}
        for recording in recordings:
            parts = without_suffix(_as_path(recording.path)).split("/")
            for first in range(len(parts)):
                if (end := "/".join(parts[first:])) in stems:
                    self._ends[end].append(recording)

    def find(self, name: str, channel: int) -> list[Recording]:
        """The best kind of match that there is."""
        path = _as_path(name)
        alike = self._ends.get(without_suffix(path), [])
        for found in (
            [self.named[name]] if name in self.named else [],
            [recording for recording in alike if _as_path(recording.path).endswith(path)],
            alike,
        ):
            if found := [r for r in found if not channel or r.channel in (None, channel)]:
                return found
        return []


def _as_path(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")


def _meaning(
    name: str, channel: int, speakers: set[str], index: _Index, list_path: FilePath
) -> str | Recording:
    found = index.find(name, channel)
    if name in speakers and (not channel or (channel == 1 and not found)):
        namesake = index.named.get(name)
        if namesake is not None and namesake.speaker not in (None, name):
            raise PolezeroError(
                f"{list_path} names {name!r}, which is both a speaker and a recording of "
                f"{namesake.speaker!r}. Rename one, or give the recording's path with its suffix."
            )
        return name
    if len(found) > 1:
        raise PolezeroError(
            f"{list_path} names {name!r}, which could be {found[0].name!r} or {found[1].name!r}. "
            "Use the recording's name, or more of its path."
        )
    if not found:
        example = min(speakers or index.named, default="")
        raise PolezeroError(
            f"{list_path} names {name!r}{f', channel {channel}' if channel else ''}, which is not "
            f"on that side. Use a speaker's or recording's name, such as {example!r}, "
            "or the end of a recording's path."
        )
    if channel and found[0].channel is None:
        renamed = found[0].name if channel == 1 else f"{found[0].name}#{channel}"
        return replace(found[0], channel=channel, name=renamed)
    return found[0]
