"""Warped cepstra."""

import numpy as np
from scipy.fft import dct
from scipy.signal import freqz

from polezero_fast.features.cepstra.warped import WarpedCepstra
from polezero_fast.features.quality.activity import Band
from polezero_fast.simulate.synthesis import Tract, Voice, synthesise
from tests.features.helpers import RATE, cepstra, rng


def test_warped_cepstra_are_those_of_a_known_filter():
    tract = Tract(((500, 120), (1500, 150), (2600, 200)), ((1000, 200),))
    front_end = WarpedCepstra(Band(300, 3400), 0.04, True, 3000, 48, 12, 20)
    edges = np.geomspace(3300, 6400, 49) - 3000
    response = freqz(*tract.polynomials(RATE), (edges[1:] + edges[:-1]) / 2, fs=RATE)[1]
    found = cepstra(synthesise(tract, Voice(100), 0.3, RATE, rng()), front_end)
    np.testing.assert_allclose(found, dct(np.log(abs(response)))[1:21] / 48, atol=0.05)
