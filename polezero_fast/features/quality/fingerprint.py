"""Recognising the same speech by its sound (Haitsma and Kalker, 2002).

A frame's fingerprint is 32 bits: for each two neighbouring bands, whether their difference in
level is rising. Format, sample rate, level and filtering hardly change it.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from polezero_fast.features.quality.activity import VoiceActivity, moving_mean
from polezero_fast.features.spectra.filterbank import FilterBank
from polezero_fast.kernels.repeats import REACH, find_repeats

_EDGES = np.geomspace(42, 232, 34).round().astype(int) - 22  # bins, from 310 to 3280 Hz
_BANK = FilterBank.between(_EDGES)
_BIT_VALUES = 2.0 ** np.arange(32)
_SMOOTHING, _LAG = 7, 3  # frames. They make the bits indifferent to where the grid falls.


def fingerprint(activity: VoiceActivity) -> np.ndarray:
    """One uint32 for each frame, and 0 where there is no speech."""
    powers = np.maximum(moving_mean(activity.through(_BANK).astype(float), _SMOOTHING), 1e-20).T
    ratios = np.pad(powers[1:] / powers[:-1], ((0, 0), (_LAG, _LAG)), "edge")
    bits = _BIT_VALUES @ (ratios[:, 2 * _LAG :] > ratios[:, : -2 * _LAG])
    return np.where(activity.core_speech, bits.astype(np.uint32), np.uint32(0))


def joined(fingerprints: Sequence[np.ndarray]) -> np.ndarray:
    """Fingerprints end to end, with gaps that keep a match from spanning two."""
    gap = np.zeros(REACH, np.uint32)
    return np.concatenate([gap[:0], *(part for one in fingerprints for part in (one, gap))])


class FingerprintIndex:
    """The fingerprints of several owners, such as speakers or chunks, ready to be searched."""

    def __init__(self, fingerprints: Sequence[np.ndarray]) -> None:
        self._fingerprints, self._count = joined(fingerprints), len(fingerprints)
        sizes = np.array([len(one) + REACH for one in fingerprints], np.intp)
        self._owners = np.arange(len(fingerprints), dtype=np.int32).repeat(sizes)
        self._offsets = sizes.cumsum() - sizes
        speech = np.flatnonzero(self._fingerprints)
        # Longer keys for more speech, so that chance hits stay in proportion to the query.
        size = 2 ** int(np.clip(np.log2(len(speech) + 1) + 3, 14, 25))
        keys = self._fingerprints[speech] & (size - 1)
        self._places = speech[keys.argsort(kind="stable")]
        self._starts = np.zeros(size + 1, np.int32)
        used, counts = np.unique(keys, return_counts=True)
        self._starts[used + 1] = counts
        self._starts.cumsum(out=self._starts)

    def owners_of(self, query: np.ndarray) -> np.ndarray:
        """The numbers of the owners that hold a second or more of the query's speech."""
        return np.flatnonzero(self._search(query, len(self._fingerprints))[0])

    def repeats_earlier(self, owner: int, fingerprints: np.ndarray) -> np.ndarray:
        """Which frames of one owner's fingerprints repeat something earlier in the index."""
        return self._search(fingerprints, int(self._offsets[owner]) - REACH // 2)[1]

    def _search(self, query: np.ndarray, most_shift: int) -> tuple[np.ndarray, np.ndarray]:
        found = np.zeros(self._count, np.int64), np.zeros(len(query), bool)
        index = self._fingerprints, self._owners, self._places, self._starts
        find_repeats(np.array(query, np.uint32), *index, most_shift, *found)
        return found
