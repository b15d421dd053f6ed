"""Pictures of speech and its poles and zeros. Each draws on a matplotlib Axes and returns it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.transforms import ScaledTranslation
from numpy.typing import ArrayLike

from polezero_fast.arguments import checked
from polezero_fast.errors import PolezeroError
from polezero_fast.features.arrow import as_numpy
from polezero_fast.features.ceilings import for_excerpt
from polezero_fast.features.columns import resonance_names
from polezero_fast.features.frames import Excerpt, frame_times, frames_within, whole_excerpt
from polezero_fast.features.inspection import Frame, inspect_frame
from polezero_fast.features.measure import measure
from polezero_fast.features.settings import Settings
from polezero_fast.features.spectra.power import Spectra, bin_hz, emphasis
from polezero_fast.kernels.lanes import unpack
from polezero_fast.plots.style import COLOURS, ROOT_COLOURS, ROOT_MARKS, ROOT_WORDS, axes, literal

MAX_SECONDS = 60
_RANGE_DB = 60
# A column that moves by more than this between frames has passed to another root.
_BREAK_HZ = 150
_LABEL_ROWS, _LABEL_POINTS = 3, 9


@checked
def spectrogram(
    samples: ArrayLike | Excerpt,
    sample_rate: float,
    start_s: float = 0,
    end_s: float = np.inf,
    *,
    labels: Iterable[tuple[float, float, str]] = (),
    settings: Settings | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the tracks of formants and anti-formants over a broad-band spectrogram.

    ``labels`` are (start, end, text) intervals to write above it.
    """
    excerpt, settings = _within(samples, sample_rate, settings, start_s, end_s)
    ax = axes(ax)
    first_s, last_s = frame_times(settings, np.array([excerpt.frames[0], excerpt.frames[-1]]))
    if last_s - first_s > MAX_SECONDS:
        raise PolezeroError(
            f"A spectrogram shows at most {MAX_SECONDS} s. Give a start and an end."
        )
    broad = Settings(
        ceiling_hz=settings.ceiling_hz, window_s=0.006, hop_s=max(0.001, (last_s - first_s) / 2000)
    )
    columns = frames_within(broad, first_s, last_s + broad.hop_s, 2**62)
    spectra = Spectra([replace(excerpt, frames=columns)], broad)
    powers = unpack(spectra.powers * np.exp(2 * spectra.log_gains.astype(float)), spectra.count)
    db = 10 * np.log10(powers * emphasis(broad, bin_hz(broad), 0.95))
    extent = (first_s, last_s + broad.hop_s, 0, settings.ceiling_hz)
    ax.imshow(
        db.T,
        "Greys",
        origin="lower",
        aspect="auto",
        extent=extent,
        interpolation="bilinear",
        vmin=db.max() - _RANGE_DB,
        vmax=db.max() + 15,
    )
    table = measure([excerpt], settings)
    times, break_hz = as_numpy(table["time_s"]), _BREAK_HZ * max(1, settings.hop_s / 0.004)
    tracks = {
        ROOT_WORDS[kind]: (resonance_names(kind, order // 2)[::2], ROOT_COLOURS[kind])
        for kind, order in (("pole", settings.poles), ("zero", settings.zeros))
    }
    if settings.detects:
        tracks["nasal pole"] = ("nasal_pole_hz",), COLOURS[2]
    for words, (names, colour) in tracks.items():
        x, y = np.tile(times, len(names)), np.ravel([as_numpy(table[name]) for name in names])
        breaks = np.flatnonzero((abs(np.diff(y)) > break_hz) | (np.diff(x) < 0)) + 1
        if np.isfinite(y).any():
            line = (np.insert(values, breaks, np.nan) for values in (x, y))
            # The dots show a root that stands in one frame alone.
            ax.plot(*line, ".-", color=colour, linewidth=1.5, markersize=1.5, label=words)
    ax.set(xlabel="Time (s)", ylabel="Frequency (Hz)", xlim=extent[:2], ylim=extent[2:])
    rows = _write_labels(ax, labels, first_s, last_s)
    above = ax.transAxes + ScaledTranslation(
        0, rows * 1.3 * _LABEL_POINTS / 72, ax.figure.dpi_scale_trans
    )
    if ax.lines:
        ax.legend(
            loc="lower right", bbox_to_anchor=(1, 1), bbox_transform=above, ncols=3, frameon=False
        )
    return ax


def _write_labels(
    ax: Axes, labels: Iterable[tuple[float, float, str]], first_s: float, last_s: float
) -> int:
    """Write each label in the lowest row with room for it, if any. Returns the rows used."""
    seconds_per_point = (last_s - first_s) / (72 * ax.bbox.width / ax.figure.dpi)
    filled_s = [-np.inf] * _LABEL_ROWS
    for start, end, text in sorted(labels):
        if text and end > first_s and start < last_s:
            ax.vlines(
                [start, end], 0, 1, "black", ":", linewidth=0.5, transform=ax.get_xaxis_transform()
            )
            middle = (max(start, first_s) + min(end, last_s)) / 2
            points = text_to_path.get_text_width_height_descent(
                text, FontProperties(size=_LABEL_POINTS), False
            )[0]
            reach_s = (0.55 * points + 1.5) * seconds_per_point
            for row in [n for n, edge_s in enumerate(filled_s) if edge_s < middle - reach_s][:1]:
                filled_s[row] = middle + reach_s
                ax.annotate(
                    literal(text),
                    (middle, 1),
                    (0, 2 + row * 1.3 * _LABEL_POINTS),
                    ax.get_xaxis_transform(),
                    "offset points",
                    ha="center",
                    va="bottom",
                    fontsize=_LABEL_POINTS,
                )
    return int(np.isfinite(filled_s).sum())


@checked
def frame(
    samples: ArrayLike | Excerpt,
    sample_rate: float,
    time_s: float,
    *,
    settings: Settings | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the spectrum, envelope and fitted model of the frame nearest a time."""
    (found, _), ax = _frame_at(samples, sample_rate, time_s, settings), axes(ax)
    ax.plot(*found.spectrum, color="0.7", linewidth=0.8, label="spectrum")
    ax.plot(*found.envelope, "--", color=COLOURS[2], label="envelope")
    ax.plot(*found.model, color="black", label=f"model ({found.row['fit_rms_db']:.1f} dB RMS)")
    for kind, marks in ROOT_MARKS.items():
        hz = [hz for hz, _ in _reported(found, kind)]
        ax.plot(
            hz,
            np.interp(hz, *found.model),
            markersize=9,
            markeredgewidth=2,
            label=ROOT_WORDS[kind],
            **marks,
        )
    limits = found.envelope[1].min() - 20, found.envelope[1].max() + 22
    ax.set(
        xlabel="Frequency (Hz)",
        ylabel="Level (dB re full scale)",
        xlim=(0, found.model[0][-1]),
        ylim=limits,
    )
    ax.set_title(f"{found.row['time_s']:g} s")
    ax.legend(loc="upper right", frameon=False, ncols=2, fontsize="small")
    return ax


@checked
def zplane(
    samples: ArrayLike | Excerpt,
    sample_rate: float,
    time_s: float,
    *,
    settings: Settings | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the roots of the fit B / A to the frame nearest a time, and those reported."""
    (found, settings), ax = _frame_at(samples, sample_rate, time_s, settings), axes(ax)
    circle = np.exp(2j * np.pi * np.linspace(0, 1, 361))
    ax.plot(circle.real, circle.imag, color="black", linewidth=0.8)
    for kind, polynomial in (("pole", found.a), ("zero", found.b)):
        roots = np.roots(polynomial)
        (others,) = ax.plot(roots.real, roots.imag, label=f"{kind} of B / A", **ROOT_MARKS[kind])
        others.set_color("0.6")
        exponents = np.array(
            [2j * hz - bandwidth for hz, bandwidth in _reported(found, kind)], complex
        )
        chosen = np.exp(np.pi * np.r_[exponents, exponents.conj()] / settings.analysis_rate)
        ax.plot(
            chosen.real,
            chosen.imag,
            markersize=9,
            markeredgewidth=2,
            label=ROOT_WORDS[kind],
            **ROOT_MARKS[kind],
        )
    for hz in range(0, settings.ceiling_hz + 1, 1000):
        z = 1.16 * np.exp(1j * np.pi * hz / settings.ceiling_hz)
        ax.text(z.real, z.imag, f"{hz // 1000} kHz", ha="center", va="center", fontsize="small")
    ax.set(
        xlabel="Real part",
        ylabel="Imaginary part",
        aspect="equal",
        xlim=(-1.35, 1.35),
        ylim=(-1.15, 1.3),
    )
    ax.set_title(f"{found.row['time_s']:g} s")
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return ax


def _within(
    samples: ArrayLike | Excerpt, rate: float, given: Settings | None, start_s: float, end_s: float
) -> tuple[Excerpt, Settings]:
    """The frames between two times, and settings that give their roots."""
    settings = Settings.of(given, features="polezero")
    whole = samples if isinstance(samples, Excerpt) else whole_excerpt(samples, rate, settings)
    frames = frames_within(settings, start_s, end_s, whole.frames.stop)
    if not frames:
        last_s = frame_times(settings, np.array(whole.frames.stop - 1))
        raise PolezeroError(
            f"No frame lies at that time. Give one from {settings.window_s / 2:g} to {last_s:g} s."
        )
    return replace(whole, frames=frames), for_excerpt(whole, settings)


def _frame_at(
    samples: ArrayLike | Excerpt, rate: float, time_s: float, given: Settings | None
) -> tuple[Frame, Settings]:
    reach_s = Settings.of(given).hop_s / 2
    excerpt, settings = _within(samples, rate, given, time_s - reach_s, time_s + reach_s)
    return inspect_frame(excerpt, settings), settings


def _reported(found: Frame, kind: str) -> list[tuple[float, float]]:
    values = [
        value for name, value in found.row.items() if name.startswith(kind) and value is not None
    ]
    return list(zip(values[::2], values[1::2], strict=True))
