"""Figures of a whole dataset: its speakers, its vowel space, and one speaker's murmur."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.figure import Figure

from polezero_fast.annotations.phone_sets import is_nasal
from polezero_fast.audio.reader import open_audio
from polezero_fast.errors import PolezeroError
from polezero_fast.export.speakers import speaker_table
from polezero_fast.export.tables import selected, token_estimates
from polezero_fast.features.frames import read_span
from polezero_fast.features.polezero.fitting import DB_PER_NEPER
from polezero_fast.features.spectra.keyframes import Groups
from polezero_fast.features.spectra.power import grid_hz
from polezero_fast.kernels.lanes import WIDTH, unpack
from polezero_fast.kernels.resample import PASSBAND
from polezero_fast.plots import tokens as draw
from polezero_fast.plots.style import literal
from polezero_fast.store.dataset import Dataset, new_place

Labels = str | Iterable[str] | None
_MOST_FRAMES, _MOST_PANELS, _MOST_ENVELOPES = 2_000_000, 6, 400


def draw_speakers(figure: Figure, dataset: Dataset, labels: Labels, speaker: str | None) -> None:
    """A panel for each label. Without ``labels``, for the nasals or else the commonest."""
    table = _of_speaker(_roots(dataset, labels), speaker)
    counts, names = Counter(table["label"].to_pylist()), set(draw.speaker_names(table))
    shown = [label for label, _ in counts.most_common()]
    if labels is None:
        shown = (list(filter(is_nasal, shown)) or shown)[:3]
    if len(shown) > _MOST_PANELS:
        raise PolezeroError(f"{len(shown)} labels cannot be shown. Choose up to {_MOST_PANELS}.")
    panels = figure.subplots(1, len(shown), sharex=True, sharey=True, squeeze=False)[0]
    for label, ax in zip(sorted(shown, key=str), panels, strict=True):
        own = pc.is_null(table["label"]) if label is None else pc.equal(table["label"], label)
        draw.speakers(table.filter(own), ax=ax, names=names)
        ax.set_ylabel("Speaker" if ax is panels[0] else "")
        ax.set_autoscalex_on(True)
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False
    )
    figure.set_size_inches(max(7.2, 3.2 * len(shown)), max(3, 1.4 + 0.17 * len(names)))


def draw_vowels(figure: Figure, dataset: Dataset, labels: Labels, speaker: str | None) -> None:
    """The vowel space of these labels."""
    if labels is None and not dataset.selection.labels:
        raise PolezeroError("A vowel space needs its vowels. Name them, as in --labels IY,AA,UW.")
    tokens = _of_speaker(pa.concat_tables(token_estimates(dataset, labels)), speaker)
    draw.vowels(tokens, ax=figure.add_subplot()).set_title(literal(speaker or ""))
    figure.set_size_inches(6, 4.8)


def draw_murmur(figure: Figure, dataset: Dataset, labels: Labels, speaker: str | None) -> None:
    """One speaker's mean envelope and roots, in a panel for each nasal."""
    tokens = _of_speaker(pa.concat_tables(token_estimates(dataset, labels)), speaker)
    if len(names := sorted(set(draw.speaker_names(tokens)))) != 1:
        raise PolezeroError(
            f"A murmur is one speaker's, and {len(names)} were found. Name one with --speaker, "
            f"such as {names[0]}."
        )
    found = sorted(set(tokens["label"].to_pylist()))
    shown = list(filter(is_nasal, found)) or found if labels is None else found
    if len(shown) > _MOST_PANELS:
        raise PolezeroError(f"{len(shown)} labels cannot be shown. Choose up to {_MOST_PANELS}.")
    for label, (ax,) in zip(shown, figure.subplots(len(shown), squeeze=False), strict=True):
        own = tokens.filter(pc.equal(tokens["label"], label))
        pooled = speaker_table([own], dataset.settings)
        envelopes = _envelopes(dataset, own[:: 1 + len(own) // _MOST_ENVELOPES])
        draw.murmur(
            *envelopes,
            own.filter(own["is_murmur"]) if pc.any(own["is_murmur"]).as_py() else own,
            pooled,
            ax,
        )
        ax.set_title(literal(f"{names[0]}: {label}, {len(own)} tokens"))
    figure.set_figheight(0.6 + 3.2 * len(shown))


def _roots(dataset: Dataset, labels: Labels) -> pa.Table:
    """The tokens' estimates or, where the dataset has none, its frames."""
    roots = [n for n in dataset.columns if n.startswith(("pole", "zero")) and "bw" not in n]
    if not roots:
        raise PolezeroError(
            f"{dataset.folder} has no pole columns. Extract it with --features polezero."
        )
    annotated = any(one.recording.annotation for one in dataset.recordings.values())
    if dataset.has_estimates and annotated:
        return pa.concat_tables(token_estimates(dataset, labels))
    every = 1 + dataset.rows // _MOST_FRAMES
    tables = selected(dataset.tables(["recording", "speaker", "label", *roots]), labels)
    return pa.concat_tables(table[::every] for table in tables)


def _of_speaker(table: pa.Table, speaker: str | None) -> pa.Table:
    if speaker is None:
        return table
    owners = pc.coalesce(table["speaker"], table["recording"])
    if not len(own := table.filter(pc.equal(owners, speaker))):
        some = ", ".join(owners.unique().to_pylist()[:10])
        raise PolezeroError(f"No token is of the speaker {speaker!r}. Choose one such as: {some}.")
    return own


def _envelopes(dataset: Dataset, tokens: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """The frequencies in the band, and each token's envelope there, in dB, at its midpoint."""
    settings, excerpts = dataset.settings, []
    if settings.auto_ceiling:
        settings = replace(settings, ceiling_hz=int(pc.min(tokens["ceiling_hz"]).as_py()))
    rows = tokens.select(["recording", "segment_start_s", "segment_end_s"]).to_pylist()
    changed = set(dataset.changed_files())
    for name, own in groupby(rows, lambda row: row["recording"]):
        recording = dataset.recordings[name].recording
        if recording.path in changed:
            raise PolezeroError(
                f"{recording.path} has moved or changed. {new_place(dataset.folder)}"
            )
        with open_audio(recording.path, recording.channel) as reader:
            for row in own:
                middle_s = (row["segment_start_s"] + row["segment_end_s"]) / 2
                time_s = min(middle_s, reader.info.duration_s - settings.window_s)
                span = time_s, max(time_s, settings.window_s / 2) + settings.hop_s
                audio = read_span(reader, span, settings)
                excerpts.append(replace(audio, frames=audio.frames[:1]))
    groups, hz = Groups(excerpts, settings), grid_hz(settings)
    envelopes = unpack(groups.envelopes, len(groups.envelopes) * WIDTH)[groups.places]
    inside = hz < PASSBAND * settings.ceiling_hz
    return hz[inside], DB_PER_NEPER * envelopes[:, inside]
