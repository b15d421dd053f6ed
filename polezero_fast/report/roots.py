"""The formants and anti-formants that a case page shows. No ratio depends on them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np
from matplotlib.figure import Figure

from polezero_fast.corpus.audio import open_audio
from polezero_fast.corpus.recording import Recording
from polezero_fast.features.arrow import as_numpy
from polezero_fast.features.columns import resonance_names
from polezero_fast.features.measure import measure
from polezero_fast.features.passages import Span, read_span, within
from polezero_fast.features.settings import Settings
from polezero_fast.plots.style import COLOURS, ROOT_WORDS

Histograms = Mapping[str, Sequence[int] | np.ndarray]

_COLUMNS = (*resonance_names("pole", 3)[::2], *resonance_names("zero", 3)[::2])
_EDGES_HZ = np.arange(0, 4001, 50)
_SETTINGS = Settings(hop_s=0.005)
_MOST_SPANS = 400


def root_histograms(spans: Sequence[tuple[Recording, Span]]) -> Histograms:
    """How many frames of these spans have each of the first poles and zeros in each 50 Hz."""
    excerpts = []
    ordered = sorted(spans[:: 1 + len(spans) // _MOST_SPANS], key=lambda s: (s[0].name, s[1]))
    for recording, own in groupby(ordered, lambda span: span[0]):
        with open_audio(recording.path, recording.channel) as reader:
            excerpts += [within(read_span(reader, *span), _SETTINGS, *span) for _, span in own]
    table = measure(excerpts, _SETTINGS)
    return {name: np.histogram(as_numpy(table[name]), _EDGES_HZ)[0] for name in _COLUMNS}


def root_distributions(sides: Mapping[str, Histograms]) -> Figure:
    """Draw each side's histograms, one panel for each pole and zero."""
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    hz = (_EDGES_HZ[1:] + _EDGES_HZ[:-1]) / 2
    for name, ax in zip(_COLUMNS, figure.subplots(2, 3).flat, strict=True):
        curves = {side: _density(counts[name]) for side, counts in sides.items()}
        for (side, curve), dashes, colour in zip(
            curves.items(), ("-", "--"), COLOURS, strict=False
        ):
            ax.plot(hz, curve, dashes, color=colour, label=side)
        both = np.sum(list(curves.values()), axis=0)
        top_hz = hz[np.searchsorted(both.cumsum(), 0.99 * both.sum())] + 300
        title = f"{ROOT_WORDS[name[:4]]} {name[4]}"
        ax.set(title=title, xlabel="Hz", yticks=[], xlim=(0, min(top_hz, hz[-1])), ylim=(0, None))
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False
    )
    return figure


def _density(counts: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.convolve(counts, [0.25, 0.5, 0.25], "same") / max(sum(counts), 1)
