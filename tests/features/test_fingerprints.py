"""The search among audio fingerprints."""

import numpy as np

from polezero_fast.features.quality.fingerprint import FingerprintIndex
from tests.features.helpers import rng


def test_the_search_finds_what_a_plain_one_does():
    draws = rng()
    owners = [draws.integers(1, 2**32, 600, np.uint32) for _ in range(30)]
    for flipped in (0, 0.05, 0.1, 0.45):
        flips = np.packbits(draws.random((250, 32)) < flipped, axis=1).view(np.uint32)[:, 0]
        query = np.r_[draws.integers(1, 2**32, 300, np.uint32), owners[7][100:350] ^ flips]
        windows = np.lib.stride_tricks.sliding_window_view(owners, 250, axis=1)
        wrong = np.bitwise_count(windows ^ query[300:]).mean(axis=2).min(axis=1) / 32
        assert (
            FingerprintIndex(owners).owners_of(query).tolist()
            == np.flatnonzero(wrong < 0.29).tolist()
        )
