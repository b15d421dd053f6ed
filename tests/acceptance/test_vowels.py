"""Formants and nasality of real vowels before nasals."""

import pytest

from benchmarks.accuracy import nasals, vowels
from training import known_sounds
from training.prepare import manifest_rows


@pytest.fixture(scope="module")
def tokens(librispeech):
    rows = known_sounds.librispeech_rows(librispeech, "test-clean")
    return vowels.vowel_tokens(nasals.recordings(librispeech, rows))


@pytest.mark.xfail(reason="7 of 62 tokens lose it, one too many: see docs/accuracy.md")
def test_read_speech_keeps_f2_before_nasals(tokens):
    assert vowels.lost_f2(tokens).loc[True, "mean"] <= 0.1


def test_spoken_numbers_keep_f2_before_nasals(an4):
    corpus = nasals.recordings(an4, manifest_rows(an4))
    assert vowels.lost_f2(vowels.vowel_tokens(corpus, "IY")).loc[True, "mean"] <= 0.1


def test_real_vowels_before_nasals_are_told_from_oral_ones(tokens):
    ours, theirs = (vowels.separation(tokens, name)[0] for name in ("p_nasal", "a1_p0_db"))
    assert ours > theirs > 0.6
    assert tokens.query("not nasal").zero1_hz_median.notna().mean() < 0.06
