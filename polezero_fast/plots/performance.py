"""DET plots, Tippett plots and distributions of roots, for the reports."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from scipy.special import ndtri

from polezero_fast.arguments import checked
from polezero_fast.errors import PolezeroError
from polezero_fast.plots.style import COLOURS, axes, literal, save
from polezero_fast.scores.metrics import Hull, checked_scores
from polezero_fast.store.files import FilePath

Classes = tuple["ArrayLike", "ArrayLike"]  # target and non-target log10 LRs
Curves = Mapping[str, Classes]  # by the name of their system

PLOT_FILES = ("det.svg", "det.png", "tippett.svg", "tippett.png")

_DET_PERCENTS = (1, 0.1, 0.01, 0.001, 1e-4, 1e-5, 5, 20, 40, 60, 10, 2, 0.5, 0.2, 80, 50, 30)
_MOST_STEPS = 1000
# Their lengths share no factor, so no two of 45 curves are alike even in black and white.
_DASHES = ("-", "--", "-.", ":", (0, (5, 1.5, 1, 1.5, 1, 1.5)))
_MARKERS = "os^DvPX*<"


@checked
def det(
    curves: Curves | Classes | ArrayLike,
    nontarget: ArrayLike | Axes | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a DET plot: misses against false alarms, on normal-deviate scales.

    Each curve follows the ROC's convex hull, and crosses the diagonal at its EER. Each axis stops
    at one error in the number of trials, since no lower rate was measured.

    Args:
        curves: ``{name: (target, nontarget)}``, or one system's target scores.
        nontarget: That one system's non-target scores.
        ax: Where to draw. By default, on a new pyplot figure.

    Example:
        >>> det([1, 2, 3, -1], [0, -2, -3, -4], ax=Figure().add_subplot()).get_ylabel()
        'Misses (%)'
    """
    systems, ax = _arguments(curves, nontarget, ax)
    floors = np.array([[min(1 / len(c), 0.5) for c in pair[::-1]] for pair in systems.values()])
    top = 0.6 if floors.max() < 0.2 else 0.9
    for n, (name, classes) in enumerate(systems.items()):
        corners = Hull.of(*classes).rates()[::-1]
        # Denser near the corners, where the scales stretch most.
        between = (1 - np.cos(np.linspace(0, np.pi, 100))) / 2
        rates = np.array([(c[:-1, None] + np.diff(c)[:, None] * between).ravel() for c in corners])
        shown = rates[:, ((rates >= floors[n, :, None] * (1 - 1e-9)) & (rates < 0.999)).all(axis=0)]
        label = literal(name)
        if not shown.size:
            label = f"{label} (too few errors)".strip()
        ax.plot(*ndtri(shown), label=label, **_style(n, len(systems)))
    for axis, floor in zip((ax.xaxis, ax.yaxis), floors.min(axis=0), strict=True):
        percents = _det_ticks(floor, top)
        labels = [np.format_float_positional(percent, trim="-") for percent in percents]
        axis.set_ticks(ndtri(np.array(percents) / 100), labels)
    (left, bottom), end = ndtri(floors.min(axis=0)), ndtri(top)
    ax.axline((0, 0), slope=1, color="0.8", linewidth=0.8, zorder=0)
    ax.set(xlim=(left, end), ylim=(bottom, end), xlabel="False alarms (%)", ylabel="Misses (%)")
    return _finished(ax, "upper right")


@checked
def tippett(
    curves: Curves | Classes | ArrayLike,
    nontarget: ArrayLike | Axes | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a Tippett plot: how the log10 likelihood ratios of each kind of trial are spread.

    The rising curve is the share of target trials at or below a value, and the falling curve the
    share of non-target trials at or above it. What lies on the wrong side of 0 is misleading
    evidence. The arguments are as for ``det``, but the scores must be log10 LRs.
    """
    systems, ax = _arguments(curves, nontarget, ax)
    finite = np.concatenate([c[np.isfinite(c)] for pair in systems.values() for c in pair])
    low, high = (finite.min(), finite.max()) if len(finite) else (0, 0)
    margin = 0.01 * (high - low) or 1
    for n, (name, (same, different)) in enumerate(systems.items()):
        rising, falling = (_style(n, len(systems)) for _ in range(2))
        rising["label"] = literal(name)
        if len(systems) == 1:
            rising["label"] = f"{literal(name)} same speaker".strip()
            falling |= {"label": f"{literal(name)} different speakers".strip(), "linestyle": "--"}
        for values, style in ((np.sort(same), rising), (np.sort(different)[::-1], falling)):
            kept = np.unique(np.linspace(0, len(values) - 1, _MOST_STEPS).astype(int))
            steps = values[np.r_[0, kept]].clip(low - 2 * margin, high + 2 * margin)
            shares = np.r_[0, (kept + 1) / len(values)]
            ax.plot(steps.repeat(2)[1:], shares.repeat(2)[:-1], **style)
    ax.axvline(0, color="0.6", linewidth=0.8, zorder=0)
    ax.set(
        xlim=(low - margin, high + margin),
        ylim=(0, 1),
        xlabel="log$_{10}$ likelihood ratio",
        ylabel="Cumulative share of trials",
    )
    return _finished(ax, "center left")


def det_and_tippett(curves: Curves) -> Figure:
    """Side by side, under one legend."""
    figure = Figure(figsize=(9, 4.1), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(1, 1.25))
    det(curves, ax=left)
    tippett(curves, ax=right)
    if len(curves) > 1:
        _legend_below(figure, left)
    return figure


def write_plots(curves: Curves, folder: FilePath, prefix: str = "") -> None:
    """Write det.svg, det.png, tippett.svg and tippett.png, with ``prefix`` before each name."""
    for draw, width in ((det, 4.8), (tippett, 6.0)):
        figure = Figure(figsize=(width, 4.4), layout="constrained")
        ax = draw(curves, ax=figure.add_subplot())
        if len(curves) > 1:
            _legend_below(figure, ax)
        for name in PLOT_FILES:
            if name.startswith(draw.__name__):
                save(figure, Path(folder, prefix + name))


def _arguments(
    curves: Curves | Classes | ArrayLike, second: ArrayLike | Axes | None, ax: Axes | None
) -> tuple[dict[str, tuple[np.ndarray, np.ndarray]], Axes]:
    if isinstance(second, Axes):  # it takes the second place after a mapping
        second, ax = None, second
    pairs: Any = curves
    if not isinstance(curves, Mapping):
        pairs = {"": curves if second is None else (curves, second)}
    if not pairs or any(len(pair) != 2 or np.ndim(pair[0]) == 0 for pair in pairs.values()):
        raise PolezeroError("Give target and non-target scores, or {name: (target, nontarget)}.")
    return {name: (checked_scores(a), checked_scores(b)) for name, (a, b) in pairs.items()}, axes(
        ax
    )


def _style(n: int, count: int) -> dict[str, Any]:
    """The same in both plots, so that they can share a legend."""
    style = {"color": COLOURS[n % len(COLOURS)], "linestyle": _DASHES[n % len(_DASHES)]}
    if count == 1:
        return style
    return style | {
        "marker": _MARKERS[n % len(_MARKERS)],
        "markevery": (0.15 * n / count, 0.15),
        "markersize": 5,
        "markerfacecolor": "white",
    }


def _det_ticks(floor: float, top: float) -> list[float]:
    """As many as have room, in order of preference."""
    room, kept = (ndtri(top) - ndtri(floor)) / 10, list[float]()
    for percent in _DET_PERCENTS:
        apart = abs(ndtri(np.array(kept) / 100) - ndtri(percent / 100))
        if floor <= percent / 100 <= top and (apart > room).all():
            kept.append(percent)
    return sorted(kept)


def _finished(ax: Axes, place: Any) -> Axes:
    ax.grid(color="0.92")
    if lines := _labelled(ax):
        ax.legend(lines, [line.get_label() for line in lines], loc=place, handlelength=3.5)
    return ax


def _labelled(ax: Axes) -> list[Any]:
    """Matplotlib would pass over a system whose name begins with an underscore."""
    return [line for line in ax.lines if not str(line.get_label()).startswith("_child")]


def _legend_below(figure: Figure, source: Axes) -> None:
    for ax in figure.axes:
        if legend := ax.get_legend():
            legend.remove()
    lines = _labelled(source)
    labels = [line.get_label() for line in lines]
    column_inches, row_inches = 0.8 + 0.075 * max(map(len, labels)), 0.22
    columns = int(np.clip(figure.get_figwidth() // column_inches, 1, len(labels)))
    figure.set_figheight(figure.get_figheight() + row_inches * np.ceil(len(labels) / columns))
    figure.legend(
        lines, labels, loc="outside lower center", ncols=columns, frameon=False, handlelength=3.5
    )
