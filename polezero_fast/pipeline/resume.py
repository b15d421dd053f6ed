"""What an earlier run left in a folder: what can be kept, and whether anything would be lost."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import ceil
from os.path import commonprefix
from pathlib import Path

from polezero_fast.audio.identity import has_contents, sha256
from polezero_fast.corpus.recording import Recording
from polezero_fast.errors import PolezeroError
from polezero_fast.pipeline.plan import Piece
from polezero_fast.pipeline.tasks import Done, EarlierPart, Task
from polezero_fast.store.parts import Footer, Measured

# So many files of a folder are compared, to tell the same corpus in a new place from another.
_FILES_COMPARED = 16


class EarlierParts:
    """The parts in a folder, by their paths."""

    def __init__(self, folder: Path, footers: Mapping[Path, Footer]) -> None:
        self._folder, self._footers = folder, footers
        # Only the part where a recording begins has the hashes of its files.
        self._hashes = {
            (path, *was): footer.hashes[path]
            for footer in footers.values()
            for measured in footer.recordings
            for path, was in measured.files
            if path in footer.hashes
        }
        # A failure may have been a passing one, so its part is made again.
        sound = {
            path: footer
            for path, footer in footers.items()
            if all(problem.kind != "failed" for problem in footer.problems)
        }
        self._by_key = {footer.key: footer for footer in sound.values()}
        self._by_layout = {footer.layout: path for path, footer in sound.items()}

    def finished(self, task: Task) -> Done | None:
        """What came of this very task, if it has been done."""
        if (footer := self._by_key.get(task.key)) is None:
            return None
        return Done(footer.rows, footer.problems, True)

    def same_layout(self, task: Task) -> EarlierPart | None:
        """A part of the same recordings, made when their files had other places or times."""
        if (path := self._by_layout.get(task.layout)) is None:
            return None
        files = [file for measured in self._footers[path].recordings for file in measured.files]
        hashes = [self._hashes.get((name, *was), "") for name, was in files]
        return EarlierPart(path, hashes) if all(hashes) else None

    def check(self, wanted: Footer, wholes: Sequence[Piece]) -> int:
        """Refuse a run that would lose rows. Returns how many recordings have left the corpus.

        ``wanted`` is the footer that the run's parts begin with. A corpus may lose up to half
        of its own recordings, and none of another's.
        """
        held: dict[tuple[object, ...], tuple[Measured, str]] = {}
        for footer in self._footers.values():
            self._check_settings(wanted, footer)
            for one in footer.recordings:
                held[one.recording.name, *_stretch(one.recording)] = one, footer.sources
        if not held:
            return 0
        readable = [piece.recording for piece in wholes if piece.failure is None]
        moves = self._moves([one for one, _ in held.values()], readable)
        present = defaultdict(list)
        for recording in readable:
            present[_stretch(recording)].append(recording)
        lost, foreign = [], False
        for (old, *_), sources in held.values():
            now = present.get((moves.get(old.path, old.path), *_stretch(old)[1:]), ())
            is_own = sources == wanted.sources
            if not any(is_own or _says_as_much(new, old, moves) for new in now):
                lost.append(old)
                foreign |= not is_own
        if foreign or 2 * len(lost) > len(held):
            raise PolezeroError(
                f"{self._folder} holds {len(lost):,} recordings that this corpus lacks, cannot "
                f"read or describes otherwise, such as {min(map(_described, lost))}. "
                "Their rows would be lost. Choose a new folder."
            )
        return len(lost)

    def _check_settings(self, wanted: Footer, footer: Footer) -> None:
        differences = footer.settings.differences(wanted.settings)
        if footer.selection != wanted.selection:
            differences.append(f"{footer.selection.describe()}, not {wanted.selection.describe()}")
        if footer.for_model != wanted.for_model:
            differences.append("--for another model" if footer.for_model else "no --for")
        if differences:
            raise PolezeroError(
                f"{self._folder} was made with other settings: {'; '.join(differences)}. "
                "Use the same ones, or choose a new folder."
            )

    def _moves(self, held: Sequence[Measured], recordings: Sequence[Recording]) -> dict[str, str]:
        """The new path of each file whose folder has moved, or been copied."""
        by_name = {recording.name: recording for recording in recordings}
        verdicts: dict[tuple[str, str], bool] = {}
        moves: dict[str, str] = {}
        for kind in (0, 1):  # audio, then annotations, which go with their audio where it decides
            groups: dict[tuple[str, str], dict[str, tuple[list[int], str]]] = defaultdict(dict)
            for old in held:
                new = by_name.get(old.recording.name, old.recording)
                if kind < min(len(old.files), len(new.files)):
                    (path, was), now = old.files[kind], new.files[kind]
                    if path != now:
                        groups[_unshared(path, now)][path] = was, now
            for move, files in groups.items():
                if move not in verdicts:
                    tried = sorted(files.items())[:: ceil(len(files) / _FILES_COMPARED)]
                    same = sum(self._is_same(path, was, now) for path, (was, now) in tried)
                    verdicts[move] = 2 * same >= len(tried)
                if verdicts[move]:
                    moves |= {path: now for path, (_, now) in files.items()}
        return moves

    def _is_same(self, path: str, was: list[int], now: str) -> bool:
        known = self._hashes.get((path, *was))
        if known is None:  # as in format version 1: the old file must serve, or else its size
            if not has_contents(path, was, None):
                return not Path(path).exists() and Path(now).stat().st_size == was[0]
            known = sha256(path)
        return has_contents(now, was, known)


def _stretch(recording: Recording) -> tuple[object, ...]:
    return recording.path, recording.channel or 1, recording.start_s, recording.end_s


def _says_as_much(new: Recording, old: Recording, moves: Mapping[str, str]) -> bool:
    """Whether a listing keeps the speaker, annotation and columns that an earlier one gave."""
    return (
        old.speaker in (None, new.speaker)
        and (old.annotation is None or moves.get(old.annotation, old.annotation) == new.annotation)
        and all(new.columns.get(name) == cell for name, cell in old.columns.items() if cell)
    )


def _unshared(old: str, new: str) -> tuple[str, str]:
    """Two paths without the ending that they share."""
    shared = len(commonprefix([old[::-1], new[::-1]]))  # noqa: RUF071 (of characters)
    return old[: len(old) - shared], new[: len(new) - shared]


def _described(recording: Recording) -> str:
    words = recording.path
    if recording.channel:
        words += f", channel {recording.channel}"
    if recording.start_s or recording.end_s is not None:
        end = "its end" if recording.end_s is None else f"{recording.end_s:g} s"
        words += f", from {recording.start_s:g} s to {end}"
    return words + (f" (speaker {recording.speaker})" if recording.speaker else "")
