"""Simulated noise, rooms and channels."""

import shutil

import numpy as np
import pytest
import soxr
from scipy.signal import butter, correlate, sosfilt, welch

from benchmarks.helpers import transmit
from polezero_fast.simulate import noise, rooms
from tests.features.helpers import RATE, rng
from tests.helpers import speech


@pytest.mark.parametrize(("count", "taps"), [(1, 1), (5, 512), (1536, 512), (9000, 700)])
def test_filtering_is_convolution(count, taps):
    samples, response = np.split(rng().normal(size=count + taps), [count])
    expected = np.convolve(samples, response)[:count]
    np.testing.assert_allclose(rooms.filtered(samples, response), expected, atol=1e-9)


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
    "chain", ["gsm", "g711", "alaw", "amr", "telephone", "noise:10+telephone+gsm"]
)
def test_a_channel_keeps_time(chain):
    if chain == "amr" and not shutil.which("sox"):
        pytest.skip("needs sox")
    sent, (arrived, rate) = (
        soxr.resample(speech()[0], 16000, 8000),
        transmit(speech()[0], 16000, chain),
    )
    assert (rate, len(arrived)) == (8000, len(sent))
    assert abs(correlate(arrived, sent).argmax() - (len(sent) - 1)) <= 1
    assert not np.allclose(arrived, sent, atol=1e-3)
