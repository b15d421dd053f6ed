"""Anti-formants of real nasals: steady in frames, and repeatable in speakers."""

import pytest

import polezero_fast as pz
from benchmarks.accuracy import nasals
from training import known_sounds


@pytest.fixture(scope="module")
def corpus(librispeech):
    return nasals.recordings(librispeech, known_sounds.librispeech_rows(librispeech, "test-clean"))


def test_real_nasals_hold_still(corpus):
    jumps, present = nasals.steadiness(corpus[::3])
    assert jumps.mean() <= 0.03
    assert present.zero1_hz >= 0.8
    assert present.zero2_hz >= 0.6


def test_speakers_repeat_and_their_zeros_follow_the_playing_speed(corpus):
    tokens = pz.estimates(corpus, labels="N").to_pandas()
    assert nasals.repeatability(tokens).mean() >= 0.6
    assert nasals.slopes(corpus[::3], tokens).median().mean() >= 0.8
    assert not (tokens[nasals.ZEROS] < tokens[nasals.ZEROS].cummax(axis=1)).any(axis=None)
