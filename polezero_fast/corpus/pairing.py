"""Pairing each recording of a corpus with its annotation file."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from polezero_fast.annotations.formats import ANNOTATION_SUFFIXES
from polezero_fast.annotations.mfa_json import holds_tiers
from polezero_fast.corpus.folders import Folders, composed, split_path
from polezero_fast.corpus.matching import parsed
from polezero_fast.corpus.recording import Recording, file_name
from polezero_fast.errors import PolezeroError

# Only these can say which recording an interval is in.
_TABLES = (".csv", ".tsv")
_NAMING = (*_TABLES, ".ctm", ".mlf", ".lab")


def with_annotations(
    recordings: Sequence[Recording], elsewhere: Path | None, folders: Folders
) -> list[Recording]:
    """Give each recording that has none the annotation beside it, or the one in ``elsewhere``."""
    lacking = [recording for recording in recordings if not recording.annotation]
    paths: Sequence[str | None]
    if elsewhere is None:
        paths = [_find(folders, *split_path(r.path)[:2]) for r in lacking]
    elif elsewhere.is_file():
        paths = [str(elsewhere)] * len(lacking)
        _check_shared(str(elsewhere), lacking)
    else:
        paths = _in_folder(lacking, elsewhere, folders)
    found = {recording.name: path for recording, path in zip(lacking, paths, strict=True)}
    return with_rivals_noted(
        [replace(r, annotation=found[r.name]) if found.get(r.name) else r for r in recordings]
    )


def with_rivals_noted(recordings: Sequence[Recording]) -> list[Recording]:
    """Note in each recording what others share its annotation, so that it takes only its part."""
    sharing = defaultdict(list)
    for recording in recordings:
        sharing[recording.annotation].append(recording)
    ends, calls = dict[tuple[str | None, str], str](), set[tuple[str | None, str]]()
    for path, group in sharing.items():
        if path is None or len(group) == 1:
            continue
        if path.lower().endswith(_TABLES) and os.path.isfile(path):  # noqa: PTH113
            _check_shared(path, group)
        if path.lower().endswith(_NAMING):
            ends |= {(path, audio): end for audio, end in _path_ends({r.path for r in group})}
        calls |= {(path, audio) for audio in _calls(group)}
    return [
        replace(r, path_end=ends.get(key, r.path_end), shares_call=r.shares_call or key in calls)
        if (key := (r.annotation, r.path)) in ends or key in calls
        else r
        for r in recordings
    ]


def with_shared_annotations_resolved(
    one: Sequence[Recording], other: Sequence[Recording]
) -> tuple[list[Recording], list[Recording]]:
    """Resolve the annotations shared by two corpora that were loaded apart, as a trial's are."""
    users = {r.annotation: r for r in one if r.annotation}
    for recording in other:
        if rival := users.get(recording.annotation or ""):
            _check_shared(str(rival.annotation), [rival, recording])
    both = with_rivals_noted([*one, *other])
    return both[: len(one)], both[len(one) :]


def _sound(recording: Recording) -> tuple[str, str]:
    """Files that differ only in their suffix are taken for one sound in two formats."""
    return split_path(recording.path)[:2]


def _check_shared(path: str, recordings: Sequence[Recording]) -> None:
    sounds = list({_sound(recording): recording.path for recording in recordings}.values())
    if len(sounds) < 2 or (path.lower().endswith(_NAMING) and parsed(path).names_recordings):
        return
    remedy = "Give a folder with an annotation for each, or one CTM, CSV or MLF that names them."
    if path.lower().endswith(_TABLES):
        remedy = "Call the column that names each row's audio `recording`."
    raise PolezeroError(
        f"{path} does not say which recording it labels, so it cannot serve both {sounds[0]} and "
        f"{sounds[1]}. {remedy}"
    )


def _find(folders: Folders, folder: str, stem: str) -> str | None:
    found = folders.find_all(folder, stem, ANNOTATION_SUFFIXES)
    return next((p for p in found if p[-5:].lower() != ".json" or holds_tiers(p)), None)


def _in_folder(recordings: Sequence[Recording], top: Path, folders: Folders) -> list[str | None]:
    """Each one's annotation under ``top``. One that several could claim goes to the one named."""
    paths = [next(_candidates(recording, str(top), folders), None) for recording in recordings]
    claims: dict[str, dict[tuple[str, str], Recording]] = defaultdict(dict)
    for recording, path in zip(recordings, paths, strict=True):
        if path:
            claims[path][_sound(recording)] = recording
    for path, rivals in claims.items():
        if len(rivals) > 1:
            title = composed(Path(path).relative_to(top).with_suffix("").as_posix())
            named = {sound: r for sound, r in rivals.items() if file_name(r.name) == title}
            if not named:
                first, second, *_ = (recording.path for recording in rivals.values())
                raise PolezeroError(
                    f"{path} could label {first} or {second}. "
                    "Put the annotations in folders that mirror the audio's."
                )
            claims[path] = named
    return [
        path if path and _sound(recording) in claims[path] else None
        for recording, path in zip(recordings, paths, strict=True)
    ]


def _candidates(recording: Recording, top: str, folders: Folders) -> Iterator[str]:
    """Under its name, as `align -o` writes; then in folders that mirror its own, deepest first."""
    folder, stem = _sound(recording)
    places = [(mirror, stem) for mirror in folders.mirrors(folder, top)]
    named = os.path.split(f"{top}/{file_name(recording.name)}")
    is_from_path = composed(f"{folder}/{stem}").replace(os.sep, "/").endswith(f"/{recording.name}")
    places.insert(len(places) if is_from_path else 0, named)
    if recording.kaldi_id:
        places.append((top, file_name(recording.kaldi_id)))
    return filter(None, (_find(folders, *place) for place in places))


def _path_ends(paths: set[str]) -> Iterator[tuple[str, str]]:
    """For each path whose stem another has, the shortest end of it that no other has."""
    parts = {path: split_path(composed(path)) for path in paths}
    formats = Counter((folder, stem) for folder, stem, _ in parts.values())
    stems = Counter(stem for _, stem in formats)
    clashing = {s: (*s[0].split(os.sep), s[1]) for s in formats if stems[s[1]] > 1}  # noqa: PTH206
    ends = Counter(own[n:] for own in clashing.values() for n in range(len(own)))
    for path, (folder, stem, suffix) in parts.items():
        own = clashing.get((folder, stem), (stem,))
        end = next((own[n:] for n in reversed(range(len(own))) if ends[own[n:]] < 2), own)
        if len(end) > 1 or formats[folder, stem] > 1:
            yield path, "/".join(end) + (suffix if formats[folder, stem] > 1 else "")


def _calls(recordings: Sequence[Recording]) -> Iterator[str]:
    """The audio files that have different speakers on different channels."""
    speakers: dict[str, dict[int, set[str | None]]] = defaultdict(lambda: defaultdict(set))
    for recording in recordings:
        if recording.channel:
            speakers[recording.path][recording.channel].add(recording.speaker)
    return (path for path, own in speakers.items() if len(set(map(frozenset, own.values()))) > 1)
