"""Voice activity detection, on synthetic sounds."""

import numpy as np
import pytest
import soxr
from scipy.ndimage import uniform_filter1d

from benchmarks.accuracy import degradations
from polezero_fast.features.quality.activity import EDGES_HZ, percentile
from polezero_fast.features.quality.conditions import Condition
from polezero_fast.features.spectra.power import bin_hz
from polezero_fast.kernels import lanes
from tests.features.helpers import RATE, activity_of, rng
from tests.helpers import speech


@pytest.mark.parametrize("name", ["hum", "dial_tones", "beeps", "music"])
def test_other_sounds_are_not_speech(name):
    sounds = (getattr(degradations, name)(8, RATE, np.random.default_rng(n)) for n in range(8))
    shares = [activity_of(x + rng().normal(0, 3e-4, len(x))).core_speech.mean() for x in sounds]
    assert np.mean(shares) < 0.05


@pytest.mark.parametrize(("rate", "seconds"), [(16000, 0.04), (16000, 0.9), (8000, 0.9)])
def test_the_activity_kernels_equal_plain_ones(rate, seconds):
    found = activity_of(
        soxr.resample(speech()[0], RATE, rate)[rate // 4 :][: int(seconds * rate)], rate
    )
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


def test_noise_and_silence_are_not_speech():
    for samples in (rng().normal(size=RATE * 4), np.zeros(RATE * 4), np.full(RATE, np.nan)):
        assert Condition.of(activity_of(samples)) is None
