"""From a corpus to a picture file."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow.compute as pc
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from polezero_fast.arguments import checked
from polezero_fast.audio.reader import open_audio
from polezero_fast.corpus.options import CorpusOptions
from polezero_fast.corpus.recording import Recording
from polezero_fast.corpus.segments import Segment, Selection, no_such_label, read_segments
from polezero_fast.corpus.sources import Corpus, listed
from polezero_fast.errors import PolezeroError
from polezero_fast.features.frames import read_span
from polezero_fast.features.settings import Settings, check_choice
from polezero_fast.pipeline.ceilings import with_ceilings
from polezero_fast.pipeline.loading import LoadedCorpus
from polezero_fast.pipeline.plan import Piece, probe
from polezero_fast.pipeline.temporary import as_dataset
from polezero_fast.plots import speech
from polezero_fast.plots.corpus import draw_murmur, draw_speakers, draw_vowels
from polezero_fast.plots.names import PLOT_KINDS
from polezero_fast.plots.style import literal, save
from polezero_fast.store.dataset import Dataset, is_dataset, new_place
from polezero_fast.store.files import FilePath
from polezero_fast.store.outputs import PICTURE, check_output

_SHOWN_S, _CONTEXT_S = 3.0, 0.25
_OF_DATASETS = {"speakers": draw_speakers, "vowels": draw_vowels, "murmur": draw_murmur}


@checked
def plot(
    corpus: Corpus,
    output: FilePath,
    kind: str | None = None,
    *,
    recording: str | None = None,
    speaker: str | None = None,
    start_s: float | None = None,
    end_s: float | None = None,
    time_s: float | None = None,
    labels: str | Iterable[str] | None = None,
    tier: str | None = None,
    channel: int | str | None = None,
    speaker_folder: int | None = None,
    annotations: FilePath | None = None,
    jobs: int | None = None,
    progress: bool = False,
    preset: str | Settings | None = None,
    **settings: Any,
) -> dict[str, str]:
    """Draw a picture into a PNG, SVG or PDF file.

    Args:
        corpus: Recordings, or a dataset.
        output: The file.
        kind: Of one recording, ``"spectrogram"`` (the default), ``"frame"`` (given a time) or
            ``"zplane"``. Of several, ``"speakers"`` (the default), ``"vowels"`` or ``"murmur"``.
        recording: The name of the one to show, if the corpus has several.
        speaker: For the last three kinds, show only this speaker's tokens.
        start_s, end_s: Of a spectrogram.
        time_s: Of a frame.
        labels: The tokens to show or, in one recording, to show the longest of.
        tier, channel, speaker_folder, annotations, jobs, progress, preset, settings: As for
            ``extract_corpus``.

    Returns:
        Why each recording was left out of a picture of several, by name, as for ``export``.
    """
    check_output(output, PICTURE)
    corpus = listed(corpus)
    options = CorpusOptions(tier, channel, speaker_folder, annotations, jobs, progress=progress)
    found = [
        r for r in LoadedCorpus.open(corpus, options).recordings if recording in (None, r.name)
    ]
    kind = kind or ("speakers" if len(found) > 1 else "spectrogram" if time_s is None else "frame")
    check_choice("kind", kind, PLOT_KINDS)
    figure = Figure(figsize=(7.2, 4), layout="constrained")
    left_out: dict[str, str] = {}
    if kind in _OF_DATASETS:
        with as_dataset(corpus, labels, options, preset, settings) as (dataset, left_out):
            _OF_DATASETS[kind](figure, dataset, labels, speaker)
    elif not found:
        raise PolezeroError(f"The corpus has no recording named {recording!r}. Check the name.")
    elif len(found) != 1:
        raise PolezeroError(
            f"A {kind} shows one recording, and {len(found)} were found. Name one with --recording."
        )
    else:
        stored = Dataset(str(corpus[0])) if is_dataset(corpus[0]) else None
        if stored and not Path(found[0].path).exists():
            raise PolezeroError(f"{found[0].path} has moved or is gone. {new_place(corpus[0])}")
        chosen = Settings.of(preset or (stored.settings if stored else None), **settings)
        whole = probe(found[0], chosen)
        if whole.failure is not None:
            raise PolezeroError(whole.failure)
        chosen = Settings.of(_with_ceiling(chosen, whole, stored), features="polezero")
        _draw(
            figure.add_subplot(),
            kind,
            whole,
            chosen,
            Selection.of(labels, tier),
            start_s,
            end_s,
            time_s,
        )
    save(figure, output)
    return left_out


def _with_ceiling(settings: Settings, whole: Piece, dataset: Dataset | None) -> Settings:
    """The settings with an automatic ceiling settled: as the dataset has it, if it does."""
    if not settings.auto_ceiling:
        return settings
    stored = dataset is not None and dataset.settings.auto_ceiling
    for table in dataset.tables(["recording", "ceiling_hz"]) if dataset and stored else ():
        if (row := pc.index(table["recording"], whole.recording.name).as_py()) >= 0:
            return Settings.of(settings, ceiling_hz=table["ceiling_hz"][row].as_py())
    return Settings.of(settings, ceiling_hz=with_ceilings([whole], settings, 1)[0].ceiling_hz)


def _draw(
    ax: Axes,
    kind: str,
    whole: Piece,
    settings: Settings,
    selection: Selection,
    start_s: float | None,
    end_s: float | None,
    time_s: float | None,
) -> None:
    recording, rate = whole.recording, whole.info.sample_rate
    segments = _segments(recording, selection, rate)
    first_s, last_s = recording.start_s, min(recording.start_s + _SHOWN_S, whole.info.duration_s)
    if selection.labels:
        matching = [segment for segment in segments if selection.matches(segment.label)]
        if not matching:
            raise PolezeroError(no_such_label(selection.labels[0], (s.label for s in segments)))
        longest = max(matching, key=lambda segment: segment.end_s - segment.start_s)
        first_s, last_s = longest.start_s - _CONTEXT_S, longest.end_s + _CONTEXT_S
    if time_s is not None:
        first_s, last_s = time_s - _CONTEXT_S, time_s + _CONTEXT_S
    if start_s is not None:
        first_s, last_s = start_s, start_s + _SHOWN_S
    last_s = last_s if end_s is None else end_s
    if not last_s - first_s <= speech.MAX_SECONDS:
        raise PolezeroError(f"A picture shows at most {speech.MAX_SECONDS} s. Give a nearer end.")
    with open_audio(recording.path, recording.channel) as reader:
        audio = read_span(reader, (first_s, last_s), settings)
    excerpt = replace(audio, frames=whole.recording_frames(settings))
    if kind == "spectrogram":
        intervals = [(s.start_s, s.end_s, s.label) for s in segments]
        speech.spectrogram(
            excerpt, rate, first_s, last_s, labels=intervals, settings=settings, ax=ax
        )
    else:
        draw = speech.frame if kind == "frame" else speech.zplane
        middle_s = (first_s + last_s) / 2
        draw(excerpt, rate, middle_s, settings=settings, ax=ax)
        here = [s.label for s in segments if s.label and s.start_s <= middle_s < s.end_s]
        ax.set_title(literal(", ".join([recording.name, *here, ax.get_title()])))


def _segments(recording: Recording, selection: Selection, rate: int) -> list[Segment]:
    try:
        return read_segments(recording, selection.tier, rate)
    except PolezeroError as error:
        if selection.labels or selection.tier:
            raise
        if recording.annotation:
            logging.getLogger(__name__).warning("Drawn without labels: %s", error)
        return []
