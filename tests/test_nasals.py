"""Anti-formants: steady, repeatable and true, in frames, tokens and speakers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soundfile

import polezero_fast as pz
from benchmarks.accuracy import nasals
from polezero_fast.simulate.synthesis import Tract, Voice, synthesise
from tests.helpers import extracted, polezero, speech, write_speech, write_textgrid
from training import known_sounds
from training.tube import Airway, Duct, Sinus, Tube, random_tube

NASAL = Tract(((280, 80), (1050, 120), (2200, 150), (3200, 200)), ((720, 90), (1550, 110)))
VOWEL = Tract(((650, 70), (1150, 90), (2500, 130), (3400, 200)))


@pytest.fixture(scope="module")
def corpus(librispeech):
    return nasals.recordings(librispeech, known_sounds.librispeech_rows(librispeech, "test-clean"))


def sound(tract, f0_hz=110, seconds=0.15, seed=0):
    voice = Voice(f0_hz, tilt_hz=(150,), jitter=0.005)
    return 0.1 * synthesise(tract, voice, seconds, 16000, np.random.default_rng(seed))


def tokens_of(folder, pieces, per="token", **choices):
    """The estimates of (label, samples) pieces that follow one another in one recording."""
    edges = np.cumsum([0, *(len(samples) for _, samples in pieces)]) / 16000
    soundfile.write(folder / "a.wav", np.concatenate([x for _, x in pieces]), 16000, "FLOAT")
    intervals = [(*edges[n : n + 2], label) for n, (label, _) in enumerate(pieces)]
    write_textgrid(folder / "a.TextGrid", [("phones", intervals)], edges[-1])
    return pz.estimates(folder / "a.wav", per, **choices).to_pandas()


def test_a_uniform_tube_resonates_at_odd_quarter_waves():
    """The opening lengthens the tube, and yielding walls raise the lowest resonance."""
    half = Duct(np.full(8, 1.0), 8.5)
    hz = np.array(Tube(half, half, True, half, (), 0).poles(4000))[:, 0]
    quarter_waves = 35000 / (4 * (17 + 0.48)) * np.array([1, 3, 5, 7])
    np.testing.assert_allclose(hz[1:], quarter_waves[1:], rtol=0.025)
    assert quarter_waves[0] < hz[0] < 1.25 * quarter_waves[0]


def test_a_murmur_has_a_zero_for_each_sinus_and_at_the_closed_mouths_quarter_wave():
    nose = Airway(Duct(np.full(8, 2.0), 8), (Sinus(0.5, 600, 80, 10),))
    tube = Tube(
        Duct(np.full(8, 3.0), 9), Duct(np.full(8, 8.0), 7), False, Duct(np.full(3, 2.0), 3), (nose,)
    )
    sinus, mouth = tube.zeros(3000)
    np.testing.assert_allclose(sinus, (600, 80), rtol=0.005)
    assert mouth[0] == pytest.approx(35000 / 28, rel=0.01)


@pytest.mark.parametrize("passages", [1, 2])
def test_a_tubes_roots_account_for_its_response(passages):
    tube, hz = (
        random_tube(np.random.default_rng(1), 1, "alveolar", passages),
        np.arange(300, 3500.0, 10),
    )
    roots = Tract(tube.poles(6000), tube.zeros(6000))
    b, a = (np.polyval(p, np.exp(2j * np.pi * hz / 13000)) for p in roots.polynomials(13000))
    rest_db = 20 * np.log10(abs(tube.response(hz) * a / b))
    assert abs(rest_db - np.polynomial.Polynomial.fit(hz, rest_db, 5)(hz)).max() < 0.5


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


def test_tube_nasals():
    scores = nasals.truth_scores(nasals.tube_nasals(2, 100, takes=2), takes=2)
    for level, (found, real, held, _) in scores.items():
        assert found >= 0.85, level
        assert real >= 0.9, level
        assert level == "frames" or held >= 0.85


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


def test_a_token_has_estimates_only_where_there_is_evidence(tmp_path):
    hiss = 0.01 * np.random.default_rng(0).normal(size=3000)
    nasal, vowel, noise = tokens_of(
        tmp_path, [("N", sound(NASAL)), ("AA", sound(VOWEL)), ("S", hiss)]
    ).itertuples()
    assert abs(nasal.zero1_hz - 720) < 2 * nasal.zero1_se_hz < 80
    assert abs(nasal.zero2_hz - 1550) < 2 * nasal.zero2_se_hz < 80
    assert abs(vowel.pole2_hz - 1150) < 2 * vowel.pole2_se_hz < 50
    assert np.isnan(
        [nasal.zero3_hz, vowel.zero1_hz, vowel.zero1_hz_median, noise.pole1_hz, noise.zero1_hz]
    ).all()


def test_a_speaker_pools_each_labels_tokens_without_the_audio(tmp_path):
    pieces = [
        (label, sound(tract, 100 + 5 * n, seed=n))
        for n in range(6)
        for label, tract in (("N", NASAL), ("AA", VOWEL))
    ]
    tokens = tokens_of(tmp_path, pieces).query("label == 'N'")
    extracted(tmp_path / "a.wav", tmp_path / "set")
    (tmp_path / "a.wav").unlink()
    polezero("export", tmp_path / "set", "--per", "speaker", "-o", tmp_path / "s.csv")
    vowel, nasal = pd.read_csv(tmp_path / "s.csv").itertuples()
    assert (nasal.speaker, nasal.label, nasal.tokens, nasal.zero2_tokens) == ("a", "N", 6, 6)
    assert nasal.zero2_hz == pytest.approx(tokens.zero2_hz.mean())
    assert abs(nasal.zero2_hz - 1550) < 2 * nasal.zero2_se_hz < 2 * tokens.zero2_se_hz.mean()
    assert np.isnan(vowel.zero1_hz)
    polezero("export", tmp_path / "set", "--per", "speaker", "-o", tmp_path / "s.csv")


def test_plain_roots_give_medians_and_no_estimates(tmp_path):
    tokens = tokens_of(tmp_path, [("N", sound(NASAL))], roots="plain")
    assert "zero1_hz_median" in tokens
    assert "zero1_hz" not in tokens
    with pytest.raises(pz.PolezeroError, match="holds no estimates"):
        tokens_of(tmp_path, [("N", sound(NASAL))], "speaker", roots="plain")
