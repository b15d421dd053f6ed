"""Which channel of a file each tier's speaker is on, from where its level rises with the tier."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from polezero_fast.annotations.timeline import Timeline, is_pause
from polezero_fast.audio.identity import FileStamp, file_stamp
from polezero_fast.audio.reader import open_audio

_STEP_S = 0.02
# Each tier is measured in this many excerpts of this length, spread over its intervals.
_EXCERPTS, _EXCERPT_S = 12, 5
_RANGE_DB = 60  # below a channel's peak; any less counts as silence
# A speaker must be alone, or alone in silence, for this long to be told from the others.
_LEAST_ALONE_S = 0.2
# A rise in level is plain, and two rises are alike, at these values. Set by judgement.
_PLAIN_DB, _ALIKE_DB = 6, 3


def speaks_on(
    timelines: Sequence[Timeline], offset_s: float, path: str, channels: int, channel: int
) -> list[bool | None]:
    """Whether each tier's speech is on a channel, or None where the audio does not tell.

    A speaker whom all microphones pick up alike is on all channels.
    """
    rises = _rises(tuple(timelines), offset_s, path, channels, file_stamp(path))
    if rises is None:
        return [True] * len(timelines)
    verdicts: list[bool | None] = []
    for rise, balanced in zip(rises, _balanced(rises), strict=True):
        second, most = np.sort(rise)[-2:]
        decisive = rise if most - second >= _PLAIN_DB else balanced
        own, best = decisive[channel - 1], decisive.max()
        if not most >= _PLAIN_DB:
            verdicts.append(None)
        elif best - own >= _PLAIN_DB:
            verdicts.append(False)
        else:
            verdicts.append(True if best - own <= _ALIKE_DB else None)
    return verdicts


def _balanced(rises: np.ndarray) -> np.ndarray:
    """The rises against the other speakers', if those plainly lean to other channels.

    A leak can carry a speaker's pauses along with their speech, and then rises alike on both.
    """
    leanings = rises - rises.mean(axis=1, keepdims=True)
    if not np.ptp(leanings, axis=0).max() >= _PLAIN_DB:
        return rises
    return leanings - (leanings.max(axis=0) + leanings.min(axis=0)) / 2


@lru_cache(maxsize=4)
def _rises(
    timelines: tuple[Timeline, ...], offset_s: float, path: str, channels: int, _: FileStamp
) -> np.ndarray | None:
    """The dB that each (tier, channel) adds, by least squares. None if the channels are one."""
    excerpts = sorted({n for one in timelines for n in _excerpts(one, offset_s)})
    by_channel = [_levels(path, channel, excerpts) for channel in range(1, channels + 1)]
    times, levels = by_channel[0][0] - offset_s, np.transpose([own for _, own in by_channel])
    if not len(times):
        return np.full((len(timelines), channels), np.nan)
    levels = np.maximum(levels - levels.max(axis=0), -_RANGE_DB)
    if np.ptp(levels, axis=1).mean() < 0.1:
        return None
    design = np.transpose([*(_talking(one, times) for one in timelines), np.ones(len(times))])
    inverse = np.linalg.inv(design.T @ design + 1e-6 * np.eye(design.shape[1]))
    rises = inverse @ design.T @ levels
    rises[inverse.diagonal() > 2 * _STEP_S / _LEAST_ALONE_S] = np.nan
    return rises[:-1]


def _excerpts(timeline: Timeline, offset_s: float) -> list[int]:
    spoken = (i for i in timeline.tier.intervals if not is_pause(i.label))
    numbers = sorted({int(max(i.start_s + offset_s, 0) // _EXCERPT_S) for i in spoken})
    return numbers[:: len(numbers) // _EXCERPTS + 1]


def _levels(path: str, channel: int, excerpts: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """The time and level in dB of each step of the excerpts."""
    times, powers = [np.empty(0)], [np.empty(0)]
    with open_audio(path, channel) as reader:
        rate = reader.info.sample_rate
        step, size = max(round(_STEP_S * rate), 1), _EXCERPT_S * rate
        for start in (n * size for n in excerpts if n * size < reader.info.sample_count):
            samples = np.nan_to_num(reader.read(start, start + size), posinf=0, neginf=0)
            steps = samples[: len(samples) // step * step].reshape(-1, step)
            powers.append(steps.var(axis=1, dtype=float))
            times.append((start + (np.arange(len(steps)) + 0.5) * step) / rate)
    return np.concatenate(times), 10 * np.log10(np.concatenate(powers) + 1e-12)


def _talking(timeline: Timeline, times: np.ndarray) -> np.ndarray:
    spoken = [i[:2] for i in timeline.tier.intervals if not is_pause(i.label)]
    starts, ends = np.sort(np.reshape(spoken, (-1, 2)), axis=0).T
    return starts.searchsorted(times, "right") > ends.searchsorted(times, "right")
