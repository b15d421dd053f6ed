"""Features in memory, beside Praat and librosa, and stage by stage."""

import librosa
import numpy as np
import parselmouth
import pytest
import soxr
from scipy.ndimage import binary_opening

import polezero_fast as pz
from benchmarks.speed.praat import burg
from polezero_fast.features.frames import Excerpt, frame_count
from polezero_fast.features.measure import measure
from polezero_fast.features.polezero import fitting
from polezero_fast.features.resonances import detector, roots
from polezero_fast.features.spectra import keyframes, power

RATES = (16000, 8000, 44100, 48000)
SETTINGS = {
    "effort low": {"effort": "low"},
    "effort high": {"effort": "high"},
    "preset paper1": {"preset": "paper1"},
    "preset paper2": {"preset": "paper2"},
    "--no-track": {"track": False},
    "--ceiling auto": {"ceiling_hz": "auto"},
    "with nasality": {"features": "nasality"},
    "10 poles, no zeros": {"poles": 10, "zeros": 0},
    "order 16/16": {"poles": 16, "zeros": 16},
    "order 24/24": {"poles": 24, "zeros": 24},
    "formants": {"features": "formants"},
    "bands": {"features": "bands"},
}
STAGES = {
    "resampling": (power, "resample"),
    "clipping": (power, "find_clipping"),
    "spectrum": (power, "power_spectra"),
    "f0": (power, "find_f0"),
    "envelope": (keyframes, "envelopes"),
    "smoothing": (keyframes, "smooth"),
    "key frames: start": (fitting, "start"),
    "key frames: BFGS": (fitting, "refine"),
    "other frames' fit": (fitting, "refine_groups"),
    "detector": (detector, "detect"),
    "peaks": (roots, "choose_roots"),
    "fit of the roots": (roots, "fit_sections"),
}


@pytest.mark.parametrize("who", ["Praat", "pz.extract"])
@pytest.mark.parametrize("rate", RATES)
def test_defaults(timed, speech, rate, who):
    samples, analyse = soxr.resample(speech, 16000, rate), burg if who == "Praat" else pz.extract
    frames = len(analyse(samples, rate))
    timed(f"a frame, {rate} Hz", who, lambda: analyse(samples, rate), frames, peer=who == "Praat")


@pytest.mark.parametrize("name", SETTINGS)
def test_settings(timed, speech, name):
    def call():
        return pz.extract(speech, 16000, **SETTINGS[name])

    timed("a frame, 16000 Hz", name, call, len(call()))


@pytest.mark.parametrize("who", ["Praat", "pz.extract"])
def test_voiced_speech_without_pauses(timed, speech, who):
    voiced = pz.extract(speech, 16000)["f0_hz"].is_valid().to_numpy(zero_copy_only=False)
    samples = speech[320:][: 32 * len(voiced)][binary_opening(voiced, iterations=25).repeat(32)]
    analyse = burg if who == "Praat" else pz.extract
    timed(
        "a frame of voiced speech",
        who,
        lambda: analyse(samples, 16000),
        len(samples) / 32,
        peer=who == "Praat",
    )


@pytest.mark.parametrize("who", ["fasttrackpy", "pz.extract"])
def test_automatic_ceiling(timed, speech, who):
    """Its defaults try 20 ceilings, also at a step of 2 ms. It takes one vowel at a time."""
    fasttrack, vowels = pytest.importorskip("fasttrackpy"), speech[: 20 * 4800].reshape(20, -1)
    calls = {
        "fasttrackpy": lambda x: fasttrack.CandidateTracks(parselmouth.Sound(x, 16000)).winner,
        "pz.extract": lambda x: pz.extract(x, 16000, ceiling_hz="auto"),
    }
    timed(
        "0.3 s with an automatic ceiling",
        who,
        lambda: list(map(calls[who], vowels)),
        20,
        peer=who == "fasttrackpy",
        rounds=3,
    )


def test_labelled_tokens(timed, speech):
    samples, settings = speech.astype(np.float32), pz.Settings()
    starts = range(0, frame_count(settings, len(samples), 16000) - 30, 60)
    tokens = [Excerpt(samples, 16000, range(start, start + 30)) for start in starts]
    timed("a frame, 16000 Hz", "60 ms tokens", lambda: measure(tokens, settings), 30 * len(tokens))


@pytest.mark.parametrize("who", ["Praat", "pz.extract"])
def test_one_token(timed, speech, who):
    token, analyse = speech[16000:17600], burg if who == "Praat" else pz.extract
    timed("one 100 ms token", who, lambda: analyse(token, 16000), peer=who == "Praat", rounds=200)


@pytest.mark.parametrize("who", ["librosa", "pz.extract"])
def test_mfccs(timed, speech, who):
    samples = soxr.resample(speech, 16000, 8000).astype(np.float32)
    calls = {
        "pz.extract": lambda: pz.extract(samples, 8000, features="mfcc"),
        "librosa": lambda: librosa.feature.mfcc(
            y=samples, sr=8000, n_mfcc=13, n_fft=256, win_length=240, hop_length=24, n_mels=20
        ),
    }
    timed("a frame of MFCCs", who, calls[who], len(samples) / 24, peer=who == "librosa")


@pytest.mark.parametrize("points", [64, 128, 512])
def test_fit_spectra(timed, points):
    values = np.random.default_rng(0).normal(0, 2 / points**0.5, (10000, points)).cumsum(axis=1)
    timed("a frame of pz.fit_spectra", f"K = {points}", lambda: pz.fit_spectra(values), len(values))


@pytest.mark.parametrize("name", STAGES)
def test_stage(timed, speech, monkeypatch, name):
    """Replays the calls that one batch makes to a kernel."""
    calls, kernel = [], getattr(*STAGES[name])

    def recorded(*arguments):
        calls.append(arguments)
        kernel(*arguments)

    monkeypatch.setattr(*STAGES[name], recorded)
    frames = len(pz.extract(speech[: 640 + 32 * 4999], 16000))
    timed("a frame, by stage", name, lambda: [kernel(*call) for call in calls], frames, rounds=50)
