"""A system's frames, token by token.

They are streamed once from Parquet into a scratch file and read back as they are needed, so a
corpus need not fit in memory.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from polezero_fast.corpus.recording import Recording
from polezero_fast.corpus.segments import Selection
from polezero_fast.features.arrow import as_numpy
from polezero_fast.features.columns import resonance_names
from polezero_fast.store.dataset import Dataset, run_starts
from polezero_fast.verification.systems import System

# Kept beside a system's own columns, where the dataset has them, for the case report.
SHOWN = (*resonance_names("pole", 3)[::2], *resonance_names("zero", 3)[::2])
ALL_SPEECH = "speech"
# Speech is what lies within this many dB of a recording's loudest frames.
_SPEECH_DB = 30
# Detected speech is counted in tokens of about a phone's length.
_SPEECH_TOKEN_S = 0.1
# Added to a bandwidth before its log, since the narrowest are mostly noise.
_BANDWIDTH_OFFSET_HZ = 30
_FRAMES_PER_READ = 2**15


class Token(NamedTuple):
    """One segment's usable frames: rows ``first`` to ``stop`` of the scratch file."""

    recording: str
    speaker: str | None
    label: str  # the label or pattern that selected it
    start_s: float
    first: int
    stop: int


class _Run(NamedTuple):
    recording: str
    speaker: str | None
    label: str | None
    segment: int
    times: np.ndarray
    values: np.ndarray


class Tokens:
    """The tokens of a corpus, and their frames.

    Attributes:
        labels: The labels that are modelled apart.
        all: Every token, in order of recording and time.
        unmeasured: How many tokens had no frame with all the system's values.
        frameless: How many had no frame at all.
    """

    def __init__(
        self,
        dataset: Dataset,
        system: System,
        labels: Sequence[str],
        scratch: Path,
        left_out: Collection[str] = (),
    ) -> None:
        self.system, self._scratch = system, scratch
        self.labels = [ALL_SPEECH] if system.all_speech else list(labels)
        self.measured = dataset.recordings
        self.all: list[Token] = []
        self.unmeasured = 0
        self.frameless = sum(problem.kind == "empty_segment" for problem in dataset.problems())
        self.shows_roots = set(SHOWN) <= set(dataset.columns)
        self.columns = list(dict.fromkeys([*system.columns, *SHOWN * self.shows_roots]))
        self._bandwidths = np.array([name.endswith("_bw_hz") for name in self.columns])
        with scratch.open("wb") as file:
            for name, runs in groupby(self._runs(dataset), lambda run: run.recording):
                if name not in left_out:
                    file.write(self._add(list(runs)).tobytes())

    def recording(self, token: Token) -> Recording:
        """Where a token came from."""
        return self.measured[token.recording].recording

    def frames(self, tokens: Iterable[Token]) -> np.ndarray:
        """Their frames, with all ``columns``."""
        return np.concatenate([np.empty((0, len(self.columns)), np.float32), *self.stream(tokens)])

    def stream(self, tokens: Iterable[Token]) -> Iterator[np.ndarray]:
        """The same frames, in arrays of a bounded size."""
        width, pieces, count = len(self.columns), [], 0
        with self._scratch.open("rb") as file:
            for token in tokens:
                file.seek(4 * width * token.first)
                pieces.append(file.read(4 * width * (token.stop - token.first)))
                count += token.stop - token.first
                if count >= _FRAMES_PER_READ:
                    yield np.frombuffer(b"".join(pieces), np.float32).reshape(-1, width)
                    pieces, count = [], 0
        if count:
            yield np.frombuffer(b"".join(pieces), np.float32).reshape(-1, width)

    def places(self, columns: Sequence[str]) -> list[int]:
        """Where these columns stand in the frames."""
        return [self.columns.index(name) for name in columns]

    def _runs(self, dataset: Dataset) -> Iterator[_Run]:
        """Rows of one segment at a time, thinned to the system's hop."""
        settings, extra = self.system.settings, ["level_db"] * self.system.all_speech
        identity = ["recording", "speaker", "label", "segment"]
        for table in dataset.tables([*identity, "time_s", *self.columns, *extra]):
            times = as_numpy(table["time_s"])
            values = np.stack([as_numpy(table[name]) for name in (*self.columns, *extra)]).T
            steps = (times - settings.window_s / 2) / settings.hop_s
            on_grid = abs(steps - steps.round()) < 1e-4
            for start, stop in pairwise([*run_starts(table, "recording", "segment"), len(table)]):
                rows = start + np.flatnonzero(on_grid[start:stop])
                recording, speaker, label, segment = (table[n][start].as_py() for n in identity)
                yield _Run(recording, speaker, label, segment, times[rows], values[rows])

    def _add(self, runs: list[_Run]) -> np.ndarray:
        """Note one recording's tokens, and return their frames."""
        kept, first = [], self.all[-1].stop if self.all else 0
        own = slice(len(self.system.columns))
        for run in self._speech(runs) if self.system.all_speech else self._labelled(runs):
            values = run.values[np.isfinite(run.values[:, own]).all(axis=1), : len(self.columns)]
            if len(values):
                stop = first + len(values)
                token = Token(run.recording, run.speaker, str(run.label), run.times[0], first, stop)
                self.all.append(token)
                kept.append(values)
                first = stop
            else:
                self.unmeasured += 1
        frames = np.concatenate([np.empty((0, len(self.columns)), np.float32), *kept])
        frames[:, self._bandwidths] = np.log(frames[:, self._bandwidths] + _BANDWIDTH_OFFSET_HZ)
        if self.system.remove_mean and kept:
            frames[:, own] -= frames[:, own].mean(axis=0)
        return frames

    def _labelled(self, runs: list[_Run]) -> Iterator[_Run]:
        selections = {label: Selection((label,)) for label in self.labels}
        for _, group in groupby(runs, lambda run: run.segment):
            parts = list(group)  # more than one where a row group ends inside the segment
            matching = (k for k, one in selections.items() if one.matches(parts[0].label or ""))
            if label := next(matching, None):
                yield _joined(parts)._replace(label=label)

    def _speech(self, runs: list[_Run]) -> Iterator[_Run]:
        size = max(1, round(_SPEECH_TOKEN_S / self.system.settings.hop_s))
        for speaker in dict.fromkeys(run.speaker for run in runs):
            whole = _joined([run for run in runs if run.speaker == speaker])
            levels = np.nan_to_num(whole.values[:, -1], nan=-999)
            loud = (
                np.flatnonzero(levels > np.percentile(levels, 99) - _SPEECH_DB)
                if len(levels)
                else levels
            )
            for first in range(0, len(loud), size):
                rows = loud[first : first + size]
                yield whole._replace(
                    label=ALL_SPEECH, times=whole.times[rows], values=whole.values[rows]
                )


def _joined(runs: list[_Run]) -> _Run:
    times, values = (
        np.concatenate(parts) for parts in zip(*((r.times, r.values) for r in runs), strict=True)
    )
    return runs[0]._replace(times=times, values=values)
