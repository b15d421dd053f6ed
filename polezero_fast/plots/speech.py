"""Pictures of speech and its poles and zeros. Each draws on a matplotlib Axes and returns it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from polezero_fast.errors import PolezeroError
from polezero_fast.features.arrow import as_numpy
from polezero_fast.features.columns import resonance_names
from polezero_fast.features.frames import Excerpt, frame_times, frames_within, whole_excerpt
from polezero_fast.features.inspection import Frame, inspect_frame
from polezero_fast.features.measure import measure
from polezero_fast.features.settings import Settings
from polezero_fast.features.spectra import Spectra, bin_hz, emphasis
from polezero_fast.kernels.lanes import unpack
from polezero_fast.plots.style import COLOURS, ROOT_COLOURS, ROOT_WORDS, axes, literal

MAX_SECONDS = 60
MAX_SPEAKERS = 100
_MARKS: dict[str, dict[str, Any]] = {
    "pole": {"marker": "x", "linestyle": "none", "color": ROOT_COLOURS["pole"]},
    "zero": {
        "marker": "o",
        "linestyle": "none",
        "color": ROOT_COLOURS["zero"],
        "fillstyle": "none",
    },
}
_MOST_MARKS, _RANGE_DB = 250, 60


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
    """Draw formants (x) and anti-formants (o) over a broad-band spectrogram.

    ``labels`` are (start, end, text) intervals to write above it.
    """
    settings, ax = _with_roots(settings), axes(ax)
    excerpt = _within(samples, sample_rate, settings, start_s, end_s)
    first_s, last_s = frame_times(settings, np.array([excerpt.frames[0], excerpt.frames[-1]]))
    if last_s - first_s > MAX_SECONDS:
        raise PolezeroError(
            f"A spectrogram shows at most {MAX_SECONDS} s. Give a start and an end."
        )
    broad = Settings.of(settings, window_s=0.006, hop_s=max(0.001, (last_s - first_s) / 2000))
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
    every = slice(None, None, 1 + len(table) // _MOST_MARKS)
    for kind, count in (("pole", settings.poles // 2), ("zero", settings.zeros // 2)):
        hz = np.ravel([as_numpy(table[name])[every] for name in resonance_names(kind, count)[::2]])
        times = np.tile(as_numpy(table["time_s"])[every], count)
        ax.plot(
            times, hz, markersize=3.5, markeredgewidth=0.8, label=ROOT_WORDS[kind], **_MARKS[kind]
        )
    for start, end, text in labels:
        if text and end > first_s and start < last_s:
            ax.vlines([start, end], 0, settings.ceiling_hz, "black", ":", linewidth=0.6)
            middle = (max(start, first_s) + min(end, last_s)) / 2
            ax.text(
                middle,
                1.01,
                literal(text),
                ha="center",
                va="bottom",
                transform=ax.get_xaxis_transform(),
            )
    ax.set(xlabel="Time (s)", ylabel="Frequency (Hz)", xlim=extent[:2], ylim=extent[2:])
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1.05), ncols=2, frameon=False, markerscale=1.6)
    return ax


def frame(
    samples: ArrayLike | Excerpt,
    sample_rate: float,
    time_s: float,
    *,
    settings: Settings | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the spectrum, envelope and fitted model of the frame nearest a time."""
    found, ax = _frame_at(samples, sample_rate, time_s, _with_roots(settings)), axes(ax)
    ax.plot(*found.spectrum, color="0.7", linewidth=0.8, label="spectrum")
    ax.plot(*found.envelope, "--", color=COLOURS[2], label="envelope")
    ax.plot(*found.model, color="black", label=f"model ({found.row['fit_rms_db']:.1f} dB RMS)")
    for kind, marks in _MARKS.items():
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


def zplane(
    samples: ArrayLike | Excerpt,
    sample_rate: float,
    time_s: float,
    *,
    settings: Settings | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the pole-zero plot of the frame nearest a time, with the reported roots in colour."""
    settings = _with_roots(settings)
    found, ax = _frame_at(samples, sample_rate, time_s, settings), axes(ax)
    circle = np.exp(2j * np.pi * np.linspace(0, 1, 361))
    ax.plot(circle.real, circle.imag, color="black", linewidth=0.8)
    for kind, polynomial in (("pole", found.a), ("zero", found.b)):
        roots = np.roots(polynomial)
        (others,) = ax.plot(roots.real, roots.imag, label=f"other {kind}", **_MARKS[kind])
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
            **_MARKS[kind],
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


def speakers(table: pa.Table, *, ax: Axes | None = None) -> Axes:
    """Draw box plots of each speaker's first three formants and anti-formants.

    They show the median, the quartiles, and the 10th and 90th percentiles. ``table`` holds a
    dataset's rows. A recording without a speaker counts as a speaker of its own.
    """
    ax, rows = axes(ax), defaultdict(list)
    owners = zip(table["speaker"].to_pylist(), table["recording"].to_pylist(), strict=True)
    for row, (speaker, recording) in enumerate(owners):
        rows[speaker or recording or ""].append(row)
    if not 0 < len(rows) <= MAX_SPEAKERS:
        raise PolezeroError(f"{len(rows)} speakers cannot be shown. Give 1 to {MAX_SPEAKERS}.")
    for kind, side in (("pole", -1), ("zero", 1)):
        colour, spreads = ROOT_COLOURS[kind], []
        for number in (1, 2, 3):
            name = f"{kind}{number}_hz"
            column = (
                as_numpy(table[name]) if name in table.schema.names else np.full(len(table), np.nan)
            )
            for place, speaker in enumerate(sorted(rows)):
                hz = column[rows[speaker]]
                if len(hz := hz[np.isfinite(hz)]):
                    spreads.append(
                        [
                            place + side * (0.02 + 0.1 * number),
                            *np.percentile(hz, [10, 25, 50, 75, 90]),
                        ]
                    )
        x, lowest, low, median, high, highest = np.reshape(spreads, (-1, 6)).T
        ax.vlines(x, lowest, highest, colour, linewidth=0.6)
        ax.vlines(x, low, high, colour, linewidth=3, label=f"{ROOT_WORDS[kind]}s 1 to 3")
        ax.plot(x, median, "_", color="black", markersize=4)
    ax.vlines(np.arange(1, len(rows)) - 0.5, 0, 1, "0.9", transform=ax.get_xaxis_transform())
    ax.set_xticks(
        range(len(rows)),
        [literal(name) for name in sorted(rows)],
        rotation=90 if len(rows) > 6 else 0,
    )
    ax.set(xlabel="Speaker", ylabel="Frequency (Hz)", xlim=(-0.5, len(rows) - 0.5), ylim=(0, None))
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
    return ax


def _with_roots(settings: Settings | None) -> Settings:
    return Settings.of(settings, features="polezero")


def _within(
    samples: ArrayLike | Excerpt, rate: float, settings: Settings, start_s: float, end_s: float
) -> Excerpt:
    whole = samples if isinstance(samples, Excerpt) else whole_excerpt(samples, rate, settings)
    frames = frames_within(settings, start_s, end_s, whole.frames.stop)
    if not frames:
        last_s = frame_times(settings, np.array(whole.frames.stop - 1))
        raise PolezeroError(
            f"No frame lies at that time. Give one from {settings.window_s / 2:g} to {last_s:g} s."
        )
    return replace(whole, frames=frames)


def _frame_at(
    samples: ArrayLike | Excerpt, rate: float, time_s: float, settings: Settings
) -> Frame:
    reach_s = settings.hop_s / 2
    return inspect_frame(
        _within(samples, rate, settings, time_s - reach_s, time_s + reach_s), settings
    )


def _reported(found: Frame, kind: str) -> list[tuple[float, float]]:
    values = [
        value for name, value in found.row.items() if name.startswith(kind) and value is not None
    ]
    return list(zip(values[::2], values[1::2], strict=True))
