"""`pz.extract` on real speech, mostly beside Praat."""

import numpy as np
import parselmouth
import pytest
import soundfile

from benchmarks.accuracy import known_roots
from benchmarks.helpers import transmit
from polezero_fast.features.settings import Settings
from tests.features.helpers import table
from training import known_sounds


@pytest.fixture(scope="module")
def real(librispeech):
    rows = known_sounds.librispeech_rows(librispeech, "test-clean")[::25]
    return np.concatenate([soundfile.read(librispeech / row["path"])[0][:64000] for row in rows])


def test_real_vowels_agree_with_praat(librispeech):
    rows = known_sounds.librispeech_rows(librispeech, "test-clean")[::4]
    sounds = [s for r in rows for s in known_sounds.real_sounds(librispeech / r["path"], r["sex"])]
    assert known_roots.vowel_errors([s for s in sounds if s.poles], Settings())[0] < 0.05


def test_f0_agrees_with_praat(real):
    found = table(real)
    pitch = parselmouth.Sound(real, 16000).to_pitch_ac(0.01, 60, pitch_ceiling=500)
    ours, theirs = (
        np.interp(pitch.xs(), found.time_s, found.f0_hz),
        pitch.selected_array["frequency"],
    )
    both = (ours > 0) & (theirs > 0)
    assert both.sum() > 0.85 * np.count_nonzero(theirs)
    assert np.mean(abs(ours[both] / theirs[both] - 1) > 0.2) < 0.03


def test_formants_agree_with_praat(real):
    found = table(real, features="formants").query("status == 'ok'")[::10]
    track = parselmouth.Sound(real, 16000).to_formant_burg(0.002, 5, 4000, 0.02)
    for n in (1, 2, 3):
        theirs = [track.get_value_at_time(n, time) for time in found.time_s]
        assert np.nanmedian(abs(found[f"formant{n}_hz"] / theirs - 1)) < 0.03


def test_clipped_speech_is_flagged_and_coarse_quantisation_is_not(real):
    flagged = table(np.clip(real, -0.1, 0.1)).status == "clipped"
    cut = np.convolve(abs(real) > 0.1, np.ones(640) / 640, "valid")[::32]
    assert flagged[cut > 0.08].mean() > 0.9
    assert not flagged[cut == 0].any()
    assert (table(*transmit(real, 16000, "g711")).status == "clipped").mean() < 0.002
    assert (table(np.round(real * 2000)).status == "clipped").mean() < 0.002
