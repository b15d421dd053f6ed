"""Each kernel against a plain float64 version."""

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import CubicHermiteSpline
from scipy.linalg import solve_toeplitz
from scipy.optimize import approx_fprime

from polezero_fast.features.frames import Excerpt
from polezero_fast.features.polezero.fitting import roots_of
from polezero_fast.features.settings import Settings
from polezero_fast.features.spectra.power import Spectra, _at_rate, fft_size, window
from polezero_fast.kernels import elementary, lanes
from polezero_fast.kernels.criterion import evaluate, gauss_newton, half_gradient, model_size
from polezero_fast.kernels.envelope import envelopes
from polezero_fast.kernels.grid import make_grid
from polezero_fast.kernels.lanes import block
from polezero_fast.kernels.prediction import levinson
from polezero_fast.kernels.roots import NO_ROOT
from polezero_fast.kernels.start import start
from polezero_fast.kernels.tracking import running_median
from tests import reference
from tests.kernels.helpers import stable


def one(values):
    return lanes.pack(np.atleast_2d(values))


@numba.njit
def elementary_functions(values, out):
    x, y = block(values, 0), block(out, 0)
    for i in range(values.shape[1]):
        y[5 * i], y[5 * i + 1] = elementary.log(elementary.exp(x[i])), elementary.exp(x[i])
        y[5 * i + 2], y[5 * i + 3] = elementary.cos_sin(x[i])
        y[5 * i + 4] = elementary.angle_of(y[5 * i + 2], y[5 * i + 3])


def test_elementary_functions():
    x = np.random.default_rng(0).uniform(-20, 20, (16, 200)).astype(np.float32).astype(float)
    out = lanes.empty(1, 1000)
    elementary_functions(lanes.pack(x), out)
    log, exp, cos, sin, angle = lanes.unpack(out, 16).reshape(16, 200, 5).transpose(2, 0, 1)
    np.testing.assert_allclose(exp, np.exp(x), rtol=3e-6)
    np.testing.assert_allclose([log, cos, sin], [x, np.cos(x), np.sin(x)], atol=5e-6)
    np.testing.assert_allclose(angle, abs(np.angle(np.exp(1j * x))), atol=5e-6)


@numba.njit
def derivatives(grid, target, theta, gradient, matrix):
    gauss_newton(grid, block(theta, 0), lanes.splat(0), block(matrix, 0))
    model = lanes.buffer(model_size(grid))
    cost = evaluate(grid, block(target, 0), block(theta, 0), model)
    half_gradient(grid, block(target, 0), model, block(gradient, 0))
    block(gradient, 0)[theta.shape[1]] = cost


@pytest.mark.parametrize(("points", "zeros", "poles"), [(128, 11, 11), (101, 0, 8), (200, 9, 4)])
def test_criterion_and_its_derivatives(points, zeros, poles):
    rng = np.random.default_rng(points)
    theta = np.r_[stable(rng, zeros, (0.5, 0.9)), stable(rng, poles, (0.5, 0.9))[1:]]
    target, size = rng.normal(size=points), len(theta)
    gradient, matrix = lanes.empty(1, size + 1), lanes.empty(1, size * (size + 1) // 2)
    derivatives(make_grid(points, zeros, poles), one(target), one(theta), gradient, matrix)
    residual, jacobian = (f(theta, target, zeros) for f in (reference.residual, reference.jacobian))
    by_differences = approx_fprime(theta, reference.residual, 1e-8, target, zeros)
    np.testing.assert_allclose(jacobian, by_differences, atol=1e-4)
    expected = [*by_differences.T @ residual, residual @ residual]
    np.testing.assert_allclose(gradient[0, :, 0], expected, rtol=1e-4, atol=2e-3)
    normal = 2 * (jacobian.T @ jacobian)[np.tril_indices(size)]
    np.testing.assert_allclose(matrix[0, :, 0], normal, atol=1e-4 * normal.max())


@pytest.mark.parametrize("points", [64, 77])
def test_start_matches_weighted_least_squares(points):
    rng = np.random.default_rng(1)
    target = reference.log_response(stable(rng, 6), stable(rng, 6), points)
    target += 0.02 * rng.normal(size=points)
    theta = lanes.empty(1, 13)
    start(make_grid(points, 6, 6), one(target), 12, theta)
    np.testing.assert_allclose(theta[0, :, 0], reference.start(target, 6, 6, 12), atol=2e-3)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.integers(2, 32), st.integers(0, 10**6))
def test_roots_match_numpy_and_are_reflected_inside(order, seed):
    polynomial = stable(np.random.default_rng(seed), order, (0.85, 1.15))
    packed, failed = one(polynomial), np.zeros((1, 1, 16), np.float32)
    found = roots_of(packed, Settings(), failed)[0, :, 0].reshape(2, -1)
    assert not failed[0, 0, 0]
    np.testing.assert_allclose(
        found[:, found[0] < NO_ROOT], reference.resonances(polynomial, 8000), atol=0.5
    )
    reflected = packed[0, :, 0].astype(float)
    assert abs(np.roots(reflected)).max() < 1 + 1e-4
    np.testing.assert_allclose(
        *(abs(np.fft.rfft(p, 99)) for p in (reflected, polynomial)), rtol=2e-3
    )


def test_a_far_root_does_not_overflow():
    polynomial = np.convolve(stable(np.random.default_rng(0), 22), [1, -500])
    found = roots_of(one(polynomial), Settings(), np.zeros((1, 1, 16), np.float32))[0, :11, 0]
    np.testing.assert_allclose(found, reference.resonances(polynomial, 8000)[0], atol=0.5)


@pytest.mark.parametrize("chosen", [Settings(), Settings(window="hamming", window_s=0.02)])
def test_spectrum_matches_numpy(chosen):
    samples = np.random.default_rng(0).normal(0.3, 1, 1000).astype(np.float32)
    spectra = Spectra([Excerpt(samples, 8000, range(20))], chosen)
    frame = samples[19 * 16 :][: chosen.window_samples].astype(float)
    expected = reference.power_spectrum(frame, window(chosen), fft_size(chosen))
    found = spectra.powers[1, :, 3] * np.exp(2 * spectra.log_gains[1, 0, 3])
    np.testing.assert_allclose(found, expected, atol=1e-5 * expected.max())


@pytest.mark.parametrize("rate", [11025, 16000, 22051, 44100, 48000])
def test_resampling_keeps_the_band_and_stops_aliases(rate):
    def through(hz):
        samples = np.sin(2 * np.pi * hz * np.arange(rate // 4) / rate).astype(np.float32)
        return _at_rate(Excerpt(samples, rate, range(0)), 8000, 101, 1500)

    for hz in (100, 1234, 3670):
        np.testing.assert_allclose(
            through(hz), np.sin(2 * np.pi * hz * np.arange(101, 1500) / 8000), atol=3e-4
        )
    assert abs(through(4330)).max() < 2e-4


@pytest.mark.parametrize("f0", [90, 131, 240])
def test_envelope_is_a_cubic_through_the_harmonics(f0):
    rng, hz = np.random.default_rng(f0), np.arange(f0, 3600, f0)
    levels = np.sin(hz / 300) + rng.normal(0, 0.1, len(hz))
    phases = np.outer(np.arange(320), 2 * np.pi * hz / 8000) + rng.uniform(0, 7, len(hz))
    samples = (np.cos(phases) @ np.exp(levels)).astype(np.float32)
    spectra = Spectra([Excerpt(samples, 8000, range(1))], Settings())
    assert spectra.pitch[0, 0, 0] == pytest.approx(f0, rel=0.005)
    found = lanes.empty(1, 64)
    envelopes(spectra.powers, spectra.pitch, 8000.0, found, lanes.empty(1, 1))
    grid = reference.grid(64) * 4000 / np.pi
    inside = (grid > 2 * f0) & (grid < hz[-3])
    difference = (found[0, :, 0] - CubicHermiteSpline(hz, levels, np.gradient(levels, hz))(grid))[
        inside
    ]
    assert abs(difference - difference.mean()).max() < 0.1  # neighbouring harmonics leak


def test_levinson_matches_scipy():
    samples = np.convolve(np.random.default_rng(0).normal(size=999), [1, 0.8, -0.3])
    lags = np.correlate(samples, samples, "full")[len(samples) - 1 :][:11]
    found = lanes.empty(1, 11)
    levinson(one(lags), found)
    np.testing.assert_allclose(
        found[0, :, 0], [1, *solve_toeplitz(lags[:-1], -lags[1:])], atol=1e-4
    )


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([1, 2, 3, 5, 8, np.nan]), min_size=1), st.integers(1, 6))
def test_running_median(values, reach):
    values, found = np.array(values, np.float32), np.empty(len(values), np.float32)
    running_median(values, reach, np.empty(2 * reach + 2, np.float32), found)
    for t, median in enumerate(found):
        near = values[max(0, t - reach) : t + reach + 1]
        present = np.sort(near[near == near])
        np.testing.assert_equal(
            median, present[len(present) // 2] if 2 * len(present) >= len(near) else np.nan
        )
