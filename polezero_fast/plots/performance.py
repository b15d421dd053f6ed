"""DET plots, Tippett plots and distributions of roots, for the reports."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import cycle, product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from polezero_fast.plots.style import COLOURS, ROOT_WORDS, literal
from polezero_fast.scores.metrics import Hull
from polezero_fast.verification.tokens import SHOWN
from polezero_fast.verification.training import ROOT_BIN_HZ

# Target and non-target log10 LRs, by the name of their system.
Curves = Mapping[str, tuple[np.ndarray, np.ndarray]]

_DET_TICKS = (0.1, 0.5, 1, 2, 5, 10, 20, 40, 60)
_MOST_STEPS = 1000
# The DET and Tippett plots share one legend, so they must share these.
_LINE_STYLES = list(product(("-", "--", ":"), COLOURS))


def det(curves: Curves, ax: Axes) -> None:
    """Misses against false alarms on normal-deviate scales, along the ROC's convex hull."""
    for (name, classes), (dashes, colour) in zip(curves.items(), cycle(_LINE_STYLES), strict=False):
        corners = Hull.of(*classes).rates()
        along = np.linspace(0, len(corners[0]) - 1, 60 * len(corners[0]))
        misses, false_alarms = (
            np.interp(along, range(len(c)), c).clip(1e-6, 1 - 1e-6) for c in corners
        )
        ax.plot(ndtri(false_alarms), ndtri(misses), dashes, color=colour, label=literal(name))
    ticks = ndtri(np.array(_DET_TICKS) / 100)
    ax.plot(ticks, ticks, color="0.8", linewidth=0.8, zorder=0)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks(ticks, [f"{tick:g}" for tick in _DET_TICKS])
    ax.set(xlim=ticks[[0, -1]], ylim=ticks[[0, -1]], xlabel="False alarms (%)", ylabel="Misses (%)")
    ax.grid(color="0.92")


def tippett(curves: Curves, ax: Axes) -> None:
    """Rising: the share of targets at or below a value. Falling: of non-targets at or above it."""
    for (target, nontarget), (dashes, colour) in zip(
        curves.values(), cycle(_LINE_STYLES), strict=False
    ):
        for values in (np.sort(target), np.sort(nontarget)[::-1]):
            kept = np.unique(np.linspace(0, len(values) - 1, _MOST_STEPS).astype(int))
            shares = np.r_[0, (kept + 1) / len(values)]
            ax.step(np.r_[values[0], values[kept]], shares, dashes, where="post", color=colour)
    reach = np.clip(
        np.percentile(abs(np.concatenate([c for pair in curves.values() for c in pair])), 99), 2, 10
    )
    ax.axvline(0, color="0.6", linewidth=0.8, zorder=0)
    ax.set(
        xlim=(-reach, reach),
        ylim=(0, 1),
        xlabel="log$_{10}$ likelihood ratio",
        ylabel="Cumulative share of trials",
    )
    ax.grid(color="0.92")


def det_and_tippett(curves: Curves) -> Figure:
    """Side by side, under one legend."""
    figure = Figure(figsize=(9, 4.2 + 0.08 * len(curves)), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(1, 1.25))
    det(curves, left)
    tippett(curves, right)
    figure.legend(loc="outside lower center", ncols=min(4, len(curves)), frameon=False)
    return figure


def root_distributions(
    reference: Mapping[str, list[int]], sides: Mapping[str, Mapping[str, list[int]]]
) -> Figure:
    """Each side's first poles and zeros, over the reference population's."""
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    for name, ax in zip(SHOWN, figure.subplots(2, 3).flat, strict=True):
        hz = ROOT_BIN_HZ * (np.arange(len(reference[name])) + 0.5)
        ax.fill_between(hz, _density(reference[name]), color="0.82", label="reference population")
        for (side, counts), dashes, colour in zip(
            sides.items(), ("-", "--"), COLOURS, strict=False
        ):
            ax.plot(hz, _density(counts[name]), dashes, color=colour, label=side)
        shown = sum(_density(counts[name]) for counts in (reference, *sides.values()))
        top_hz = hz[np.searchsorted(np.cumsum(shown), 0.99 * np.sum(shown))] + 300
        ax.set(
            title=f"{ROOT_WORDS[name[:4]]} {name[4]}",
            xlabel="Hz",
            yticks=[],
            xlim=(0, min(top_hz, hz[-1])),
            ylim=(0, None),
        )
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    return figure


def _density(counts: list[int]) -> np.ndarray:
    return np.convolve(counts, [0.25, 0.5, 0.25], "same") / max(sum(counts), 1)
