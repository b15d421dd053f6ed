"""Pictures of many tokens. Each draws on a matplotlib Axes and returns it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from itertools import cycle, product

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from polezero_fast.arguments import checked
from polezero_fast.errors import PolezeroError
from polezero_fast.features.arrow import as_numpy
from polezero_fast.plots.style import COLOURS, ROOT_COLOURS, ROOT_MARKS, ROOT_WORDS, axes, literal

MAX_ROWS = 200
_MOST_POINTS = 4000
# Where a vowel's label is tried, in its own sizes from the median.
_LABEL_STEPS = sorted(product(range(-3, 4), repeat=2), key=lambda step: abs(complex(*step)))


@checked
def speakers(table: pa.Table, *, ax: Axes | None = None, names: Iterable[str] = ()) -> Axes:
    """Draw box plots of the first three formants and anti-formants, a row for each speaker.

    They show the median, the quartiles, and the 10th and 90th percentiles. ``table`` holds frames
    or tokens. Labels are never pooled: with several, each speaker has a row for each. A recording
    without a speaker counts as one, and ``names`` get a row even if the table lacks them.
    """
    ax, labels = axes(ax), _texts(table, "label")
    owners = speaker_names(table)
    if len(set(labels)) > 1:
        owners = [f"{owner} {label}" for owner, label in zip(owners, labels, strict=True)]
    groups = dict(sorted((dict.fromkeys(names, np.empty(0, int)) | _rows_of(owners)).items()))
    if not 0 < len(groups) <= MAX_ROWS:
        raise PolezeroError(
            f"{len(groups)} rows cannot be shown. Give 1 to {MAX_ROWS} speakers and labels."
        )
    for kind, side in (("pole", -1), ("zero", 1)):
        boxes = []
        for number in (1, 2, 3):
            column = _column(table, f"{kind}{number}_hz")
            for place, rows in enumerate(groups.values()):
                if len(hz := column[rows][np.isfinite(column[rows])]):
                    y = place + side * (0.2 + 0.09 * (number % 2 * 2 - 1))
                    boxes.append([y, *np.percentile(hz, [10, 25, 50, 75, 90])])
        y, lowest, low, median, high, highest = np.reshape(boxes, (-1, 6)).T
        ax.hlines(y, lowest, highest, ROOT_COLOURS[kind], linewidth=0.5)
        ax.hlines(
            y, low, high, ROOT_COLOURS[kind], linewidth=2, label=f"{ROOT_WORDS[kind]}s 1 to 3"
        )
        ax.plot(median, y, "|", color="black", markersize=3.5)
    for place in range(0, len(groups), 2):
        ax.axhspan(place - 0.5, place + 0.5, color="0.95", zorder=0, linewidth=0)
    ax.set_yticks(range(len(groups)), [literal(name) for name in groups], fontsize="small")
    ax.set(
        xlabel="Frequency (Hz)", ylabel="Speaker", ylim=(len(groups) - 0.5, -0.5), xlim=(0, None)
    )
    ax.tick_params(top=len(groups) > 20, labeltop=len(groups) > 20)
    ax.grid(axis="x", color="0.85", linewidth=0.5)
    ax.set_axisbelow(True)
    if len(set(labels)) == 1:
        ax.set_title(literal(labels[0]))
    return ax


@checked
def vowels(tokens: pa.Table, *, ax: Axes | None = None) -> Axes:
    """Draw a vowel space: each token's F1 and F2, with each label at its median.

    A label's ellipse reaches one standard deviation of the four fifths of tokens nearest to that.
    """
    ax, points = axes(ax), np.c_[_column(tokens, "pole2_hz"), _column(tokens, "pole1_hz")]
    found, every = np.isfinite(points).all(axis=1), 1 + len(tokens) // _MOST_POINTS
    if not found.any():
        raise PolezeroError("No token has both F1 and F2. Choose labels of vowels.")
    points, labels = points[found], np.array(_texts(tokens, "label"))[found].tolist()
    circle = np.exp(2j * np.pi * np.linspace(0, 1, 73)).view(float).reshape(-1, 2)
    low, high = np.percentile(points, [1, 99], axis=0) + np.array([(-100, -50), (100, 50)])
    written, size = [np.zeros(2)], (high - low) / [17, 22]  # about the room that a label takes
    for (label, rows), colour in zip(
        sorted(_rows_of(labels).items()), cycle(COLOURS), strict=False
    ):
        own, centre = points[rows], np.median(points[rows], axis=0)
        ax.plot(*own[::every].T, ".", color=colour, markersize=3, alpha=0.35, markeredgewidth=0)
        if len(own) >= 5:
            distances = np.hypot(*np.log(own / centre).T)
            near = own[distances <= np.percentile(distances, 80)]
            shape = np.linalg.cholesky(np.cov(near.T) + np.eye(2))
            ax.plot(*(centre + circle @ shape.T).T, color=colour, linewidth=1)
        places = (centre + size * step for step in _LABEL_STEPS)
        place = next(
            (p for p in places if (abs(p - written) >= 0.99 * size).any(axis=1).all()), centre
        )
        written.append(place)
        ax.plot(
            *np.c_[centre, place], "-o", color=colour, linewidth=0.7, markersize=3, markevery=[0]
        )
        style = {
            "color": colour,
            "weight": "bold",
            "path_effects": [withStroke(linewidth=2.5, foreground="white")],
        }
        ax.text(place[0], place[1], literal(label), style, ha="center", va="center")
    ax.set(xlabel="F2 (Hz)", ylabel="F1 (Hz)", xlim=(high[0], low[0]), ylim=(high[1], low[1]))
    return ax


def murmur(
    hz: np.ndarray, envelopes_db: np.ndarray, tokens: pa.Table, speaker: pa.Table, ax: Axes
) -> Axes:
    """Draw the mean of tokens' envelopes, a speaker's roots on it, and the spread of both."""
    mean, spread = envelopes_db.mean(axis=0), envelopes_db.std(axis=0)
    ax.fill_between(
        hz, mean - spread, mean + spread, color="0.88", linewidth=0, label="± 1 SD over tokens"
    )
    ax.plot(hz, mean, color="black", label="mean envelope")
    for kind, side in (("pole", 1), ("zero", -1)):
        names = [n for n in speaker.schema.names if n.startswith(kind) and n.count("_") == 1]
        names = [n for n in names if n.endswith("_hz") and speaker[n][0].is_valid]
        centres = [speaker[name][0].as_py() for name in names]
        ax.errorbar(
            centres,
            np.interp(centres, hz, mean + side * (spread + 3)),
            xerr=[np.nanstd(_column(tokens, name)) for name in names],
            markersize=8,
            markeredgewidth=2,
            elinewidth=1,
            capsize=2,
            label=f"{ROOT_WORDS[kind]} ± 1 SD",
            **ROOT_MARKS[kind],
        )
    ax.set(xlabel="Frequency (Hz)", ylabel="Level (dB re the mean)", xlim=(0, hz[-1]))
    ax.legend(loc="upper right", frameon=False, fontsize="small")
    return ax


def speaker_names(table: pa.Table) -> list[str]:
    """Each row's speaker or, without one, its recording."""
    return [
        a or b for a, b in zip(_texts(table, "speaker"), _texts(table, "recording"), strict=True)
    ]


def _texts(table: pa.Table, name: str) -> list[str]:
    if name not in table.schema.names:
        return [""] * len(table)
    return [text or "" for text in table[name].to_pylist()]


def _column(table: pa.Table, name: str) -> np.ndarray:
    if name not in table.schema.names:
        return np.full(len(table), np.nan)
    return as_numpy(table[name].cast(pa.float64()))


def _rows_of(keys: Iterable[str]) -> dict[str, np.ndarray]:
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        rows[key].append(row)
    return {key: np.array(numbers) for key, numbers in rows.items()}
