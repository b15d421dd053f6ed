"""The band that a recording's speech really fills, whatever its sample rate says."""

from __future__ import annotations

import numpy as np

# A shorter stretch may lack the sounds that reach the top of the band.
MIN_SECONDS = 4
# The band ends where the long-term spectrum falls this far below its peak. These values
# were set by judgement.
LOW_EDGE_DB, HIGH_EDGE_DB = 20, 60
_FRAME_S, _FRAMES = 0.032, 64


def speech_band(samples: np.ndarray, sample_rate: int) -> tuple[float, float] | None:
    """The lower and upper edge, in Hz, of the long-term average spectrum. None for silence."""
    length = round(_FRAME_S * sample_rate)
    if len(samples) < length:
        return None
    frames = np.lib.stride_tricks.sliding_window_view(samples, length)
    frames = frames[:: max(length // 2, len(frames) // _FRAMES)]
    peaks = abs(frames).max(axis=1)
    usable = np.isfinite(peaks) & (peaks > 0)
    if not usable.any():
        return None
    frames = frames[usable] / peaks[usable].max()
    frames -= frames.mean(axis=1, keepdims=True)
    power = (abs(np.fft.rfft(frames * np.hanning(length).astype(np.float32))) ** 2).sum(axis=0)
    hz = np.fft.rfftfreq(length, 1 / sample_rate)
    low, high = (hz[power >= power.max() * 10 ** (-db / 10)] for db in (LOW_EDGE_DB, HIGH_EDGE_DB))
    return round(float(low[0])), round(float(high[-1]))
