"""TextGrids for a whole corpus."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from polezero_fast.annotations.formats import read_annotation
from polezero_fast.annotations.textgrid import textgrid_text
from polezero_fast.arguments import checked
from polezero_fast.audio.reader import open_audio
from polezero_fast.corpus import alignment
from polezero_fast.corpus.alignment import CHUNK_S, AlignmentChunk, Labelled
from polezero_fast.corpus.folders import Folders
from polezero_fast.corpus.options import CorpusOptions
from polezero_fast.corpus.recording import Recording, file_name
from polezero_fast.corpus.sources import Corpus, load_corpus
from polezero_fast.corpus.sphinx import require_pocketsphinx
from polezero_fast.corpus.transcripts import read_words, shared_out
from polezero_fast.errors import PolezeroError
from polezero_fast.pipeline.dispatch import progress_bar, run_all
from polezero_fast.store.files import FilePath, write_text
from polezero_fast.store.outputs import check_folder

logger = logging.getLogger(__name__)


@dataclass
class Aligned:
    """The TextGrids written, the annotations that were there already, and why any failed."""

    written: list[Path] = field(default_factory=list)
    kept: list[Path] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)


class _Call(NamedTuple):
    recording: Recording
    transcript: str | None
    target: Path


class _Result(NamedTuple):
    target: Path
    note: str | None = None
    failure: str | None = None


@dataclass(eq=False)
class _Work:
    """A recording on its way through the stages."""

    call: _Call
    chunks: list[AlignmentChunk] = field(default_factory=list)
    duration_s: float = 0
    words: list[str] = field(default_factory=list)
    failure: str | None = None

    @property
    def has_two_passes(self) -> bool:
        """A transcript of several chunks is first shared out by what is recognised in each."""
        return bool(self.words) and len(self.chunks) > 1


@checked
def align(
    corpus: Corpus,
    output: FilePath | None = None,
    *,
    channel: int | str | None = None,
    jobs: int | None = None,
    progress: bool = False,
) -> Aligned:
    """Write a TextGrid of English words and ARPAbet phones for each recording that has none.

    A transcript beside the audio (.txt or .lab, same stem) is aligned. Otherwise, and with a
    warning where it does not fit, the speech is recognised. No annotation is ever overwritten.

    Args:
        corpus: Audio files, folders, manifests or Kaldi data folders.
        output: A folder for the TextGrids. By default they go beside the audio.
        channel, jobs, progress: As for ``extract_corpus``.
    """
    require_pocketsphinx()
    if output is not None:
        check_folder(output)
    outcome, folders, calls = Aligned(), Folders(), dict[Path, tuple[Recording, str | None, Path]]()
    for recording in load_corpus(corpus, CorpusOptions(channel=channel)):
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
    whole, long = _by_length([_Call(*call) for call in calls.values()], jobs)
    with progress_bar("Aligning", len(calls), progress) as advance:

        def record(result: _Result) -> None:
            if result.note:
                logger.warning(result.note)
            if result.failure is None:
                outcome.written.append(result.target)
            else:
                outcome.failed.append(result.failure)

        for result in _align_together(long, jobs, advance):
            record(result)
        for result in run_all(_align_one, [(call,) for call in whole], jobs, holds_gil=True):
            record(result)
            advance(1)
    outcome.written.sort()
    return outcome


def _is_timed(path: str) -> bool:
    """A .lab file may be HTK labels or, for the Montreal Forced Aligner, a transcript."""
    try:
        return any(tier.intervals for tier in read_annotation(path, 1))
    except PolezeroError:
        return False


def _by_length(calls: Sequence[_Call], jobs: int | None) -> tuple[list[_Call], list[_Call]]:
    """Those that one worker can take whole, and those so long that the others would idle."""
    from joblib import cpu_count

    workers = jobs if jobs and jobs > 0 else cpu_count()
    lengths = [_attempt(_length_s, call.recording) for call in calls]
    seconds = [0 if isinstance(length, PolezeroError) else length for length in lengths]
    most_s = max(CHUNK_S[1], sum(seconds) / workers / 2)
    return (
        [call for call, length_s in zip(calls, seconds, strict=True) if length_s <= most_s],
        [call for call, length_s in zip(calls, seconds, strict=True) if length_s > most_s],
    )


def _length_s(recording: Recording) -> float:
    with open_audio(recording.path, recording.channel) as reader:
        return (recording.end_s or reader.info.duration_s) - recording.start_s


def _align_one(call: _Call) -> _Result:
    return next(_align_together([call], 1, lambda share: None))


def _align_together(
    calls: Sequence[_Call], jobs: int | None, advance: Callable[[float], None]
) -> Iterator[_Result]:
    """Share the chunks of these recordings among the workers, and write each as it is finished."""
    works = [_Work(call) for call in calls]
    for work in works:
        if isinstance(error := _attempt(_prepare, work), PolezeroError):
            work.failure, work.chunks = str(error), []
    to_recognise = [work for work in works if work.has_two_passes]
    for work, recognised in _on_chunks(alignment.recognise, to_recognise, jobs, advance):
        if work.failure is None:
            shares = zip(work.chunks, shared_out(work.words, recognised), recognised, strict=True)
            work.chunks = [
                chunk._replace(words=own, recognised=found) for chunk, own, found in shares
            ]
    for work, parts in _on_chunks(alignment.label, works, jobs, advance):
        result = work.failure or _attempt(_write, work, parts)
        yield (
            result if isinstance(result, _Result) else _Result(work.call.target, None, str(result))
        )


def _prepare(work: _Work) -> None:
    recording, transcript, _ = work.call
    work.words = read_words(transcript) if transcript else []
    work.chunks, work.duration_s = alignment.chunks_of(recording)
    if not work.duration_s:
        raise PolezeroError(f"{recording.path} holds no samples. Remove it.")
    if work.words and len(work.chunks) == 1:
        work.chunks = [work.chunks[0]._replace(words=work.words)]


def _on_chunks(
    function: Callable[[AlignmentChunk], Any],
    works: Sequence[_Work],
    jobs: int | None,
    advance: Callable[[float], None],
) -> Iterator[tuple[_Work, list[Any]]]:
    """Each recording with its chunks' results, once all are in. One that fails is marked so."""
    owners = [work for work in works for _ in work.chunks]
    calls = [(function, chunk) for work in works for chunk in work.chunks]
    for work in works:
        if not work.chunks:
            advance(1)
            yield work, []
    results: list[Any] = []
    for work, result in zip(owners, run_all(_attempt, calls, jobs, holds_gil=True), strict=True):
        results.append(result)
        if isinstance(result, PolezeroError):
            work.failure = str(result)
        advance(1 / len(work.chunks) / (1 + work.has_two_passes))
        if len(results) == len(work.chunks):
            yield work, results
            results = []


def _attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    """The result, or the error, so that one bad file stops no other."""
    try:
        return function(*arguments)
    except (PolezeroError, OSError) as error:
        return PolezeroError(str(error))


def _write(work: _Work, parts: Sequence[Labelled]) -> _Result:
    _, transcript, target = work.call
    if not target.exists():  # it may have appeared in the meantime
        write_text(target, textgrid_text(alignment.as_tiers(parts), work.duration_s))
    runs = groupby(zip(work.chunks, parts, strict=True), lambda pair: pair[1].misfit)
    misfits = [[chunk for chunk, _ in run] for is_misfit, run in runs if is_misfit]
    spans = " and ".join(
        f"{run[0].start / run[0].rate:.1f} to {run[-1].stop / run[0].rate:.1f} s" for run in misfits
    )
    note = (
        f"{transcript} does not fit {spans}, which was recognised instead. "
        f"To align another text, correct it and delete {target.name}."
    )
    return _Result(target, note if misfits else None)
