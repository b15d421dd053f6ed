"""From what a user calls a corpus to a sorted list of uniquely named recordings."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from polezero_fast.audio.reader import AUDIO_SUFFIXES, parse_channel
from polezero_fast.corpus.design_columns import check_speakers, with_design_settled
from polezero_fast.corpus.folders import Folders, composed, split_path
from polezero_fast.corpus.kaldi import read_kaldi
from polezero_fast.corpus.manifest import read_manifest
from polezero_fast.corpus.options import DEFAULT_OPTIONS, CorpusOptions
from polezero_fast.corpus.pairing import with_annotations
from polezero_fast.corpus.recording import Recording
from polezero_fast.errors import PolezeroError

Source = str | os.PathLike[str] | Recording
Corpus = Source | Iterable[Source]

_MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt")
# Found and reported as unreadable, so that a folder of them is not passed over in silence.
_OTHER_AUDIO = (".m4a", ".aac", ".wma", ".amr", ".webm", ".wv1", ".wv2", ".shn")


def listed(corpus: Corpus) -> list[Source]:
    """One source or several, as a list."""
    return [corpus] if isinstance(corpus, str | os.PathLike | Recording) else list(corpus)


def is_corpus(given: Corpus) -> bool:
    """Whether this lists recordings, as a folder or a manifest does, and is not one other file."""
    first, *others = listed(given) or [Recording("")]
    if others or isinstance(first, Recording):
        return True
    path = Path(first)
    return path.is_dir() or path.name == "wav.scp" or path.suffix.lower() in _MANIFEST_SUFFIXES


def load_corpus(corpus: Corpus, options: CorpusOptions = DEFAULT_OPTIONS) -> list[Recording]:
    """The recordings of audio files, folders, manifests and Kaldi data folders."""
    sources = listed(corpus)
    found = [recording for source in sources for recording in _expand(source)]
    if not found:
        raise PolezeroError(f"There is no audio in {', '.join(map(str, sources))}. Check the path.")
    number = None if options.channel is None else parse_channel(options.channel)
    folders = Folders()
    found = [
        _completed(r, folders, number, options.speaker_folder) for r in with_design_settled(found)
    ]
    check_speakers(recording.speaker for recording in found)
    elsewhere = None if options.annotations is None else _existing(options.annotations)
    return with_annotations(_named(found), elsewhere, folders)


def _completed(
    recording: Recording, folders: Folders, channel: int | None, speaker_folder: int | None
) -> Recording:
    path, speaker = folders.spelling(recording.path), recording.speaker
    if not speaker and speaker_folder is not None:
        speaker = _folder_name(recording.path, speaker_folder)
    if (path, speaker, channel) == (recording.path, recording.speaker, None):
        return recording
    return replace(recording, path=path, speaker=speaker, channel=recording.channel or channel)


def _existing(source: str | os.PathLike[str]) -> Path:
    path = Path(os.path.abspath(source))  # noqa: PTH100 (resolve() would follow links away from annotations)
    if not path.exists():
        raise PolezeroError(f"{source} does not exist. Check the path.")
    return path


def _expand(source: Source) -> Iterable[Recording]:
    if isinstance(source, Recording):
        return [source]
    path = _existing(source)
    if (path / "wav.scp").is_file() or path.name == "wav.scp":
        return read_kaldi(path if path.is_dir() else path.parent)
    if path.is_dir():
        return map(Recording, _walk(path))
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise PolezeroError(f"{source} is a workbook. Save its sheet as CSV.")
    if path.suffix.lower() in _MANIFEST_SUFFIXES:
        return read_manifest(path)
    return [Recording(str(path))]


def _walk(top: Path) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise error

    seen, suffixes = set(), (*AUDIO_SUFFIXES, *_OTHER_AUDIO)
    for folder, subfolders, names in os.walk(top, onerror=refuse, followlinks=True):
        real = os.path.realpath(folder)
        subfolders[:] = sorted(n for n in subfolders if n[0] != "." and real not in seen)
        if real not in seen:
            audio = (n for n in names if n[0] != "." and n.lower().endswith(suffixes))
            yield from (folder + os.sep + name for name in audio)
        seen.add(real)


def _folder_name(path: str, level: int) -> str:
    if not 1 <= level < len(parts := Path(path).parts) - 1:
        raise PolezeroError(f"{path} has no folder {level} levels up to name its speaker.")
    return composed(parts[-1 - level])


def _named(recordings: list[Recording]) -> list[Recording]:
    """Name each by its stem, adding folder, suffix, channel or times where stems are the same."""
    distinct: dict[tuple[object, ...], Recording] = {}
    for recording in recordings:
        key = recording.path, recording.channel, recording.start_s, recording.end_s
        earlier = distinct.setdefault((*key, recording.name), recording)
        if earlier != recording:
            raise PolezeroError(
                f"{recording.path} is listed twice, with different details. Keep one."
            )
    namesakes = defaultdict(list)
    for recording in distinct.values():
        namesakes[recording.name or composed(split_path(recording.path)[1])].append(recording)
    named: dict[str, Recording] = {}
    for stem, group in namesakes.items():
        for recording, name in zip(group, _told_apart(stem, group), strict=True):
            if name in named:
                raise PolezeroError(
                    f"{named[name].path} and {recording.path} are both named {name!r}. "
                    "Give them different names in a manifest's recording column."
                )
            named[name] = replace(recording, name=name)
    return [named[name] for name in sorted(named)]


def _told_apart(stem: str, group: list[Recording]) -> list[str]:
    if len(group) == 1:
        return [stem]
    parts = [split_path(recording.path) for recording in group]
    common = os.path.commonpath([folder for folder, _, _ in parts])
    names = [composed(Path(folder, stem).relative_to(common).as_posix()) for folder, _, _ in parts]
    for details in (
        [suffix for _, _, suffix in parts],
        [f"#{recording.channel or 1}" for recording in group],
        [f"@{recording.start_s}-{recording.end_s or ''}" for recording in group],
    ):
        variants = defaultdict(set)
        for name, detail in zip(names, details, strict=True):
            variants[name].add(detail)
        names = [n + d if len(variants[n]) > 1 else n for n, d in zip(names, details, strict=True)]
    return [recording.name or name for recording, name in zip(group, names, strict=True)]
