"""Kaldi data folders: wav.scp, and segments, utt2spk and spk2gender where they exist."""

from __future__ import annotations

from pathlib import Path

from polezero_fast.corpus.manifest import located
from polezero_fast.corpus.recording import Recording
from polezero_fast.corpus.text import MAX_TABLE_MB, read_text, seconds
from polezero_fast.errors import PolezeroError


def read_kaldi(folder: Path) -> list[Recording]:
    """Read a data folder: a recording for each utterance. Commands in wav.scp are never run."""
    paths = {name: _audio(entry, folder) for name, entry in _pairs(folder / "wav.scp").items()}
    speakers, sexes = _pairs(folder / "utt2spk"), _pairs(folder / "spk2gender")
    spans = _pairs(folder / "segments") or {name: f"{name} 0 -1" for name in paths}
    recordings = []
    for name, span in spans.items():
        place, fields = f"{folder / 'segments'}, {name}", span.split()
        if len(fields) != 3 or fields[0] not in paths:
            raise PolezeroError(
                f"{place} is not 'utterance recording start end' for a recording in wav.scp."
            )
        start, end = (seconds(field, place) for field in fields[1:])
        speaker = speakers.get(name)
        recordings.append(
            Recording(
                paths[fields[0]],
                name,
                speaker,
                start_s=start,
                end_s=None if end < 0 else end,
                columns={"sex": sexes.get(speaker or "", "")} if sexes else {},
            )
        )
    return recordings


def _pairs(path: Path) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for number, line in enumerate(
        read_text(path, MAX_TABLE_MB).splitlines() if path.exists() else (), 1
    ):
        if fields := line.split(maxsplit=1):
            if len(fields) < 2 or fields[0] in pairs:
                raise PolezeroError(f"{path}, line {number} must be a new name and its value.")
            pairs[fields[0]] = fields[1].strip()
    return pairs


def _audio(entry: str, folder: Path) -> str:
    if entry.endswith("|"):
        return entry  # a command, which open_audio refuses
    # Kaldi resolves paths from where it is run, which is some folder above the data.
    options = [located(entry, base) for base in (Path.cwd(), folder, *folder.parents[:2])]
    return next((path for path in options if Path(path).exists()), options[0])
