import numpy as np
import pytest
from lir.algorithms.bayeserror import elub as their_elub
from llreval.quick_eval import tarnon_2_eer_cllr_mincllr
from sklearn.linear_model import LogisticRegression

import polezero_fast as pz
from polezero_fast.scores import bounds, calibration, logistic


@pytest.mark.parametrize("seed", range(40))
def test_metrics_equal_llreval(seed):
    rng = np.random.default_rng(seed)
    classes = [rng.normal(sign * rng.uniform(-0.3, 3), 1, rng.integers(1, 300)) for sign in (1, -1)]
    target, nontarget = (values.round(seed % 4) for values in classes)  # with many ties
    found = [f(target, nontarget) for f in (pz.metrics.eer, pz.metrics.cllr, pz.metrics.min_cllr)]
    np.testing.assert_allclose(
        found, tarnon_2_eer_cllr_mincllr(target * np.log(10), nontarget * np.log(10)), atol=1e-5
    )


def test_extremes():
    assert (
        pz.metrics.eer([0], [0, 0]),
        pz.metrics.min_cllr([0], [0, 0]),
        pz.metrics.cllr([0], [0]),
    ) == (0.5, 1, 1)
    assert pz.metrics.eer([np.inf], [-np.inf]) == pz.metrics.cllr([np.inf], [-np.inf]) == 0
    for bad in ([], [np.nan]):
        with pytest.raises(pz.PolezeroError):
            pz.metrics.eer(bad, [1])


def trials(speakers, seed=0):
    enrol, test = np.divmod(np.arange(speakers**2), speakers)
    return np.random.default_rng(seed).normal(np.where(enrol == test, 1, -1)), enrol, test


def test_intervals_cover_the_truth_and_narrow_with_more_speakers():
    (low, high), (wide_low, wide_high) = (
        pz.metrics.intervals(*trials(n))["eer"] for n in (150, 20)
    )
    assert low < 0.1587 < high
    assert high - low < 0.6 * (wide_high - wide_low)


@pytest.mark.parametrize("prior", [0.5, 0.1])
def test_fusion_equals_scikit_learn(prior):
    (first, enrol, test), second = trials(60), trials(60, 1)[0]
    scores, target = np.c_[first, 30 * second + 5], enrol == test
    weights = np.where(target, prior / target.sum(), (1 - prior) / (~target).sum())
    standard = (scores - weights @ scores) / np.sqrt(weights @ (scores - weights @ scores) ** 2)
    theirs = LogisticRegression(C=60 / logistic.RIDGE, tol=1e-10).fit(standard, target, weights)
    expected = (theirs.decision_function(standard) - np.log(prior / (1 - prior))) / np.log(10)
    np.testing.assert_allclose(
        pz.calibrate(scores, target, prior=prior).log10_lr(scores), expected, atol=1e-3
    )


@pytest.mark.parametrize("scores", [[5, 6, -1, -2], [1, 1, 1, 1]])
def test_calibration_stays_finite(scores):
    scores = np.array(scores, float)[:, None]
    assert abs(pz.calibrate(scores, [True, True, False, False]).log10_lr(scores)).max() < 4


def test_a_trial_is_calibrated_without_its_own_speakers():
    scores, enrol, test = trials(10)
    changed = np.where(((enrol == 2) | (test == 5)) & ((enrol != 2) | (test != 5)), 50, scores)
    before, after = (
        calibration.cross_calibrated(s[:, None], enrol, test) for s in (scores, changed)
    )
    assert before[25] == after[25]
    assert before[34] != after[34]


@pytest.mark.parametrize("seed", range(20))
def test_elub_equals_lir(seed):
    rng = np.random.default_rng(seed)
    mean = rng.uniform(0.2, 4)
    target, nontarget = (
        rng.normal(mean, mean**0.5, rng.integers(10, 200)),
        rng.normal(-mean, mean**0.5, 900),
    )
    theirs = their_elub(np.r_[target, nontarget], np.r_[np.ones(len(target)), np.zeros(900)])
    np.testing.assert_allclose(bounds.elub(target, nontarget), theirs, atol=0.0101)
