"""The kernels behind the default roots, against float64 versions."""

import numpy as np
import pytest
from scipy.optimize import least_squares
from scipy.special import expit, softmax

import polezero_fast as pz
from polezero_fast.features.frames import whole_excerpt
from polezero_fast.features.polezero.fitted import FittedFrames
from polezero_fast.features.resonances.detector import detections_of, inputs_of
from polezero_fast.features.resonances.roots import section_model
from polezero_fast.features.resonances.weights import shipped_weights
from polezero_fast.features.spectra.keyframes import Groups
from polezero_fast.kernels import lanes
from polezero_fast.kernels.detector import INPUTS, MAPS, TRAITS
from polezero_fast.kernels.harmonics import strongest_peaks
from polezero_fast.kernels.neighbours import smooth, spectral_distances
from polezero_fast.kernels.peaks import find_peaks
from polezero_fast.kernels.sections import fit_sections
from tests import reference
from tests.helpers import speech


def fitted_frames(**changes):
    settings = pz.Settings(**changes)
    return FittedFrames(Groups([whole_excerpt(speech()[0], 16000, settings)], settings))


def packed(rows):
    return lanes.pack(np.atleast_2d(np.array(rows, np.float32)))


def test_each_input_is_what_its_name_says():
    fitted = fitted_frames()
    groups, n = fitted.groups, 25
    found, envelope, levels, theta, predictor, (f0, strength) = (
        lanes.unpack(x, n + 1)[n].astype(float)
        for x in (
            inputs_of(fitted),
            groups.envelopes,
            groups.levels,
            fitted.thetas,
            groups.predictors,
            groups.pitch,
        )
    )
    b, a = reference.split(theta, 11)
    numerator = reference.log_response(b, [1], 64)
    expected = {
        "envelope": 0.7 * envelope,
        "level_under_envelope": np.clip(levels - envelope + 0.7, -5, 5),
        "fitted_numerator": numerator - numerator.mean(),
        "envelope_less_fit": 4 * (envelope - reference.log_response(b, a, 64)),
        "all_pole_model": reference.log_response(predictor, [1], 64) * -1,
        "log_frequency": 0.7 * np.log(np.arange(64) + 2) - 0.4,
        "f0": f0 / 150,
        "periodicity": 2 * strength,
    }
    assert list(expected) == list(INPUTS)
    for (name, values), column in zip(expected.items(), found.reshape(64, -1).T, strict=True):
        np.testing.assert_allclose(column, values, atol=5e-3, err_msg=name)


@pytest.mark.parametrize("ceiling_hz", [3000, 4000, 5500])
def test_the_network_matches_numpy(ceiling_hz):
    fitted = fitted_frames(ceiling_hz=ceiling_hz)
    inputs, counts, traits, summaries = (
        lanes.unpack(x, 40) for x in (inputs_of(fitted), *detections_of(fitted))
    )
    for n in (3, 20, 39):
        maps, logits = reference.detect(
            shipped_weights().network, inputs[n].reshape(-1, len(INPUTS))
        )
        np.testing.assert_allclose(counts[n], expit(maps[:, : len(MAPS)]).T.ravel(), atol=1e-4)
        np.testing.assert_allclose(traits[n], maps[:, len(MAPS) :].T.ravel(), atol=1e-3)
        np.testing.assert_allclose(
            summaries[n], [*softmax(logits[:4]), expit(logits[4])], atol=1e-4
        )


@pytest.mark.parametrize("weighting", [(2, 1, 0.35, 0.6), (4, 2.5, 1, 0)])
def test_smoothing_matches_numpy_and_stops_at_another_recording(weighting):
    rng = np.random.default_rng(0)
    keys, members = (0.4 * rng.normal(size=(48, 10)) for _ in range(2))
    serials, votes, offsets = (
        np.r_[0:20, 21:49][:, None],
        rng.random((48, 1)),
        rng.uniform(-0.5, 0.5, (96, 1)),
    )
    distances, out = lanes.empty(3, 9), lanes.empty(6, 10)
    spectral_distances(packed(keys), packed(serials), distances)
    smooth(
        packed([*keys, *members]),
        0,
        10,
        distances,
        packed(offsets),
        packed(votes),
        np.float32(weighting),
        out,
    )
    for n in (0, 15, 16, 19, 20, 33, 47):
        near = np.clip(n + np.arange(-4, 5), 0, 47)
        apart = ((keys[near] - keys[n]) ** 2).mean(axis=1)
        apart[serials[near, 0] - serials[n] != np.arange(-4, 5)] = np.inf
        expected = reference.bilateral(
            keys[near], members[n], offsets[48 + n], apart, votes[near, 0], weighting
        )
        np.testing.assert_allclose(lanes.unpack(out, 96)[48 + n], expected, atol=1e-5)


def peaks_of(kind, masses, numbers=0):
    counts, traits = np.zeros((len(MAPS), 64)), np.zeros((len(TRAITS), 64))
    counts[MAPS.index(kind), list(masses)], traits[2, list(masses)] = list(masses.values()), numbers
    out, limits = lanes.empty(1, 15), np.full((len(MAPS), 3), (0.15, 0.15, 0), np.float32)
    find_peaks(packed(counts.ravel()), packed(traits.ravel()), 64, MAPS.index(kind), limits, out)
    return (out[0, ::3, 0] / 62.5 - 0.5).clip(0).round(3).tolist()


def test_a_peak_lies_at_its_centroid_and_needs_its_probability():
    assert peaks_of("zero", {10: 0.25, 11: 0.75, 30: 0.1, 40: 0.2}) == [10.75, 40, 0, 0, 0]


def test_formants_go_to_the_columns_of_their_numbers():
    weak_rival = {5: 1, 15: 0.3, 35: 0.9, 45: 1}
    assert peaks_of("formant", weak_rival, [1, 2, 2.2, 3]) == [5, 35, 45, 0, 0]
    assert peaks_of("formant", {5: 1, 25: 1, 55: 1}, [1, 2, 4]) == [5, 25, 0, 55, 0]
    assert peaks_of("formant", {5: 1, 15: 1, 35: 1}, [1, 2, 2.2]) == [5, 15, 35, 0, 0]


def test_the_fit_of_sections_matches_scipy_and_ignores_its_neighbours():
    model, rng = section_model(pz.Settings(), 3, 2), np.random.default_rng(0)
    hz, signs, truth = (
        4000 * model.hz.astype(float),
        [1, 1, -1],
        [(400, 90), (1900, 200), (1100, 150)],
    )
    envelope = reference.sections(hz / 4000, np.divide(truth, 4000), signs) + 0.05 * rng.normal(
        size=len(hz)
    )
    means, spreads = (
        np.array([(430, np.log(150)), (1850, np.log(150)), (1150, np.log(150))]),
        [100, 0.6],
    )

    def residuals(x):
        roots = np.c_[x[:6:2], np.exp(x[1:6:2])] / 4000
        misfit = reference.sections(hz / 4000, roots, signs) + x[6:] @ model.curves - envelope
        pulls = (x[:6].reshape(3, 2) - means) / spreads
        return np.r_[misfit / 0.05, pulls.ravel(), x[6:] * np.sqrt(model.curve_precisions)]

    solution = least_squares(residuals, [*means.ravel(), 0, 0], x_scale="jac")
    own = np.insert(np.c_[means, np.tile(np.reciprocal(spreads), (3, 1))], 2, 0, axis=0).ravel()
    results = []
    for neighbour in (own, np.tile([2500, 5, 0.01, 1], 4)):  # the second has the absent pole
        roots, errors = lanes.empty(1, 8), lanes.empty(1, 5)
        inputs = (
            packed([envelope] * 2),
            packed([[0]] * 2),
            packed([[0.05]] * 2),
            packed([own, neighbour]),
        )
        fit_sections(model, *inputs, 15, roots, errors)
        results.append((roots[0, :, 0].reshape(4, 2), errors[0, :, 0]))
    np.testing.assert_equal(*results)
    roots, errors = results[0]
    assert np.isnan(roots[2]).all()
    np.testing.assert_allclose(roots[[0, 1, 3], 0], solution.x[:6:2], atol=0.1)
    np.testing.assert_allclose(roots[[0, 1, 3], 1], np.exp(solution.x[1:6:2]), rtol=2e-3)
    covariance = np.linalg.inv(solution.jac.T @ solution.jac)
    np.testing.assert_allclose(errors[[0, 1, 3]], np.sqrt(covariance.diagonal())[:6:2], rtol=0.02)


def test_the_strongest_peak_of_a_band():
    bins = np.arange(60)
    power = (
        sum(
            height * np.exp(-((bins - at) ** 2) / 3)
            for at, height in ((10.3, 4), (25.6, 1), (40, 2))
        )
        + 1e-9
    )
    out = lanes.empty(1, 6)
    strongest_peaks(packed(power), packed([20, 45, 5, 30, 12, 22]), out)
    np.testing.assert_allclose(
        out[0, :, 0], [40, np.log(2) / 2, 10.3, np.log(2), np.nan, np.nan], atol=1e-3
    )


def test_a_frame_refined_from_its_key_frame_fits_nearly_as_well_as_from_nothing():
    fitted = fitted_frames()
    envelopes, errors_db = (
        lanes.unpack(x, 10**6)[fitted.groups.places]
        for x in (fitted.groups.envelopes, fitted.errors_db)
    )
    assert errors_db.mean() < 1.15 * pz.fit_spectra(envelopes).rms_db.mean()
    thetas = lanes.unpack(fitted.thetas, 10**6)[fitted.groups.places]
    for n in (101, 202, 303):
        expected = reference.rms_db(envelopes[n], *reference.split(thetas[n].astype(float), 11))
        assert errors_db[n, 0] == pytest.approx(expected, rel=0.01)
