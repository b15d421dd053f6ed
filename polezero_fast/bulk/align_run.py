"""TextGrids for a whole corpus."""

from __future__ import annotations

import logging
from dataclasses import dataclass, field, replace
from pathlib import Path

from polezero_fast.bulk.dispatch import progress_bar, run_all
from polezero_fast.corpus.alignment import align_recording, require_pocketsphinx
from polezero_fast.corpus.annotations import read_annotation
from polezero_fast.corpus.recording import Recording, file_name
from polezero_fast.corpus.sources import Corpus, Folders, load_corpus
from polezero_fast.corpus.textgrid import textgrid_text
from polezero_fast.errors import PolezeroError
from polezero_fast.store.files import FilePath, write_text
from polezero_fast.store.outputs import check_folder

logger = logging.getLogger(__name__)


@dataclass
class Aligned:
    """The TextGrids written, the annotations that were there already, and why any failed."""

    written: list[Path] = field(default_factory=list)
    kept: list[Path] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)


def align(
    corpus: Corpus,
    output: FilePath | None = None,
    *,
    channel: int | str | None = None,
    jobs: int | None = None,
    progress: bool = False,
) -> Aligned:
    """Write a TextGrid of English words and ARPAbet phones for each recording that has none.

    A transcript beside the audio (.txt or .lab, same stem) is aligned. Otherwise the speech is
    recognised. No annotation is ever overwritten.

    Args:
        corpus: Audio files, folders, manifests or Kaldi data folders.
        output: A folder for the TextGrids. By default they go beside the audio.
        channel, jobs, progress: As for ``extract_corpus``.
    """
    require_pocketsphinx()
    if output is not None:
        check_folder(output)
    outcome, folders, calls = Aligned(), Folders(), dict[Path, tuple[Recording, str | None, Path]]()
    for recording in load_corpus(corpus, channel=channel):
        audio = Path(recording.path)
        texts = (
            folders.find(str(audio.parent), audio.stem, [suffix]) for suffix in (".txt", ".lab")
        )
        transcripts = [path for path in texts if path and not _is_timed(path)]
        target = Path(output or "", f"{file_name(recording.name)}.TextGrid").absolute()
        if output is None:
            recording = replace(recording, start_s=0.0, end_s=None)
            annotated = recording.annotation not in (None, *transcripts)
            target = (
                Path(str(recording.annotation)) if annotated else audio.with_suffix(".TextGrid")
            )
        is_whole = not recording.start_s and recording.end_s is None
        call = recording, transcripts[0] if transcripts and is_whole else None, target
        if target.exists():
            outcome.kept.append(target)
        elif calls.setdefault(target, call)[0].channel != recording.channel:
            raise PolezeroError(f"{audio} has two channels to align. Give a folder with -o.")
    with progress_bar("Aligning", len(calls), progress) as advance:
        for result in run_all(_align_one, list(calls.values()), jobs, holds_gil=True):
            target, notes, failure = result
            for note in notes:
                logger.warning(note)
            if failure is None:
                outcome.written.append(target)
            else:
                outcome.failed.append(failure)
            advance(1)
    outcome.written.sort()
    return outcome


def _is_timed(path: str) -> bool:
    """A .lab file may be HTK labels or, for the Montreal Forced Aligner, a transcript."""
    try:
        return bool(read_annotation(path, 1)[0].intervals)
    except PolezeroError:
        return False


def _align_one(
    recording: Recording, transcript: str | None, target: Path
) -> tuple[Path, list[str], str | None]:
    try:
        alignment = align_recording(recording, transcript)
        if not alignment.duration_s:
            raise PolezeroError(f"{recording.path} holds no samples. Remove it.")
        if not target.exists():  # it may have appeared in the meantime
            write_text(target, textgrid_text(alignment.tiers, alignment.duration_s))
    except (PolezeroError, OSError) as error:
        return target, [], str(error)
    notes = [
        f"{transcript} does not fit {start:.1f} to {end:.1f} s, which was recognised instead."
        for start, end in alignment.unaligned
    ]
    return target, notes, None
