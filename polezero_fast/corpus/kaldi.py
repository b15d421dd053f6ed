"""Kaldi data folders: wav.scp, and segments, utt2spk and spk2gender where they exist."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from polezero_fast.corpus.manifest import located
from polezero_fast.corpus.recording import Recording
from polezero_fast.errors import PolezeroError
from polezero_fast.text import MAX_TABLE_MB, read_lines, seconds

# Commands that only decode one file. Any other option might cut or change the audio.
_FILE = r"""(?P<file>"[^"$`]++"|'[^']++'|[^-\s"'|;&<>$`*?()][^\s"'|;&<>$`*?()]*+)"""
_FLAC_OPTIONS = r"(?:\s++(?:-[cdsfF]++|--(?:decode|stdout|silent|totally-silent|force))(?=[\s|]))*+"
_SPH2PIPE_OPTIONS = r"(?:\s++(?:-f\s*+(?:wav|rif)|-[pua]|-c\s*+(?P<channel>[12]))(?=\s))*+"
_DECODERS = [
    re.compile(rf"(?:[^\s|;&`]*/)?{command}\s*+\|")
    for command in (
        rf"flac{_FLAC_OPTIONS}\s++{_FILE}{_FLAC_OPTIONS}",
        rf"sph2pipe{_SPH2PIPE_OPTIONS}\s++{_FILE}",
        rf"cat\s++{_FILE}",
    )
]


class _Audio(NamedTuple):
    path: str
    channel: int | None


def read_kaldi(folder: Path) -> list[Recording]:
    """Read a data folder: a recording for each utterance. Commands in wav.scp are never run."""
    # Kaldi resolves paths from where it is run, which is some folder above the data.
    bases = Path.cwd(), folder, *folder.parents[:3]
    audio = {name: _audio(entry, bases) for name, entry in _pairs(folder / "wav.scp").items()}
    speakers, sexes = _pairs(folder / "utt2spk"), _pairs(folder / "spk2gender")
    recordings, segments = [], folder / "segments"
    spans = _pairs(segments) if segments.exists() else {name: f"{name} 0 -1" for name in audio}
    if audio and not spans:
        raise PolezeroError(f"{segments} is empty. Fill it in, or remove it to use whole files.")
    for name, span in spans.items():
        place, fields = f"{segments}, {name[:80]}", span.split()
        if len(fields) not in (3, 4) or fields[0] not in audio:
            raise PolezeroError(
                f"{place} is not 'utterance recording start end [channel]' for a recording in "
                "wav.scp. Correct the line."
            )
        start, end = (seconds(field, place) for field in fields[1:3])
        (path, picked), speaker = audio[fields[0]], speakers.get(name)
        recordings.append(
            Recording(
                path,
                name,
                speaker,
                _channel(fields[3], picked, place) if fields[3:] else picked,
                start_s=start,
                end_s=None if end < 0 else end,
                columns={"sex": sexes.get(speaker or "", "")} if sexes else {},
                kaldi_id=fields[0],
                kaldi_id_is_channel=picked is not None,
            )
        )
    return recordings


def _pairs(path: Path) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for place, line in read_lines(path, MAX_TABLE_MB) if path.exists() else ():
        name, *value = line.split(maxsplit=1)
        if not value or name in pairs:
            raise PolezeroError(f"{place} must be a new name and its value. Correct the line.")
        pairs[name] = value[0]
    return pairs


def _channel(field: str, picked: int | None, place: str) -> int:
    """Kaldi counts from 0, among the channels that the entry in wav.scp gives."""
    if not re.fullmatch("0" if picked else "[0-9]{1,2}", field):
        raise PolezeroError(f"{place}: its audio has no channel {field[:20]!r}. Count from 0.")
    return picked or int(field) + 1


def _audio(entry: str, bases: tuple[Path, ...]) -> _Audio:
    channel = None
    if entry.endswith("|"):
        match = next(filter(None, (decoder.fullmatch(entry) for decoder in _DECODERS)), None)
        if match is None:
            return _Audio(entry, None)  # a command, which open_audio refuses
        entry, channel = match["file"].strip("\"'"), match.groupdict().get("channel")
    options = (located(entry, base) for base in bases)
    path = next(filter(os.path.exists, options), None) or located(entry, bases[0])
    return _Audio(path, int(channel) if channel else None)
