"""A row for each token: its context, its own estimates, and its frames' medians and points."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from polezero_fast.annotations.phone_sets import is_nasal
from polezero_fast.export.runs import Runs
from polezero_fast.features.arrow import as_arrow, as_numpy, nullable
from polezero_fast.features.resonances.murmurs import KINDS, LEAST_MURMUR, estimate_names
from polezero_fast.features.settings import Settings
from polezero_fast.kernels.choice import MURMUR_FAVOUR, MURMUR_POLES
from polezero_fast.store.runs import run_starts, with_whole_runs
from polezero_fast.store.tokens import CONTEXT, MURMUR_PREFIX, P_MURMUR, token_columns

# A root's median needs it in more than this share of the frames.
ENOUGH_FRAMES = 0.5
_ROOT = re.compile(r"(nasal_)?(pole|zero|formant)\d*_(bw_)?hz")
# The error that all frames of a token share, as shares of f0 and of the root's bandwidth. Set on
# known filters under real voices. Harmonics pull F1 and the zeros more than the other formants.
_F0_SHARE, _PULLED_F0_SHARE, _BANDWIDTH_SHARE, _USUAL_F0_HZ = 0.13, 0.25, 0.1, 150
# A Gaussian's median errs by this many median absolute deviations, over the root of the count.
_MEDIAN_ERROR = 1.86


def token_tables(
    tables: Iterable[pa.Table],
    measured: Sequence[str],
    settings: Settings,
    points: Sequence[float] | None,
) -> Iterator[pa.Table]:
    """Summarise the frames that ``Dataset.tables_with_tokens`` gives.

    With None for ``points``, the medians are left out too.
    """
    for table in with_whole_runs(tables, "recording", "segment"):
        yield _Tokens(table, settings).table(measured, points)


class _Tokens(Runs):
    """The frames of whole tokens."""

    def __init__(self, frames: pa.Table, settings: Settings) -> None:
        self.frames, self.settings = frames, settings
        super().__init__(run_starts(frames, "recording", "segment"), len(frames))
        start_s, end_s = (as_numpy(frames[f"segment_{edge}_s"]) for edge in ("start", "end"))
        self.durations_s = (end_s - start_s)[self.starts].round(9)
        self.percents = 100 * (as_numpy(frames["time_s"]) - start_s) / (end_s - start_s)

    def table(self, measured: Sequence[str], points: Sequence[float] | None) -> pa.Table:
        """The row of each token."""
        names = self.frames.schema.names
        summarised = {*measured, *(column.name for column in token_columns(self.settings))}
        constant = [name for name in names if name not in summarised]
        firsts = as_arrow(self.starts)
        columns = {name: self.frames[name].take(firsts) for name in constant}
        ours = {"duration_s": as_arrow(self.durations_s), "frames": as_arrow(self.counts)}
        for name, (stored, *_) in CONTEXT.items():
            none = pa.nulls(len(self.starts), pa.string())
            if name not in columns:  # a manifest that gives the word knows best
                ours[name] = self.frames[stored].take(firsts) if stored in names else none
        if "ceiling_hz" in measured:
            ours["ceiling_hz"] = self.frames["ceiling_hz"].take(firsts)
        if P_MURMUR.name in names:
            ours |= self._estimates(columns["label"].to_pylist())
        nearest = {point: self._nearest(point) for point in points or ()}
        varying = [name for name in measured[1:-1] if name != "ceiling_hz"]  # less time and status
        for name, median in self._medians(
            () if points is None else varying, np.ones(len(self.owners), bool)
        ).items():
            ours[f"{name}_median"], values = nullable(median), as_numpy(self.frames[name])
            ours |= {f"{name}_at{p:g}": nullable(values[rows]) for p, rows in nearest.items()}
        columns = {f"manifest_{k}" if k in ours else k: v for k, v in columns.items()} | ours
        return pa.Table.from_arrays(list(columns.values()), list(columns))

    def _nearest(self, percent: float) -> np.ndarray:
        distances = abs(self.percents - percent).round(9)
        least = np.minimum.reduceat(distances, self.starts)[self.owners]
        return np.minimum.reduceat(
            np.where(distances == least, np.arange(len(least)), 2**62), self.starts
        )

    def _medians(self, names: Iterable[str], used: np.ndarray) -> dict[str, np.ndarray]:
        """Over the ``used`` frames. A root needs enough of them, and must lie above the last."""
        medians, below = dict[str, np.ndarray](), dict[str, np.ndarray]()
        needed = ENOUGH_FRAMES * self.sum(used)
        for name in names:
            values = np.where(used, as_numpy(self.frames[name]), np.float32("nan"))
            median, present = self.median(values), self.sum(values == values)
            if name.endswith("_bw_hz"):
                median += 0 * medians[name.replace("_bw", "")]
            elif _ROOT.fullmatch(name):
                kind = re.sub(r"\d", "", name)
                median[(present <= needed) | (median <= below.get(kind, 0))] = np.nan
                below[kind] = np.fmax(median, below.get(kind, 0))
            medians[name] = median
        return medians

    def _estimates(self, labels: Sequence[str]) -> dict[str, pa.Array]:
        """A murmur's stored estimates, and for other sounds the medians of the middle half.

        A token that is labelled as a nasal needs far less evidence to be taken for a murmur.
        """

        def stored(name: str) -> np.ndarray:  # only one of a token's frames has them
            return np.fmax.reduceat(as_numpy(self.frames[name]), self.starts)

        middle = abs(self.percents - 50) <= 25
        middle[self._nearest(50)] = True
        f0s = np.nan_to_num(self._medians(["f0_hz"], middle)["f0_hz"], nan=_USUAL_F0_HZ)
        # Frames that overlap share their errors.
        independent = 1 + self.durations_s / self.settings.window_s
        p_murmur, nasals = stored(P_MURMUR.name), set(filter(is_nasal, set(labels)))
        named = np.array([label in nasals for label in labels])
        murmurs = [
            p_murmur > np.where(named, LEAST_MURMUR, least)
            for least in (MURMUR_POLES, 1 / (1 + MURMUR_FAVOUR))
        ]
        found = {
            "p_murmur": nullable(p_murmur),
            "is_murmur": as_arrow(murmurs[0].view(np.int8)).cast(pa.bool_()),
        }
        for kind, murmur in zip(KINDS, murmurs, strict=True):
            names = estimate_names(self.settings, kind)
            medians = self._medians((n for hz, _, width in names for n in (hz, width)), middle)
            for hz, error, width in names:
                deviations = abs(as_numpy(self.frames[hz]) - medians[hz][self.owners])
                scatter = _MEDIAN_ERROR * self.median(
                    np.where(middle, deviations, np.float32("nan"))
                )
                share = _PULLED_F0_SHARE if kind == "zero" or hz == "pole1_hz" else _F0_SHARE
                shared = np.hypot(share * f0s, _BANDWIDTH_SHARE * medians[width])
                medians[error] = np.sqrt(scatter**2 / independent + shared**2).astype(np.float32)
                for name in (hz, error, width):
                    found[name] = nullable(
                        np.where(murmur, stored(MURMUR_PREFIX + name), medians[name])
                    )
        return found
