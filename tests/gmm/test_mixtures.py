"""Gaussian mixtures: training, adaptation, scoring and supervectors."""

import numpy as np
import pytest
from scipy.special import logsumexp
from sklearn.mixture import GaussianMixture

import polezero_fast as pz
from benchmarks.mixtures import as_sklearn, frames
from polezero_fast.gmm import em
from polezero_fast.gmm.linear import _as_models, _as_tests
from polezero_fast.gmm.mixture import Densities, Whitening
from polezero_fast.gmm.statistics import CentredStatistics
from polezero_fast.gmm.supervectors import Aligner, Projection, SideStatistics

kinds = pytest.mark.parametrize("covariance", ["full", "diag"])


@kinds
@pytest.mark.parametrize(("components", "size"), [(1, 1), (7, 6), (32, 20)])
def test_scores_equal_scikit_learn(covariance, components, size):
    ubm = pz.train_ubm(frames(0, size=size), components, covariance)
    speakers = [pz.adapt(ubm, frames(n, 300, size)) for n in range(1, 20)]
    tests = [frames(1, 1, size), frames(2, 9000, size), frames(30, 50, size) * 1.05]
    expected = [
        [as_sklearn(s).score(t) - as_sklearn(ubm).score(t) for t in tests] for s in speakers
    ]
    np.testing.assert_allclose(pz.score(ubm, speakers, tests), expected, atol=1e-3)


@kinds
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_an_em_step_equals_scikit_learn(covariance):
    x = (frames(0) - 2000) / 200
    begun = pz.train_ubm(x, 5, covariance, iterations=1)
    ours, theirs = em.em_step(begun, [x])[0], as_sklearn(begun, max_iter=1).fit(x)
    for name in ("weights", "means", "covariances"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, f"{name}_"), atol=1e-4)


@kinds
@pytest.mark.parametrize(("count", "size"), [(1, 1), (63, 2), (65, 17), (4200, 6)])
def test_posteriors_and_their_sums_equal_plain_ones(covariance, count, size):
    whitening = Whitening.around(ubm := pz.train_ubm(frames(0, size=size), 7, covariance))
    ubm, x = whitening.whitened(ubm), whitening.whiten(frames(1, count, size))
    values = frames(2, count, 19) / 2000
    densities, theirs = Densities(ubm), as_sklearn(ubm)
    posteriors = theirs.predict_proba(x)
    np.testing.assert_allclose(np.exp(densities.log_posteriors(x)), posteriors, atol=2e-4)
    i, j = np.tril_indices(size) if covariance == "full" else np.diag_indices(size)
    expected = posteriors.T @ np.c_[x[:, i] * x[:, j], x, np.ones(count), values]
    for kept in (0, 20, expected.shape[1]):
        sums, likelihood = densities.weighted_sums(x, kept, values)
        np.testing.assert_allclose(sums, expected[:, expected.shape[1] - kept :], 1e-4, 2e-3)
        constant = 0.5 * size * np.log(2 * np.pi)
        assert likelihood / count - constant == pytest.approx(theirs.score(x), abs=1e-3)


def test_a_frame_that_overflows_gives_no_statistics():
    densities = Densities(pz.Mixture(np.full(2, 0.5), np.eye(2), np.ones((2, 2))))
    sums, likelihood = densities.weighted_sums(np.array([[0, 1], [1e30, 0]]), 3)
    assert np.isnan(sums).all()
    assert not np.isfinite(likelihood)


@kinds
def test_training_is_as_good_as_scikit_learn_and_repeats(covariance):
    x = frames(0)
    ubm = pz.train_ubm(x, 5, covariance)
    assert (
        as_sklearn(ubm).score(x)
        > GaussianMixture(5, covariance_type=covariance, random_state=0).fit(x).score(x) - 0.1
    )
    assert np.array_equal(ubm.means, pz.train_ubm(x, 5, covariance).means)


def test_a_stream_too_large_to_keep_gives_the_same_model(monkeypatch):
    x = frames(0, 20000)
    whole = pz.train_ubm(x, 5)
    monkeypatch.setattr(em, "_KEPT_BYTES", 0)
    np.testing.assert_allclose(
        pz.train_ubm(lambda: np.array_split(x, 7), 5).means, whole.means, atol=0.05
    )


@kinds
def test_degenerate_frames_leave_every_component_alive(covariance):
    x = np.c_[np.repeat(frames(0, 3, 2), 100, axis=0), np.ones(300)]
    x = np.c_[x, x[:, 0]]
    ubm = pz.train_ubm(x, 8, covariance)
    assert ubm.weights.min() > 1e-3
    assert np.isfinite(pz.score(ubm, [pz.adapt(ubm, x[:50])], [x])).all()


def test_an_empty_component_is_recovered():
    x = np.random.default_rng(0).normal(size=(500, 2))
    stray = pz.Mixture(np.array([0.5, 0.5]), np.array([[0.0, 0], [99, 99]]), np.ones((2, 2)))
    np.testing.assert_allclose(em.em_step(stray, [x])[0].weights, 0.5)


@kinds
def test_map_adaptation(covariance):
    ubm, x = pz.train_ubm(frames(0), 5, covariance), frames(1, 200)
    means = ubm.means
    for iterations in (1, 2, 3):
        posteriors = as_sklearn(pz.Mixture(ubm.weights, means, ubm.covariances)).predict_proba(x)
        means = (posteriors.T @ x + 10 * ubm.means) / (posteriors.sum(axis=0)[:, None] + 10)
        np.testing.assert_allclose(pz.adapt(ubm, x, 10, iterations).means, means, atol=0.01)


def test_top_components_and_trial_lists():
    ubm, x = pz.train_ubm(frames(0), 64, "diag"), frames(1, 200)
    speakers = [pz.adapt(ubm, frames(n, 300)) for n in range(1, 20)]
    own, theirs = (as_sklearn(m)._estimate_weighted_log_prob(x) for m in (ubm, speakers[0]))
    top = own >= np.sort(own)[:, -5, None]
    expected = np.mean(logsumexp(theirs, 1, top) - logsumexp(own, 1, top))
    assert pz.score(ubm, speakers, [x], top=5)[0, 0] == pytest.approx(expected, abs=1e-4)
    wanted = np.random.default_rng(0).random((19, 3)) < [0.3, 0, 1]
    found = pz.score(ubm, speakers, [x] * 3, trials=wanted)
    np.testing.assert_array_equal(found, np.where(wanted, pz.score(ubm, speakers, [x] * 3), np.nan))


@kinds
def test_scores_from_sums_equal_frame_scores_at_a_fixed_alignment(covariance):
    ubm, enrol, test = pz.train_ubm(frames(0), 5, covariance), frames(1, 300), frames(2, 200)
    own, theirs = (
        as_sklearn(m)._estimate_weighted_log_prob(test) for m in (ubm, pz.adapt(ubm, enrol, 4))
    )
    expected = (as_sklearn(ubm).predict_proba(test) * (theirs - own)).sum(axis=1).mean()
    found = (
        _as_models(CentredStatistics(ubm).of(enrol)[None], 4)
        @ _as_tests(CentredStatistics(ubm).of(test)[None]).T
    )
    assert found.item() == pytest.approx(expected, abs=1e-4)


def test_a_shift_that_all_components_share_is_taken_out():
    ubm = pz.train_ubm(x := frames(0), 5)
    left = [
        np.linalg.norm(CentredStatistics(ubm, [spread] * 6).of(x + 15)[:, :-1])
        for spread in (0, 300)
    ]
    assert left[1] < 0.2 * left[0]


def test_bad_input_is_refused():
    ubm, other = pz.train_ubm(frames(0), 2), pz.train_ubm(frames(1), 2)
    for call, message in (
        (lambda: pz.train_ubm(frames(0, 5)), "too few"),
        (lambda: pz.train_ubm(frames(0) * np.nan), "NaN"),
        (lambda: pz.adapt(ubm, frames(0, size=3)), "3 dimensions"),
        (lambda: pz.score(ubm, [other], [frames(0)]), "not adapted"),
        (lambda: pz.score(ubm, [ubm], [np.empty((0, 6))]), "one frame or more"),
    ):
        with pytest.raises(pz.PolezeroError, match=message):
            call()


def test_statistics_under_another_alignment_equal_plain_sums():
    x, other = frames(0), frames(1, 300)
    ubm = pz.train_ubm(x[:, :3], 5, "diag")
    aligner, theirs = Aligner.fit(ubm, x[:, :3], x), as_sklearn(ubm)
    posteriors = theirs.predict_proba(x[:, :3])
    means = posteriors.T @ x / posteriors.sum(axis=0)[:, None]
    offsets = x[:, None] - means
    within = np.einsum("tc,tci,tcj->ij", posteriors, offsets, offsets) / len(x)
    posteriors = theirs.predict_proba(other[:, :3])
    sums = np.einsum("tc,tci->ci", posteriors, other[:, None] - means)
    found = aligner.statistics(other[:, :3], other)
    np.testing.assert_allclose(found[:, -1], posteriors.sum(axis=0), rtol=1e-3)
    expected = sums @ np.linalg.solve(within, sums.T)
    np.testing.assert_allclose(found[:, :-1] @ found[:, :-1].T, expected, rtol=0.01, atol=1)


def test_a_projection_discounts_what_degraded_copies_change():
    rng = np.random.default_rng(0)
    voices, noise = rng.normal(size=(60, 8, 6)), 3 * rng.normal(size=(8, 6))

    def heard(speakers, level=0):
        offsets = voices[speakers] + 0.3 * rng.normal(size=(len(speakers), 8, 6)) + level * noise
        statistics = np.concatenate([50 * offsets, np.full((len(speakers), 8, 1), 50)], axis=2)
        return SideStatistics(statistics.astype(np.float32), speakers, np.zeros(len(speakers), int))

    known, strangers, cosines = np.arange(40), np.arange(40, 60), []
    for level in (0, 1):
        projection = Projection.fit(heard(known.repeat(3)), heard(known), heard(known, level), 1)
        a, b = (projection.embed(heard(strangers, 1).statistics, 0) for _ in range(2))
        cosines.append((a @ b.T)[~np.eye(20, dtype=bool)].mean())
    assert cosines[1] < 0.5 * cosines[0]
