"""`pz.extract` on samples in memory."""

import json
import os
import subprocess
import sys

import librosa
import numpy as np
import pandas as pd
import pytest
import soxr
from scipy.fft import dct

import polezero_fast as pz
from benchmarks.accuracy import known_roots
from polezero_fast.features.settings import KINDS, PRESETS, Settings
from tests import reference
from tests.features.helpers import table
from tests.helpers import speech

FIRST_THREE = [f"{kind}{n}_hz" for kind in ("pole", "zero") for n in (1, 2, 3)]
TIME = np.arange(16000) / 16000


def agreement(first, second, hz):
    return np.isclose(first[FIRST_THREE], second[FIRST_THREE], atol=hz, equal_nan=True).mean()


def test_every_frame_has_a_row_and_roots_ascend():
    found = table(speech()[0][:16000])
    np.testing.assert_allclose(found.time_s, 0.02 + 0.002 * np.arange(481))
    assert found.time_s.dtype == np.float64
    for kind in ("pole", "zero"):
        assert not (found.filter(regex=rf"^{kind}\d_hz").diff(axis=1) < 0).any(axis=None)
    assert (found.pole1_hz.isna() == found.pole1_bw_hz.isna()).all()
    assert (found.f0_hz.isna() == (found.status == "unvoiced")).all()


@pytest.mark.parametrize(
    ("f0_range", "most_wrong", "median_hz"), [((85, 130), 0.02, 15), ((200, 200), 0.05, 40)]
)
def test_known_nasals(f0_range, most_wrong, median_hz):
    wrong, median = known_roots.nasal_errors(known_roots.nasals(3, 400, f0_range), Settings())
    assert wrong < most_wrong
    assert median < median_hz


@pytest.mark.parametrize(("size", "f0_range"), [(1, (85, 150)), (1.17, (170, 250))])
def test_known_vowels_have_their_formants_and_no_zeros(size, f0_range):
    wrong, given_zeros = known_roots.vowel_errors(
        known_roots.vowels(3, 300, size, f0_range), Settings()
    )
    assert wrong < 0.05
    assert given_zeros < 0.02


def test_tracking_lowers_the_errors():
    sounds = known_roots.nasals(4, 200, (200, 200))
    plain, tracked = (known_roots.nasal_errors(sounds, Settings(track=t))[0] for t in (False, True))
    assert tracked < plain


def test_mfccs_match_a_librosa_filterbank():
    samples = soxr.resample(speech()[0], 16000, 8000)
    found = table(samples, 8000, features="mfcc")
    taper = 0.54 - 0.46 * np.cos(2 * np.pi * (np.arange(240) + 0.5) / 240)
    frames = librosa.util.frame(samples, frame_length=240, hop_length=24, axis=0)
    powers = np.array([reference.power_spectrum(frame, taper, 512) for frame in frames])
    powers *= abs(np.fft.rfft([1, -0.97], 512)) ** 2
    filters = librosa.filters.mel(sr=8000, n_fft=512, n_mels=20, htk=True, norm=None)
    lifter = 1 + 11 * np.sin(np.pi * np.arange(1, 14) / 22)
    expected = dct(np.log(powers @ filters.T), norm="ortho")[:, 1:14]
    # librosa's triangles are straight in Hz, and HTK's in mel.
    np.testing.assert_allclose(found.filter(like="mfcc") / lifter, expected, atol=0.15)


def test_stored_coefficients_give_the_roots_and_the_cepstrum():
    found = table(speech()[0], 16000, "paper1", features="polezero,coefficients,cepstrum").iloc[
        100::50
    ]
    for _, row in found.iterrows():
        b, a = (
            row.filter(regex=r"^b\d").to_numpy(float),
            np.r_[1, row.filter(regex=r"^a\d").to_numpy(float)],
        )
        for kind, polynomial in (("zero", b), ("pole", a)):
            listed = row.filter(regex=f"^{kind}").dropna().to_numpy(float)
            np.testing.assert_allclose(
                listed.reshape(-1, 2).T, reference.resonances(polynomial, 8000), atol=2
            )
        cepstrum = dct(reference.log_response(b, a, 64))[1:33] / 64
        np.testing.assert_allclose(row.filter(regex="^cep").to_numpy(float), cepstrum, atol=2e-3)


def test_level_and_sample_type_do_not_matter():
    integers = (speech()[0] * 32768).astype(np.int16)
    usual = table(integers / 32768)
    for same in (integers, integers.astype(np.int32) << 16, integers * 2.0**-60, integers.tolist()):
        assert table(same).equals(usual)
    for gain in (1e-4, 0.37, 3e4):
        assert agreement(table(integers / 32768 * gain), usual, 2) > 0.98


@pytest.mark.parametrize("rate", [8000, 22050, 44100, 48000])
def test_sample_rate_does_not_matter(rate):
    usual, other = table(speech()[0]), table(soxr.resample(speech()[0], 16000, rate), rate)
    voiced = usual.status == "ok"
    assert agreement(usual[voiced], other[voiced], 20) > 0.95


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("rate", [8000, 44100])
@pytest.mark.parametrize(
    ("status", "make"),
    [
        ("silent", lambda t: 0 * t),
        ("silent", lambda t: 0 * t + 0.3),
        ("tone", lambda t: 0.5 * np.sin(2 * np.pi * 440 * t)),
        ("clipped", lambda t: np.clip(3 * np.sin(2 * np.pi * 131 * t), -1, 1) / 7),
        ("clipped", lambda t: np.sign(np.sin(2 * np.pi * 131 * t + 1))),
        ("not_finite", lambda t: np.nan * t),
        ("not_finite", lambda t: np.inf + t),
    ],
)
def test_degenerate_signals_give_nulls_and_a_status(status, make, rate, preset):
    kinds = [kind for kind in KINDS if kind != "nasality" or PRESETS[preset].roots != "plain"]
    found = table(make(np.arange(rate // 2) / rate), rate, preset, features=kinds)
    assert set(found.status) == {status}
    assert found.drop(columns=["time_s", "status"]).isna().all(axis=None)


@pytest.mark.parametrize(("track", "reach_s"), [(False, 0.025), (True, 0.09)])
def test_one_bad_sample_spoils_only_the_frames_around_it(track, reach_s):
    """A track reaches 6 key frames further, where values change but are still given."""
    samples = speech()[0].copy()
    samples[8000] = np.nan
    clean, found = table(speech()[0], track=track), table(samples, track=track)
    distances_s = abs(found.time_s - 0.5)
    assert set(found.status[distances_s < 0.02]) == {"not_finite"}
    assert found.fit_rms_db[distances_s > 0.025].notna().all()
    assert found[distances_s > reach_s].equals(clean[distances_s > reach_s])


def test_noise_has_no_f0():
    assert table(np.random.default_rng(0).normal(size=80000)).f0_hz.notna().mean() < 0.02


@pytest.mark.parametrize(
    "changes",
    [
        {"zeros": 0},
        {"zeros": 1, "poles": 2},
        {"zeros": 24, "poles": 24},
        {"ceiling_hz": 5500, "poles": 14},
        {"ceiling_hz": 3000},
        {"ceiling_hz": 2000, "roots": "plain"},
        {"window_s": 0.1, "hop_s": 0.0107},
        {"window_s": 0.015},
        {"window_s": 0.005, "roots": "plain"},
        {"effort": "low", "zeros": 0, "track": True},
    ],
)
def test_other_settings_work_and_are_stored(changes):
    found = pz.extract(speech()[0], 16000, **changes)
    assert found["fit_rms_db"].null_count < 0.1 * len(found)
    assert found["pole1_hz"].null_count < len(found)
    assert changes.items() <= json.loads(found.schema.metadata[b"polezero"])["settings"].items()


@pytest.mark.parametrize(
    ("samples", "rate", "changes", "message"),
    [
        (TIME[:100], 16000, {}, "shorter than one frame"),
        ([], 16000, {}, "shorter than one frame"),
        (TIME, 6000, {}, "Lower the ceiling"),
        (TIME, 10**9, {}, "sample rate"),
        (np.c_[TIME, TIME], 16000, {}, "one channel"),
        (TIME, 16000, {"window_s": 40}, "seconds"),
        (TIME, 16000, {"pole": 4}, "poles"),
    ],
)
def test_bad_input_is_refused(samples, rate, changes, message):
    with pytest.raises(pz.PolezeroError, match=message):
        pz.extract(samples, rate, **changes)


def test_a_generic_processor_gives_the_same_results_and_compiles_once(tmp_path):
    np.save(tmp_path / "in.npy", speech()[0])
    script = (
        "import numpy, polezero_fast as pz;"
        "pz.extract(numpy.load('in.npy'), 16000).to_pandas().to_csv('out.csv')"
    )
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    said = [
        subprocess.run(
            [sys.executable, "-c", script],
            env=environment,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=True,
        ).stderr
        for _ in range(2)
    ]
    assert [text.count("Compiling") for text in said] == [1, 0]
    usual, generic = table(speech()[0]), pd.read_csv(tmp_path / "out.csv")
    # Without fused multiply-adds, rounding differs, and spare roots in the pauses move.
    assert agreement(usual[usual.status == "ok"], generic[usual.status == "ok"], 10) > 0.98
    assert generic.fit_rms_db.mean() == pytest.approx(usual.fit_rms_db.mean(), rel=0.005)
