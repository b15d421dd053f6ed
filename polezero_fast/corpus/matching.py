"""Which of an annotation's tiers belong to a recording and its channel. A doubt is refused."""

from __future__ import annotations

import os
from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from itertools import takewhile
from operator import eq
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from polezero_fast.annotations.formats import read_annotation, timit_words
from polezero_fast.annotations.segment_tables import FILE_SUFFIXES
from polezero_fast.annotations.timeline import Timeline
from polezero_fast.audio.identity import file_stamp
from polezero_fast.audio.reader import AUDIO_SUFFIXES, parse_channel
from polezero_fast.caching import cached_property
from polezero_fast.corpus.folders import composed, split_path
from polezero_fast.corpus.recording import Recording, file_name
from polezero_fast.errors import PolezeroError
from polezero_fast.text import MAX_TEXT_MB

# Annotations of single recordings that stay parsed. Those of many stay up to MAX_TEXT_MB in all.
_SINGLE_KEPT = 4
# What Kaldi and lhotse write in a CTM's channel field when they know of no channels.
_NO_CHANNEL = ({"1"}, {"0"})


class MatchedTiers(NamedTuple):
    """A recording's tiers.

    Attributes:
        names_utterance, names_file: What the name that they are under may mean.
        names_channel: Whether the annotation itself shows that they are of its channel.
    """

    timelines: list[Timeline]
    names_utterance: bool
    names_file: bool
    names_channel: bool


class _Name(NamedTuple):
    """A path as the parts that lead to a stem, and its suffix."""

    parts: tuple[str, ...]
    suffix: str

    @classmethod
    def of(cls, path: str, suffixes: Sequence[str] | None = None) -> _Name:
        path = composed(path).replace("\\", "/")
        stem, suffix = os.path.splitext(path)  # noqa: PTH122
        if suffixes is not None and suffix.lower() not in suffixes:
            stem, suffix = path, ""
        parts = stem.lstrip("*").split("/")
        return cls(tuple(p for p in parts if p not in ("", ".", "..")) or ("",), suffix.lower())


class Annotation:
    """A parsed file, with its tiers under the names that it gives recordings, or under None."""

    def __init__(self, path: str, sample_rate: int) -> None:
        self.path, self.size = path, Path(path).stat().st_size
        self.suffix = Path(path).suffix.lower()
        self.by_key: dict[str | None, list[Timeline]] = {}
        for tier in read_annotation(path, sample_rate):
            self.by_key.setdefault(tier.recording, []).append(Timeline(tier))
        if not any(one.tier.intervals for own in self.by_key.values() for one in own):
            raise PolezeroError(f"{path} holds no intervals. Write it again, or remove it.")
        if len(self.by_key) > 1 and "" in self.by_key:
            raise PolezeroError(f"{path} has rows that name no recording. Fill in each one.")

    @property
    def names_recordings(self) -> bool:
        """Whether it says whose its intervals are."""
        return any(self.by_key)

    def matched_to(self, recording: Recording, channels: int | None) -> MatchedTiers:
        """The tiers of this recording and its channel, of the ``channels`` that its audio has."""
        key = self._key(recording)
        timelines = self.by_key[key]
        title = _Name.of(self.path).parts[-1] if not key else self._names[key].parts[-1]
        stem = _Name.of(recording.path).parts[-1]
        is_own = recording.name == key or title == file_name(recording.name).rpartition("/")[2]
        is_file = title in (stem, recording.kaldi_id)
        is_channel = (is_own and not is_file) or (
            recording.kaldi_id_is_channel and title == recording.kaldi_id
        )
        own = self._of_channel(timelines, recording, is_channel, channels)
        return MatchedTiers(
            own, is_own, is_file, is_channel or any(one.tier.channel for one in own)
        )

    def _key(self, recording: Recording) -> str | None:
        audio = _Name.of(recording.path)
        is_beside = _Name.of(self.path).parts[-1] == audio.parts[-1]
        if not self.names_recordings:
            if not is_beside:
                self._check_other_columns(recording, audio)
            return next(iter(self.by_key))
        for name in filter(None, (recording.name, recording.kaldi_id)):
            # A name that is only the stem may as well be a namesake's.
            if (recording.kaldi_id or name != audio.parts[-1]) and (keys := self._keys_named(name)):
                return self._only(keys, recording)
        if keys := self._keys_of_path(audio, recording):
            return self._only(keys, recording)
        first = next(iter(self._names))
        if len(self.by_key) == 1 and is_beside and self._is_old_name(first, recording):
            return first
        raise PolezeroError(
            f"{self.path} has no intervals for {recording.name}. It names recordings like "
            f"{first[:80]!r}. Add them, or correct the names."
        )

    def _keys_named(self, name: str) -> list[str]:
        if name in self.by_key:
            return [name]
        return self._by_end.get(name, []) if self.suffix == ".mlf" else []

    def _is_old_name(self, key: str, recording: Recording) -> bool:
        """Whether the files may just have been renamed: no other audio or utterance is meant."""
        folder, _, suffix = split_path(recording.path)
        sibling = f"{folder}/{self._names[key].parts[-1]}{suffix}"
        is_alone = not (recording.path_end or recording.start_s or recording.end_s)
        is_taken = sibling != recording.path and os.path.exists(sibling)  # noqa: PTH110
        return is_alone and not is_taken and not self._is_another_file(key, recording)

    def _keys_of_path(self, audio: _Name, recording: Recording) -> list[str]:
        """The names that agree with most of the audio's path, and with no namesake's as well."""
        needed = _Name.of(recording.path_end or audio.parts[-1], AUDIO_SUFFIXES)
        for depth in range(len(audio.parts), 0, -1):
            keys = [
                key
                for key in self._by_agreement.get(audio.parts[-depth:], ())
                if not self._is_another_file(key, recording)
            ]
            exact = [key for key in keys if self._names[key].suffix == audio.suffix]
            if needed.suffix:  # the corpus has this stem in two formats
                keys = [key for key in keys if self._names[key].suffix not in AUDIO_SUFFIXES]
            if keys := exact or keys:
                agreeing = [
                    _common(self._names[key].parts[::-1], audio.parts[::-1]) for key in keys
                ]
                if max(agreeing) >= len(needed.parts):
                    return [
                        key for key, n in zip(keys, agreeing, strict=True) if n == max(agreeing)
                    ]
                raise PolezeroError(
                    f"{self.path} names {keys[0][:80]!r}, which could be {recording.path} or its "
                    f"namesake in another folder. Write more of the path: {recording.path_end}."
                )
        return []

    def _is_another_file(self, key: str, recording: Recording) -> bool:
        """Whether a path leads to audio in another folder, so that it has not merely moved."""
        named = Path(self.path).parent / key.replace("\\", "/")
        if self._names[key].suffix not in AUDIO_SUFFIXES or len(self._names[key].parts) < 2:
            return False
        folder = Path(recording.path).parent
        return os.path.isfile(named) and folder.is_dir() and not named.parent.samefile(folder)  # noqa: PTH113

    def _only(self, keys: Sequence[str], recording: Recording) -> str:
        if len(keys) > 1:
            raise PolezeroError(
                f"{self.path} has both {keys[0][:80]!r} and {keys[1][:80]!r}, and either could be "
                f"{recording.name}. Give each recording one name."
            )
        return keys[0]

    def _check_other_columns(self, recording: Recording, audio: _Name) -> None:
        first, *_ = next(iter(self.by_key.values()))
        for column, cells in (first.tier.other_columns or {}).items():
            if len(cells) > 1 and cells & {recording.name, audio.parts[-1], recording.kaldi_id}:
                raise PolezeroError(
                    f"{self.path}: the column {column[:40]!r} seems to name recordings. "
                    "If it does, call it `recording`. If not, remove it."
                )

    def _of_channel(
        self,
        timelines: list[Timeline],
        recording: Recording,
        is_channel: bool,
        channels: int | None,
    ) -> list[Timeline]:
        written = {one.tier.channel for one in timelines if one.tier.channel}
        if not written or recording.channel is None or (is_channel and written in _NO_CHANNEL):
            return timelines
        if channels == len(written) == 1:  # one side of a call, in a file of its own
            return timelines
        try:
            numbers = {
                text: int(text) + 1 if self._from_zero and text.isdecimal() else parse_channel(text)
                for text in written
            }
        except (PolezeroError, ValueError) as error:
            raise PolezeroError(f"{self.path}: {str(error)[:200]}") from error
        own = [
            t for t in timelines if numbers.get(t.tier.channel or "") in (None, recording.channel)
        ]
        if not own:
            raise PolezeroError(
                f"{self.path} labels channel {' and '.join(sorted(written)[:4])} of "
                f"{recording.name}, and not its channel {recording.channel}. Choose that channel, "
                "or correct the annotation."
            )
        return own

    @cached_property
    def _from_zero(self) -> bool:
        return any(one.tier.channel == "0" for own in self.by_key.values() for one in own)

    @cached_property
    def _names(self) -> dict[str, _Name]:
        return {key: _Name.of(key, FILE_SUFFIXES) for key in self.by_key if key}

    @cached_property
    def _by_end(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for key, name in self._names.items():
            found[name.parts[-1]].append(key)
        return found

    @cached_property
    def _by_agreement(self) -> dict[tuple[str, ...], list[str]]:
        """Each name, under the part of it that the end of a path must agree with.

        That is all of a relative path. Absolute ones, and HTK's folders of labels, may differ in
        the folders that all names share.
        """
        every = [name.parts[:-1] for name in self._names.values()]
        shared = _common(min(every), max(every))
        found = defaultdict(list)
        for key, (parts, _) in self._names.items():
            if self.suffix == ".mlf" and not key.startswith("*"):
                parts = parts[shared:]
            elif key[0] in "/\\" or key[1:2] == ":":
                parts = parts[max(0, min(shared, len(parts) - 2)) :]
            found[parts].append(key)
        return found


_kept: OrderedDict[tuple[object, ...], Annotation] = OrderedDict()
# Workers that share one long annotation wait for it, rather than each holding a copy.
_READING = Lock()


def parsed(path: str, sample_rate: int = 1) -> Annotation:
    """An annotation, read once for all the recordings that share it."""
    key: tuple[object, ...] = path, file_stamp(path)
    if path.lower().endswith(".phn"):
        key += sample_rate, file_stamp(timit_words(path) or path)
    with _READING:
        if key not in _kept:
            _kept[key] = Annotation(path, sample_rate)
            _forget_oldest()
        _kept.move_to_end(key)
        return _kept[key]


def _forget_oldest() -> None:
    single, size = 0, 0
    for key, annotation in reversed(list(_kept.items())):
        single += len(annotation.by_key) < 2
        size += max(annotation.size, 2**18)
        is_surplus = len(annotation.by_key) < 2 and single > _SINGLE_KEPT
        if key != next(reversed(_kept)) and (is_surplus or size > MAX_TEXT_MB * 2**20):
            del _kept[key]


def _common(one: Sequence[str], other: Sequence[str]) -> int:
    """How many items two sequences begin with alike."""
    return len(list(takewhile(bool, map(eq, one, other))))
