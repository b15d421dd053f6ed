"""What is measured of a recording: its speech, conditions and fingerprints."""

import io

import numpy as np
import pytest
import soundfile
import soxr
from scipy.fft import dct
from scipy.ndimage import uniform_filter1d
from scipy.signal import butter, freqz, sosfilt, welch

from benchmarks.accuracy import degradations, trials
from polezero_fast.features.cepstra.warped import Warping, warped_cepstra
from polezero_fast.features.frames import whole_excerpt
from polezero_fast.features.quality.activity import (
    CORE,
    EDGES_HZ,
    Band,
    VoiceActivity,
    activity_settings,
    percentile,
)
from polezero_fast.features.quality.conditions import Condition
from polezero_fast.features.quality.fingerprint import Index, fingerprint
from polezero_fast.features.spectra.power import bin_hz
from polezero_fast.kernels import lanes
from polezero_fast.simulate import noise, rooms
from polezero_fast.simulate.synthesis import Tract, Voice, synthesise
from polezero_fast.verification.simulation import Imitation, common_band
from polezero_fast.verification.speech.nasals import nasal_labels
from polezero_fast.verification.systems import NARROW, WIDE
from tests.helpers import speech

RATE = 16000


def survey(samples, rate=RATE):
    return VoiceActivity(whole_excerpt(samples, rate, activity_settings(rate)))


def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def utterances(librispeech):
    """One long one from each of twelve speakers."""
    recordings = trials.librispeech(librispeech.parent, "test-clean")
    long = {r.speaker: r for r in recordings if float(r.columns["duration_s"]) > 7}
    return [soundfile.read(r.path)[0] for r in list(long.values())[:12]]


def conditions(utterances, channel=lambda samples, rate, rng: (samples, rate)):
    return [Condition.of(survey(*channel(samples, RATE, rng()))) for samples in utterances]


@pytest.mark.parametrize("name", ["hum", "dial_tones", "beeps", "music"])
def test_other_sounds_are_not_speech(name):
    sounds = (getattr(degradations, name)(8, RATE, np.random.default_rng(n)) for n in range(8))
    shares = [survey(x + rng().normal(0, 3e-4, len(x))).core_speech.mean() for x in sounds]
    assert np.mean(shares) < 0.05


@pytest.mark.parametrize(("rate", "seconds"), [(16000, 0.04), (16000, 0.9), (8000, 0.9)])
def test_a_surveys_kernels_equal_plain_ones(rate, seconds):
    found = survey(soxr.resample(speech()[0], RATE, rate)[rate // 4 :][: int(seconds * rate)], rate)
    spectra, hz = found.spectra, bin_hz(found.settings)
    gains = lanes.unpack(spectra.log_gains, spectra.count).astype(float)
    power = lanes.unpack(spectra.powers, spectra.count) * np.exp(2 * (gains - gains.max()))
    bands = np.add.reduceat(power, hz.searchsorted(EDGES_HZ[hz[-1] > EDGES_HZ]), axis=1)
    np.testing.assert_allclose(found.powers[:, : bands.shape[1]], bands, 1e-4)
    assert (found.powers[:, bands.shape[1] :] < 1e-19).all()
    power = power[:, (hz > 90) & (hz < 3500)]
    noise = 1.5 * np.sort(power[::4], axis=0)[len(power[::4]) // 10]
    power = np.maximum(power - noise, 0) + 1e-20
    fine = (power / power.max(axis=1, keepdims=True) + 1e-4) ** 0.25
    fine -= uniform_filter1d(fine, 13)
    fine /= np.linalg.norm(fine, axis=1, keepdims=True) + 1e-9
    totals, ours = found._fine_structure()
    np.testing.assert_allclose(totals, [power.sum(1), np.sort(power)[:, :-16].sum(1)], 1e-3)
    np.testing.assert_allclose(ours.T, fine, atol=1e-3)
    for percent in (0, 15, [2, 100]):
        np.testing.assert_allclose(
            percentile(bands[:, 0], percent), np.percentile(bands[:, 0], percent)
        )


@pytest.mark.parametrize(("count", "taps"), [(1, 1), (5, 512), (1536, 512), (9000, 700)])
def test_filtering_is_convolution(count, taps):
    samples, response = np.split(rng().normal(size=count + taps), [count])
    expected = np.convolve(samples, response)[:count]
    np.testing.assert_allclose(rooms.filtered(samples, response), expected, atol=1e-9)


def test_noise_and_silence_are_not_speech():
    for samples in (rng().normal(size=RATE * 4), np.zeros(RATE * 4), np.full(RATE, np.nan)):
        assert Condition.of(survey(samples)) is None


@pytest.mark.parametrize("channel", [degradations.white(0, 10), degradations.rumble(0, 5)])
def test_speech_is_found_in_noise_and_not_in_its_pauses(utterances, channel):
    kept = []
    for samples in utterances:
        padded = np.r_[np.zeros(2 * RATE), samples]
        clean, noisy = (survey(x).core_speech for x in (padded, channel(padded, RATE, rng())[0]))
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
def test_an_imitation_measures_as_its_original_does(utterances, channel):
    clean, likes = conditions(utterances[:6]), conditions(utterances[6:], channel)
    band = common_band([clean, likes])
    imitation, draws = Imitation.of(likes, clean, band), rng()
    made = Condition.pooled(conditions(utterances[:6], lambda *sent: imitation(draws)(*sent)))
    like = Condition.pooled(likes)
    assert made.telephone == like.telephone
    assert made.snr_db(CORE) == pytest.approx(like.snr_db(CORE), abs=5)
    assert made.decay_s == pytest.approx(like.decay_s, rel=0.25)
    assert Imitation.of(clean, clean, WIDE) is None


def test_the_same_speech_is_known_in_any_form_and_no_other_is(utterances):
    index = Index([fingerprint(survey(samples)) for samples in utterances])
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
            assert index.owners_of(fingerprint(survey(*form))).tolist() == [number]
        assert not len(index.owners_of(fingerprint(survey(samples[::-1]))))


def test_the_search_finds_what_a_plain_one_does():
    draws = rng()
    owners = [draws.integers(1, 2**32, 600, np.uint32) for _ in range(30)]
    for flipped in (0, 0.05, 0.1, 0.45):
        flips = np.packbits(draws.random((250, 32)) < flipped, axis=1).view(np.uint32)[:, 0]
        query = np.r_[draws.integers(1, 2**32, 300, np.uint32), owners[7][100:350] ^ flips]
        windows = np.lib.stride_tricks.sliding_window_view(owners, 250, axis=1)
        wrong = np.bitwise_count(windows ^ query[300:]).mean(axis=2).min(axis=1) / 32
        assert Index(owners).owners_of(query).tolist() == np.flatnonzero(wrong < 0.29).tolist()


def cepstra(samples, warping):
    settings = activity_settings(RATE)
    excerpt = whole_excerpt(samples, RATE, settings)
    rows = warped_cepstra(excerpt, settings, warping, np.ones(len(excerpt.frames), bool))
    return rows[:, 1 : warping.cepstra + 1].mean(axis=0)


def test_warped_cepstra_are_those_of_a_known_filter():
    tract = Tract(((500, 120), (1500, 150), (2600, 200)), ((1000, 200),))
    warping = Warping(Band(300, 3400), 0.04, True, 3000, 48, 12, 20)
    edges = np.geomspace(3300, 6400, 49) - 3000
    response = freqz(*tract.polynomials(RATE), (edges[1:] + edges[:-1]) / 2, fs=RATE)[1]
    found = cepstra(synthesise(tract, Voice(100), 0.3, RATE, rng()), warping)
    np.testing.assert_allclose(found, dct(np.log(abs(response)))[1:21] / 48, atol=0.05)


@pytest.mark.parametrize("order", [12, 0])
def test_nothing_outside_the_band_reaches_the_features(utterances, order):
    samples, warping = (
        utterances[0],
        Warping(Band(300, 3400), 0.04, order > 0, 3000, 24 + 2 * order, order, 20),
    )
    hiss = sosfilt(butter(12, 4200, "high", fs=RATE, output="sos"), rng().normal(size=len(samples)))
    outside = cepstra(samples + 0.1 * samples.std() * hiss, warping)
    np.testing.assert_allclose(outside, cepstra(samples, warping), atol=0.01)


def test_simulated_noise_and_rooms_are_as_asked():
    hz, power = welch(noise.sloping_noise(-3, RATE, rng()), RATE, nperseg=1024)
    assert np.polyfit(np.log2(hz[8:400]), 10 * np.log10(power[8:400]), 1)[0] == pytest.approx(
        -3, 0.05
    )
    response = rooms.room(0.5, 3, RATE, rng())
    assert 10 * np.log10(response[0] ** 2 / np.sum(response[1:] ** 2)) == pytest.approx(3, abs=0.3)
    bass = sosfilt(butter(4, 500, fs=RATE, output="sos"), response)
    left_db = 10 * np.log10(np.cumsum(bass[::-1] ** 2)[::-1])  # Schroeder's integral
    assert 60 * 0.2 / (left_db[800] - left_db[4000]) == pytest.approx(0.5, rel=0.2)


@pytest.mark.parametrize(
    ("labels", "meant"),
    [
        ("AH0 N M NG IY1", "N M"),
        ("AH_B N_I N_E M_B SIL", "M_B N_E N_I"),
        ("@ n m N a: <p:>", "m n"),
        ("ah n m ng h#", "m n"),
        ("ə n m ŋ", "m n"),
        ("@ N a:", ""),
        ("spell n then m please", ""),
    ],
)
def test_nasals_are_told_from_the_phone_set(labels, meant):
    found = nasal_labels(labels.split())
    assert sorted(found) == sorted(meant.split())
    assert all(stream == f"/{label[0].lower()}/" for label, stream in found.items())
