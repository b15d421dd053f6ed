"""Voice activity, quality measures and audio fingerprints of real speech."""

import io

import numpy as np
import pytest
import soundfile
import soxr
from scipy.signal import butter, sosfilt

from benchmarks.accuracy import degradations, trials
from polezero_fast.features.cepstra.warped import WarpedCepstra
from polezero_fast.features.quality.activity import CORE, Band
from polezero_fast.features.quality.conditions import Condition
from polezero_fast.features.quality.fingerprint import FingerprintIndex, fingerprint
from polezero_fast.verification.recipes import NARROW, WIDE
from polezero_fast.verification.sampling import common_band
from polezero_fast.verification.simulation import ChannelSimulation
from tests.features.helpers import RATE, activity_of, cepstra, rng


@pytest.fixture(scope="module")
def utterances(librispeech):
    """One long one from each of twelve speakers."""
    recordings = trials.librispeech(librispeech.parent, "test-clean")
    long = {r.speaker: r for r in recordings if float(r.columns["duration_s"]) > 7}
    return [soundfile.read(r.path)[0] for r in list(long.values())[:12]]


def conditions(utterances, channel=lambda samples, rate, rng: (samples, rate)):
    return [Condition.of(activity_of(*channel(samples, RATE, rng()))) for samples in utterances]


@pytest.mark.parametrize("channel", [degradations.white(0, 10), degradations.rumble(0, 5)])
def test_speech_is_found_in_noise_and_not_in_its_pauses(utterances, channel):
    kept = []
    for samples in utterances:
        padded = np.r_[np.zeros(2 * RATE), samples]
        clean, noisy = (
            activity_of(x).core_speech for x in (padded, channel(padded, RATE, rng())[0])
        )
        assert noisy[:190].mean() < 0.05
        kept.append(noisy[clean].mean())
    assert np.median(kept) > 0.6


def test_the_snr_follows_the_noise(utterances):
    for snr_db in (10, 20):
        found = [c.snr_db(WIDE) for c in conditions(utterances, degradations.white(0, snr_db))]
        assert snr_db < np.median(found) < snr_db + 4  # it is of the speech, without its pauses


def test_a_room_lengthens_the_decay(utterances):
    dry, wet = conditions(utterances), conditions(utterances, degradations.room(0))
    assert all(
        after.decay_s > 1.15 * before.decay_s for before, after in zip(dry, wet, strict=True)
    )


def test_the_band_is_the_sounds_whatever_its_rate(utterances):
    def upsampled(samples, rate, rng):
        return soxr.resample(soxr.resample(samples, rate, 8000), 8000, rate), rate

    clean, call = conditions(utterances), conditions(utterances, degradations.call(0))
    assert common_band([clean]) == WIDE
    assert common_band([clean, conditions(utterances, upsampled)]) == NARROW
    low_hz, high_hz = common_band([clean, call])
    assert 200 < low_hz < 350
    assert 3300 < high_hz < 3600


@pytest.mark.parametrize(
    "channel", [degradations.call(0, 15), degradations.rumble(1), degradations.room(1)]
)
def test_a_simulation_measures_as_its_original_does(utterances, channel):
    clean, likes = conditions(utterances[:6]), conditions(utterances[6:], channel)
    band = common_band([clean, likes])
    simulation, draws = ChannelSimulation.of(likes, clean, band), rng()
    made = Condition.pooled(conditions(utterances[:6], lambda *sent: simulation(draws)(*sent)))
    like = Condition.pooled(likes)
    assert made.telephone == like.telephone
    assert made.snr_db(CORE) == pytest.approx(like.snr_db(CORE), abs=5)
    assert made.decay_s == pytest.approx(like.decay_s, rel=0.25)
    assert ChannelSimulation.of(clean, clean, WIDE) is None


def test_the_same_speech_is_known_in_any_form_and_no_other_is(utterances):
    index = FingerprintIndex([fingerprint(activity_of(samples)) for samples in utterances])
    for number, samples in enumerate(utterances):
        stored = io.BytesIO()
        soundfile.write(stored, samples, RATE, format="MP3")
        forms = [
            (0.1 * soxr.resample(samples, RATE, 44100), 44100),
            (samples[23_456:][: 3 * RATE], RATE),
            soundfile.read(io.BytesIO(stored.getvalue())),
            degradations.white(0, 25)(samples, RATE, rng()),
        ]
        for form in forms:
            assert index.owners_of(fingerprint(activity_of(*form))).tolist() == [number]
        assert not len(index.owners_of(fingerprint(activity_of(samples[::-1]))))


@pytest.mark.parametrize("order", [12, 0])
def test_nothing_outside_the_band_reaches_the_features(utterances, order):
    samples, front_end = (
        utterances[0],
        WarpedCepstra(Band(300, 3400), 0.04, order > 0, 3000, 24 + 2 * order, order, 20),
    )
    hiss = sosfilt(butter(12, 4200, "high", fs=RATE, output="sos"), rng().normal(size=len(samples)))
    outside = cepstra(samples + 0.1 * samples.std() * hiss, front_end)
    np.testing.assert_allclose(outside, cepstra(samples, front_end), atol=0.01)
