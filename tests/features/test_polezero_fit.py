"""The pole-zero fit to given spectra."""

import numpy as np
import pytest

import polezero_fast as pz
from tests import reference
from tests.kernels.helpers import stable


@pytest.mark.parametrize(
    ("points", "zeros", "poles"),
    [(64, 11, 11), (65, 0, 10), (37, 4, 6), (256, 24, 24), (1024, 7, 2), (200, 32, 32)],
)
def test_known_models_are_recovered(points, zeros, poles):
    rng = np.random.default_rng(points)
    b, a = (
        np.array([stable(rng, order, (0.6, 0.9)) for _ in range(21)]) for order in (zeros, poles)
    )
    spectra = reference.log_response(b, a, points) + rng.normal(0, 20, (21, 1))
    fit = pz.fit_spectra(spectra, zeros=zeros, poles=poles)
    assert (fit.b.shape, fit.a.shape) == (b.shape, a.shape)
    assert (fit.a[:, 0] == 1).all()
    assert reference.rms_db(spectra, fit.b, fit.a).max() < 0.05


def test_ill_conditioned_spectra_do_not_blow_up():
    rng = np.random.default_rng(0)
    steps = rng.normal(0, 0.25, (3000, 64)) - rng.uniform(0, 0.15, (3000, 1))
    spectra = np.r_[steps.cumsum(axis=1), np.zeros((1, 64))]
    fit = pz.fit_spectra(spectra)
    assert reference.rms_db(spectra, fit.b, fit.a).max() < 4
    assert max(abs(np.roots(a)).max() for a in fit.a) < 1


def test_a_frame_does_not_depend_on_its_neighbours():
    spectra = np.random.default_rng(0).normal(0, 0.3, (2100, 64)).cumsum(axis=1)
    whole, backward = pz.fit_spectra(spectra), pz.fit_spectra(spectra[:4:-1])
    assert np.array_equal(whole.b[:4:-1], backward.b)
    assert np.array_equal(whole.a[7], pz.fit_spectra(spectra[7]).a[0])


@pytest.mark.parametrize(
    ("spectra", "choices", "message"),
    [
        (np.full((2, 64), -np.inf), {}, "Frame 0 .* infinity"),
        (np.zeros((2, 10)), {}, "10 frequencies"),
        (np.zeros((2, 64), complex), {}, "real numbers"),
        (np.zeros((2, 64)), {"poles": 10**6}, "poles cannot be"),
    ],
)
def test_bad_spectra_are_refused(spectra, choices, message):
    with pytest.raises(pz.PolezeroError, match=message):
        pz.fit_spectra(spectra, **choices)
