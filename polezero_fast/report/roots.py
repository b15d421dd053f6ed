"""The formants and anti-formants that a case page shows. No ratio depends on them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np
from matplotlib.figure import Figure

from polezero_fast.audio.reader import open_audio
from polezero_fast.corpus.recording import Recording
from polezero_fast.features.arrow import as_numpy
from polezero_fast.features.columns import resonance_names
from polezero_fast.features.frames import Span, read_span
from polezero_fast.features.measure import measure
from polezero_fast.features.resonances.murmurs import KINDS
from polezero_fast.features.settings import Settings
from polezero_fast.plots.style import COLOURS, ROOT_WORDS

Histograms = Mapping[str, Sequence[int] | np.ndarray]

_EDGES_HZ = np.arange(0, 4001, 50)
_SETTINGS = Settings(hop_s=0.005)
_MOST_SPANS = 400


def root_histograms(spans: Sequence[tuple[Recording, Span]]) -> Histograms:
    """How many poles, and how many zeros, the frames of these spans have in each 50 Hz.

    Columns are pooled, since one faint root more or less renumbers the rest of a nasal's.
    """
    excerpts = []
    ordered = sorted(spans[:: 1 + len(spans) // _MOST_SPANS], key=lambda s: (s[0].name, s[1]))
    for recording, own in groupby(ordered, lambda span: span[0]):
        with open_audio(recording.path, recording.channel) as reader:
            excerpts += [read_span(reader, span, _SETTINGS) for _, span in own]
    table = measure(excerpts, _SETTINGS)
    counts = {}
    for kind in KINDS:
        hz = [as_numpy(table[name]) for name in resonance_names(kind, _SETTINGS.poles // 2)[::2]]
        counts[kind] = np.histogram(hz, _EDGES_HZ)[0]
    return counts


def root_distributions(sides: Mapping[str, Histograms]) -> Figure:
    """Draw each side's histograms, in one panel for the poles and one for the zeros."""
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    hz = (_EDGES_HZ[1:] + _EDGES_HZ[:-1]) / 2
    for kind, ax in zip(KINDS, figure.subplots(2, sharex=True), strict=True):
        for (side, counts), dashes, colour in zip(
            sides.items(), ("-", "--"), COLOURS, strict=False
        ):
            ax.plot(hz, _density(counts[kind]), dashes, color=colour, label=side)
        ax.set(ylabel=f"{ROOT_WORDS[kind]}s", yticks=[], xlim=(0, _EDGES_HZ[-1]), ylim=(0, None))
    ax.set_xlabel("Hz")
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False
    )
    return figure


def _density(counts: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.convolve(counts, [0.25, 0.5, 0.25], "same") / max(sum(counts), 1)
