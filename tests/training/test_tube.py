"""The tube model, against acoustic theory."""

import numpy as np
import pytest

from polezero_fast.simulate.synthesis import Tract
from training.tube import Airway, Duct, Sinus, Tube, random_tube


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
