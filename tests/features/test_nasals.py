"""Anti-formants of synthetic nasals, whose true zeros are known."""

from dataclasses import replace

import numpy as np
import pytest

import polezero_fast as pz
from benchmarks.accuracy import nasals
from polezero_fast.simulate.synthesis import Voice, synthesise
from tests.features.helpers import NASAL, VOWEL, sound
from tests.helpers import extracted, speech, write_speech


def test_tube_nasals():
    scores = nasals.truth_scores(nasals.tube_nasals(2, 100, takes=2), takes=2)
    for level, (found, real, held, _) in scores.items():
        assert found >= 0.85, level
        assert real >= 0.9, level
        assert level == "frames" or held >= 0.85


def test_a_kind_of_nose_that_the_detector_never_trained_on():
    """The 400 tubes with two nasal passages that docs/accuracy.md reports on."""
    scores = nasals.truth_scores(nasals.tube_nasals(1, 400, passages=2))
    found, real, _, _ = scores["frames"]
    assert found >= 0.83  # documented: 85%
    assert real >= 0.92  # 94%
    found, real, held, _ = scores["tokens"]
    assert found >= 0.81  # 83%
    assert real >= 0.92  # 94%
    assert held >= 0.92  # 95%


def test_a_swinging_zero_is_followed():
    error_hz, missing = nasals.swing_error(120)
    assert error_hz < 40
    assert missing < 0.02


def test_noise_has_no_roots():
    assert nasals.noise_given_roots().max() < 0.05


def test_a_zero_under_the_noise_is_not_reported():
    buried = replace(NASAL, poles=NASAL.poles[:2], zeros=((720, 90), (2900, 100)))
    samples = sound(buried, seconds=0.5)
    clean, noisy = (
        pz.extract(samples + gain * np.random.default_rng(0).normal(size=8000), 16000).to_pandas()
        for gain in (0, 0.003)
    )
    assert (abs(clean.zero2_hz - 2900) < 100).mean() > 0.9
    assert (abs(noisy.zero1_hz - 720) < 100).mean() > 0.9
    assert (noisy[nasals.ZEROS] > 2000).any(axis=1).mean() < 0.1


@pytest.mark.parametrize("f0_hz", [70, 90])
def test_a_low_voices_first_harmonic_is_not_f1(f0_hz):
    breathy = Voice(f0_hz, "klatt", open_quotient=0.9, tilt_hz=(400,))
    found = pz.extract(synthesise(VOWEL, breathy, 0.3, 16000, np.random.default_rng(0)), 16000)
    np.testing.assert_allclose(found["pole1_hz"], 650, atol=40)


def test_smoothing_does_not_cross_a_release():
    found = pz.extract(np.r_[sound(NASAL), 3 * sound(VOWEL)], 16000).to_pandas()
    before, after = found[found.time_s < 0.128], found[found.time_s > 0.172]
    np.testing.assert_allclose(
        before[["pole1_hz", "zero1_hz"]], [[280, 720]] * len(before), atol=40
    )
    np.testing.assert_allclose(after.pole1_hz, 650, atol=30)
    assert after.zero1_hz.isna().all()


@pytest.mark.parametrize("hop_s", [0.0007, 0.002, 0.003, 0.05])
def test_a_frame_is_the_same_in_a_token_as_in_the_whole_recording(tmp_path, hop_s):
    audio = write_speech(tmp_path / "a.wav", repeats=2)
    whole = extracted(audio, tmp_path / "all", "--hop", hop_s)
    tokens = extracted(audio, tmp_path / "some", "--hop", hop_s, "--labels", "N,AA")
    assert whole[whole.label.isin(["N", "AA"])].reset_index(drop=True).equals(tokens)
    assert pz.estimates(tmp_path / "all", labels="N,AA").equals(pz.estimates(tmp_path / "some"))


def test_every_frame_has_values_of_its_own():
    found = pz.extract(speech()[0], 16000).to_pandas().query("status == 'ok'")
    for name in ("f0_hz", "pole1_hz", "pole2_bw_hz", "zero1_hz", "fit_rms_db"):
        assert (found[name].diff().diff().dropna() != 0).mean() > 0.9


def test_without_tracking_a_frame_depends_on_its_own_samples_alone():
    samples = speech()[0][::2]
    whole, alone = (
        pz.extract(x, 8000, track=False).to_pandas() for x in (samples, samples[1600:1920])
    )
    assert whole.loc[100, "f0_hz":].equals(alone.loc[0, "f0_hz":])
    assert not pz.Settings.of(roots="plain").track
